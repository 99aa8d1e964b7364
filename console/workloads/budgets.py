"""How many instances each app can spare. Drains, rollouts and stopping a server all draw on these same budgets.

An operation that will end a node's tasks has spent them from the moment it is stored. So decide inside
`changes.writing`, with `leaving_nodes` read there too: then no two can spend the same instance.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from django.conf import settings
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from console.db.bulk import among
from console.models.apps import App
from console.models.clusters import Cluster
from console.models.history import Event
from console.models.operations import UNFINISHED, Operation
from console.routes.inputs import open_tasks
from console.workloads.instances import AppKey, LostHosts, OpenTask, is_available, lost_hosts, read_instances

Kind = Operation.Kind
ENDS_TASKS = (Kind.DRAIN, Kind.EVACUATE, Kind.MARK_GONE, Kind.STOP, Kind.REBOOT, Kind.RECOVER, Kind.ROLLOUT_NODE)
"""The kinds of operation after which nothing that ran on their `node` still does."""

# It gives a silent agent 75 s, unless set otherwise.
MESOS_NOTICES_WITHIN = timedelta(minutes=5)
_ByNode = Counter[int | None]
# With more, reading every app is quicker than finding out which of them run there.
_MANY_NODES = 1000


@dataclass(frozen=True)
class Loss:
    """What one app would be left with if some nodes' tasks ended before any replacement started."""

    app: App
    before: int
    """Available now."""
    ending: int
    """Of those, the ones on these nodes."""
    leaving: int = 0
    """Of the rest, the ones that another operation or drain is ending."""
    unsettled: int = 0
    """Of the rest, the ones that have not yet stayed available for the grace. Only a rollout counts them."""
    accepted: bool = False
    """Whether a person has accepted its downtime."""
    later: int = 0
    """Further ones on these nodes, which a drain ends only as replacements become available."""
    homeless: int = 0
    """How many replacements would find no room, if that adds to `ending`."""

    @property
    def after(self) -> int:
        return max(self.before - self.ending - self.leaving - self.unsettled, 0)

    @property
    def below_minimum(self) -> bool:
        return self.app.minimum is not None and self.after < self.app.minimum

    @property
    def forbids(self) -> bool:
        return self.below_minimum and not self.accepted

    @property
    def is_lasting(self) -> bool:
        """Whether it would be below its minimum even at full strength, so that no wait can help."""
        return max(self.app.wanted or 0, self.before) - self.ending < (self.app.minimum or 0)

    def __str__(self) -> str:
        notes = [f"{self.leaving:,} already being ended"] * bool(self.leaving)
        notes += [f"{self.unsettled:,} too new to count"] * bool(self.unsettled)
        notes += [f"{self.later:,} more go only as replacements become available"] * bool(self.later)
        notes += [f"{self.homeless:,} would fit on no other node"] * bool(self.homeless)
        return (
            f"{self.app} would go from {self.before:,} to {self.after:,} available"
            + (f" ({', '.join(notes)})" if notes else "")
            + (f", below its minimum of {self.app.minimum:,}." if self.below_minimum else ".")
        )


class Allowance(NamedTuple):
    """A scheduler's own limit on how many instances may end now, which no consent lifts."""

    app: App
    spare: int
    by_node: _ByNode


