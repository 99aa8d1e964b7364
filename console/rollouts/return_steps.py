"""The steps that bring a node back: wait until it is ready, reactivate it, and wait until its apps are well."""

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta

from django.conf import settings

from console.findings.planned_work import BOOT_TIME
from console.models.clusters import Cluster
from console.models.mesos import Agent
from console.models.nodes import Node
from console.models.operations import Step
from console.models.rollouts import Rollout
from console.operations.turns import Failed, RemoteChange, Turn, Wait, WaitForSync, since
from console.operations.watching import (
    REST_PER_SYNC,
    ask_for_sync,
    cluster_of,
    is_followed,
    require_recent,
    require_sync,
)
from console.rollouts.progress import NEVER_RESTARTED, REACTIVATE, READY, Baseline
from console.routes.inputs import open_tasks
from console.schedulers.nodes import CONNECTED, SECONDS_TO_NOTICE, LiveAgent
from console.schedulers.registry import scheduler_of
from console.words import counted
from console.workloads.derivation import refresh_apps
from console.workloads.wellness import unwell

_LOOK_AT_HOST = (
    "Look at the host, and at its server's console log. If it is lost, skip it in the rollout and recover it."
)


def node_of(turn: Turn) -> Node:
    node = Node.objects.select_related("server").filter(pk=turn.operation.node_id or 0, gone_at=None).first()
    if node is None:
        raise Failed("The node has been retired, excluded or merged into another.")
    return node


def _times_deadline(span: timedelta) -> float:
    return max(span.total_seconds() / settings.OPERATION_TIMEOUT, 1)


def _require_ready(turn: Turn, step: Step) -> None:
    if (node := node_of(turn)).ready != Node.Ready.TRUE:
        ask_for_sync(cluster_of(turn), step)
        raise WaitForSync(f"{node} is not ready. {node.ready_reason}".strip(), _LOOK_AT_HOST)


class AwaitReady(RemoteChange):
    """A scheduler takes a while to miss a host, so that it lists the agent is not enough."""

    key, label = READY, "Wait until it is ready"
    must_happen = True
    deadline_factor = _times_deadline(BOOT_TIME)

    def __init__(self, turn: Turn, baseline: Baseline) -> None:
        self._turn, self._registered = turn, baseline.registered
        self._steps, self._say = scheduler_of(cluster_of(turn)).nodes, cluster_of(turn).words.say

    def prepare(self, step: Step) -> str:
        turn = self._turn
        former = turn.params["agents"]
        mirrored = node_of(turn).agents.filter(gone_at=None, state__in=CONNECTED).values_list("agent_id", flat=True)
        found = (self._steps.look(turn, agent_id) for agent_id in dict.fromkeys([*former, *mirrored]))
        listed = [agent for agent in found if agent and agent.state in CONNECTED]
        doubts = [doubt for agent in listed if agent.agent_id in former and (doubt := self._doubt(agent, step))]
        if len(listed) - len(doubts) < len(former):
            ask_for_sync(cluster_of(turn), step, REST_PER_SYNC)  # only a sync finds it under a new id
            absent = self._say("Its agent is not back in contact with Mesos yet.")
            raise Wait(doubts[0] if doubts else absent, _LOOK_AT_HOST)
        _require_ready(turn, step)
        if any(agent.agent_id not in former for agent in listed):
            return "It is back, under a new agent id."
        if any(map(self._has_yet_to_restart, listed)):
            step.reference = NEVER_RESTARTED
            return self._say("Its agent is up, but never restarted.")
        return self._say("Its agent is up.")

    def _has_yet_to_restart(self, agent: LiveAgent) -> bool:
        return agent.agent_id in self._registered and self._registered[agent.agent_id] == agent.boot

    def _doubt(self, agent: LiveAgent, step: Step) -> str:
        """Why a listed agent may not be back, or blank."""
        waited = since(step.started_at)
        if self._has_yet_to_restart(agent) and waited < SECONDS_TO_NOTICE:
            return self._say("Its agent has not registered with Mesos since the reboot.")
        return self._steps.why_not_back(self._turn, agent.agent_id, waited)


