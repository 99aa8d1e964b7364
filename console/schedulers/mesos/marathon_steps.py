"""The requests that Marathon is sent. None forces a deployment, or wipes a volume."""

import time
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

from console.models.operations import Step
from console.operations.timing import TIMING
from console.operations.turns import Failed, NotSent, RemoteChange, Turn, Wait, since
from console.operations.watching import ask_for_sync, cluster_of, keep_watching
from console.schedulers.mesos.app_outcomes import REQUEST, Baseline, Intent, ending_of
from console.schedulers.sightings import Sighting, sight
from console.words import some_of
from providers.marathon.client import MarathonClient
from providers.marathon.errors import Locked, MarathonError, Missing, Rejected, Unavailable, Uncertain
from providers.marathon.records import Definition

_CALLS_PER_TURN = 3


def read_intent(turn: Turn) -> Intent:
    app = _read(turn)
    return Intent(app.instances, app.version, app.deployment_ids, app.healthy)


@contextmanager
def _calling(turn: Turn) -> Iterator[MarathonClient]:
    cluster, app = cluster_of(turn), turn.operation.app
    if app is None:
        raise Failed("The app no longer exists.")
    framework_id = app.framework.framework_id
    if not cluster.marathon_urls or cluster.marathon_framework_id not in ("", framework_id):
        raise Failed(f"The settings of {cluster} no longer name this app's Marathon, so Moorage cannot go on.")
    if "marathon" not in turn.clients:
        connection = cluster.marathon().connection
        timeout = min(connection.timeout, TIMING.calls / _CALLS_PER_TURN)
        turn.clients["marathon"] = MarathonClient(replace(connection, timeout=timeout), framework_id)
    with turn.clients["marathon"].one_deadline():
        yield turn.clients["marathon"]


def _read(turn: Turn) -> Definition:
    app_id = turn.params["scheduler_id"]
    try:
        with _calling(turn) as client:
            return client.definition(app_id, is_pod=turn.params["is_pod"])
    except Missing:
        raise Failed(f"Marathon no longer has {app_id}.") from None
    except MarathonError as error:
        text = f"Marathon cannot be read: {error}."
        # Trying a refused login again could lock its account.
        if isinstance(error, Rejected) and not turn.operation.acted_at:
            raise Failed(f"{text} Nothing was sent.") from None
        pause = TIMING.lost_request if isinstance(error, Rejected) else None
        raise Wait(text, "Find out why the calls fail. Moorage carries on as soon as they work.", pause) from None


def _held(deployments: tuple[str, ...]) -> Failed:
    which = f"The deployment {some_of(deployments)}" if deployments else "Another deployment"
    return Failed(
        f"{which} holds the app, and Moorage never forces its way past one. Nothing was changed. Let it end, or "
        "cancel it in Marathon, and ask again."
    )


class _Request(RemoteChange):
    key = REQUEST

    def __init__(self, turn: Turn) -> None:
        self.turn, self.app_id = turn, turn.params["scheduler_id"]

    @abstractmethod
    def call(self, client: MarathonClient, step: Step) -> None: ...

    def send(self, step: Step) -> None:
        began = time.monotonic()
        try:
            with _calling(self.turn) as client:
                self.call(client, step)
        except Unavailable as error:
            raise NotSent(f"Marathon did not take the request: {error}.") from None
        except Uncertain as error:
            step.reply = "hung" if time.monotonic() - began >= 0.9 * client.connection.timeout else "lost"
            step.reply_error = f"Marathon's answer did not come: {error}."
            raise Wait(f"{step.reply_error} Looking at what came of the request.") from None
        except Locked as error:
            if step.sends > 1:  # the deployment may be our own first request, come late
                raise NotSent("A deployment has just begun. Looking at whose it is.") from None
            raise _held(error.deployment_ids) from None
        except Rejected as error:
            raise Failed(f"Marathon refused: {error}.") from None

    def await_trace(self, step: Step) -> None:
        """Raise `Wait` until a request that has left no trace has had time to arrive."""
        assert step.sent_at is not None
        if since(step.sent_at) < TIMING.lost_request:
            raise Wait("Marathon shows no sign of the request yet. Waiting in case it is still on its way.")

    def newest_task(self, seen: Sighting) -> int:
        return max((task.pk for task in seen.tasks), default=0)


