"""Evicts one pod, waits until that uid has gone, and says whether it was replaced."""

from console.models.mesos import Task
from console.models.operations import Step
from console.operations.timing import TIMING
from console.operations.turns import Failed, NotSent, RemoteChange, Turn, Underway, Wait, since
from console.operations.watching import cluster_of, keep_watching
from console.schedulers.kubernetes.app_calls import reading, sending
from console.schedulers.sightings import is_in_reach, sight
from console.workloads.instances import lost_hosts
from providers.kubernetes.eviction import evict
from providers.kubernetes.one_pod import LivePod, read_pod

_REQUEST = "request"
_ASK_AGAIN_SECONDS = 5


def why_frees_nothing(task: Task) -> str:
    if is_in_reach(task, lost_hosts(task.cluster_id)):
        return ""
    return (
        f"{task.node or 'Its node'} is not ready, so an eviction frees nothing: an evicted pod would keep "
        "its volumes, and might still run. Use Recover on the node, which stops its server first."
    )


class Evict(RemoteChange):
    """The request names the uid, so it is safe to repeat."""

    key, label = _REQUEST, "Ask Kubernetes to evict it"

    def __init__(self, turn: Turn) -> None:
        self.turn, self.uid = turn, turn.params["uid"]
        self.namespace, _, self.name = turn.params["task_id"].partition("/")

    def prepare(self, step: Step) -> str | None:
        seen = sight(self.turn, step, step.started_at)
        step.reference = step.reference or str(max((task.pk for task in seen.tasks), default=0))
        pod = self._read()
        if pod is None or pod.has_ended:
            return "The pod has ended." if step.sent_at else "The pod had ended already. Moorage sent nothing."
        self._require_node("")
        if pod.is_terminating:
            raise self._ending(step)
        if not (pod.has_controller or self.turn.params.get("consent")):
            raise Failed("The pod has lost its controller, so nothing would replace it. Nothing was changed.")
        return None

    def send(self, step: Step) -> None:
        with sending(self.turn) as client:
            answer = evict(client, self.namespace, self.name, self.uid)
        if answer.verdict == "later" and since(step.started_at) - step.unattended < TIMING.patience:
            raise NotSent(f"Kubernetes allows no eviction now: {answer.why}. Asking again.", _ASK_AGAIN_SECONDS)
        if answer.verdict in ("later", "never"):
            raise Failed(f"Kubernetes refused: {answer.why}. Moorage never bypasses a budget, so nothing was changed.")

    def confirm(self, step: Step) -> str | None:
        if (pod := self._read()) is None:
            return "The pod has gone."
        if pod.has_ended and pod.is_terminating:
            return "The pod has ended."
        if not pod.is_terminating:
            return None
        self._require_node("The eviction was accepted. But ")
        raise self._ending(step)

    def _read(self) -> LivePod | None:
        with reading(self.turn) as client:
            pod = read_pod(client, self.namespace, self.name)
        return pod if pod and pod.uid == self.uid else None

    def _require_node(self, lead: str) -> None:
        task = Task.objects.filter(pk=self.turn.params["task_pk"], ended_at=None, gone_at=None).first()
        if task and (why := why_frees_nothing(task)):
            raise Failed(lead + why)

    def _ending(self, step: Step) -> Wait:
        keep_watching(cluster_of(self.turn), step)
        advice = "It may have a long grace period or a finalizer, or its kubelet may hang. Look at its node."
        return Underway("The pod is Terminating. Waiting for it to end.", advice)


class Replaced(RemoteChange):
    """Says whether the pod was replaced. The eviction has succeeded either way."""

    key, label, must_happen = "outcome", "Wait for its replacement", True

    def __init__(self, turn: Turn) -> None:
        self.turn, self.newest = turn, int(turn.stored_step(_REQUEST).reference)

    def prepare(self, step: Step) -> str:
        seen, controller = sight(self.turn, step, step.started_at), self.turn.params["controller"]
        if not controller:
            return "It had no controller, so nothing replaces it."
        if controller in ("Job", "CronJob"):
            return "Its Job decides whether to try again."
        app, available = seen.app, [task.pk for task in seen.available if task.pk != self.turn.params["task_pk"]]
        of_wanted = "" if app.wanted is None else f" of {app.wanted:,}"
        count = f"{app} has {len(available):,}{of_wanted} available."
        if new := [pk for pk in available if pk > self.newest]:
            task = Task.objects.select_related("node").get(pk=min(new))
            return f"It was replaced by {task}{f' on {task.node}' if task.node else ''}. {count}"
        if app.wanted is not None and len(available) >= app.wanted:
            return f"It needs no replacement: {count}"
        note = " ".join([f"No replacement is ready yet: {count}", *seen.causes()])
        if since(step.started_at) > TIMING.patience:
            return note
        keep_watching(app.cluster, step)
        raise Wait(note)
