"""The preview of starting, stopping or rebooting a server, in sentences, for the API and commands."""

from console.effects.base import Effect, listed
from console.effects.scaling import notes_on
from console.errors import Conflict
from console.maintenance.server_preview import ServerPreview
from console.models.operations import Operation
from console.words import counted


def of_power(found: ServerPreview) -> list[Effect]:
    if found.obstacle:
        raise Conflict(found.obstacle)
    node = found.node
    effects = [Effect("other", "", found.effect, harmful=False)]
    warnings = [*found.warnings, *found.verdict.doubts.values(), *(each.warning for each in found.local_data)]
    warnings += [*found.verdict.barred, *found.barred_drain]
    if holder := found.holder:
        warnings.append(f"Operation {holder.pk} ({holder}, by {holder.requested_by}) has not finished.")
    effects += [Effect("other", text, text) for text in warnings]
    if node and found.tasks:
        summary = (
            f"It is the node {node} of {node.cluster}, where {counted(found.task_count, found.words.task)} would end."
        )
        effects.append(Effect("nodes", "tasks", summary, [f"{app or 'unnamed'}: {n:,}" for app, n in found.tasks]))
    effects += [
        Effect("other", f"app {loss.app.pk}", str(loss), harmful=loss.below_minimum) for loss in found.verdict.losses
    ]
    effects += listed("routes", "routes", "{} would have no backend.", "route", map(str, found.routes))
    volumes = (str(each.volume) for each in found.volumes)
    effects += listed("other", "volumes", "{} would stay attached.", "volume", volumes, harmful=False)
    if node and found.offers_drain:
        offer = (
            "It can be drained first: `--drain-first`, or `drain_first` in the API."
            if found.action == Operation.Kind.STOP
            else f"{found.words.say('A rollout would drain it first, and reactivate it')}: "
            f"`moorage rollout start {node} --action reboot`."
        )
        effects.append(Effect("other", "", offer, harmful=False))
    return effects + notes_on(found.server, *filter(None, [node]))
