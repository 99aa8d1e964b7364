"""Which findings are what a drain, a rollout, a stop or a reboot was meant to bring about.

A finding is planned from the moment it opens, or not at all. One that has been sent therefore never falls silent
because somebody began a repair, and one that stops being planned stays so.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from functools import cached_property

from django.db.models import Q

from console.db.bulk import among
from console.findings.concerns import APP_KINDS, ROUTE_KINDS, Concerns, linked
from console.findings.planned_work import FORGOTTEN_AFTER, TAKES_OUT, PlannedWork
from console.models.apps import App
from console.models.balancers import Balancer
from console.models.clouds import Server
from console.models.findings import Finding, Severity
from console.models.history import Event
from console.models.mesos import Task
from console.models.nodes import Node
from console.models.operations import Operation
from console.models.rollouts import Rollout
from console.workloads.budgets import ENDS_TASKS

Kind = Operation.Kind

_HOST_KINDS = ("node_not_ready", "volume_stranded")
_KINDS = (*_HOST_KINDS, *APP_KINDS, *ROUTE_KINDS, "node_left_drained", "quorum_at_risk", "balancer_out_of_step")
_LOW = Severity.values.index(Severity.LOW)
# An app is seen to be short, and its host to be lost, by different parts of one sync.
_SAME_SYNC = timedelta(minutes=1)


def may_be_planned(finding: Finding) -> bool:
    return finding.kind in _KINDS and bool(finding.awaits_cause or finding.planned_by_id)


def planners_of(findings: Sequence[Finding], concerns: Mapping[int, Concerns]) -> dict[int, int]:
    """The row of the operation that plans each finding, by the finding's row, in a fixed number of queries."""
    if not (findings := list(filter(may_be_planned, findings))):
        return {}
    clusters = {pk for each in findings for pk in concerns[each.pk].clusters}
    plans = _Plans(PlannedWork(clusters, {each.cloud_id for each in findings if each.cloud_id}), findings, concerns)
    return {each.pk: planner for each in findings if (planner := plans.planner_of(each))}