class Scale(_Request):
    label = "Ask Marathon to scale it"

    def call(self, client: MarathonClient, step: Step) -> None:
        step.made = client.scale(self.app_id, self.turn.params["count"]).version

    def prepare(self, step: Step) -> str | None:
        app, count, expected = _read(self.turn), self.turn.params["count"], self.turn.params["expected"]
        if app.instances == count:
            return f"Marathon wants {count:,} already."
        if step.sent_at:
            expected = Baseline.of(step).wanted
        if expected not in (None, app.instances):
            ask_for_sync(cluster_of(self.turn), step)
            raise Failed(
                f"Somebody else has scaled the app from {expected:,} to {app.instances:,} meanwhile. Nothing was "
                f"changed: ask again if {count:,} is still right."
            )
        if app.deployment_ids:
            raise _held(app.deployment_ids)
        Baseline(app.instances, app.version).store(step)
        return None

    def confirm(self, step: Step) -> str | None:
        app, before, count = _read(self.turn), Baseline.of(step), self.turn.params["count"]
        if app.instances == count:
            step.made = step.made or app.version
            return f"Marathon now wants {count:,}, where it wanted {before.wanted:,}."
        if app.version == before.version:
            self.await_trace(step)
            if step.reply != "accepted":
                return None
        ask_for_sync(cluster_of(self.turn), step)
        raise Failed(
            f"The app wants {app.instances:,}, not {count:,}: somebody else changed it meanwhile, or rolled the "
            "deployment back. Moorage leaves it so."
        )


class Restart(_Request):
    """A second request would be a second restart, so it is sent only while the app has the version that it had."""

    label = "Ask Marathon to restart it"

    def call(self, client: MarathonClient, step: Step) -> None:
        step.made = client.restart(self.app_id).version

    def prepare(self, step: Step) -> str | None:
        newest = self.newest_task(sight(self.turn, step, step.started_at))
        app = _read(self.turn)
        if step.sent_at and (note := self._taken(step, app)):
            return note
        if app.deployment_ids:
            raise _held(app.deployment_ids)
        if not app.instances:
            raise Failed("Somebody has scaled the app to 0, so there is nothing to restart.")
        Baseline(app.instances, app.version, newest).store(step)
        return None

    def confirm(self, step: Step) -> str | None:
        if note := self._taken(step, _read(self.turn)):
            return note
        self.await_trace(step)
        if step.reply == "accepted":
            raise Failed("Marathon accepted the restart, but the app has its old version: it was rolled back.")
        if step.reply == "hung" or not Baseline.of(step).version:
            raise Wait(
                f"Marathon shows no sign of the request. {step.reply_error}",
                "The request may still wait in a queue, so Moorage does not repeat it. If Marathon is well and "
                "nothing comes of it, resolve this operation and ask again.",
            )
        return None

    def _taken(self, step: Step, app: Definition) -> str | None:
        if app.version == Baseline.of(step).version:
            return None
        if step.reply == "accepted":
            return "Marathon has begun."
        step.made = app.version
        return "No answer came, but the app has a new version, so the request is not repeated."


class Kill(_Request):
    """Marathon takes a task's id to mean its instance, so a request for one that has ended could kill its successor."""

    label = "Ask Marathon to kill it"

    def call(self, client: MarathonClient, step: Step) -> None:
        client.kill(self.app_id, self.turn.params["task_id"], is_pod=self.turn.params["is_pod"])

    def prepare(self, step: Step) -> str | None:
        fresh_from = step.sent_at + timedelta(seconds=TIMING.lost_request) if step.sent_at else step.started_at
        seen = sight(self.turn, step, fresh_from)
        if not step.sent_at:
            Baseline(0, "", self.newest_task(seen)).store(step)
        if ending := ending_of(self.turn):
            return ending if step.sent_at else f"{ending} Moorage sent nothing."
        app = _read(self.turn)
        if app.tasks and self.turn.params["task_id"] not in (task.task_id for task in app.tasks):
            keep_watching(cluster_of(self.turn), step)
            raise Wait("Mesos has the task, but Marathon does not list it.", "Look in Marathon's log.")
        return None

    def confirm(self, step: Step) -> str | None:
        assert step.sent_at is not None
        seen = sight(self.turn, step, step.sent_at)
        if ending := ending_of(self.turn):
            return ending
        keep_watching(cluster_of(self.turn), step)
        dying = any(task.pk == self.turn.params["task_pk"] and task.state == "TASK_KILLING" for task in seen.tasks)
        if dying or step.reply == "accepted":
            raise Wait(
                "Waiting for the task to end.",
                "It may ignore its kill signal for a long grace period, or its agent may hang. Look at its host.",
            )
        self.await_trace(step)
        return None
