"""On which clusters and clouds each of an operator's actions needs the role: on all that it changes, and no others.

Use cases, the guards of forms and the buttons all ask here, so they cannot disagree. docs/access.md has the table.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from console.errors import Forbidden
from console.models.apps import App
from console.models.base import Tracked
from console.models.clouds import Server, Volume
from console.models.clusters import Cluster, words_of
from console.models.mounts import Mount
from console.models.nodes import Node
from console.models.operations import UNFINISHED, Operation
from console.models.rollouts import Rollout
from console.models.users import Role, role_allows
from console.rights import Actor, Need, SourceNames, explain_refusal, holds, may, needs_of
from console.words import counted

_Kind = Operation.Kind
_TAKE_A_VOLUME = (_Kind.ATTACH, _Kind.DETACH, _Kind.MOVE, _Kind.DELETE)


class _Host(NamedTuple):
    node_id: int
    name: str
    cluster_id: int
    server_id: int
    cloud_id: int
    doubt: str


class Lookups(SourceNames):
    """How rows are linked across clusters and clouds. Keep one for a page, and its rows cost no query each.

    Each table is read when first needed, and none for someone who has the role everywhere or nowhere.
    """

    @cached_property
    def _hosts(self) -> list[_Host]:
        matched = Node.objects.filter(gone_at=None).exclude(server=None)
        columns = ("pk", "name", "cluster", "server", "server__cloud", "match_doubt")
        return [_Host(*values) for values in matched.values_list(*columns)]

    @cached_property
    def hosts_by_node(self) -> dict[int, _Host]:
        return {host.node_id: host for host in self._hosts}

    @cached_property
    def hosts_by_server(self) -> dict[int, _Host]:
        return {host.server_id: host for host in self._hosts}

    @cached_property
    def clusters(self) -> list[Cluster]:
        return list(Cluster.objects.only("cloud", "endpoint", "kubernetes_url"))

    @cached_property
    def clouds_by_cluster(self) -> dict[int, int | None]:
        return {cluster.pk: cluster.cloud_id for cluster in self.clusters}

    @cached_property
    def apps_by_volume(self) -> dict[int | None, list[tuple[int, str]]]:
        """The cluster and the name of each app that mounts it now."""
        found: dict[int | None, list[tuple[int, str]]] = defaultdict(list)
        mounts = Mount.objects.filter(current=True, app__gone_at=None).exclude(volume=None).order_by("pk")
        for volume_id, cluster_id, name in mounts.values_list("volume", "app__cluster", "app__name"):
            found[volume_id].append((cluster_id, name))
        return dict(found)

    @cached_property
    def unfinished_parents(self) -> dict[int, Operation]:
        children = Operation.objects.filter(state__in=UNFINISHED).values("parent")
        return Operation.objects.filter(pk__in=children, state__in=UNFINISHED).only("cluster", "cloud").in_bulk()

    @cached_property
    def _clusters_by_node(self) -> dict[int, int]:
        return dict(Node.objects.values_list("pk", "cluster"))

    @cached_property
    def _clouds_by_volume(self) -> dict[int, int]:
        return dict(Volume.objects.values_list("pk", "cloud"))

    def outline(self, model: type[Tracked], pk: int) -> Tracked | None:
        """As much of a row as `may_do` reads. Findings link to actions on nodes and volumes, so those cost no query."""
        if model is Node:
            return Node(pk=pk, cluster_id=cluster) if (cluster := self._clusters_by_node.get(pk)) else None
        if model is Volume:
            return Volume(pk=pk, cloud_id=cloud) if (cloud := self._clouds_by_volume.get(pk)) else None
        return model._default_manager.filter(pk=pk).first()


_Rule = Callable[[Any, Lookups], Iterator[Need]]


def _its_own(row: Tracked, _: Lookups) -> Iterator[Need]:
    yield from needs_of(row)


def _evacuation(node: Node, lookups: Lookups) -> Iterator[Need]:
    yield from needs_of(node)
    if host := lookups.hosts_by_node.get(node.pk):
        yield Need(cloud_id=host.cloud_id, since="it moves volumes and may stop the server")


def _recovery(node: Node, lookups: Lookups) -> Iterator[Need]:
    """A server whose match is in doubt is left alone, with its volumes."""
    yield from needs_of(node)
    if (host := lookups.hosts_by_node.get(node.pk)) and not host.doubt:
        yield Need(cloud_id=host.cloud_id, since="it stops the server")


def _power(server: Server, lookups: Lookups) -> Iterator[Need]:
    yield from needs_of(server)
    if host := lookups.hosts_by_server.get(server.pk):
        yield Need(cluster_id=host.cluster_id, since=f"the server is its node {host.name}")


def _console_log(server: Server, lookups: Lookups) -> Iterator[Need]:
    """What a node prints may hold its cluster's secrets, and that cluster's operators need it when the node dies."""
    host = lookups.hosts_by_server.get(server.pk)
    if host is None or host.doubt:
        yield from needs_of(server)
    if host:
        yield Need(cluster_id=host.cluster_id, since=f"the server is its node {host.name}")


def _taking(volume: Volume, lookups: Lookups) -> Iterator[Need]:
    yield from needs_of(volume)
    yield from _mounters(volume.pk, lookups)


def _mounters(volume_id: int | None, lookups: Lookups) -> Iterator[Need]:
    for cluster_id, name in lookups.apps_by_volume.get(volume_id, ()):
        yield Need(cluster_id=cluster_id, since=f"its app {name} mounts the volume")


def _ownership(row: Volume | App, lookups: Lookups) -> Iterator[Need]:
    if isinstance(row, Volume):
        yield Need(cloud_id=row.cloud_id, since="it changes whose the volume is")
        return
    yield Need(cluster_id=row.cluster_id, since=f"it changes the volumes of {row}")
    if cloud_id := lookups.clouds_by_cluster.get(row.cluster_id):
        yield Need(cloud_id=cloud_id, since="it changes whose the volume is")


def _reboot_rollout(row: Cluster | Node | Rollout, lookups: Lookups) -> Iterator[Need]:
    yield from needs_of(row)
    if cloud_id := lookups.clouds_by_cluster.get(row.scope().cluster_id or 0):
        yield Need(cloud_id=cloud_id, since="it reboots servers")


def _steering(work: Operation | Rollout, lookups: Lookups) -> Iterator[Need]:
    """What it took to ask for the work. Ending a step also decides the outcome of the operation that it is part of."""
    if isinstance(work, Rollout):
        yield from (_reboot_rollout if work.action == Rollout.Action.REBOOT else _its_own)(work, lookups)
        return
    yield from needs_of(work, since="it works on both a cluster and a cloud")
    if work.kind in _TAKE_A_VOLUME:
        yield from _mounters(work.volume_id, lookups)
    if work.parent_id and (parent := lookups.unfinished_parents.get(work.parent_id)):
        yield from needs_of(parent, since=f"it is a step of operation {parent.pk}")


# An action that starts an operation has the name of its kind. Each has how its refusal begins, and its rule.
_ACTIONS: dict[str, tuple[str, _Rule]] = {
    "change": ("This", _its_own),
    "deactivate": ("Deactivating {}", _its_own),
    "drain": ("Draining {}", _its_own),
    "reactivate": ("Reactivating {}", _its_own),
    "mark_gone": ("Marking {} gone", _its_own),
    "hold": ("Holding {}", _its_own),
    "evacuate": ("Evacuating {}", _evacuation),
    "recover": ("Recovering {}", _recovery),
    "drain_rollout": ("A drain rollout of {}", _its_own),
    "hook_rollout": ("A hook rollout of {}", _its_own),
    "reboot_rollout": ("A reboot rollout of {}", _reboot_rollout),
    "scale": ("Scaling {}", _its_own),
    "restart": ("Restarting {}", _its_own),
    "kill": ("Killing {}", _its_own),
    "sandbox": ("Reading the sandbox of {}", _its_own),
    "log": ("Reading the log of {}", _its_own),
    "start": ("Starting {}", _power),
    "stop": ("Stopping {}", _power),
    "reboot": ("Rebooting {}", _power),
    "console_log": ("Reading the console log of {}", _console_log),
    "create": ("Creating a volume", _its_own),
    "attach": ("Attaching {}", _taking),
    "detach": ("Detaching {}", _taking),
    "move": ("Moving {}", _taking),
    "delete": ("Deleting {}", _taking),
    "extend": ("Extending {}", _its_own),
    "snapshot": ("Taking a snapshot of {}", _its_own),
    "restore": ("Restoring {}", _its_own),
    "delete_snapshot": ("Deleting {}", _its_own),
    "give": ("Giving a volume to an app", _ownership),
    "take_back": ("Taking a volume back from an app", _ownership),
    "steer": ("Acting on {}", _steering),
}


def may_do(actor: Actor, action: str, *rows: Tracked, lookups: Lookups | None = None) -> bool:
    """Whether the actor may do this to all these rows. With no rows, it takes the role everywhere."""
    return all(holds(actor, Role.OPERATOR, need) for need in _needs(actor, action, rows, lookups or Lookups()))


def why_refused(actor: Actor, action: str, *rows: Tracked, lookups: Lookups | None = None) -> str:
    """What `require_right` would say, or blank if the actor may."""
    lookups = lookups or Lookups()
    needs, doing = _needs(actor, action, rows, lookups), _ACTIONS[action][0]
    # Only a refusal to an operator of other places names the action, so only that costs a query.
    if rows and role_allows(actor.role, Role.OPERATOR) and not all(holds(actor, Role.OPERATOR, each) for each in needs):
        doing = words_of(needs[0].cluster_id, lookups.clusters).own("doing", action, doing)
    return explain_refusal(actor, Role.OPERATOR, doing.format(_named(rows)), needs, lookups)


def require_right(actor: Actor, action: str, *rows: Tracked) -> None:
    """Raise `Forbidden` unless the actor may do this to all these rows."""
    if refusal := why_refused(actor, action, *rows):
        raise Forbidden(refusal)


def _named(rows: Sequence[Tracked]) -> str:
    if len(rows) != 1:
        return counted(len(rows), str(rows[0]._meta.verbose_name)) if rows else "it"
    return f"operation {rows[0].pk}" if isinstance(rows[0], Operation) else str(rows[0])


def _needs(actor: Actor, action: str, rows: Sequence[Tracked], lookups: Lookups) -> list[Need]:
    rule = _ACTIONS[action][1]
    has_it_in_places = role_allows(actor.role, Role.OPERATOR) and not may(actor, Role.OPERATOR)
    return [need for row in rows for need in rule(row, lookups)] if rows and has_it_in_places else [Need()]
