"""Mesos's part in the recovery of a dead node. It also serves a cluster with no scheduler, which has no agents."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from console.models.mesos import Agent
from console.models.nodes import Node
from console.models.operations import Step
from console.operations.turns import Turn, Wait
from console.operations.watching import cluster_of
from console.schedulers.fencing import Outlook, Wording
from console.schedulers.mesos import replacing
from console.schedulers.mesos.agent_changes import mesos_client
from console.schedulers.nodes import CONNECTED
from console.words import sentence
from providers.errors import ProviderError
from providers.mesos import operator, records

_WORDING = Wording(
    still_dead="Mesos has no contact with it.",
    slow_to_notice="Mesos can take 75 s to miss a host.",
    may_be_passing="Mesos has not given the agent up yet. One that is only restarting is back in a minute or so.",
    freeing="Free its volumes",
    method="The agent is marked gone, which cannot be undone, only if a scheduler would not replace a task otherwise.",
    consent="Give up the local data, for good",
    consent_help="The agent is marked gone, and each app starts elsewhere with none of it. Otherwise those apps stay "
    "down until the host is back.",
    if_given_up="It is given up for good if an app needs that.",
    if_kept="It is kept, and waited for.",
    on_return="If you bring it back, its agent rejoins Mesos, and takes tasks again unless it was drained or "
    "deactivated.",
)


@dataclass(frozen=True)
class MesosFencing:
    wording: Wording = _WORDING
    mark: None = None
    places_as_we_reckon: bool = False

    have_replaced = staticmethod(replacing.have_replaced)
    hurry = staticmethod(replacing.hurry)

    def why_not_yet(self, node: Node, states: list[str], is_off: bool) -> str:
        """Until Mesos drops an agent, its tasks are not replaced, and nothing shows that they have ended."""
        later = "Mesos drops a dead agent after 75 s by default. Ask again then."
        if is_off:
            return f"The server of {node} is off, but Mesos still lists its agent. {later}"
        if Agent.State.ACTIVE not in states:
            unseen = f"Mesos does not show whether it is in contact with an agent that is {states[0]}."
            return f"{node} is not known to be dead. {unseen} {later}"
        return f"{node} is not dead: Mesos is in contact with its agent. Drain or evacuate it instead."

    def outlook(self, node: Node) -> Outlook:
        return Outlook()

    def rehearse(self, turn: Turn, step: Step, node: Node) -> None:
        """Most recoveries ask nothing of Mesos."""

    def sign_of_life(self, turn: Turn, node: Node) -> str:
        """Under whatever agent id."""
        cluster = cluster_of(turn)
        known = dict(cluster.agents.values_list("agent_id", "node"))
        try:
            listed = operator.list_agents(mesos_client(turn)) if cluster.endpoint else []
        except ProviderError as error:
            raise Wait(
                f"Mesos could not be asked whether {node} has come back. {sentence(error)}",
                f"Find out why the masters of {cluster} do not answer. Moorage carries on as soon as they do.",
            ) from None
        if own := [agent for agent in listed if agent.state in CONNECTED and _is_on(node, agent, known)]:
            is_new = own[0].agent_id not in turn.params["dead_agents"]
            return f"has come back{' under a new agent id' if is_new else ''}"
        # A new leader goes on listing an agent as awaited after it was marked gone.
        awaited = {agent.agent_id for agent in listed if agent.state == "awaited"}
        if awaited and cluster.agents.filter(agent_id__in=awaited, state=Agent.State.GONE).count() < len(awaited):
            raise Wait(
                f"{cluster} has a new leader, which has not heard from all its agents yet.",
                "See which agents are awaited on the cluster's page. Moorage carries on once they are back or given "
                "up.",
            )
        return ""


WITHOUT_MESOS = MesosFencing(replace(_WORDING, still_dead="It is still not ready."))


def _is_on(node: Node, agent: records.Agent, known: Mapping[str, int | None]) -> bool:
    """One clue is enough for an agent that no sync has placed: to take a live host for dead is the worse mistake."""
    if known.get(agent.agent_id):
        return known[agent.agent_id] == node.pk
    clues = {node.name, node.address, *(node.server.addresses if node.server else ())}
    clues.update(clue.lower() for pair in node.agents.values_list("hostname", "address") for clue in pair)
    return bool({agent.hostname.lower(), agent.address} & (clues - {""}))
