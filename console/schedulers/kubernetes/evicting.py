"""A drain by eviction: check, cordon, and then evict the node's pods as their apps and budgets can spare them.

Each turn begins from the pods that are there now, and each eviction names a uid. So a turn may be lost or repeated.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

import msgspec
from django.db.models import Q
from django.utils import timezone

from console.mirror import schedule
from console.models.mesos import Task
from console.models.operations import UNFINISHED, Operation, Step
from console.operations.timing import TIMING
from console.operations.turns import Failed, NotSent, RemoteChange, Turn, Wait, WaitForSync, since
from console.operations.watching import ask_for_sync, cluster_of, is_followed, keep_watching, require_recent
from console.routes.inputs import open_tasks
from console.schedulers.kubernetes.app_calls import reading, sending
from console.schedulers.kubernetes.cordoning import Cordon, require_node
from console.schedulers.kubernetes.disruption import PodBudgets, barred_nodes, what_is_lost
from console.schedulers.kubernetes.outlook import OF_THE_NODE, volumes_to_leave
from console.schedulers.nodes import DEACTIVATE, DRAIN, DrainTerms
from console.words import counted, lasting, sentence, some_of
from console.workloads.budgets import ENDS_TASKS
from console.workloads.derivation import refresh_apps
from console.workloads.instances import is_available, lost_hosts
from providers.errors import ProviderError
from providers.kubernetes.draining import PodOnNode, pods_to_evict
from providers.kubernetes.eviction import evict

Kind = Operation.Kind
_TOLD = 3
_LONGEST_POLL = 5
_DEADLINES = 2
"""How many of an operation's deadlines may pass with no pod leaving."""


class _Record(msgspec.Struct):
    """What a drain remembers between turns."""

    moved_at: datetime
    """When a pod last left, or its eviction was accepted."""
    asked: set[str] = set()
    """The uids whose eviction may have been accepted. Other drains count them as gone before the mirror does."""
    missed: dict[str, str] = {}
    """The uids that had gone before their eviction, each with its name if another pod had that by then."""
    known: set[str] = set()
    owners: set[str] = set()
    """Those of the evicted pods. A pod of theirs that is not `known` is a replacement that came back."""
    left: int = 0
    uncordoned: bool = False
    note: str = ""
    """What the last whole round waited for."""


def drain(turn: Turn, name: str, terms: DrainTerms) -> str:
    check = _Check(turn, name, terms)
    note = turn.perform(check)
    if turn.stored_step(check.key).reference == _Check.DEAD:
        return note
    # A rollout's node is stopped through its rollout, which puts it back.
    stoppable = turn.operation.parent_id is None
    turn.perform(Cordon(turn, name, stoppable))
    return turn.step(f"{DRAIN} {name}", "Evict its pods", lambda step: _Evict(turn, name, terms, step, stoppable).run())


def left_as(operation: Operation) -> str:
    steps, node = operation.steps, operation.node
    cordon = next((step for step in steps if step.key.startswith(f"{DEACTIVATE} ")), None)
    if node is None or any(record.uncordoned for record in _records(steps)):
        return ""
    if cordon and cordon.sent_at:
        sure = "is" if cordon.state == "done" else "may be"
        return f"{node} {sure} left cordoned. Uncordon it when it should take pods again."
    if (cordon and cordon.state == "done") or node.agents.filter(gone_at=None, cordoned=True).exists():
        return f"{node} was cordoned before, and is left so."
    return f"{node} was not cordoned."


def _records(steps: Sequence[Step]) -> list[_Record]:
    ours = (step for step in steps if step.key.startswith(f"{DRAIN} ") and step.reference)
    return [msgspec.json.decode(step.reference, type=_Record) for step in ours]


def _mirrored(turn: Turn, pods: Sequence[PodOnNode]) -> dict[str, Task]:
    tasks = open_tasks(cluster_of(turn).pk).filter(task_id__in=[str(pod) for pod in pods])
    return {task.uid: task for task in tasks}


def _require_consent(turn: Turn, step: Step, pods: Sequence[PodOnNode], terms: DrainTerms) -> None:
    """The API server evicts anything, so this is all that protects a pod that came after the preview."""
    risky = [pod for pod in pods if not pod.terminating and (pod.has_empty_dir or not pod.owner)]
    tasks = _mirrored(turn, risky)
    if refused := [pod for pod in risky if pod.uid in tasks and not terms.may_lose(tasks[pod.uid])]:
        said = (f"{pod} {what_is_lost(bool(pod.owner))}." for pod in refused[:_TOLD])
        raise Failed(f"{' '.join(said)} Nobody has accepted that. To go on, ask again and accept the loss of data.")
    if unseen := [str(pod) for pod in risky if pod.uid not in tasks]:
        ask_for_sync(cluster_of(turn), step)
        raise WaitForSync(f"Waiting for a sync, to see {some_of(unseen)}.")


