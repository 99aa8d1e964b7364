"""Mesos's part in the maintenance of a node."""

from console.operations.turns import Failed, RemoteChange, Turn, Wait
from console.schedulers.mesos.agent_changes import Deactivate, Drain, MarkGone, Reactivate, mesos_client
from console.schedulers.nodes import SECONDS_TO_NOTICE, DrainTerms, Guard, LiveAgent
from console.words import sentence
from providers.errors import ProviderError
from providers.mesos import operator
from providers.mesos.agent import count_tasks


class MesosNodes:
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
