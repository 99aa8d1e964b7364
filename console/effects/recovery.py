"""The preview of a recovery as sentences, for a terminal."""

from console.effects.base import Effect, listed
from console.effects.scaling import notes_on
from console.recovery.plan import MARKING_GONE, Plan


def of_recovery(found: Plan, snapshot: bool = False, accept_data_loss: bool = False) -> list[Effect]:
    node = found.node
    said = [(f"{node}: {node.ready_reason}", False), *((each, True) for each in found.warnings)]
    said.append((found.fence, True))
    for held in found.volumes:
        first = " is snapshotted, and then" * (snapshot and held.leaves)
        fate = f"moves to {held.target_name}" if held.target else "is released" if held.released else "is left attached"
        said.append((f"{held.volume}{first} {fate}. {held.why}", bool(held.needed_by and not held.leaves)))
    if found.local_data:
        fate = "It is given up for good if an app needs that." if accept_data_loss else "It is kept, and waited for."
        said.append((f"{found.local_data} {fate}", True))
    if found.agents and (accept_data_loss or not found.local_data):
        said.append((MARKING_GONE, False))
    said += [(f"{each.app} cannot come back. {each.nowhere}", True) for each in found.apps if each.nowhere]
    awaited = [str(each.app) for each in found.apps if each.was_well]
    return [
        *notes_on(node),
        *(Effect("other", f"{node.pk} {text}", text, harmful=harmful) for text, harmful in said),
        *listed("other", f"{node.pk} apps", "It waits for {} to be well again.", "app", awaited, harmful=False),
    ]
