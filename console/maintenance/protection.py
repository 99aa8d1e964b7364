"""Keeps maintenance from taking an app below its minimum, or its local data away, unless a person has agreed.

The preview, the request and the last look before each call to Mesos all go by `judge`.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from console.errors import Conflict
from console.maintenance.local_data import DataAtRisk, data_at_risk
from console.models.apps import App
from console.models.clusters import Cluster
from console.models.mesos import Agent
from console.models.nodes import Node
from console.models.operations import Operation, Step
from console.operations import lifecycle, watching
from console.operations.turns import Failed, Turn, WaitForSync
from console.words import sentence, some_of
from console.workloads.budgets import Budgets, Loss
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
    """The rows of the local volumes that may be stranded or lost."""

    def stored(self) -> dict[str, Any]:
        return {"floors": sorted(map(list, self.floors.items())), "volumes": sorted(self.volumes)}


@dataclass
class Verdict:
    consent: Consent = Consent()
    losses: list[Loss] = field(default_factory=list)
    data: list[DataAtRisk] = field(default_factory=list)
    doubts: dict[int, str] = field(default_factory=dict)
    """By cluster: why the figures cannot be trusted."""
    leaving: set[int] = field(default_factory=set)
    """The nodes whose tasks something else is ending."""

    @property
    def short(self) -> list[Loss]:
        return [loss for loss in self.losses if loss.below_minimum]

    @property
    def unaccepted(self) -> list[Loss]:
        return [loss for loss in self.losses if loss.forbids]

    @property
    def unaccepted_data(self) -> list[DataAtRisk]:
        return [each for each in self.data if not set(each.needing_consent) <= set(self.consent.volumes)]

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
    action: str, nodes: Sequence[Node], in_contact: Sequence[Node], consent: Consent, besides: Collection[int] = ()
) -> Verdict:
    """What the action on all these nodes together would cost, on top of every operation but those `besides`.

    Only those `in_contact` with Mesos have tasks to end. Queries grow with the clusters, not with the nodes.
    """
    verdict = Verdict(consent, data=data_at_risk(action, nodes))
    by_cluster = defaultdict(list)
    for node in in_contact:
        by_cluster[node.cluster_id].append(node.pk)
    for cluster in Cluster.objects.filter(pk__in=by_cluster).order_by("name"):
        budgets = Budgets(cluster, by_cluster[cluster.pk])
        leaving = budgets.leaving_nodes(besides)
        verdict.leaving |= leaving
        verdict.losses += [
            replace(loss, accepted=loss.app.pk in consent.floors and loss.after >= consent.floors[loss.app.pk])
            for loss in budgets.losses(by_cluster[cluster.pk], leaving)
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
    if not verdict.harm:
        return None
    said = [verdict.harm, "Nothing was begun."]
    if names := [str(loss.app) for loss in verdict.unaccepted]:
        said.append(f"Wait for more instances, or accept the downtime of {some_of(names, 10)}.")
        said += ["A rollout takes the nodes in turn, and waits until their apps can spare each."] * suggest_rollout
    if verdict.unaccepted_data:
        said.append("To go on, accept the loss of that data.")
    return Conflict(" ".join(said))


def guard(turn: Turn, step: Step) -> None:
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
    consent = Consent(dict(turn.params[PARAM]["floors"]), turn.params[PARAM]["volumes"])
    verdict = judge(operation.kind, [node], [node], consent, [operation.pk, *later.values_list("pk", flat=True)])
    if doubt := verdict.doubts.get(cluster.pk):
        watching.ask_for_sync(cluster, step)
        raise WaitForSync(doubt, "Find out why. Moorage carries on as soon as it knows what the apps can spare.")
    if verdict.harm:
        raise Failed(f"Things have changed since this was asked for, so the request was not sent. {verdict.harm}")


def _doubt(cluster: Cluster) -> str:
    if cluster.stale:
        return f"The data of {cluster} is stale. {sentence(cluster.last_error or 'it has not been synced lately')}"
    if cluster.recovering:
        return f"{cluster} has a new leader, which has not heard from all its agents yet."
    if cluster.marathon_stale:
        why = sentence(cluster.marathon_error) if cluster.marathon_error else ""
        return f"{cluster} has no fresh answer from its Marathon. {why}".strip()
    return ""