def _require_ready(ready: bool | None, name: str) -> None:
    if not ready:
        raise Wait(f"{name} is not ready, so an eviction would free nothing. If it is dead, recover it.")


class _Check(RemoteChange):
    """It comes before the cordon, so that a drain that cannot work changes nothing."""

    label, DEAD = "Check that its pods may go", "dead"

    def __init__(self, turn: Turn, name: str, terms: DrainTerms) -> None:
        self.key, self._turn, self._name, self._terms = f"pods {name}", turn, name, terms

    def prepare(self, step: Step) -> str:
        turn, name = self._turn, self._name
        node = require_node(turn, name)
        if not node.ready and self._terms.skip_if_dead and name in turn.params["dead_agents"]:
            step.reference = self.DEAD
            return "It is not ready, so its pods cannot be evicted. Recovering it has them replaced."
        _require_ready(node.ready, name)
        self._terms.guard(step)
        with reading(turn) as client:
            pods = pods_to_evict(client, name)
        _require_consent(turn, step, pods, self._terms)
        return f"{counted(len(pods), 'pod')} must go."


class _Evict:
    def __init__(self, turn: Turn, name: str, terms: DrainTerms, step: Step, stoppable: bool) -> None:
        self.turn, self.name, self.terms, self.step = turn, name, terms, step
        self.cluster, self.record = cluster_of(turn), next(iter(_records([step])), _Record(timezone.now()))
        self.grace, self.began_at, self.serving = 0, timezone.now(), set[str]()
        step.stoppable = stoppable

    def run(self) -> str:
        patience = TIMING.deadline * _DEADLINES
        try:
            return self._round()
        except WaitForSync as wait:
            # It has not tried this time, perhaps after a long while with no worker, so it does not give up yet.
            note = f"{self.record.note} {wait}".strip() if self.cluster.last_error else self.record.note or str(wait)
            patience += TIMING.deadline
        except Wait as wait:
            note = self.record.note = str(wait)
        except (ProviderError, NotSent) as error:
            note = f"{sentence(error)} Looking at what came of the request."
        finally:
            self._remember()
        waited = since(self.record.moved_at)
        if waited > patience + self.grace:
            raise Failed(f"Nothing has left for {lasting(waited)}, so the drain gave up. {note}")
        raise WaitForSync(note, seconds=min(TIMING.poll(waited), _LONGEST_POLL))

    def _remember(self) -> None:
        self.step.reference = msgspec.json.encode(self.record).decode()

    def _round(self) -> str:
        record, node = self.record, require_node(self.turn, self.name)
        if not node.cordoned:
            record.uncordoned = True
            raise Failed(f"Somebody has uncordoned {self.name}, so the drain stopped. It is left uncordoned.")
        with reading(self.turn) as client:
            there = pods_to_evict(client, self.name)
        self.serving = {pod.uid for pod in there if pod.ready and not pod.terminating}
        returned = [pod for pod in there if pod.owner in record.owners and pod.uid not in record.known]
        pods = [pod for pod in there if pod not in returned]
        record.known |= {pod.uid for pod in pods}
        if len(pods) < record.left:
            record.moved_at = timezone.now()
        record.left, self.grace = len(pods), max((pod.grace for pod in pods), default=0)
        if pinned := [str(pod) for pod in returned if not pod.tolerates_cordon]:
            raise Failed(f"{some_of(pinned)} came back despite the cordon, as a pod does that names its node.")
        if not pods:
            if self.terms.await_volumes:
                self._await_volumes(returned)
            return self._summary(returned)
        staying = [pod for pod in pods if not pod.terminating]
        record.asked -= {pod.uid for pod in staying}
        self.terms.go_on()
        _require_ready(node.ready, self.name)
        _require_consent(self.turn, self.step, staying, self.terms)
        held = self._evict_what_can_go(staying) if staying else []
        ending = [str(pod) for pod in pods if pod.terminating or pod.uid in record.asked]
        said = [f"Waiting for {some_of(ending, _TOLD)} to end."] if ending else []
        raise Wait(" ".join([f"{counted(len(pods), 'pod')} left.", *list(dict.fromkeys(held))[:_TOLD], *said]))

    def _await_volumes(self, returned: Sequence[PodOnNode]) -> None:
        """From the mirror, which can only be behind: nothing new comes to a cordoned node."""
        node, uids = self.turn.operation.node, [pod.uid for pod in returned]
        staying = open_tasks(self.cluster.pk).filter(Q(controller__in=OF_THE_NODE) | Q(uid__in=uids), node=node)
        if node is None or not (held := volumes_to_leave(node, staying)[0]):
            return
        self.terms.go_on()
        keep_watching(self.cluster, self.step)
        if "volumeattachments" in self.cluster.unread_kinds and self.cluster.cloud:
            schedule.request_sync(self.cluster.cloud)
        complaints = [f"The driver says: {sentence(why)}" for why in held.values() if why]
        names = some_of([*held], _TOLD)
        raise Wait(" ".join([f"Its pods have gone. Waiting for the driver to detach {names}.", *complaints[:1]]))

    def _summary(self, returned: Sequence[PodOnNode]) -> str:
        count = len(self.record.asked)
        said = f"Evicted {counted(count, 'pod')}." if count else "It had no pod to evict."
        if returned:
            names = some_of([str(pod) for pod in returned])
            return f"{said} The node is cordoned, but Kubernetes has put back {names}, which tolerates that."
        return f"{said} The node is cordoned, and runs only DaemonSet and static pods, if any."

    def _evict_what_can_go(self, pods: Sequence[PodOnNode]) -> list[str]:
        """Returns why the others must wait."""
        if not is_followed(self.cluster):
            require_recent(self.cluster, self.step)
        refresh_apps(self.cluster)
        node_pk = self.turn.operation.node_id or 0
        if bar := barred_nodes(self.cluster, [node_pk]).get(node_pk):
            raise Failed(bar)
        # One transaction, so that two drains never spend the same instance.
        with self.turn.writing():
            chosen, held = self._choose(pods, node_pk)
            if chosen:
                self.record.asked |= {pod.uid for pod in chosen}
                self.step.sent_at = self.step.sent_at or timezone.now()
                self._remember()
                self.turn.save()
        for pod in chosen:
            if since(self.began_at) > TIMING.calls / 3:
                self.record.asked.discard(pod.uid)
            elif why := self._evict(pod):
                held.append(why)
        return held

    def _evict(self, pod: PodOnNode) -> str:
        with self.turn.writing():  # it raises if the drain has been cancelled meanwhile
            self.record.owners |= {pod.owner} - {""}
        with sending(self.turn, is_first=False) as client:
            answer = evict(client, pod.namespace, pod.name, pod.uid)
        if answer.verdict == "accepted":
            self.record.moved_at = timezone.now()
            return ""
        if answer.verdict in ("gone", "replaced"):
            self.record.missed[pod.uid] = str(pod) if answer.verdict == "replaced" else ""
        self.record.asked.discard(pod.uid)
        if answer.verdict == "never":
            raise Failed(f"Kubernetes will never evict {pod}: {answer.why}. Make one budget cover it.")
        if answer.verdict != "later":
            return ""
        said = f"Kubernetes will not evict {pod} yet: {answer.why}."
        if replaced := some_of([*filter(None, self.record.missed.values())], _TOLD):
            return f"{said} A budget may count {replaced} for two minutes, which was replaced just as it was to go."
        return said

    def _choose(self, pods: Sequence[PodOnNode], node_pk: int) -> tuple[list[PodOnNode], list[str]]:
        """Those whose apps keep their minimums. The API server sees to the budgets, but knows no other minimum."""
        tasks, spare = _mirrored(self.turn, pods), self._spare(node_pk)
        chosen, held = [], []
        for pod in pods:
            task = tasks.get(pod.uid)
            if pod.ready and not (task and task.healthy):
                ask_for_sync(self.cluster, self.step)
                held.append(f"Waiting for a sync, to see {pod}.")
            elif not (pod.ready and task and task.app in spare):
                chosen.append(pod)
            elif spare[task.app] > 0:
                spare[task.app] -= 1
                chosen.append(pod)
            else:
                keep_watching(self.cluster, self.step)
                held.append(f"{task.app} cannot spare another pod until a replacement is available.")
        return chosen, held

    def _spare(self, node_pk: int) -> dict[str, int]:
        """How many more available pods each app with a floor can lose now."""
        cluster, own = self.cluster, self.turn.operation.pk
        lately = Q(state__in=UNFINISHED) | Q(finished_at__gte=cluster.last_success or self.began_at)
        others = list(cluster.operations.filter(lately, kind__in=ENDS_TASKS).exclude(pk=own))
        records = [self.record, *(record for each in others for record in _records(each.steps))]
        asked = {uid for record in records for uid in (*record.asked, *record.missed)}
        drains = [each.pk for each in others if each.kind in (Kind.DRAIN, Kind.EVACUATE, Kind.ROLLOUT_NODE)]
        budgets = PodBudgets(cluster, [node_pk], self.terms.settled_since, floors=self.terms.floors)
        losses = budgets.losses([node_pk], budgets.leaving_nodes([own, *drains]))
        lost = lost_hosts(cluster.pk)
        # The mirror may still count a pod of this node that has gone, or failed, for reasons of its own.
        ended = Q(uid__in=asked) | (Q(node=node_pk) & ~Q(uid__in=self.serving))
        doomed = open_tasks(cluster.pk).filter(ended, app__in=[loss.app.name for loss in losses])
        going = Counter(task.app for task in doomed if is_available(task, lost))
        return {loss.app.name: budgets.spare(loss) - going[loss.app.name] for loss in losses if budgets.floor(loss.app)}