class _Plans:
    def __init__(self, work: PlannedWork, findings: Sequence[Finding], concerns: Mapping[int, Concerns]) -> None:
        self.work, self.findings, self.concerns = work, findings, concerns

    def planner_of(self, finding: Finding) -> int | None:
        if finding.kind == "node_left_drained":
            return self._of_drained_node(finding)
        if finding.kind == "quorum_at_risk":
            return self._of_risk(finding)
        if finding.kind in _HOST_KINDS:
            operation = self._of_host(finding)
        elif finding.kind == "balancer_out_of_step":
            operation = self._of_balancer(finding)
        else:
            planners = [self._of_app(finding, pk) for pk in sorted(self.concerns[finding.pk].apps)]
            operation = planners[0] if planners and all(planners) else None
        return operation.pk if operation and _can_explain(operation, finding) else None

    def _of_drained_node(self, finding: Finding) -> int | None:
        """Its rule makes it more severe once the node seems forgotten, or its hold has run out."""
        if finding.own_rank != _LOW:
            return None
        if finding.planned_by_id:
            return finding.planned_by_id
        last = self._last_on_agent.get(finding.node_id)
        if last and last.kind != Kind.REACTIVATE and last.state == Operation.State.SUCCEEDED and last.finished_at:
            return last.pk if self.work.now <= last.finished_at + FORGOTTEN_AFTER else None
        return None

    def _of_host(self, finding: Finding) -> Operation | None:
        servers = linked(finding, Server.KIND) if finding.kind == "volume_stranded" else set()
        outages = map(self.work.outages.get, servers)
        outage = next(filter(None, [self.work.outages_by_node.get(finding.node_id), *outages]), None)
        return outage.operation if outage else None

    def _of_app(self, finding: Finding, app_pk: int) -> Operation | None:
        """It may lack what the work has ended, down to its minimum or as far as a person has accepted."""
        if (app := self._apps.get(app_pk)) is None:
            return None
        began = app.short_since or finding.opened_at
        ended = {
            operation: count
            for operation, count in self._ended[app.pk].items()
            if operation.pk == finding.planned_by_id or began <= self.work.shown_by(operation)
        }
        if (app.wanted or app.minimum or 0) - app.available > sum(ended.values()):
            return None
        lost = [self._lost_hosts[pk] for pk in linked(finding, Node.KIND) if pk in self._lost_hosts]
        if any(node.ready_since is None or node.ready_since >= began - _SAME_SYNC for node in lost):
            return None
        if finding.kind in ROUTE_KINDS:
            # A route with no backend is an outage, whatever its app's count says.
            is_spared = app.minimum == 0 or app.state == App.State.JOB
        else:
            is_spared = app.available >= (app.minimum or 0)
        return next((each for each in ended if is_spared or self._has_accepted(each, app)), None)

    def _of_risk(self, finding: Finding) -> int | None:
        """Instances crowd together while nodes are out. Whether they stay so shows only after the whole rollout."""
        current = {each.pk: each for each in self.work.current if each.cluster_id == finding.cluster_id}
        if finding.planned_by_id in current:
            return finding.planned_by_id
        # A slight risk comes and goes with the number of others, so it may be of an app that was not touched.
        moved = [*self._ended[finding.subject_id]] if finding.own_rank != _LOW else [*current.values()]
        operation = next((each for each in moved if each.kind in ENDS_TASKS and _can_explain(each, finding)), None)
        if operation is None:
            return None
        return current.get(operation.parent_id or 0, operation).pk

    def _of_balancer(self, finding: Finding) -> Operation | None:
        if finding.subject_id in self._troubled_balancers:
            return None
        return next((each for each in self.work.current if each.node and each.cluster_id == finding.cluster_id), None)

    def _has_accepted(self, operation: Operation, app: App) -> bool:
        if operation.kind == Kind.ROLLOUT_NODE:
            return (operation.parent_id, app.pk) in self._accepted_by_rollouts
        floors = dict(operation.params.get("consent", {}).get("floors", ()))
        return app.pk in floors and app.available >= floors[app.pk]

    @cached_property
    def _last_on_agent(self) -> dict[int | None, Operation]:
        kinds = (*TAKES_OUT, Kind.REACTIVATE, Kind.ROLLOUT_NODE)
        changed = [each for each in self.work.operations if each.kind in kinds and each.params["agents"]]
        # A rollout leaves a node as it found it, unless it fails.
        return {
            each.node_id: each
            for each in changed
            if each.kind != Kind.ROLLOUT_NODE or each.state == Operation.State.FAILED
        }

    @cached_property
    def _apps(self) -> dict[int, App]:
        if not self.work.current:
            return {}
        return App.objects.in_bulk({pk for each in self.findings for pk in self.concerns[each.pk].apps})

    @cached_property
    def _ended(self) -> dict[int, Counter[Operation]]:
        """For each app, how many of its tasks each operation has ended or is ending, the newest operation first.

        It goes by the event log, so by our own clock. What ran on a host that died by itself does not count.
        """
        ending = [
            each
            for each in self.work.current
            if each.kind in ENDS_TASKS and each.node
            if each.node.ready == Node.Ready.TRUE or each.node_id in self.work.outages_by_node
        ]
        found: dict[int, Counter[Operation]] = defaultdict(Counter)
        if not (ending and self._apps):
            return found
        apps = {(app.framework_id, app.name): app.pk for app in self._apps.values()}
        nodes, since = {each.node_id for each in ending}, min(map(_acted_at, ending))
        events = Event.objects.filter(kind=Task.KIND, node_id__in=nodes, at__gte=since)
        changed_at = dict(events.order_by("version").values_list("object_id", "at"))
        tasks = Task.objects.filter(Q(ended_at=None, gone_at=None) | Q(pk__in=events.values("object_id")))
        tasks = tasks.filter(node__in=nodes, app__in=among({name for _, name in apps}))
        on_node: dict[int | None, list[tuple[int, datetime]]] = defaultdict(list)
        for task in tasks.values_list("pk", "node", "framework", "app", "ended_at", "gone_at", named=True):
            if app_pk := apps.get((task.framework, task.app)):
                closed_at = changed_at.get(task.pk) if task.ended_at or task.gone_at else None
                on_node[task.node].append((app_pk, closed_at or self.work.now))
        for operation in ending:
            for app_pk, there_until in on_node[operation.node_id]:
                if there_until >= _acted_at(operation):
                    found[app_pk][operation] += 1
        return found

    @cached_property
    def _lost_hosts(self) -> dict[int, Node]:
        """Those that the findings name, and that are not meant to be down."""
        of_apps = [each for each in self.findings if each.kind in APP_KINDS + ROUTE_KINDS]
        named = {pk for each in of_apps for pk in linked(each, Node.KIND)} - self.work.outages_by_node.keys()
        return Node.objects.exclude(ready=Node.Ready.TRUE).only("ready_since").in_bulk(named)

    @cached_property
    def _accepted_by_rollouts(self) -> set[tuple[int | None, int]]:
        rollouts = Rollout.objects.filter(operation__in={each.parent_id for each in self.work.current})
        return set(rollouts.values_list("operation", "accepted"))

    @cached_property
    def _troubled_balancers(self) -> set[int]:
        troubled = Balancer.objects.filter(state__in=(Balancer.State.FAILING, Balancer.State.BLOCKED))
        return set(troubled.values_list("pk", flat=True))


def _can_explain(operation: Operation, finding: Finding) -> bool:
    """One operation takes over from another, as when an app that is still short meets a rollout's next node."""
    return bool(finding.planned_by_id) or _acted_at(operation) <= finding.opened_at


def _acted_at(operation: Operation) -> datetime:
    return operation.acted_at or operation.created_at
