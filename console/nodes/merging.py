"""Makes one node of two that are the same host."""

from collections import defaultdict

from console.history import changes
from console.models.findings import Finding
from console.models.history import AuditEntry, Event, Note
from console.models.nodes import Node
from console.models.operations import Operation
from console.models.rollouts import RolloutNode
from console.models.silences import Silence
from console.nodes.node_plan import NodePlan
from providers.net.hostnames import short_name

INHERITED = ("static_name", "registered_name", "recorded_server_id", "heartbeat_at", "report", "dns_address")


def can_be_one_host(one: Node, other: Node) -> bool:
    """Whether two nodes could be the same host.

    They cannot if they share a source, since no source lists a host twice.
    """
    return not (
        (one.from_mesos and other.from_mesos)
        or (one.static_name and other.static_name)
        or (one.registered_name and other.registered_name)
    )


def merge(picture: NodePlan, one: Node, other: Node) -> Node:
    """Merge two nodes in the plan, and return the survivor: Mesos's node, or else the older."""
    kept, lost = sorted((one, other), key=lambda node: (not node.from_mesos, node.pk is None, node.pk or 0))
    for column in INHERITED:
        setattr(kept, column, getattr(kept, column) or getattr(lost, column))
    if lost.match == Node.Match.PINNED and kept.match != Node.Match.PINNED:
        kept.server_id, kept.match, kept.match_reason = lost.server_id, lost.match, lost.match_reason
        kept.match_doubt = ""
    del picture.nodes[lost.name]
    picture.merges = [(earlier, kept if into is lost else into) for earlier, into in picture.merges]
    picture.merges.append((lost, kept))
    return kept


def merge_lookalikes(picture: NodePlan) -> None:
    """Join each listed or registered host to the one other node that has its address or, failing that, its name."""
    # A node that only a server made is joined through that server, when they are matched.
    nodes = [node for node in picture.unretired() if node.from_mesos or node.static_name or node.registered_name]
    loose = [node for node in nodes if not node.from_mesos]
    if not loose:
        return
    by_address, by_short_name = defaultdict(list), defaultdict(list)
    for node in nodes:
        by_short_name[short_name(node.name)].append(node)
        # A dead host's address may have been given to another.
        if picture.is_alive(node) or not (node.from_mesos or node.heartbeat_at):
            for address in picture.own_addresses(node):
                by_address[address].append(node)

    def present(node: Node) -> bool:
        return picture.nodes.get(node.name) is node

    for node in filter(present, loose):
        same_address = [other for address in picture.own_addresses(node) for other in by_address[address]]
        same_name = [other for other in by_short_name[short_name(node.name)] if names_agree(node.name, other.name)]
        if both := [other for other in same_address if other is not node and names_agree(node.name, other.name)]:
            same_address = both
        for lookalikes in (same_address, same_name):
            others = {other.name: other for other in lookalikes if present(other) and can_be_one_host(node, other)}
            if len(others) == 1:
                merge(picture, node, *others.values())
            if others:
                break


def names_agree(one: str, other: str) -> bool:
    """Whether two host names are equal, or one is the other's short form.

    `web-1` may be `web-1.example.com`, but `web-1.a.example` is not `web-1.b.example`.
    """
    return one in (other, short_name(other)) or other == short_name(one)


def absorb(lost: int, kept: int) -> None:
    """Delete a merged node's row, and give its notes, silences and history to the survivor."""
    for model in (Note, AuditEntry):
        model.objects.filter(kind=Node.KIND, object_id=lost).update(object_id=kept)
    Event.objects.filter(node_id=lost).update(node_id=kept)
    RolloutNode.objects.filter(node=lost).update(node=kept)
    batch = changes.Batch()
    for operation in Operation.objects.filter(node=lost):
        batch.update(operation, node_id=kept if operation.finished else None)
    for finding in Finding.objects.filter(node=lost):
        batch.update(finding, node_id=kept)
    for silence in Silence.objects.filter(node=lost):
        batch.update(silence, node_id=kept)
    batch.flush()
    changes.delete(Node.objects.get(pk=lost))
