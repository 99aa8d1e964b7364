"""A working copy of one cluster's nodes, beside what each source says. Changing it writes nothing."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet, TextField, Value
from django.db.models.fields.json import KT
from django.db.models.functions import Coalesce, NullIf
from django.utils import timezone

from console.db.bulk import among
from console.models.clouds import Server
from console.models.clusters import Cluster
from console.models.mesos import Agent
from console.models.nodes import DELETED_STATUSES, Node
from providers.kubernetes.node_wire import server_id_in
from providers.net.hostnames import as_address, parse_static_list

CONNECTED = ("active", "deactivated", "draining", "drained")
LOST = ("disconnected", "unreachable", "gone")
HEALTHIEST_FIRST = (*CONNECTED, "awaited", *LOST)
# Clusters older than fault domains give the zone as an attribute.
ZONE = Coalesce(NullIf("zone", Value("")), KT("attributes__zone"), Value(""), output_field=TextField())


class AgentFacts(NamedTuple):
    pk: int
    node_id: int
    state: str
    state_since: datetime | None
    gone_reason: str
    address: str
    any_zone: str
    cpus: float = 0
    mem: float = 0
    has_kubelet: bool = False
    registered_at: datetime | None = None
    provider_id: str = ""
    state_reason: str = ""


class ServerFacts(NamedTuple):
    pk: int
    server_id: str
    name: str
    status: str
    addresses: list[str]
    public_address: str = ""
    zone: str = ""
    cpus: float | None = None
    mem: float | None = None
    gone_at: datetime | None = None
    networks: Mapping[str, str] = {}
    created_at: datetime | None = None
    not_found: bool = False

    @property
    def deleted(self) -> bool:
        """Whether the cloud has said so in any way, even if it still lists the server, or an admin has yet to agree."""
        return bool(self.gone_at) or self.not_found or self.status in DELETED_STATUSES

    @property
    def label(self) -> str:
        return (self.name or self.server_id)[:100]


class NodePlan:
    def __init__(self, cluster: Cluster, looked_up: Mapping[str, str] | None = None) -> None:
        self.cluster = cluster
        self.looked_up = looked_up or {}
        """What DNS has just said of hosts in the static list."""
        self.now = timezone.now()
        self.merges: list[tuple[Node, Node]] = []
        """Each node that turned out to be another, and that other."""
        self.static = parse_static_list(cluster.static_nodes)
        self.nodes: dict[str, Node] = {}
        """By name. Retired nodes that nothing speaks of are left out, since they pile up: see `find`."""
        self.agents: dict[str, list[AgentFacts]] = {}
        self.servers: dict[int | None, ServerFacts] = {}
        self._stored: dict[int, dict[str, Any]] = {}

        self._rows = Node.objects.filter(cluster=cluster.pk)
        agents = Agent.objects.filter(cluster=cluster.pk)
        may_return = (
            Q(excluded=True)
            | Q(pk__in=agents.filter(state__in=CONNECTED).exclude(node=None).values("node"))
            | Q(heartbeat_at__gte=self.now - timedelta(seconds=cluster.heartbeat_grace))
            | Q(name__in=among(self.static))
            | Q(static_name__in=among(self.static))
            | Q(server__isnull=False, server__gone_at=None)
        )
        # A deleted server may explain a dead host, whose address a stranger has too.
        lost = agents.filter(state__in=LOST).exclude(address="").values("address")
        self._load(self._rows.filter(Q(gone_at=None) | may_return), Q(gone_at=None) | Q(address__in=lost))
        elsewhere = Node.objects.exclude(cluster=cluster.pk).filter(server__cloud=cluster.cloud_id or 0, gone_at=None)
        self.taken: dict[int | None, str] = dict(elsewhere.values_list("server_id", "cluster__name"))
        """The names of other clusters, by the servers that their nodes hold."""
        left = elsewhere.filter(agent_state="gone", ready=Node.Ready.FALSE).exclude(match=Node.Match.PINNED)
        self.abandoned = set(left.values_list("server_id", flat=True))
        """Those of the taken servers whose hosts have left that other cluster."""

    def _load(self, nodes: QuerySet[Node], other_servers: Q) -> None:
        """Take these nodes in, with their agents and servers."""
        names = {}
        for node in nodes.order_by("pk"):
            self.nodes[node.name], self._stored[node.pk], names[node.pk] = node, vars(node).copy(), node.name
        agents = Agent.objects.filter(cluster=self.cluster.pk, node__in=nodes.values("pk")).annotate(any_zone=ZONE)
        facts = map(AgentFacts._make, agents.values_list(*AgentFacts._fields))
        for agent in sorted(facts, key=lambda a: (HEALTHIEST_FIRST.index(a.state), -a.pk)):
            if agent.node_id in names:
                self.agents.setdefault(names[agent.node_id], []).append(agent)
        linked = Q(pk__in=nodes.exclude(server=None).values("server"))
        servers = Server.objects.filter(linked | other_servers, cloud=self.cluster.cloud_id or 0)
        for row in servers.order_by("pk").values_list(*ServerFacts._fields):
            self.servers.setdefault(row[0], ServerFacts._make(row))

    def find(self, name: str) -> Node | None:
        """The node of this name, even a retired one that was left out."""
        if name not in self.nodes and name in self._left_out:
            self._left_out.remove(name)
            self._load(self._rows.filter(name=name), Q())
        return self.nodes.get(name)

    @cached_property
    def _left_out(self) -> set[str]:
        retired = self._rows.exclude(gone_at=None).values_list("pk", "name")
        return {name for pk, name in retired if pk not in self._stored}

    def add(self, name: str) -> Node:
        node = self.nodes[name] = Node(cluster_id=self.cluster.pk, name=name, created_at=self.now)
        return node

    def unretired(self) -> list[Node]:
        """The nodes that have not been retired.

        Excluded nodes are among them, so that their servers are not taken for new hosts.
        """
        return [node for node in self.nodes.values() if node.excluded or not node.gone_at]

    def agents_of(self, node: Node) -> list[AgentFacts]:
        """The node's agents: the healthiest first, then the newest."""
        return self.agents.get(node.name, [])

    def heard_from(self, node: Node) -> bool:
        grace = timedelta(seconds=self.cluster.heartbeat_grace)
        return node.heartbeat_at is not None and self.now - node.heartbeat_at <= grace

    def is_alive(self, node: Node) -> bool:
        agents = self.agents_of(node)
        return bool(agents and agents[0].state in CONNECTED) or self.heard_from(node)

    def trusted_server(self, node: Node) -> ServerFacts | None:
        """Its server, unless the match is in doubt."""
        return None if node.match_doubt else self.servers.get(node.server_id)

    def provider_server_id(self, node: Node) -> str:
        """The id of the server that Kubernetes says it is, or blank."""
        agents = self.agents_of(node)
        return server_id_in(agents[0].provider_id) if agents else ""

    def own_addresses(self, node: Node) -> list[str]:
        """The addresses that do not come from its server, best first."""
        agents = self.agents_of(node)
        found = [
            agents[0].address if agents else "",
            node.report["address"] if node.report else "",
            self.static.get(node.static_name, ""),
            node.dns_address,
        ]
        return [address for address in found if address] or list(filter(None, [as_address(node.name)]))

    def stored(self, node: Node) -> dict[str, Any]:
        """Its columns as they were read. Empty for a new node."""
        return self._stored.get(node.pk, {})

    def changed(self) -> list[Node]:
        return [node for node in self.nodes.values() if vars(node) != self.stored(node)]
