"""The steps that change one Mesos agent. Each call is harmless to repeat, and is repeated only after a look."""

import dataclasses
from abc import abstractmethod
from collections.abc import Callable

from django.utils import timezone

from console.history import changes
from console.models.clusters import Cluster
from console.models.mesos import Agent
from console.models.operations import Step
from console.operations.timing import TIMING
from console.operations.turns import Failed, NotSent, RemoteChange, Turn, Underway, Wait
from console.operations.watching import cluster_of
from console.schedulers.nodes import CONNECTED
from console.words import counted, sentence
from providers.errors import ProviderError
from providers.mesos import operator, records
from providers.mesos.agent import count_tasks
from providers.mesos.client import MesosClient

CALLS_PER_TURN = 3


def mesos_client(turn: Turn) -> MesosClient:
    """A client for the operation's cluster whose calls fit in a turn."""
    connection = cluster_of(turn).client().connection
    return MesosClient(dataclasses.replace(connection, timeout=min(connection.timeout, TIMING.calls / CALLS_PER_TURN)))


class _AgentChange(RemoteChange):
    verb: str
    shows_at_once = True

    def __init__(self, turn: Turn, agent_id: str, guard: Callable[[Step], None] | None = None) -> None:
        """`guard` is called last before each request that would end tasks, and raises if that must not be sent."""
        self.turn, self.agent_id, self._guard = turn, agent_id, guard
        self.key, self.label = f"agent {agent_id}", self.verb.format(f"agent {agent_id.rpartition('-')[2]}")

    @property
    def cluster(self) -> Cluster:
        return cluster_of(self.turn)

    @property
    def client(self) -> MesosClient:
        return mesos_client(self.turn)

    @property
    def was_dead(self) -> bool:
        """Whether it was out of contact when the operation was asked for."""
        return self.agent_id in self.turn.params["dead_agents"]

    @abstractmethod
    def call(self) -> None: ...

    def read(self) -> records.Agent | None:
        return operator.read_agent(self.client, self.agent_id)

    def read_listed(self) -> records.Agent:
        agent = self.read()
        if agent is None:
            raise Failed(
                "Mesos does not list the agent: it is unreachable or gone, and its tasks may still be running."
            )
        if agent.state not in CONNECTED:
            raise Wait(
                f"Mesos has lost contact with the agent ({agent.state}).",
                "Look at the host. If it is dead for good, stop its server and mark the node gone.",
            )
        return agent

    def send(self, step: Step) -> None:
        try:
            self.call()
        except operator.MesosRefused as error:
            raise Failed(sentence(f"Mesos refused: {error}")) from None
        except operator.Unconfirmed:
            raise
        except ProviderError as error:
            raise NotSent(sentence(error)) from None

    def confirm(self, step: Step) -> str | None:
        return self.prepare(step)


class Deactivate(_AgentChange):
    verb = "Deactivate {}"

    def call(self) -> None:
        operator.deactivate(self.client, self.agent_id)

    def prepare(self, step: Step) -> str | None:
        state = self.read_listed().state
        return None if state == "active" else f"Mesos says {state}: it is offered no new tasks."


