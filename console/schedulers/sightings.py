"""An operation's view of its app's tasks."""

from dataclasses import dataclass
from datetime import datetime

from console.models.apps import App
from console.models.mesos import Task
from console.models.operations import Step
from console.operations.turns import Failed, Turn, Wait
from console.operations.watching import ask_for_sync, cluster_of, is_followed
from console.workloads.causes import causes_of
from console.workloads.derivation import refresh_apps
from console.workloads.instances import LostHosts, OpenTask, is_available, lost_hosts
from providers.mesos.records import LIVE_STATES

# More than this are a sync's to derive.
_MOST_APPS = 100


@dataclass(frozen=True)
class Sighting:
    app: App
    tasks: list[OpenTask]
    lost: LostHosts

    @property
    def available(self) -> list[OpenTask]:
        return [task for task in self.tasks if is_available(task, self.lost)]

    @property
    def in_reach(self) -> list[OpenTask]:
        return [task for task in self.tasks if is_in_reach(task, self.lost)]

    def causes(self) -> list[str]:
        return [cause.text for cause in causes_of(self.app.cluster, [self.app]).get(self.app.pk, [])]


def is_in_reach(task: Task | OpenTask, lost: LostHosts) -> bool:
    """Whether the scheduler can end an open task, and would hear of it."""
    return task.state in LIVE_STATES and not lost.holds(task.node_id, task.agent_id)


def sight(turn: Turn, step: Step, after: datetime) -> Sighting:
    """The app's open tasks, as the scheduler has had them at some time since `after`. It waits until that is known."""
    cluster = cluster_of(turn)
    if not (is_followed(cluster) or (cluster.last_success and cluster.last_success >= after)):
        ask_for_sync(cluster, step)
        raise Wait(
            f"Waiting for a sync of {cluster}, to see the {cluster.words.tasks}. {cluster.last_error}".strip(),
            "Find out why the cluster is not synced. Moorage carries on as soon as it is.",
        )
    refresh_apps(cluster, _MOST_APPS)
    app = App.objects.select_related("cluster").filter(pk=turn.operation.app_id or 0).first()
    if app is None:
        raise Failed("The app no longer exists.")
    return Sighting(app, app_tasks(app), lost_hosts(cluster.pk))


def open_pks(app: App) -> set[int]:
    return {task.pk for task in app_tasks(app)}


def app_tasks(app: App) -> list[OpenTask]:
    return list(map(OpenTask._make, app.tasks().filter(ended_at=None, gone_at=None).values_list(*OpenTask._fields)))