class PutBack(RemoteChange):
    """Reactivates the agents that were in service. It is one step, so that the node is either back or not."""

    key, label = REACTIVATE, "Put it back in service"
    must_happen = shows_at_once = True

    def __init__(self, turn: Turn, agent_ids: Sequence[str]) -> None:
        self._turn, self._agent_ids = turn, agent_ids
        self._steps, self._say = scheduler_of(cluster_of(turn)).nodes, cluster_of(turn).words.say
        self._out: list[str] = []

    def prepare(self, step: Step) -> str | None:
        turn = self._turn
        if not self._agent_ids:
            return self._say("It was out of service before, so it was not reactivated.")
        agents = {agent_id: self._steps.look(turn, agent_id) for agent_id in self._agent_ids}
        states = {agent_id: agent.state for agent_id, agent in agents.items() if agent}
        successors = (
            node_of(turn).agents.filter(gone_at=None, state="active").exclude(agent_id__in=turn.params["agents"])
        )
        if sum(state in CONNECTED for state in states.values()) + successors.count() < len(agents):
            ask_for_sync(cluster_of(turn), step, REST_PER_SYNC)
            raise Wait(self._say("Mesos has no contact with its agent."), _LOOK_AT_HOST)
        if "draining" in states.values():
            raise Wait("It is being drained, and cannot be reactivated until that ends.", "See which tasks are left.")
        self._out = [agent_id for agent_id, state in states.items() if state in ("deactivated", "drained")]
        return None if self._out else "It is back in service."

    def send(self, step: Step) -> None:
        for agent_id in self._out:
            self._steps.reactivate(self._turn, agent_id).send(step)

    def confirm(self, step: Step) -> str | None:
        return self.prepare(step)


class AwaitApps(RemoteChange):
    key, label = "apps", "Wait until its apps are well"
    must_happen = True

    def __init__(
        self, turn: Turn, rollout: Rollout, baseline: Baseline, excused: Callable[[], Mapping[int, int]]
    ) -> None:
        self._turn, self._rollout, self._baseline, self._excused = turn, rollout, baseline, excused
        self.deadline_factor = _times_deadline(settings.DEPLOYMENT_DEADLINE + settings.APP_GRACE)

    def prepare(self, step: Step) -> str:
        cluster, before, excused = cluster_of(self._turn), self._baseline, self._excused()
        if self._stream_has_told_all(cluster):
            require_recent(cluster, step)
        else:
            require_sync(cluster, step, step.started_at)
        if cluster.recovering or cluster.marathon_stale:
            ask_for_sync(cluster, step, REST_PER_SYNC)
            why = "has a new leader" if cluster.recovering else "has a Marathon that does not answer"
            raise WaitForSync(f"{cluster} {why}, so its apps cannot be judged.", "See the cluster's page.")
        _require_ready(self._turn, step)
        refresh_apps(cluster)
        settled_since = self._rollout.created_at
        if found := unwell(cluster, before.had, before.routes, settled_since=settled_since, excused=excused):
            ask_for_sync(cluster, step, REST_PER_SYNC)
            more = [f"{counted(len(found) - 3, 'more app')} not well."] * (len(found) > 3)
            advice = cluster.words.say(
                "Each app's page says why its tasks do not start. To go on regardless, skip the node in the rollout."
            )
            raise WaitForSync(" ".join([*list(found.values())[:3], *more]), advice)
        if not before.had:
            return "It ran no app that was well before."
        if excused.keys() & before.had.keys():
            return "Its apps have their instances back, but for those of nodes that are still out."
        return "Its apps are well."

    def _stream_has_told_all(self, cluster: Cluster) -> bool:
        """Whether the mirror is past the drain with no sync of this node's own, which takes seconds on a large cluster.

        The stream comes in order, so it is once the node's tasks have ended. But it tells nothing of agents, or of
        checks that a scheduler runs itself, and a sync under way may yet store the node as drained.
        """
        node = node_of(self._turn)
        names = cluster.apps.filter(pk__in=self._baseline.had).values("name")
        return (
            is_followed(cluster)
            and not cluster.syncing
            and node.agent_state == Agent.State.ACTIVE
            and not open_tasks(cluster.pk).filter(node=node).exists()
            and not cluster.app_definitions.filter(name__in=names, healthy__isnull=False).exists()
        )
