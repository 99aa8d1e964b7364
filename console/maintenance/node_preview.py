"""What syncing a cluster's nodes would do."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

from django.utils import timezone

from console.maintenance.live_sources import ask_sources
from console.models.clusters import Cluster
from console.models.nodes import Node
from console.nodes import retirement, timers
from console.nodes.addresses import look_ahead
from console.nodes.node_plan import NodePlan
from console.nodes.planning import work_out
from console.words import some_of

Verb = Literal["add", "merge", "link", "unlink", "readdress", "exclude", "retire"]


@dataclass(frozen=True)
class PlannedChange:
    action: Verb
    node: str
    node_id: int | None
    reason: str
    server: str | None = None
    not_before: datetime | None = None


def preview_nodes(cluster: Cluster, *, live: bool = False) -> list[PlannedChange]:
    """The changes that a node sync would make, without making them.

    With `live` it asks the scheduler and the cloud. Otherwise it goes by what they last said. Either way it asks DNS.
    """
    picture = NodePlan(cluster, look_ahead(cluster))
    if live:
        ask_sources(picture)
    work_out(picture)
    found = [
        PlannedChange("merge", lost.name, lost.pk, f"It is the same host as {kept.name}.")
        for lost, kept in picture.merges
        if lost.pk
    ]
    for node in picture.changed():
        found += _changes_to(picture, node)

    present = [node for node in picture.nodes.values() if not node.gone_at]
    braked = retirement.looks_dead(sum(node.ready != Node.Ready.TRUE for node in present), len(present))
    found += _retirements(cluster, [node for node in present if node.retire_reason], braked)
    return sorted(found, key=lambda change: (change.node, change.action))


def coming_retirements(cluster: Cluster) -> list[PlannedChange]:
    """The planned retirements of the nodes that are confirmed gone.

    They are all that is left to do between syncs, since each sync applies the rest at once.
    """
    braked = retirement.looks_dead(*retirement.count_not_ready(cluster))
    return _retirements(cluster, list(retirement.confirmed_gone(cluster)), braked)


def _retirements(cluster: Cluster, nodes: list[Node], braked: bool) -> list[PlannedChange]:
    cut_off = timers.cut_off_because(cluster)
    in_touch_since = timers.timers_of(cluster).in_touch_since or timezone.now()
    found = []
    for node in nodes:
        reason, due = node.retire_reason, retirement.due_at(cluster, node, in_touch_since)
        if cut_off:
            reason += f" Its timer is frozen while {cut_off}."
        elif braked and not node.retirement_approved:
            reason += " The brake holds it until an admin confirms."
        found.append(PlannedChange("retire", node.name, node.pk, reason, not_before=None if cut_off else due))
    return found


def _changes_to(picture: NodePlan, node: Node) -> list[PlannedChange]:
    stored = picture.stored(node)
    was_present = bool(stored) and not stored["gone_at"]
    server = picture.servers.get(node.server_id)
    found = []
    if node.gone_at:
        leaving: Verb = "exclude" if node.excluded else "retire"
        return [PlannedChange(leaving, node.name, node.pk, node.gone_reason)] if was_present else []
    if not was_present:
        origin = picture.cluster.words.say(f"From: {', '.join(node.sources) or 'an earlier source'}.")
        found.append(PlannedChange("add", node.name, node.pk, origin))
    if node.server_id != stored.get("server_id"):
        verb: Verb = "link" if server else "unlink"
        reason = node.match_reason + (f" It is in doubt. {node.match_doubt}" if node.match_doubt else "")
        found.append(PlannedChange(verb, node.name, node.pk, reason, server.label if server else None))
    if was_present and node.address != stored["address"]:
        reason = f"Its address becomes {node.address}" + (f", from {stored['address']}." if stored["address"] else ".")
        found.append(PlannedChange("readdress", node.name, node.pk, reason))
    return found


def summarise(found: list[PlannedChange]) -> str:
    counts = Counter(change.action for change in found)
    parts = [f"{verb} {counts[verb]:,}" for verb in get_args(Verb) if counts[verb]]
    return f"It would {some_of(parts, len(parts))}." if parts else "Nothing to add, link or retire."
