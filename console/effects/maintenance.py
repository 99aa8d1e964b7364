"""The preview of maintenance as sentences, for a terminal."""

from console.effects.base import Effect, listed
from console.effects.scaling import notes_on
from console.maintenance.packing import not_checked
from console.maintenance.preview import Preview
from console.words import counted


def of_maintenance(found: Preview) -> list[Effect]:
    effects = [_fact(found.effect), *notes_on(*found.nodes), *map(_fact, found.unmarking)]
    for line in found.lines:
        if member := line.left_out_by:
            effects.append(_warning(f"{member.rollout} left {line.node} out of service. {member.note}".strip()))
        elif earlier := line.taken_out_by:
            effects.append(_warning(f"Operation {earlier.pk} ({earlier}), by {earlier.requested_by}: {earlier.reason}"))
    effects += map(_warning, [*found.verdict.doubts.values(), *found.verdict.barred])
    for loss in found.verdict.losses:
        if loss.below_minimum:
            effects.append(_warning(f"{loss}{' That is accepted.' if loss.accepted else ''}"))
        else:
            effects.append(_fact(f"{loss} Its minimum is {'none' if loss.app.minimum is None else loss.app.minimum}."))
    effects += [_warning(each.warning) for each in found.local_data]
    effects += listed("routes", "routes", "{} would have no backend meanwhile.", "route", map(str, found.routes))
    for room in found.capacity if found.task_count else ():
        for each in room.unplaced:
            effects += listed("other", "", f"{{}} would fit nowhere. {each.why}", found.words.task, each.task_ids)
        effects += listed("other", "", "{} could not be checked.", "constraint", room.unchecked)
        count = counted(found.task_count, found.words.task)
        effects.append(_fact(f"Room elsewhere for {count}: {room.outlook[0]}. {not_checked(found.words)}"))
    return effects


def _fact(summary: str) -> Effect:
    return Effect("other", "", summary, harmful=False)


def _warning(summary: str) -> Effect:
    return Effect("other", "", summary)
