"""Links each node to its server: by an admin's pin, or else by the weight of the clues. A link in doubt says why."""

from collections import defaultdict

from console.models.nodes import Node
from console.nodes.clues import Candidate, Clues, doubt_about, heaviest
from console.nodes.clues import Claim as Claim
from console.nodes.clues import ServerIndex as ServerIndex
from console.nodes.merging import can_be_one_host, merge
from console.nodes.node_plan import NodePlan, ServerFacts
from console.words import some_of

Match = Node.Match
STRONGEST_FIRST = (Match.PINNED.value, Match.ID.value, Match.ADDRESS.value, Match.NAME.value)
ADDED_FROM_SERVER = "The node was added from this server."
_UNPROVEN_SUCCESSOR = "Its earlier server was deleted, and the host has not registered since this one was made."


def match_servers(picture: NodePlan) -> set[int]:
    """Link each node in the plan to its cloud server, where one matches best.

    Returns the keys of every server that some node may be, linked or not.
    """
    clues = Clues(picture)
    spoken_for: set[int] = set()
    claimants: dict[int, list[Node]] = defaultdict(list)
    for node in picture.unretired():
        claim = _claim(picture, node, clues.candidates(node))
        spoken_for.update(server.pk for server in claim.servers)
        if len(claim.servers) > 1:
            labels = some_of([f"{server.label} ({server.server_id[:8]})" for server in claim.servers], 3)
            link(node, None, Match.AMBIGUOUS.value, f"Several servers have its {claim.match}: {labels}.")
        elif not claim.servers:
            link(node, None, claim.match, claim.reason)
        elif holder := _other_cluster(picture, node, server := claim.servers[0], claim):
            link(node, None, "", f"The server {server.label} belongs to a node of the cluster {holder}.")
        else:
            link(node, server.pk, claim.match, claim.reason, claim.doubt)
            claimants[server.pk].append(node)
    for server_pk, nodes in claimants.items():
        if len(nodes) > 1:
            _settle(picture, picture.servers[server_pk], nodes)
    for node in picture.nodes.values():
        if node.gone_at and not node.excluded and node.server_id in claimants:
            link(node, None, "", "Its server now belongs to another node.")
    return spoken_for


def link(node: Node, server_pk: int | None, match: str, reason: str, doubt: str = "") -> None:
    node.server_id, node.match, node.match_reason, node.match_doubt = server_pk, match, reason[:255], doubt[:255]


def _other_cluster(picture: NodePlan, node: Node, server: ServerFacts, claim: Claim) -> str | None:
    """The other cluster that keeps the server from this node. One that the host has left does not."""
    has_moved_here = server.pk in picture.abandoned and picture.is_alive(node) and not claim.doubt
    return None if has_moved_here else picture.taken.get(server.pk)


def _claim(picture: NodePlan, node: Node, candidates: list[Candidate]) -> Claim:
    linked, alive = picture.servers.get(node.server_id), picture.is_alive(node)
    as_it_is = Claim([linked] if linked else [], node.match, node.match_reason, node.match_doubt)
    if node.match == Match.PINNED and (node.server_id is None or (linked and not (linked.deleted and alive))):
        return as_it_is
    if linked and not linked.gone_at and not (node.from_mesos or node.static_name or node.registered_name):
        return as_it_is
    best = heaviest(candidates)
    if linked and not (best and best[0].match == Match.ID):
        if linked.deleted:
            best = heaviest([each for each in candidates if alive and _may_succeed(linked, each)])
        elif still_best := [each for each in best if each.server.pk == linked.pk]:
            best = still_best
        elif not alive and (node.from_mesos or node.heartbeat_at):
            # A dead host says nothing new, so only a deleted server that fits it better can show the link wrong.
            best = [each for each in best if each.server.deleted]
        if not best and (linked.deleted or not alive):
            return as_it_is
    if not best:
        return Claim([], "", "No server has its id, address or name." if picture.servers else "")
    chosen = best[0]
    doubt = _doubt_of_succession(picture, node, chosen) or doubt_about(chosen, candidates)
    if (provided := picture.provider_server_id(node)) not in ("", chosen.server.server_id.lower()):
        doubt = f"Its provider id names another server, {provided}."
    return Claim([each.server for each in best], chosen.match, chosen.reason, doubt)


def _may_succeed(deleted: ServerFacts, candidate: Candidate) -> bool:
    """Whether a server may have replaced a deleted one. The same address on another network is no sign of that."""
    return candidate.named or deleted.networks.get(candidate.address, candidate.network) == candidate.network


def _doubt_of_succession(picture: NodePlan, node: Node, chosen: Candidate) -> str:
    """Mesos takes a minute to miss a host whose server was deleted. Meanwhile a newcomer can get its address."""
    linked, made = picture.servers.get(node.server_id), chosen.server.created_at
    if linked is None or chosen.match == Match.ID or chosen.server.deleted:
        return ""
    if not (node.match_doubt == _UNPROVEN_SUCCESSOR if linked.pk == chosen.server.pk else linked.deleted):
        return ""
    signs_of_life = filter(None, [node.heartbeat_at, *(agent.registered_at for agent in picture.agents_of(node))])
    return "" if made and any(sign >= made for sign in signs_of_life) else _UNPROVEN_SUCCESSOR


def _settle(picture: NodePlan, server: ServerFacts, nodes: list[Node]) -> None:
    """Decide among several nodes that claim one server.

    They are merged as one host, or the one with the better claim gets it, or none does.
    """

    def weakness(node: Node) -> tuple[int, ...]:
        only_a_server, doubtful = node.match_reason == ADDED_FROM_SERVER, bool(node.match_doubt)
        strength = STRONGEST_FIRST.index(node.match)
        return node.match != Match.PINNED, only_a_server, doubtful, not picture.is_alive(node), strength

    best, *others = sorted(nodes, key=weakness)
    rivals = []
    for other in others:
        if can_be_one_host(best, other):
            grounds = best.match, best.match_reason, best.match_doubt
            best = merge(picture, best, other)
            link(best, server.pk, *grounds)
        else:
            rivals.append(other)
    tied = [rival for rival in rivals if weakness(rival) == weakness(best)]
    for rival in rivals:
        link(rival, None, "", f"The server {server.label} is a better match for the node {best.name}.")
    if tied:
        names = some_of(sorted(node.name for node in (best, *tied)), 3)
        for node in (best, *tied):
            link(node, None, Match.AMBIGUOUS.value, f"Several nodes match the server {server.label}: {names}.")
