"""The steps that wait until an app's tasks show what Marathon was asked for."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple, NoReturn

import msgspec
from django.conf import settings
from django.utils import timezone

from console.models.mesos import Agent, Task
from console.models.operations import Step
from console.operations.timing import TIMING
from console.operations.turns import Failed, RemoteChange, Turn, Wait, since
from console.operations.watching import REST_PER_SYNC, ask_for_sync, cluster_of, keep_watching
from console.schedulers.sightings import Sighting, sight
from console.words import counted
from console.workloads.instances import OpenTask, count_instances, lost_hosts
from providers.mesos.records import LIVE_STATES

_SURE_ENDINGS = ("TASK_KILLED", "TASK_FINISHED", "TASK_FAILED", "TASK_ERROR", "TASK_DROPPED", "TASK_GONE")
REQUEST = "request"
"""The key of the scheduler's own step, which comes first and leaves a `Baseline`."""


class Intent(NamedTuple):
    """What a scheduler says of an app now."""

    wanted: int
    version: str
    deployments: Sequence[str]
    healthy: int | None = None
    """How many tasks pass a check that the scheduler runs itself, if it runs one."""

    def passing(self, available: int, others: int = 0) -> int:
        """How many of these available tasks surely pass that check, though `others` may be among the healthy."""
        return available if self.healthy is None else min(available, max(self.healthy - others, 0))


class Baseline(msgspec.Struct):
    """How things stood when the request was made."""

    wanted: int
    version: str
    newest_task: int = 0
    """Rows up to this one are the earlier tasks."""

    def store(self, step: Step) -> None:
        step.reference = msgspec.json.encode(self).decode()

    @classmethod
    def of(cls, step: Step) -> "Baseline":
        return msgspec.json.decode(step.reference, type=cls)


def _confirmed(step: Step, seen: Sighting) -> Sighting:
    """Wait while any task is on an agent that a new leader awaits. It is as last seen, and may have ended since."""
    cluster = seen.app.cluster
    if cluster.recovering:
        awaited = set(cluster.agents.filter(state=Agent.State.AWAITED).values_list("pk", flat=True))
        if unseen := sum(task.agent_id in awaited for task in seen.in_reach):
            ask_for_sync(cluster, step, REST_PER_SYNC)
            raise Wait(
                f"A new Mesos leader has not yet heard of {counted(unseen, 'task')} of {seen.app}.",
                "See the cluster's page for the awaited agents. Moorage carries on once they are back or given up.",
            )
    return seen


class _Outcome(RemoteChange):
    key = "outcome"
    must_happen = True
    deadline_factor = max(settings.DEPLOYMENT_DEADLINE.total_seconds() / settings.OPERATION_TIMEOUT, 1)

    def __init__(self, turn: Turn, read_intent: Callable[[], Intent]) -> None:
        self.turn, self.read_intent, self.cluster = turn, read_intent, cluster_of(turn)
        self.request = turn.stored_step(REQUEST)

    def look(self, step: Step) -> Sighting:
        return _confirmed(step, sight(self.turn, step, step.started_at))

    def wait(self, step: Step, seen: Sighting, progress: str, intent: Intent) -> NoReturn:
        self.catch_up(step, seen, intent)
        keep_watching(self.cluster, step)
        advice = "The app's page says why its tasks do not start. The scheduler keeps trying."
        if intent.deployments:
            advice += f" To turn back, cancel the deployment {intent.deployments[0]} there, which rolls it back."
        raise Wait(" ".join([progress, *seen.causes(), *self.meddling(intent)]), advice)

    def end(self, step: Step, seen: Sighting, result: str, intent: Intent) -> str:
        if intent.deployments:
            self.wait(step, seen, f"{result} The scheduler's deployment has not ended yet.", intent)
        if self.catch_up(step, seen, intent):
            raise Wait(f"{result} Waiting for a sync, so that every page says so.", "Sync the cluster.")
        unreachable = len(seen.tasks) - len(seen.in_reach)
        doubt = [f"Mesos cannot reach {counted(unreachable, 'more task')}, which may still be running."]
        return " ".join([result, *(doubt if unreachable else []), *self.meddling(intent)])

    def catch_up(self, step: Step, seen: Sighting, intent: Intent) -> bool:
        """Ask for a sync if the stored definition lags behind the scheduler, as no event tells of that."""
        stored = seen.app.definition()
        said = intent.wanted, bool(intent.deployments), intent.healthy
        agrees = stored and (stored.wanted, bool(stored.deployment_id), stored.healthy) == said
        if not agrees:
            ask_for_sync(self.cluster, step)
        return not (agrees or self.cluster.marathon_error or self.cluster.last_error)

    def meddling(self, intent: Intent) -> list[str]:
        return [] if self.request.made in ("", intent.version) else ["Somebody else has changed the app meanwhile."]


