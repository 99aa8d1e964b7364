"""The preview of a recovery as sentences, for a terminal."""

from console.effects.base import Effect, listed
from console.effects.scaling import notes_on
from console.recovery.plan import Plan


def of_recovery(found: Plan, snapshot: bool = False, accept_data_loss: bool = False) -> list[Effect]:
    node = found.node
    said = [(f"{node}: {node.ready_reason}", False), *((each, True) for each in found.warnings)]
    said.append((found.fence, True))
    for held in found.volumes:
        first = " is snapshotted, and then" * (snapshot and held.leaves)
        fate = f"moves to {held.target_name}" if held.target else "is released" if held.released else "is left attached"
        fate = "goes where it is needed" if held.is_followed else fate
        said.append((f"{held.volume}{first} {fate}. {held.why}", bool(held.needed_by and not held.leaves)))
    if found.local_data:
        fate = found.wording.if_given_up if accept_data_loss else found.wording.if_kept
        said.append((f"{found.local_data} {fate}", True))
    said += [(f"{loss.task}: {loss.why}", True) for loss in found.outlook.losses]
    if found.agents and (accept_data_loss or not found.local_data):
        said.append((found.wording.method, False))
    said += [(f"{each.app} cannot come back. {each.nowhere}", True) for each in found.apps if each.nowhere]
    said += [(f"{each.app} may find no room. {each.no_room}", True) for each in found.apps if each.no_room]
    awaited = [str(each.app) for each in found.apps if each.was_well]
    return [
        *notes_on(node),
        *(Effect("other", f"{node.pk} {text}", text, harmful=harmful) for text, harmful in said),
        *listed("other", f"{node.pk} apps", "It waits for {} to be well again.", "app", awaited, harmful=False),
    ]
