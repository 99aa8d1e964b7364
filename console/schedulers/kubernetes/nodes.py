"""Kubernetes's part in the maintenance of a node. An agent's id is its node's name."""

from collections.abc import Collection, Mapping

from console.models.clusters import Cluster
from console.models.mesos import Agent
from console.models.operations import Operation
from console.operations.turns import Failed, RemoteChange, Turn
from console.operations.watching import cluster_of
from console.schedulers.kubernetes import disruption, evicting, placement
from console.schedulers.kubernetes.app_calls import reading
from console.schedulers.kubernetes.cordoning import Cordon, Uncordon
from console.schedulers.nodes import Guard, LiveAgent
from console.words import some_of
from providers.kubernetes.draining import pods_to_evict, read_node

Kind = Operation.Kind


class KubernetesNodes:
    evicts = True
    without_contact: Collection[str] = (Kind.DEACTIVATE, Kind.REACTIVATE)
    lacks: Mapping[str, str] = {Kind.MARK_GONE: "Kubernetes marks no node gone. Recover a dead one instead."}

    drain = staticmethod(evicting.drain)
    left_as = staticmethod(evicting.left_as)
    budgets = disruption.PodBudgets
    tasks_at_risk = staticmethod(disruption.pods_at_risk)
    fields_of = staticmethod(placement.fields_of)
    placement_rules = staticmethod(placement.rules_of)
    task_rules = staticmethod(placement.rules_of_volumes)

    def look(self, turn: Turn, agent_id: str) -> LiveAgent | None:
        with reading(turn) as client:
            node = read_node(client, agent_id)
        if node is None:
            return None
        if node.ready:
            return LiveAgent(agent_id, Agent.State.DEACTIVATED if node.cordoned else Agent.State.ACTIVE, node.boot)
        state = Agent.State.UNREACHABLE if node.ready is None else Agent.State.DISCONNECTED
        return LiveAgent(agent_id, state, node.boot)

    def deactivate(self, turn: Turn, agent_id: str) -> RemoteChange:
        return Cordon(turn, agent_id)

    def reactivate(self, turn: Turn, agent_id: str) -> RemoteChange:
        return Uncordon(turn, agent_id)

    def mark_gone(self, turn: Turn, agent_id: str, guard: Guard) -> RemoteChange:
        raise Failed(self.lacks[Kind.MARK_GONE])

    def require_drained(self, turn: Turn, agent_id: str) -> LiveAgent:
        agent = self.look(turn, agent_id)
        if agent is None or agent.state != Agent.State.DEACTIVATED:
            raise Failed(f"{agent_id} is no longer both ready and cordoned, so it may be running pods.")
        with reading(turn) as client:
            pods = pods_to_evict(client, agent_id)
        # One that tolerates the cordon may come back however often it is evicted.
        guarded = {pod.task_id for pod, _ in disruption.covered(cluster_of(turn), [turn.operation.node_id or 0])}
        harmless = (pod for pod in pods if pod.tolerates_cordon and pod.owner and str(pod) not in guarded)
        if left := sorted(map(str, set(pods) - set(harmless))):
            raise Failed(f"{agent_id} runs {some_of(left)}, though it was drained.")
        return agent

    def why_not_back(self, turn: Turn, agent_id: str, waited: float) -> str:
        """Only the kubelet itself reports a new boot, or that it is ready again."""
        return ""

    def barred(
        self, cluster: Cluster, node_pks: Collection[int], *, draining: bool = True, leaving: Collection[int] = ()
    ) -> dict[int, str]:
        if draining:
            return disruption.barred_nodes(cluster, node_pks)
        return disruption.barred_from_power(cluster, node_pks, leaving)
