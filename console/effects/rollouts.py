"""The preview of a rollout as sentences, for the API and the command."""

from collections.abc import Iterable, Sequence

from console.effects.base import Effect, listed
from console.rollouts.preview import Preview
from console.words import counted, some_of
from console.workloads.budgets import Loss


def of_rollout(found: Preview, at_once: int, accept_data_loss: bool = False) -> list[Effect]:
    said = [_fact(f"{counted(len(found.nodes), 'node')} of {found.cluster}. {found.effect}")]
    for zone in found.zones:
        pace = f"{min(zone.at_once, at_once)} at once" if zone.at_once else "none can be spared yet"
        limit = f", for the sake of {some_of([*map(str, zone.limited_by)])}" * (zone.at_once < at_once)
        summary = f"{f'Zone {zone.name}' if zone.name else 'No zone'}: {counted(len(zone.nodes), 'node')}, {pace}"
        if not zone.limited_by:
            limit = ", since one node must stay open" * (zone.keeps_one_open and zone.at_once < at_once)
        said.append(_fact(f"{summary}{limit}.", [node.name for node in zone.nodes]))
    said += [_fact(found.of_room)] * bool(found.of_room)
    if found.refusal:
        said.append(Effect("other", "refusal", f"It cannot start now. {found.refusal}"))
    losing = (
        "The loss of data is accepted for {}."
        if accept_data_loss
        else "It stops at {} until a person accepts the loss of data."
    )
    losses = [*found.needs_consent, *found.short_now]
    return [
        *said,
        *listed("nodes", "obstacles", "{} cannot take part.", "node", (why for _, why in found.obstacles)),
        *listed(
            "nodes", "out", "Out of service already, and will stay so: {}.", "node", map(str, found.out_of_service)
        ),
        *_apps("consent", "It stops at {} until a person accepts the downtime.", found.needs_consent),
        *_apps("short", "It waits for {} to have more instances.", found.short_now),
        *listed("other", "accepted", "Downtime is accepted for {}.", "app", (str(x) for x in losses if x.accepted)),
        *listed("other", "losing", losing, "app", (each.warning for each in found.losing_data)),
        *listed("other", "data", "Local data cannot move: {}.", "app", (each.warning for each in found.local_data)),
    ]


def _fact(summary: str, items: Sequence[str] = ()) -> Effect:
    return Effect("nodes", "", summary, items, harmful=False)


def _apps(key: str, summary: str, losses: Iterable[Loss]) -> list[Effect]:
    return listed("other", key, summary, "app", (str(loss) for loss in losses if loss.forbids))
