"""Scales or restarts a workload, and waits until its controller, and then the mirror, show the result."""

import contextlib
from abc import abstractmethod
from datetime import datetime

import msgspec
from django.conf import settings
from django.utils import timezone

from console.models.operations import Step
from console.operations.timing import TIMING
from console.operations.turns import Failed, RemoteChange, Turn, Wait, since
from console.operations.watching import ask_for_sync, cluster_of, keep_watching
from console.schedulers.kubernetes.app_calls import reading, sending
from console.schedulers.sightings import sight
from console.words import counted
from providers.kubernetes import scaling
from providers.kubernetes.errors import Missing
from providers.kubernetes.scaling import Progress
from providers.mesos.masking import mask_message

_REQUEST = "request"
_TURN_BACK = "The app's page says why its pods do not start. Kubernetes keeps trying, and rolls nothing back."


class _Baseline(msgspec.Struct):
    """How the workload stood when the request was made."""

    uid: str
    generation: int
    wanted: int
    restarted_at: str
    gave_up_at: str

    @classmethod
    def of(cls, step: Step) -> "_Baseline":
        return msgspec.json.decode(step.reference, type=cls)


def why_no_restart(name: str, wanted: int, paused: bool, strategy: str, partition: int) -> str:
    """Kubernetes accepts a restart in each of these cases, and then does nothing."""
    if not wanted:
        return f"{name} wants no pod, so there is nothing to restart."
    if paused:
        return f"{name} is paused, so a restart would do nothing. Resume it first, with `kubectl rollout resume`."
    if strategy == "OnDelete":
        return f"{name} has the update strategy OnDelete, so a restart would replace no pod. Evict them one by one."
    if partition >= wanted:
        return f"{name} has a partition of {partition:,}, so a restart would replace none of its pods."
    return ""


def _read(turn: Turn, request: Step) -> Progress:
    kind, name = turn.params["workload_kind"], turn.params["workload"]
    with reading(turn) as client:
        try:
            now = scaling.read_progress(client, kind, *name.split("/", 1))
        except Missing as error:
            if error.reason != "NotFound":
                raise
            raise Failed(f"Kubernetes no longer has the {kind} {name}.") from None
    if now.is_deleted:
        raise Failed(f"Somebody is deleting the {kind} {name}.")
    if request.reference and _Baseline.of(request).uid != now.uid:
        raise Failed(f"Somebody has replaced the {kind} {name} with another of that name. Moorage leaves it so.")
    return now


def _who_scales(turn: Turn) -> str:
    definition = turn.operation.app.definition() if turn.operation.app else None
    autoscaler = definition and definition.autoscaler
    return f"Its autoscaler {autoscaler['name']}, or somebody else," if autoscaler else "Somebody else"


def _stamp(turn: Turn) -> str:
    """The same in every turn, which makes any number of requests one restart."""
    return turn.operation.created_at.isoformat()


class _Request(RemoteChange):
    key, shows_at_once = _REQUEST, True
    seen: Progress

    def __init__(self, turn: Turn) -> None:
        self.turn, self.name = turn, turn.params["workload"]

    def remember(self, step: Step, now: Progress) -> None:
        before = _Baseline(now.uid, now.generation, now.wanted, now.restarted_at, now.gave_up_at)
        self.seen, step.reference = now, msgspec.json.encode(before).decode()

    def require_untouched(self, step: Step, now: Progress) -> None:
        """A request that may have been sent is sent again only if it surely has had no effect that was undone."""
        if step.sent_at and now.generation != _Baseline.of(step).generation:
            ask_for_sync(cluster_of(self.turn), step)
            raise Failed(
                f"{self.name} was changed meanwhile, and does not show the request: that never arrived, or was "
                "undone. Moorage does not repeat it."
            )


