"""Has Mesos's frameworks replace a fenced host's tasks."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace

from django.utils import timezone

from console.models.apps import App
from console.models.local_volumes import LocalVolume
from console.models.mesos import Agent, Framework
from console.models.nodes import Node
from console.models.operations import Step
from console.operations.timing import TIMING
from console.operations.turns import Failed, Turn, since
from console.operations.watching import cluster_of, require_recent
from console.schedulers.fencing import AppWatch
from console.schedulers.mesos.agent_changes import MarkGone
from console.schedulers.recovery_orders import Orders
from console.words import counted, some_of
from console.workloads.instances import lost_hosts, read_instances
from providers.marathon.client import MarathonClient
from providers.marathon.errors import MarathonError

_GIVE_UP = "give up"
# Marathon's part of a turn, which also has to leave time for Mesos.
_SHARE_OF_TURN = 1 / 3


def have_replaced(
    turn: Turn, node: Node, orders: Orders, hopeless: Collection[int], guard: Callable[[], None]
) -> tuple[bool, str]:
    """Returns whether the agent was marked gone, and a sentence if there is more to say than that it was not.

    Nothing is given up for the sake of the `hopeless` apps.
    """
    turn.perform(_Replace(turn, orders, hopeless))
    verdict = turn.stored_step(_Replace.key).reference
    if verdict != _GIVE_UP:
        return False, verdict
    try:
        for agent_id in orders.dead_agents:
            turn.perform(_GiveUp(turn, agent_id, guard))
    except Failed as failure:
        return False, f"Its agent could not be marked gone. {failure}"
    lost = f", which gave up {counted(len(orders.local_volumes), 'local volume')}" if orders.local_volumes else ""
    return True, f"Its agent was marked gone{lost}."


def hurry(turn: Turn, step: Step, short: Collection[App]) -> set[str] | None:
    """End the back-off of apps that failed to start while the dead host had their volumes.

    Returns the ids in Marathon's launch queue, or None if that is unknown. It is harmless to repeat, but is done
    once for each app in a step, or one that crashes would be started without a pause.
    """
    ours = {app.scheduler_id for app in short} - {""}
    if not (ours and cluster_of(turn).marathon_urls):
        return None
    with suppress(MarathonError), _marathon(turn).one_deadline():
        queue, hurried = _marathon(turn).queue(), step.made.split()
        for entry in queue:
            if entry.backing_off and entry.id in ours and entry.id not in hurried:
                step.sent_at = step.sent_at or timezone.now()
                _marathon(turn).reset_delay(entry.id)
                step.made += f" {entry.id}"
        return {entry.id for entry in queue}
    return None


def _marathon(turn: Turn) -> MarathonClient:
    if "marathon" not in turn.clients:
        cluster = cluster_of(turn)
        connection = cluster.marathon().connection
        timeout = min(connection.timeout, TIMING.calls * _SHARE_OF_TURN)
        turn.clients["marathon"] = MarathonClient(replace(connection, timeout=timeout), cluster.marathon_framework_id)
    found: MarathonClient = turn.clients["marathon"]
    return found


class _Replace(AppWatch):
    """Finds out whether the schedulers replace the tasks unasked, or only once the agent is marked gone."""

    key, label = "replace", "Have its tasks replaced"

    def __init__(self, turn: Turn, orders: Orders, hopeless: Collection[int]) -> None:
        super().__init__(turn, orders)
        self._apps = {app.pk: app for app in orders.apps if app.pk not in hopeless}

    def prepare(self, step: Step) -> str:
        short = list(self.look(step, self._apps.values()))
        queued = hurry(self.turn, step, short)
        done = f"Reset the launch delay of {some_of(step.made.split())}. " if step.made else ""
        keepers = [app for app in short if self._apps[app.pk].has_local_data]
        holding = self._holding_on([app for app in short if app not in keepers], queued or set())
        if not (keepers or holding) or not self._agents():
            return f"{done}No scheduler is known to hold on to a task there."
        if self._would_lose_data():
            step.reference = "Its agent was not marked gone, since that would give up its local data."
            return done + step.reference
        # Mesos takes up to 75 s to call an agent unreachable, and only then does a scheduler act.
        has_waited = since(step.started_at) > TIMING.lost_request
        if needing := keepers or (self._in_touch(holding, queued) if has_waited else self._never_replaced(holding)):
            require_recent(self.cluster, step)
            step.reference = _GIVE_UP
            return f"{done}Only marking the agent gone gets {_names(needing)} replaced."
        if has_waited:
            step.reference = f"Its agent was not marked gone, since the scheduler of {_names(holding)} is out of touch."
            return done + step.reference
        raise self.wait(step, f"{done}Waiting for the scheduler to replace {_names(holding)}.")

    def _in_touch(self, apps: list[App], queued: set[str] | None) -> list[App]:
        """Those whose scheduler is there to act. An absent one's silence says nothing of what it waits for."""
        active = set(self.cluster.frameworks.filter(state=Framework.State.ACTIVE).values_list("pk", flat=True))
        return [app for app in apps if app.framework_id in active and not (app.scheduler_id and queued is None)]

    def _agents(self) -> list[Agent]:
        named = self.cluster.agents.filter(agent_id__in=self.orders.dead_agents)
        return list(named.exclude(state=Agent.State.GONE))

    def _would_lose_data(self) -> bool:
        there = LocalVolume.objects.filter(agent__in=self._agents(), gone_at=None)
        if self.orders.accept_data_loss:
            return there.exclude(pk__in=self.orders.local_volumes).exists()
        return there.exists() or any(app.has_local_data for app in self.orders.apps)

    def _holding_on(self, apps: list[App], queued: set[str]) -> list[App]:
        """Those with an open task on the dead host, and no sign of a replacement."""
        names = {app.name for app in apps}
        tasks = self.cluster.tasks.filter(app__in=names, ended_at=None, gone_at=None)
        there = set(tasks.filter(mesos_agent_id__in=self.orders.dead_agents).values_list("framework", "app"))
        instances = read_instances(self.cluster.pk, names, lost_hosts(self.cluster.pk))
        return [
            app
            for app in apps
            if (key := (app.framework_id, app.name)) in there
            and key in instances
            and app.scheduler_id not in queued
            and instances[key].tasks - instances[key].cut_off < (app.wanted or self._apps[app.pk].had)
            and not _has_tried_since(app, self.orders)
        ]

    def _never_replaced(self, apps: list[App]) -> list[App]:
        """Those whose unreachable strategy has Marathon wait for longer than a recovery should."""
        found = []
        ours = [app for app in apps if app.scheduler_id and self.cluster.marathon_urls]
        if ours:
            with suppress(MarathonError), _marathon(self.turn).one_deadline():
                for app in ours:
                    stored = app.definition()
                    live = _marathon(self.turn).definition(app.scheduler_id, is_pod=bool(stored and stored.is_pod))
                    if live.replaced_after > TIMING.lost_request:
                        found.append(app)
        return found


def _has_tried_since(app: App, orders: Orders) -> bool:
    """Whether a replacement has failed, which shows that the scheduler is at work between two attempts."""
    failed = app.last_ending == App.Ending.FAILED
    return failed and app.last_ended_at is not None and app.last_ended_at > orders.lost_at


class _GiveUp(MarkGone):
    must_happen = True

    def __init__(self, turn: Turn, agent_id: str, require_fenced: Callable[[], None]) -> None:
        super().__init__(turn, agent_id)
        self._require_fenced = require_fenced

    def prepare(self, step: Step) -> str | None:
        self._require_fenced()
        return super().prepare(step)


def _names(apps: Collection[App]) -> str:
    return some_of([str(app) for app in apps], 10)