class Drain(_AgentChange):
    verb = "Drain {}"
    # Tasks are given their own grace periods, and their frameworks must acknowledge that they have ended.
    deadline_factor = 3

    def __init__(
        self, turn: Turn, agent_id: str, skip_if_dead: bool = False, guard: Callable[[Step], None] | None = None
    ) -> None:
        super().__init__(turn, agent_id, guard)
        self.skip_if_dead = skip_if_dead
        self._volumes_follow = bool(turn.params.get("moves"))

    def call(self) -> None:
        operator.drain(self.client, self.agent_id)

    def prepare(self, step: Step) -> str | None:
        if (note := self.confirm(step)) is None and self._guard:
            self._guard(step)
        return note

    def confirm(self, step: Step) -> str | None:
        if self.skip_if_dead and self.was_dead and not step.sent_at:
            agent = self.read()
            if agent is None or agent.state not in CONNECTED:
                return "Mesos has no contact with the agent, so there is nothing to drain."
        agent = self.read_listed()
        if agent.state == "draining":
            raise Underway(
                "Mesos is draining it. Waiting for its tasks to end.",
                "See which tasks are left on the node. One may ignore its kill signal, or its framework may be "
                "disconnected and unable to acknowledge that it has ended. A drain cannot be cancelled.",
            )
        if agent.state == "drained":
            return self._confirm_drained(agent)
        if agent.state == "deactivated" and self._volumes_follow:
            try:
                count_tasks(self.client.connection, agent)
            except ProviderError as error:
                self._require_contact(error)
        return None

    def _confirm_drained(self, agent: records.Agent) -> str:
        """Mesos also says drained of an agent that it has lost, having given up on tasks that may still run."""
        try:
            running = count_tasks(self.client.connection, agent)
        except ProviderError as error:
            if self._require_contact(error):
                return "Mesos says drained, and is in contact with the agent: all its tasks have ended."
            return f"Mesos says drained, which could not be confirmed. {sentence(error)}"
        if running:
            raise Underway(
                f"Mesos says drained, but the agent itself still has {counted(running, 'task')}.",
                "The agent has lost contact with Mesos. Look at the host, and stop its tasks or its server.",
            )
        return "Mesos says drained, and the agent confirms it: all its tasks have ended."

    def _require_contact(self, silence: ProviderError) -> bool:
        """For an agent that we cannot reach: whether Mesos vouches that it can. It waits while that is in doubt."""
        disconnected = operator.count_disconnected(self.client)
        if disconnected or (disconnected is None and self._volumes_follow):
            why = (
                "has lost contact with an agent, perhaps this one" if disconnected else "does not say if it reaches it"
            )
            raise Wait(
                f"Its tasks may still be running. {sentence(silence)} Mesos {why}.",
                "Look at the host. If it is dead, evacuate it once Mesos has it as unreachable, and stop its server.",
            )
        return disconnected == 0


class Reactivate(_AgentChange):
    verb = "Reactivate {}"

    def call(self) -> None:
        operator.reactivate(self.client, self.agent_id)

    def prepare(self, step: Step) -> str | None:
        state = self.read_listed().state
        if state == "draining":
            raise Failed("The agent is still draining. Mesos cannot reactivate it until its tasks have ended.")
        return "Mesos says active: it is offered tasks again." if state == "active" else None


class MarkGone(_AgentChange):
    verb = "Mark {} gone"

    def call(self) -> None:
        operator.mark_gone(self.client, self.agent_id)

    def prepare(self, step: Step) -> str | None:
        agent = self.read()
        if agent and agent.state in CONNECTED and self.was_dead:
            raise Failed("The agent is back in contact with Mesos, so it was left alone.")
        if agent and agent.state in CONNECTED and self._guard:
            self._guard(step)
        return None

    def confirm(self, step: Step) -> str | None:
        # An unreachable agent is not listed either, so its absence proves nothing without Mesos's own answer.
        if step.reply != "accepted":
            return None
        # A new leader goes on listing an agent as awaited after it has recorded it as gone.
        if (agent := self.read()) and agent.state != "awaited":
            raise Wait("Mesos still lists the agent.", "Look in the leading master's log.")
        with self.turn.writing():
            # No poll can tell this from other ways of vanishing, unless the agent had tasks.
            for row in self.cluster.agents.filter(agent_id=self.agent_id):
                now, reason = row.gone_at or timezone.now(), Agent.GoneReason.MARKED_GONE
                changes.update(
                    row, state=Agent.State.GONE, state_since=now, gone_at=now, gone_reason=reason, digest=None
                )
        return "Mesos has recorded it as gone" + ("." if agent else ", and no longer lists it.")