class Scale(_Request):
    label = "Ask Kubernetes to scale it"

    def prepare(self, step: Step) -> str | None:
        now, count = _read(self.turn, step), self.turn.params["count"]
        if now.wanted == count:
            if step.sent_at:
                return self._taken(step)
            self.remember(step, now)
            return f"Kubernetes wants {count:,} already."
        expected = _Baseline.of(step).wanted if step.reference else self.turn.params["expected"]
        if expected not in (None, now.wanted):
            ask_for_sync(cluster_of(self.turn), step)
            raise Failed(
                f"{_who_scales(self.turn)} has scaled {self.name} from {expected:,} to {now.wanted:,} meanwhile. "
                f"Moorage leaves it so: ask again if {count:,} is still right."
            )
        self.require_untouched(step, now)
        if count < now.wanted and now.deletes_claims and not self.turn.params.get("consent"):
            ask_for_sync(cluster_of(self.turn), step)
            raise Failed(
                f"{self.name} deletes the claims of the pods that it removes, and nobody has accepted that loss. "
                "Nothing was changed."
            )
        self.remember(step, now)
        return None

    def send(self, step: Step) -> None:
        with sending(self.turn) as client:
            scaling.scale(client, self.seen, self.turn.params["count"])

    def confirm(self, step: Step) -> str | None:
        is_taken = step.reply == "accepted" or _read(self.turn, step).wanted == self.turn.params["count"]
        return self._taken(step) if is_taken else None

    def _taken(self, step: Step) -> str:
        return f"Kubernetes now wants {self.turn.params['count']:,}, where it wanted {_Baseline.of(step).wanted:,}."


class Restart(_Request):
    label = "Ask Kubernetes to restart it"

    def prepare(self, step: Step) -> str | None:
        now = _read(self.turn, step)
        if now.restarted_at == _stamp(self.turn):
            return "Kubernetes has begun."
        self.require_untouched(step, now)
        why = why_no_restart(self.name, now.wanted, now.paused, now.strategy, now.partition)
        if now.strategy == "Recreate" != self.turn.params["strategy"]:
            why = why or f"{self.name} now has the strategy Recreate, which stops every pod first. Ask again for that."
        if why:
            ask_for_sync(cluster_of(self.turn), step)
            raise Failed(f"{why} Nothing was changed.")
        self.remember(step, now)
        return None

    def send(self, step: Step) -> None:
        with sending(self.turn) as client:
            scaling.restart(client, self.seen, _stamp(self.turn))

    def confirm(self, step: Step) -> str | None:
        is_taken = step.reply == "accepted" or _read(self.turn, step).restarted_at == _stamp(self.turn)
        return "Kubernetes has begun." if is_taken else None


class _Outcome(RemoteChange):
    key, must_happen = "outcome", True
    # A Deployment's own deadline is 10 minutes, and its verdict says more than ours.
    deadline_factor = 1.1 * max(settings.DEPLOYMENT_DEADLINE.total_seconds() / settings.OPERATION_TIMEOUT, 1)

    def __init__(self, turn: Turn) -> None:
        self.turn, self.cluster, self.name = turn, cluster_of(turn), turn.params["workload"]
        self.request = turn.stored_step(_REQUEST)
        self.before = _Baseline.of(self.request)

    @abstractmethod
    def why_undone(self, now: Progress) -> str:
        """Why the workload is no longer on its way to what was asked, or blank."""

    @abstractmethod
    def result(self, now: Progress) -> list[str]: ...

    def prepare(self, step: Step) -> str:
        now = _read(self.turn, self.request)
        if why := self.why_undone(now) or self._why_given_up(step, now):
            ask_for_sync(self.cluster, step)
            raise Failed(why)
        if not now.is_done:
            step.reference = ""
            raise self._wait(step, _progress(now))
        step.reference = step.reference or timezone.now().isoformat()
        # The controller's counts leave out the pods that are still ending, and the pages must agree too.
        seen = sight(self.turn, step, datetime.fromisoformat(step.reference))
        own = set(seen.app.tasks().filter(controller=now.kind, ended_at=None).values_list("pk", flat=True))
        present, available = (sum(task.pk in own for task in tasks) for tasks in (seen.in_reach, seen.available))
        ending = sum(task.pk in own and task.state == "TASK_KILLING" for task in seen.in_reach)
        # A DaemonSet's pod may stay on a node where it is no longer wanted.
        if surplus := ending if now.kind == "DaemonSet" else max(present - now.wanted, 0):
            raise self._wait(step, f"{counted(surplus, 'earlier pod')} yet to end.")
        if available < now.wanted or seen.app.wanted != now.wanted:
            raise self._wait(step, "Kubernetes says that it is done. Waiting until every page says so.")
        result = self.result(now)
        if cut_off := sum(task.pk in own for task in seen.tasks) - present:
            result.append(f"It has {counted(cut_off, 'more pod')} on a node that is not ready, maybe still running.")
        return " ".join(result)

    def _why_given_up(self, step: Step, now: Progress) -> str:
        if now.is_done or not (now.is_observed and now.gave_up_at):
            return ""
        # The verdict on an earlier rollout stays for a moment, until the controller sees this one move.
        is_old = now.gave_up_at == self.before.gave_up_at
        if is_old and since(step.started_at) < TIMING.patience:
            return ""
        verdict = "had given up on its rollout already" if is_old else "has given up on its rollout"
        return (
            f"Kubernetes {verdict} (ProgressDeadlineExceeded). {_progress(now)} {self._causes(step)}"
            "Nothing is rolled back: `kubectl rollout undo` returns to the earlier template."
        )

    def _causes(self, step: Step) -> str:
        with contextlib.suppress(Wait):
            return "".join(f"{cause} " for cause in sight(self.turn, step, step.started_at).causes())
        return ""

    def _wait(self, step: Step, progress: str) -> Wait:
        note = f"{progress} {self._causes(step)}".strip()
        keep_watching(self.cluster, step)
        return Wait(note, _TURN_BACK)


