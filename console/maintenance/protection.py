"""Keeps maintenance from taking an app below its minimum, or its local data away, unless a person has agreed.

The preview, the request and the last look before each call to the scheduler all go by `judge`.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from console.errors import Conflict
from console.maintenance.local_data import AtRisk, data_at_risk
from console.maintenance.packing import pack
from console.models.apps import App
from console.models.clusters import Cluster
from console.models.mesos import Agent, Task
from console.models.nodes import Node
from console.models.operations import Operation, Step
from console.operations import lifecycle, watching
from console.operations.turns import Failed, Turn, WaitForSync
from console.schedulers.nodes import DrainTerms, Guard, consent_number
from console.schedulers.registry import scheduler_of
from console.words import sentence, some_of
from console.workloads.budgets import Loss
from console.workloads.derivation import refresh_apps

Kind = Operation.Kind
PROTECTED = (Kind.DRAIN, Kind.EVACUATE, Kind.MARK_GONE)
PARAM = "consent"
"""The key of an operation's `params` that it has if it protects apps."""
_TOLD = 5


@dataclass(frozen=True)
class Consent:
    floors: Mapping[int, int] = field(default_factory=dict)
    """For the row of each accepted app, the fewest available instances that the person agreed to."""
    volumes: Collection[int] = ()
    """The rows of the local volumes that may be stranded or lost, and the `consent_number` of each such task."""

    def stored(self) -> dict[str, Any]:
        return {"floors": sorted(map(list, self.floors.items())), "volumes": sorted(self.volumes)}


@dataclass
class Verdict:
    consent: Consent = Consent()
    losses: list[Loss] = field(default_factory=list)
    data: list[AtRisk] = field(default_factory=list)
    doubts: dict[int, str] = field(default_factory=dict)
    """By cluster: why the figures cannot be trusted."""
    leaving: set[int] = field(default_factory=set)
    """The nodes whose tasks something else is ending."""
    barred: list[str] = field(default_factory=list)
    """What the scheduler's own rules forbid. No consent helps."""

    @property
    def short(self) -> list[Loss]:
        return [loss for loss in self.losses if loss.below_minimum]

    @property
    def unaccepted(self) -> list[Loss]:
        return [loss for loss in self.losses if loss.forbids]

    @property
    def unaccepted_data(self) -> list[AtRisk]:
        return [each for each in self.data if not set(each.needing_consent) <= set(self.consent.volumes)]

    @property
    def data_needing_consent(self) -> list[int]:
        return [number for each in self.data for number in each.needing_consent]

    @property
    def kept_up(self) -> set[str]:
        """The apps that keep an instance only because they are drained a few at a time."""
        return {loss.app.name for loss in self.losses if loss.later and loss.after}

    @property
    def harm(self) -> str:
        """What would happen that nobody has agreed to, or blank."""
        said = [f"{loss}{self._agreed(loss)}" for loss in self.unaccepted[:_TOLD]]
        if more := self.unaccepted[_TOLD:]:
            said.append(f"So would {some_of([str(loss.app) for loss in more], 10)}.")
        return " ".join(said + [each.warning for each in self.unaccepted_data[:_TOLD]])

    def _agreed(self, loss: Loss) -> str:
        floor = self.consent.floors.get(loss.app.pk)
        return "" if floor is None else f" Its downtime was accepted only down to {floor:,}."


def judge(
    action: str,
    nodes: Sequence[Node],
    in_contact: Sequence[Node],
    consent: Consent,
    besides: Collection[int] = (),
    drains_first: bool = False,
) -> Verdict:
    """What the action on all these nodes together would cost, on top of every operation but those `besides`.

    Only those `in_contact` with their scheduler have tasks to end. Queries grow with the clusters, not with the nodes.
    """
    draining = drains_first or action in (Kind.DRAIN, Kind.EVACUATE)
    verdict = Verdict(consent, data=data_at_risk(action, nodes))
    by_cluster = defaultdict(list)
    for node in in_contact:
        by_cluster[node.cluster_id].append(node.pk)
    for cluster in Cluster.objects.filter(pk__in=by_cluster).order_by("name"):
        steps, pks = scheduler_of(cluster).nodes, by_cluster[cluster.pk]
        budgets = steps.budgets(cluster, pks, draining=draining, floors=consent.floors)
        leaving = budgets.leaving_nodes(besides)
        verdict.leaving |= leaving
        verdict.barred += dict.fromkeys(steps.barred(cluster, pks, draining=draining, leaving=leaving).values())
        verdict.losses += [
            replace(loss, accepted=loss.app.pk in consent.floors and loss.after >= consent.floors[loss.app.pk])
            for loss in without_room(cluster, pks, leaving, budgets.losses(pks, leaving))
        ]
        if doubt := _doubt(cluster):
            verdict.doubts[cluster.pk] = doubt
    # An awaited agent only looks dead. Stopping its server would end tasks that no budget has counted.
    for node in nodes if action == Kind.EVACUATE else ():
        if node.agent_state == Agent.State.AWAITED:
            doubt = f"{node.cluster} has a new leader, which has not heard from {node} yet. Its tasks may be running."
            verdict.doubts.setdefault(node.cluster_id, doubt)
    verdict.losses.sort(key=lambda loss: not loss.below_minimum)
    return verdict


