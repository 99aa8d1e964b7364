"""Weighs all that points from a node to a server: a recorded id, an address, its network, and a name."""

from collections import defaultdict
from typing import NamedTuple

from console.mirror.hosts import reported_name
from console.models.nodes import Node
from console.nodes.merging import names_agree
from console.nodes.node_plan import LOST, NodePlan, ServerFacts
from providers.net.hostnames import node_name, short_name

Match = Node.Match


class Claim(NamedTuple):
    servers: list[ServerFacts]
    match: str = ""
    reason: str = ""
    doubt: str = ""


class ServerIndex:
    """The servers that exist, or else those that were deleted, by each thing that can identify one."""

    def __init__(self, picture: NodePlan, deleted: bool = False) -> None:
        self._picture = picture
        self.by_id: dict[str, ServerFacts] = {}
        self.by_address: dict[str, list[ServerFacts]] = defaultdict(list)
        self.by_short_name: dict[str, list[tuple[str, ServerFacts]]] = defaultdict(list)
        for server in picture.servers.values():
            if server.deleted == deleted:
                self.by_id[server.server_id.lower()] = server
                for address in set(server.addresses):
                    self.by_address[address].append(server)
                if server.name:
                    name = node_name(server.name)
                    self.by_short_name[short_name(name)].append((name, server))

    def claim_by_id(self, node: Node) -> Claim | None:
        if (provided := self._picture.provider_server_id(node)) and provided in self.by_id:
            return Claim([self.by_id[provided]], Match.ID.value, "Its provider id is this server's id.")
        server = self.by_id.get(node.recorded_server_id.lower()) if node.recorded_server_id else None
        return server and Claim([server], Match.ID.value, "The host reported this server's id.")

    def claim_by_address(self, addresses: list[str]) -> Claim | None:
        for address in addresses:
            if servers := self.by_address.get(address):
                return Claim(servers, Match.ADDRESS.value, f"Both have the address {address}.")
        return None

    def claim_by_name(self, node: Node) -> Claim | None:
        own = reported_name(node.name)
        similar = self.by_short_name.get(short_name(own), [])
        servers = [server for name, server in similar if name == own]
        servers = servers or [server for name, server in similar if names_agree(name, own)]
        return Claim(servers, Match.NAME.value, f"Both have the name {servers[0].label}.") if servers else None


class Candidate(NamedTuple):
    """A server that a node may be, and what says so."""

    server: ServerFacts
    match: str
    """The strongest clue."""
    reason: str
    address: str
    """The node's address that it has, if any."""
    named: bool
    foreign: bool
    """It has that address on a network that no other node of the cluster is on."""

    @property
    def network(self) -> str:
        return self.server.networks.get(self.address, "")

    @property
    def weight(self) -> tuple[bool, ...]:
        return self.match == Match.ID, bool(self.address), self.named, not self.foreign


class Clues:
    def __init__(self, picture: NodePlan) -> None:
        self._picture = picture
        self._living, self._deleted = ServerIndex(picture), ServerIndex(picture, deleted=True)
        self._members: dict[str, set[int]] = defaultdict(set)
        """By network, the servers on it that are the one best candidate of some node."""
        found = [(node, heaviest(self.candidates(node))) for node in picture.unretired()]
        for node, best in found:
            if len(best) == 1 and best[0].network and not node.excluded:
                self._members[best[0].network].add(best[0].server.pk)

    def candidates(self, node: Node) -> list[Candidate]:
        """The servers that some clue points to. Deleted ones count only for a host that has died."""
        found = self._in(self._living, node)
        agents = self._picture.agents_of(node)
        if self._picture.is_alive(node) or not agents or agents[0].state not in LOST:
            return found
        # A server that came after the host had died, or went before it began, only shares its address or name.
        began, ended = agents[0].registered_at, agents[0].state_since
        return [
            each
            for each in found + self._in(self._deleted, node)
            if each.match == Match.ID
            or each.server.pk == node.server_id
            or not (
                (ended and each.server.created_at and each.server.created_at > ended)
                or (began and each.server.gone_at and each.server.gone_at < began)
            )
        ]

    def _in(self, index: ServerIndex, node: Node) -> list[Candidate]:
        addresses = self._picture.own_addresses(node)
        claims = index.claim_by_id(node), index.claim_by_address(addresses), index.claim_by_name(node)
        found: dict[int, Candidate] = {}
        for claim in filter(None, claims):
            for server in claim.servers:
                address = next((each for each in addresses if each in server.addresses), "")
                named = bool(server.name) and names_agree(node_name(server.name), reported_name(node.name))
                foreign = self._is_foreign(server, server.networks.get(address, ""))
                found.setdefault(server.pk, Candidate(server, claim.match, claim.reason, address, named, foreign))
        return list(found.values())

    def _is_foreign(self, server: ServerFacts, network: str) -> bool:
        def has_others(members: set[int]) -> bool:
            return len(members) > (server.pk in members)

        at_home = has_others(self._members.get(network, set()))
        return bool(network) and not at_home and any(map(has_others, self._members.values()))


def heaviest(candidates: list[Candidate]) -> list[Candidate]:
    most = max((each.weight for each in candidates), default=None)
    return [each for each in candidates if each.weight == most]


def doubt_about(chosen: Candidate, candidates: list[Candidate]) -> str:
    """Why the chosen server may not be the host, or blank."""
    rivals = [each for each in candidates if each is not chosen]
    if chosen.match == Match.ID:
        rival = None if chosen.address else next((each for each in rivals if each.address and each.named), None)
        return f"Another server, {rival.server.label}, has both its address and its name." if rival else ""
    if not chosen.address:
        return "Only the names agree: the server has no address that the host is known by."
    if not chosen.named and (rival := next((each for each in rivals if each.named and not each.server.deleted), None)):
        return f"Another server, {rival.server.label}, has its name."
    if chosen.foreign and (not chosen.named or any(each.address and not each.foreign for each in rivals)):
        return f"The server has that address on the network {chosen.network[:80]}, where no other node is."
    return ""
