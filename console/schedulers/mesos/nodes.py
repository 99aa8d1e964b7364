"""Mesos's part in the maintenance of a node."""

from collections.abc import Collection, Mapping
from datetime import datetime

from console.models.clusters import Cluster
from console.models.operations import Operation
from console.operations.turns import Failed, RemoteChange, Turn, Wait
from console.schedulers.mesos.agent_changes import Deactivate, Drain, MarkGone, Reactivate, mesos_client
from console.schedulers.mesos.placement_rules import Rule, fields_of
from console.schedulers.nodes import SECONDS_TO_NOTICE, DrainTerms, Guard, LiveAgent, Peers, TasksAtRisk
from console.words import sentence
from console.workloads.budgets import Budgets
from console.workloads.instances import AppKey
from providers.errors import ProviderError
from providers.mesos import operator
from providers.mesos.agent import count_tasks


class MesosNodes:
    evicts = False
    without_contact: Collection[str] = (Operation.Kind.MARK_GONE,)
    lacks: Mapping[str, str] = {}
    fields_of = staticmethod(fields_of)

    def look(self, turn: Turn, agent_id: str) -> LiveAgent | None:
        agent = operator.read_agent(mesos_client(turn), agent_id)
        return LiveAgent(agent_id, agent.state, agent.reregistered_at) if agent else None

    def deactivate(self, turn: Turn, agent_id: str) -> RemoteChange:
        return Deactivate(turn, agent_id)

    def reactivate(self, turn: Turn, agent_id: str) -> RemoteChange:
        return Reactivate(turn, agent_id)

    def mark_gone(self, turn: Turn, agent_id: str, guard: Guard) -> RemoteChange:
        return MarkGone(turn, agent_id, guard)

    def drain(self, turn: Turn, agent_id: str, terms: DrainTerms) -> str:
        change = Drain(turn, agent_id, terms.skip_if_dead, terms.guard)
        change.key = terms.key or change.key
        return turn.perform(change)

    def require_drained(self, turn: Turn, agent_id: str) -> LiveAgent:
        agent = self.look(turn, agent_id)
        if agent and agent.state == "awaited":
            raise Wait("Mesos has a new leader, which has not heard from the agent yet.")
        if agent is None or agent.state != "drained":
            raise Failed(f"Mesos no longer has {turn.operation.node} as drained, so it may be running tasks.")
        return agent

    def why_not_back(self, turn: Turn, agent_id: str, waited: float) -> str:
        """Mesos lists a drained agent alike whether or not it is connected. If we cannot ask it, none may be lost."""
        client = mesos_client(turn)
        if (agent := operator.read_agent(client, agent_id)) is None:
            return "Its agent is not back in contact with Mesos yet."
        try:
            count_tasks(client.connection, agent)
        except ProviderError as error:
            lost = operator.count_disconnected(client)
            if lost or (lost is None and waited < SECONDS_TO_NOTICE):
                return f"Its agent does not answer yet. {sentence(error)}"
        return ""

    def left_as(self, operation: Operation) -> str:
        return ""

    def budgets(
        self,
        cluster: Cluster,
        node_pks: Collection[int],
        settled_since: datetime | None = None,
        *,
        draining: bool = True,
        floors: Mapping[int, int] | None = None,
    ) -> Budgets:
        return Budgets(cluster, node_pks, settled_since)

    def barred(
        self, cluster: Cluster, node_pks: Collection[int], *, draining: bool = True, leaving: Collection[int] = ()
    ) -> dict[int, str]:
        return {}

    def tasks_at_risk(self, cluster: Cluster, node_pks: Collection[int]) -> list[TasksAtRisk]:
        return []

    def placement_rules(self, cluster: Cluster, apps: Collection[AppKey], peers: Peers) -> dict[AppKey, list[Rule]]:
        known = cluster.app_definitions.filter(constraints__fast_icontains='"', removed=False)
        stored = {(owner, name): own for owner, name, own in known.values_list("framework", "name", "constraints")}
        constraints = {app: stored[app] for app in apps if app in stored}
        others = peers(constraints)
        return {app: [Rule(each, others.get(app, ())) for each in own] for app, own in constraints.items()}

    def task_rules(self, cluster: Cluster, node_pks: Collection[int]) -> dict[int, tuple[Rule, ...]]:
        return {}
