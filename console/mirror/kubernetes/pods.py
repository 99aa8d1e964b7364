"""Writes pods, as tasks. A pod is known by its uid, so one that returns under its old name is a new row."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from django.utils import timezone

from console.db import bulk
from console.history import changes
from console.kinds import task_index
from console.mirror.kubernetes.allocation import RESOURCES, Hosts
from console.mirror.kubernetes.kind import Gone, Kind
from console.mirror.kubernetes.namespaces import namespace_keys
from console.mirror.kubernetes.owners import Workloads
from console.mirror.kubernetes.pod_columns import columns_of, task_id_of
from console.mirror.mesos.runs import KEPT_FIRST, KEPT_LAST
from console.mirror.mesos.task_rows import NOT_RUNNING
from console.models.base import Scope
from console.models.clusters import Cluster
from console.models.mesos import Task
from providers.kubernetes.pod_wire import PODS, Pod
from providers.kubernetes.wire import condition

DELETED = "Deleted"
# Pods of these can end by themselves, so one that vanished may have.
_MAY_FINISH = ("", "Job", "CronJob")
# Kubernetes gives these reasons when it removes a pod from a node that it has lost.
_NODE_LOST = ("DeletionByPodGC", "NodeLost")


def _store(cluster: Cluster, changed: Sequence[Pod], gone: Sequence[Gone[Pod]]) -> Counter[str]:
    keys = [*(task_id_of(pod.metadata.key) for pod in changed), *(task_id_of(each.key) for each in gone)]
    uids = [*(pod.metadata.uid for pod in changed), *(each.uid for each in gone)]
    # By name alone, so that the database uses that index.
    stored = Task.objects.filter(task_id__in=bulk.among(keys), uid__in=bulk.among(uids))
    rows = {row.uid: row for row in stored if row.cluster_id == cluster.pk}
    writer = _Writer(cluster, [*changed, *(each.last for each in gone if each.last)], list(rows.values()))
    for each in gone:
        if row := rows.get(each.uid):
            writer.close(row, each.last)
    new = []
    for pod in changed:
        if row := rows.get(pod.metadata.uid):
            writer.update(row, writer.columns(pod, row))
        else:
            new.append(pod)
    return writer.finish(new)


class _Writer:
    def __init__(self, cluster: Cluster, pods: Sequence[Pod], rows: Sequence[Task]) -> None:
        self._cluster_id, self._now = cluster.pk, timezone.now()
        self._namespaces = namespace_keys(cluster, {pod.metadata.namespace for pod in pods})
        self._hosts = Hosts(cluster, {*(pod.spec.node_name for pod in pods), *(row.mesos_agent_id for row in rows)})
        self._workloads = Workloads(cluster, pods)
        # Pods are closed before others open, since the database allows one open pod of a name on a node.
        self._closing, self._opening = changes.Batch(), changes.Batch()
        self._reworded: list[int] = []

    def columns(self, pod: Pod, row: Task | None) -> dict[str, Any]:
        values = columns_of(pod, self._now)
        values["framework_id"] = self._namespaces[pod.metadata.namespace]
        values["agent_id"], values["node_id"] = self._hosts.links.get(pod.spec.node_name, (None, None))
        app, controller, certain = self._workloads.of(pod.metadata)
        # A ReplicaSet or Job can go before its pods do.
        if certain or row is None:
            values["app"], values["controller"] = app[:255], controller
        if row and row.ended_at and values["ended_at"]:
            values |= {column: getattr(row, column) for column in ("state", "status", "ended_at", "reason", "message")}
        elif values["state"] in ("TASK_KILLED", "TASK_FAILED") and values["reason"] in _NODE_LOST:
            values["state"] = "TASK_LOST"
        return values

    def close(self, row: Task, last: Pod | None) -> None:
        """A deleted pod was killed, or lost with its node, unless it had ended before."""
        values = self.columns(last, row) if last else {}
        state, ended_at = values.get("state", row.state), values.get("ended_at", row.ended_at)
        if ended_at is None:
            lost = row.mesos_agent_id in self._hosts.lost
            values |= {"status": DELETED, "healthy": None}
            if last or lost or state == "TASK_KILLING" or row.controller not in _MAY_FINISH:
                values |= {"state": "TASK_LOST" if lost else "TASK_KILLED", "ended_at": row.gone_at or self._now}
        elif state in ("TASK_KILLED", "TASK_LOST"):
            values["status"] = DELETED
        self.update(row, values | {"gone_at": row.gone_at or self._now})

    def update(self, row: Task, values: dict[str, Any]) -> None:
        def after(column: str) -> Any:
            return values[column] if column in values else getattr(row, column)

        state, is_open = after("state"), not (after("ended_at") or after("gone_at"))
        if (state, after("gone_at")) != (row.state, row.gone_at):
            values["not_routed"] = "" if state == "TASK_RUNNING" and is_open else NOT_RUNNING
        if (state, after("healthy"), after("status")) != (row.state, row.healthy, row.status):
            history = [
                *row.statuses,
                [state, self._now.timestamp(), after("healthy"), after("status"), after("message")],
            ]
            del history[KEPT_FIRST:-KEPT_LAST]
            values["statuses"] = history
        if any(after(column) != getattr(row, column) for column in task_index.COLUMNS):
            self._reworded.append(row.pk)
        self._hosts.release(row)
        if is_open:
            self._hosts.add(after("agent_id"), [after(name) for name in RESOURCES])
        (self._opening if is_open else self._closing).update(row, **values)

    def finish(self, new: Sequence[Pod]) -> Counter[str]:
        counts = self._closing.flush() + self._opening.flush()
        task_index.mark_stale(self._reworded)
        events: list[changes.EventRow] = []
        for pk, pod in zip(bulk.insert(Task, new, self._new_row), new, strict=True):
            _, node = self._hosts.links.get(pod.spec.node_name, (None, None))
            events.append(("ADDED", Task.KIND, pk, pod.metadata.key, {}, Scope(self._cluster_id, None, node)))
        changes.log_events(events)
        self._hosts.flush()
        return counts + Counter({"tasks added": len(new)})

    def _new_row(self, pod: Pod) -> dict[str, Any]:
        values = self.columns(pod, None)
        state, since = values["state"], values["ended_at"]
        if since is None:
            self._hosts.add(values["agent_id"], (values["cpus"], values["mem"], values["disk"], values["gpus"]))
            ready = condition(pod.status.conditions, "Ready") if state != "TASK_KILLING" else None
            since = (ready and ready.last_transition_time) or self._now
        values["cluster_id"] = self._cluster_id
        values["not_routed"] = "" if state == "TASK_RUNNING" else NOT_RUNNING
        values["statuses"] = [[state, since.timestamp(), values["healthy"], values["status"], values["message"]]]
        return values


KIND = Kind(PODS, _store)