class Budgets:
    """The instances of the apps that run on some of a cluster's nodes, as the mirror has them, in a few queries.

    With `settled_since`, the start of a rollout, a replacement counts only once it has stayed available for the grace.
    """

    notices_within = MESOS_NOTICES_WITHIN

    def __init__(self, cluster: Cluster, node_pks: Collection[int], settled_since: datetime | None = None) -> None:
        self.cluster, self.read_at = cluster, timezone.now()
        apps = cluster.apps.filter(gone_at=None).order_by("name", "pk")
        if len(node_pks) > _MANY_NODES:
            names = {app.name for app in apps}
        else:
            names = set(open_tasks(cluster.pk).filter(node__in=node_pks).values_list("app", flat=True).distinct())
            apps = apps.filter(name__in=among(names))
        lost = lost_hosts(cluster.pk)
        self._available = {key: each.available_by_node for key, each in read_instances(cluster.pk, names, lost).items()}
        self._unsettled = unsettled_instances(cluster, names, lost, settled_since) if settled_since else {}
        # A pod that serves only its own node is not missed while that node is out of service.
        needed = [app for app in apps if app.available and not app.is_node_bound]
        self._apps = [app for app in needed if (app.framework_id, app.name) in self._available]
        self._killed: Counter[int | None] = Counter()

    @cached_property
    def _apps_on(self) -> dict[int | None, list[App]]:
        found = defaultdict(list)
        for app, by_node in self.placements().items():
            for node in by_node:
                found[node].append(app)
        return found

    def leaving_nodes(self, besides: Collection[int] = ()) -> set[int]:
        """The nodes whose tasks are being ended, but for the operations `besides`, or were since the mirror looked."""
        operations = Operation.objects.filter(node__cluster=self.cluster, kind__in=ENDS_TASKS).exclude(pk__in=besides)
        unseen = Q(acted_at__isnull=False, finished_at__gte=self.cluster.last_success or self.read_at)
        # A rollout's node is done only once the mirror shows its apps well again.
        seen = Q(kind=Kind.ROLLOUT_NODE, state=Operation.State.SUCCEEDED, finished_at__lt=self.read_at)
        # The cloud is done with a server before Mesos has noticed, and until then its dead tasks seem to run.
        from_before = open_tasks(self.cluster.pk).filter(node=OuterRef("node"), started_at__lt=OuterRef("acted_at"))
        powered = Q(kind__in=(Kind.STOP, Kind.REBOOT), finished_at__gte=self.read_at - self.notices_within)
        unnoticed = powered & Q(Exists(from_before))
        spent = operations.filter(Q(state__in=UNFINISHED) | (unseen & ~seen) | unnoticed).values_list("node", flat=True)
        draining = self.cluster.nodes.filter(agent_state="draining", gone_at=None).values_list("pk", flat=True)
        kills = self.cluster.operations.filter(kind=Kind.KILL, state__in=UNFINISHED).values_list("app", "params")
        doomed = {params["task_pk"]: app for app, params in kills}
        running = open_tasks(self.cluster.pk).filter(pk__in=doomed).values_list("pk", flat=True)
        self._killed = Counter(doomed[pk] for pk in running)
        return {*spent, *draining}

    def placements(self) -> dict[App, _ByNode]:
        """Each app's available instances, by node. For judging thousands of nodes, where `losses` would be slow."""
        return {app: self._available[app.framework_id, app.name] for app in self._apps}

    def losses(
        self, node_pks: Collection[int], leaving: Collection[int] = (), accepted: Collection[int] = ()
    ) -> list[Loss]:
        """For each app with an available instance on these nodes, taken together. `accepted` holds apps' rows."""
        chosen = set(node_pks)
        ending: Counter[App] = Counter()
        for node in chosen:
            for app in self._apps_on.get(node, ()):
                ending[app] += self._available[app.framework_id, app.name][node]
        others = set(leaving) - chosen
        found = []
        for app, count in ending.items():
            available = self._available[app.framework_id, app.name]
            unsettled = self._unsettled.get((app.framework_id, app.name), Counter())
            found.append(
                Loss(
                    app,
                    # Those that have not passed the scheduler's own check may be anywhere, so they count as elsewhere.
                    before=available.total() - app.unpassed,
                    ending=count,
                    leaving=sum(available[node] for node in others) + self._killed[app.pk],
                    unsettled=sum(new for node, new in unsettled.items() if node not in chosen and node not in others),
                    accepted=app.pk in accepted,
                )
            )
        return sorted(map(self.paced, found), key=lambda loss: (not loss.below_minimum, loss.app.name, loss.app.pk))

    def allowances(self) -> list[Allowance]:
        return []

    def paced(self, loss: Loss) -> Loss:
        """The same loss, given how many of its instances the scheduler ends at once. Here, that is all."""
        return loss


def unsettled_instances(
    cluster: Cluster, names: Collection[str], lost: LostHosts, since: datetime
) -> Mapping[AppKey, _ByNode]:
    """The available instances that have not been seen to stay so for the grace, by node.

    It goes by the event log, so by our own clock. A task that was merely first seen before `since` is no replacement.
    """
    seen_at = timezone.now() if cluster.live else cluster.last_success
    if not settings.APP_GRACE or seen_at is None:
        return {}
    cutoff = seen_at - settings.APP_GRACE
    events = Event.objects.filter(at__gt=cutoff, kind="tasks", cluster_id=cluster.pk)
    added = Q(type=Event.Type.ADDED)
    changed = events.filter(Q(changes__has_any_keys=["state", "healthy"]) | (added & Q(at__gte=since)))
    just_started = Q(pk__in=events.filter(added).values("object_id"), started_at__gt=cutoff)
    tasks = open_tasks(cluster.pk).filter(Q(pk__in=changed.values("object_id")) | just_started, app__in=among(names))
    instances = {
        (task.framework_id, task.app, task.node_id, task.executor_id if task.pod_labels else task.pk)
        for task in map(OpenTask._make, tasks.values_list(*OpenTask._fields))
        if is_available(task, lost)
    }
    found: dict[AppKey, _ByNode] = defaultdict(Counter)
    for framework, name, node, _ in instances:
        found[framework, name][node] += 1
    return found