class Scaled(_Outcome):
    label = "Wait for its tasks"

    def prepare(self, step: Step) -> str:
        count, intent = self.turn.params["count"], self.read_intent()
        if intent.wanted != count:
            ask_for_sync(self.cluster, step)
            raise Failed(
                f"The app now wants {intent.wanted:,}, not {count:,}: somebody else scaled it, or rolled the "
                "deployment back. Moorage leaves it so."
            )
        seen = self.look(step)
        available, surplus = intent.passing(len(seen.available)), len(seen.in_reach) - count
        if available < count:
            self.wait(step, seen, f"{available:,} of {count:,} are available.", intent)
        if surplus > 0:
            self.wait(step, seen, f"{counted(surplus, 'task')} too many, yet to end.", intent)
        result = f"{seen.app} has {counted(count, 'instance')} available." if count else f"{seen.app} has stopped."
        return self.end(step, seen, result, intent)


class Restarted(_Outcome):
    label = "Wait for its new tasks"

    def prepare(self, step: Step) -> str:
        before, intent = Baseline.of(self.request), self.read_intent()
        if not intent.wanted:
            ask_for_sync(self.cluster, step)
            raise Failed("Somebody else has scaled the app to 0 meanwhile. Moorage leaves it so.")
        seen = self.look(step)
        earlier = [task for task in seen.in_reach if task.pk <= before.newest_task]
        new = intent.passing(sum(task.pk > before.newest_task for task in seen.available), len(earlier))
        if intent.deployments:
            step.reference = ""
        elif staying := [task for task in earlier if task.state != "TASK_KILLING"]:
            self._give_up_on(step, staying)
        if earlier or new < intent.wanted:
            left = f", and {counted(len(earlier), 'earlier task')} yet to end" if earlier else ""
            self.wait(step, seen, f"{new:,} of {intent.wanted:,} new tasks are available{left}.", intent)
        return self.end(step, seen, f"{seen.app} was restarted, and has {counted(new, 'new task')} available.", intent)

    def meddling(self, intent: Intent) -> list[str]:
        was = Baseline.of(self.request).wanted
        if intent.wanted != was:
            return [f"Somebody else has scaled it from {was:,} to {intent.wanted:,} meanwhile."]
        return super().meddling(intent)

    def _give_up_on(self, step: Step, staying: list[OpenTask]) -> None:
        """Fail once a look at Mesos, well after the deployment has left, still finds earlier tasks."""
        step.reference = step.reference or timezone.now().isoformat()
        left_at = datetime.fromisoformat(step.reference)
        if since(left_at) < TIMING.longest_poll:
            return
        sight(self.turn, step, left_at + timedelta(seconds=TIMING.longest_poll))
        why = "was cancelled" if self.request.reply == "accepted" else "was cancelled, or the request never arrived"
        raise Failed(
            f"No deployment is under way, yet the app still has {counted(len(staying), 'earlier task')}: the restart "
            f"{why}. Moorage does not repeat it."
        )


class Replaced(RemoteChange):
    """Says whether a killed task was replaced. The kill has succeeded either way."""

    key, label = "outcome", "Wait for its replacement"
    must_happen = True

    def __init__(self, turn: Turn) -> None:
        self.turn, self.request = turn, turn.stored_step(REQUEST)

    def prepare(self, step: Step) -> str:
        seen = _confirmed(step, sight(self.turn, step, self.request.started_at))
        newest, wanted = Baseline.of(self.request).newest_task, seen.app.wanted or 0
        available = count_instances(seen.tasks, seen.lost).available
        is_checked = (definition := seen.app.definition()) and definition.healthy is not None
        how = "running; its page says whether they pass Marathon's health check" if is_checked else "available"
        count = f"{seen.app} has {available:,} of {wanted:,} {how}."
        if new := [task.pk for task in seen.available if task.pk > newest]:
            task = Task.objects.select_related("node").get(pk=min(new))
            return f"It was replaced by {task}{f' on {task.node}' if task.node else ''}. {count}"
        if available >= wanted:
            return f"It needs no replacement: {count}"
        note = " ".join([f"It has not been replaced yet: {count}", *seen.causes()])
        if since(step.started_at) > TIMING.patience:
            return note
        keep_watching(seen.app.cluster, step)
        raise Wait(note)


def ending_of(turn: Turn) -> str | None:
    """How the task to be killed has ended, or None while Mesos has it. Call it after `sight`."""
    task = Task.objects.filter(pk=turn.params["task_pk"]).first()
    if task is None:
        return "Mesos no longer lists the task."
    if task.state in _SURE_ENDINGS:
        return f"The task has ended, as {task.state}."
    cut_off = lost_hosts(task.cluster_id).holds(task.node_id, task.agent_id)
    if cut_off or task.state not in LIVE_STATES:
        raise Failed("Mesos has lost contact with the task, which may still be running. Look at its host.")
    return "Mesos no longer lists the task." if task.gone_at else None