def _progress(now: Progress) -> str:
    if not now.is_observed:
        return f"The {now.kind}'s controller has not seen the change yet."
    said = [f"{min(now.available, now.wanted):,} of {now.wanted:,} pods are available."]
    if now.updated < now.to_update:
        said.append(f"{now.updated:,} of {now.to_update:,} have been replaced.")
    if now.pods > now.wanted:
        said.append(f"{counted(now.pods - now.wanted, 'pod')} too many, yet to end.")
    if now.trouble:
        said.append(f"Its pods cannot be created: {mask_message(now.trouble)}.")
    return " ".join(said)


class Scaled(_Outcome):
    label = "Wait for its pods"

    def why_undone(self, now: Progress) -> str:
        if now.wanted == (count := self.turn.params["count"]):
            return ""
        return f"{_who_scales(self.turn)} has scaled {self.name} from {count:,} to {now.wanted:,}, and it is left so."

    def result(self, now: Progress) -> list[str]:
        said = [
            f"{self.name} has {counted(now.wanted, 'pod')} available." if now.wanted else f"{self.name} has stopped."
        ]
        if now.kind == "StatefulSet" and now.wanted < self.before.wanted:
            fate = "Kubernetes deletes the" if now.deletes_claims else "Kubernetes keeps any"
            said.append(f"{fate} claims of the pods that were removed.")
        definition = self.turn.operation.app.definition() if self.turn.operation.app else None
        if now.wanted and definition and definition.autoscaler:
            said.append(f"Its autoscaler {definition.autoscaler['name']} may change that at any time.")
        return said


class Restarted(_Outcome):
    label = "Wait for its new pods"

    def why_undone(self, now: Progress) -> str:
        if now.restarted_at == self.before.restarted_at:
            return f"Somebody has rolled the restart of {self.name} back. Moorage does not repeat it."
        if not now.is_observed or (now.wanted and now.updated == now.wanted):
            return ""
        why = why_no_restart(self.name, now.wanted, now.paused, now.strategy, now.partition)
        return why and f"Somebody changed it before the restart had ended. {why}"

    def result(self, now: Progress) -> list[str]:
        said = [f"{self.name} was restarted, and has {counted(now.updated, 'new pod')} available."]
        if kept := now.wanted - now.updated:
            said.append(f"Its partition kept {counted(kept, 'pod')} from being replaced.")
        if now.restarted_at != _stamp(self.turn):
            said.append("Somebody else restarted it too meanwhile.")
        if now.wanted != self.before.wanted and now.kind != "DaemonSet":
            said.append(f"{_who_scales(self.turn)} has scaled it from {self.before.wanted:,} to {now.wanted:,}.")
        return said