def without_room(cluster: Cluster, node_pks: list[int], leaving: set[int], losses: list[Loss]) -> list[Loss]:
    """A drain that waits for replacements spares an app only as far as they have somewhere to go."""
    if not any(loss.later for loss in losses):
        return losses
    homeless = Counter(each.app for each in pack(cluster, node_pks, leaving).unplaced for _ in each.task_ids)
    more = [min(max(homeless[loss.app.name] - loss.ending, 0), loss.later) for loss in losses]
    return [
        replace(loss, ending=loss.ending + n, later=loss.later - n, homeless=homeless[loss.app.name]) if n else loss
        for loss, n in zip(losses, more, strict=True)
    ]


def with_no_minimums(consent: Consent, nodes: Sequence[Node]) -> Consent:
    """For a request that does not protect apps, and yet evicts: budgets and data are protected all the same."""
    names = Task.objects.filter(node__in=nodes, ended_at=None, gone_at=None).values("app")
    apps = App.objects.filter(cluster__in={node.cluster_id for node in nodes}, name__in=names)
    return replace(consent, floors=dict.fromkeys(apps.values_list("pk", flat=True), 0))


def consent_to(
    action: str, nodes: Sequence[Node], accepted: Sequence[App], accept_data_loss: bool, shown: Consent | None = None
) -> Consent:
    """What a request agrees to: only the data that is there now, and if it comes from a page, no more than `shown`."""
    at_risk = {pk for each in data_at_risk(action, nodes) for pk in each.needing_consent} if accept_data_loss else set()
    if shown is None:
        return Consent({app.pk: 0 for app in accepted}, at_risk)
    floors = {app.pk: shown.floors[app.pk] for app in accepted if app.pk in shown.floors}
    return Consent(floors, at_risk & set(shown.volumes))


def refusal(verdict: Verdict, suggest_rollout: bool = False) -> Conflict | None:
    """Why a request that protects apps is refused, if it is."""
    if verdict.doubts:
        doubts = " ".join(verdict.doubts.values())
        return Conflict(f"{doubts} So it is not known what the apps can spare, and nothing was begun.")
    if verdict.barred:
        return Conflict(" ".join([*verdict.barred[:_TOLD], "Nothing was begun."]))
    if not verdict.harm:
        return None
    said = [verdict.harm, "Nothing was begun."]
    if names := [str(loss.app) for loss in verdict.unaccepted]:
        said.append(f"Wait for more instances, or accept the downtime of {some_of(names, 10)}.")
        said += ["A rollout takes the nodes in turn, and waits until their apps can spare each."] * suggest_rollout
    if verdict.unaccepted_data:
        said.append("To go on, accept the loss of that data.")
    return Conflict(" ".join(said))


def drain_terms(turn: Turn, last_look: Guard, skip_if_dead: bool = False) -> DrainTerms:
    consent = _stored_consent(turn) if PARAM in turn.params else Consent()
    return DrainTerms(
        last_look,
        skip_if_dead=skip_if_dead,
        floors=consent.floors,
        await_volumes=turn.operation.kind != Kind.DRAIN,
        may_lose=lambda task: consent_number(task) in consent.volumes,
    )


def _stored_consent(turn: Turn) -> Consent:
    return Consent(dict(turn.params[PARAM]["floors"]), turn.params[PARAM]["volumes"])


def guard(turn: Turn, step: Step, drains_first: bool = False) -> None:
    """Judge the operation's node again, just before the request, which may come long after it was asked for."""
    operation, node = turn.operation, turn.operation.node
    if PARAM not in turn.params:
        return
    if node is None:
        raise Failed("The node is no longer known, so nothing says what its apps can spare. Nothing was sent.")
    cluster = watching.cluster_of(turn)
    watching.require_recent(cluster, step)
    refresh_apps(cluster)
    # The rest of its batch will be judged in their own turns.
    later = lifecycle.unfinished().filter(batch=operation.batch, next_step_at=None).exclude(batch="")
    besides = [operation.pk, *later.values_list("pk", flat=True)]
    verdict = judge(operation.kind, [node], [node], _stored_consent(turn), besides, drains_first)
    if scheduler_of(cluster).nodes.evicts and (drains_first or operation.kind in PROTECTED):
        # Such a drain waits out a shortage that will pass.
        floors = verdict.consent.floors
        verdict.losses = [loss for loss in verdict.losses if loss.is_lasting and loss.app.pk not in floors]
    if doubt := verdict.doubts.get(cluster.pk):
        watching.ask_for_sync(cluster, step)
        raise WaitForSync(doubt, "Find out why. Moorage carries on as soon as it knows what the apps can spare.")
    if harm := " ".join(verdict.barred) or verdict.harm:
        raise Failed(f"Things have changed since this was asked for, so the request was not sent. {harm}")


def why_barred(operation: Operation, node: Node) -> str:
    """For a stop or a reboot that protects no app: the scheduler's own rules hold for as long as they are known."""
    verdict = judge(operation.kind, [node], [node], Consent(), [operation.pk])
    return "" if verdict.doubts else " ".join(verdict.barred)


def _doubt(cluster: Cluster) -> str:
    if cluster.stale:
        return f"The data of {cluster} is stale. {sentence(cluster.last_error or 'it has not been synced lately')}"
    if cluster.recovering:
        return f"{cluster} has a new leader, which has not heard from all its agents yet."
    if unread := [kind for kind in ("nodes", "pods") if kind in cluster.unread_kinds]:
        return f"Moorage cannot read the {some_of(unread)} of {cluster}."
    if cluster.marathon_stale:
        why = sentence(cluster.marathon_error) if cluster.marathon_error else ""
        return f"{cluster} has no fresh answer from its Marathon. {why}".strip()
    return ""
