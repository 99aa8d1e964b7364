"""The work on one of a rollout's nodes, in order, and the checks that come last before anything is ended."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from django.utils import timezone

from console.maintenance.actions import no_contact
from console.maintenance.protection import without_room
from console.mirror import schedule
from console.models.apps import App
from console.models.nodes import Node
from console.models.operations import Operation, Step
from console.models.rollouts import Rollout, RolloutNode
from console.models.routes import Route
from console.operations import lifecycle
from console.operations.turns import Failed, RemoteChange, Turn, Underway, Wait, Withdrawn, since
from console.operations.watching import cluster_of, require_recent
from console.rollouts.balancer_steps import JoinBalancers, LeaveBalancers
from console.rollouts.conditions import app_hindrance, changing_apps, held_nodes, stale_source, unrest
from console.rollouts.hooks import CallHook
from console.rollouts.progress import CHECK, REACTIVATE, STAND_BACK, Baseline, Progress
from console.rollouts.return_steps import AwaitApps, AwaitReady, PutBack, node_of
from console.schedulers.nodes import CONNECTED, DEACTIVATE, DRAIN, DrainTerms
from console.schedulers.registry import scheduler_of
from console.servers.power import RebootServer
from console.workloads.budgets import ENDS_TASKS, Loss
from console.workloads.derivation import refresh_apps


class _NotNow(Exception):
    """What allowed the node to begin no longer holds. It is put back, and waits for another turn."""


def work_on_node(turn: Turn) -> str:
    member = RolloutNode.objects.filter(operation=turn.operation).select_related("rollout", "node").first()
    if member is None:
        raise Failed("Its rollout no longer exists.")
    work = _Work(turn, member)
    if not turn.has_begun(STAND_BACK):
        try:
            return work.in_order()
        except _NotNow as why:
            reason = str(why)
            turn.steps[:] = [step for step in turn.steps if step.state != "running" or step.sent_at]
            for step in turn.steps:
                if step.state == "running":
                    step.state, step.note, step.finished_at = "done", "It was stopped halfway.", timezone.now()
            turn.step(STAND_BACK, "Stand back", lambda step: reason)
        except Failed as failure:
            raise Failed(f"{failure} {work.undo_failed_drain()}".strip()) from None
    said = [turn.stored_step(STAND_BACK).note]
    if work.progress.has_taken_out:
        said.append(turn.perform(PutBack(turn, work.baseline.in_service)))
        schedule.request_sync(cluster_of(turn))
    raise Withdrawn(" ".join(said))


class _Work:
    def __init__(self, turn: Turn, member: RolloutNode) -> None:
        self.turn, self.member, self.rollout = turn, member, member.rollout
        self.cluster, self.progress = cluster_of(turn), Progress(turn.steps)
        self.steps = scheduler_of(self.cluster).nodes

    @property
    def baseline(self) -> Baseline:
        found = self.progress.baseline
        assert found is not None
        return found

    def in_order(self) -> str:
        turn, action, said = self.turn, self.rollout.action, []
        turn.perform(_Check(self))
        in_service = self.baseline.in_service
        has_balancers = bool(in_service) and self.cluster.balancers.exists()
        if not self.member.action_done:
            if has_balancers and not self.progress.has_sent_drain:
                for agent_id in in_service:
                    change = self.steps.deactivate(turn, agent_id)
                    change.key = f"{DEACTIVATE} {agent_id}"
                    turn.perform(change)
                turn.perform(LeaveBalancers(turn, self._require_running))
            for agent_id in turn.params["agents"]:
                try:
                    self.steps.drain(turn, agent_id, self._terms(agent_id))
                finally:
                    self._leave_others_cordons()
            if action == Rollout.Action.REBOOT:
                said.append(turn.perform(RebootServer(turn, guard=self._before_action)))
            elif action == Rollout.Action.HOOK:
                said.append(turn.perform(CallHook(turn, guard=self._before_action)))
        if action != Rollout.Action.DRAIN:
            turn.perform(AwaitReady(turn, self.baseline))
        said.append(turn.perform(PutBack(turn, self.baseline.in_service)))
        said.append(turn.perform(AwaitApps(turn, self.rollout, self.baseline, self._excused)))
        if has_balancers:
            turn.perform(JoinBalancers(turn))
        if self.progress.has_missed_host:
            raise Failed(
                f"The cloud rebooted {turn.operation.source}, but the {self.cluster.words.agent} of {self.member} "
                f"never restarted. Check that this is its server. {' '.join(said[1:])}"
            )
        return " ".join(said)

    def undo_failed_drain(self) -> str:
        """Put back a node that was only partly emptied, if nothing else was done to it and it is still in contact."""
        turn, progress, member = self.turn, self.progress, self.member
        untouched = not (progress.has_sent_action or member.action_done or member.left_out)
        if not (self.steps.evicts and untouched and progress.has_taken_out):
            return ""
        if not turn.has_begun(REACTIVATE) and node_of(turn).agent_state not in CONNECTED:
            return ""
        said = turn.perform(PutBack(turn, self.baseline.in_service))
        schedule.request_sync(self.cluster)
        return said

    def _terms(self, agent_id: str) -> DrainTerms:
        return DrainTerms(
            self._before_drain,
            f"{DRAIN} {agent_id}",
            floors=self._floors,
            may_lose=lambda task: task.app in self.rollout.may_lose_data,
            settled_since=self.rollout.created_at,
            await_volumes=self.rollout.action != Rollout.Action.DRAIN,
            go_on=self._require_running,
        )

    @cached_property
    def _floors(self) -> dict[int, int]:
        return dict.fromkeys(self.rollout.accepted.values_list("pk", flat=True), 0)

    def _leave_others_cordons(self) -> None:
        """Somebody may have taken the node out between the check and the drain, for reasons of their own."""
        baseline = self.baseline
        if not self.member.left_out and (theirs := set(self.progress.found_out) & set(baseline.in_service)):
            baseline.in_service = [each for each in baseline.in_service if each not in theirs]
            baseline.store(self.turn.stored_step(CHECK))

    def look_before(self, step: Step) -> str:
        """Store the `Baseline` in the step, once the node's apps are known to spare it."""
        losses = [] if self.member.action_done else self._require_spared(step)
        self._require_room(step, losses)
        agents = [self.steps.look(self.turn, agent_id) for agent_id in self.turn.params["agents"]]
        if any(agent is None or agent.state not in CONNECTED for agent in agents):
            raise Failed(f"{no_contact(self.cluster, self.member)}, which was left alone.")
        in_service = [each.agent_id for each in agents if each and (each.state == "active" or self.member.left_out)]
        baseline = self._earlier_baseline() or Baseline([], {}, {}, [])
        baseline.in_service = in_service
        if not self.member.action_done:
            baseline.registered = {}
        self._add_well_apps(baseline, losses)
        baseline.store(step)
        if accepted := [str(loss) for loss in losses if loss.below_minimum]:
            return f"{' '.join(accepted[:5])} That downtime was accepted."
        return "No app would go below its minimum."

    def _earlier_baseline(self) -> Baseline | None:
        """Another try answers for the apps that the last one disturbed, though they have left the node."""
        params = self.turn.params
        while earlier := Operation.objects.filter(pk=params["earlier_try"] or 0).first():
            if baseline := Progress(earlier.steps).baseline:
                return baseline
            params = earlier.params  # that one stood back before it had looked
        return None

    def _add_well_apps(self, baseline: Baseline, losses: list[Loss]) -> None:
        """An app that is short only because of another node's turn was well before, and is waited for too."""
        known = {app: count for other in self._others() if other.baseline for app, count in other.baseline.had.items()}
        names = []
        for loss in losses:
            app = loss.app
            if app.pk in known or (app.state == App.State.OK and not app.short_since):
                baseline.had[app.pk], baseline.here[app.pk] = known.get(app.pk, loss.before), loss.ending + loss.later
                names.append(app.name)
        serving = self.cluster.routes.filter(app__in=names, state=Route.State.SERVING, gone_at=None)
        baseline.routes = sorted({*baseline.routes, *serving.values_list("pk", flat=True)})

    def _others(self) -> Iterator[Progress]:
        others = lifecycle.unfinished().filter(cluster=self.cluster, kind=Operation.Kind.ROLLOUT_NODE)
        return (Progress(each.steps) for each in others.exclude(pk=self.turn.operation.pk))

    def _excused(self) -> Counter[int]:
        """The instances of nodes still out. One may have nowhere else to run, and its own node waits for it."""
        excused: Counter[int] = Counter()
        for other in self._others():
            if other.baseline and other.has_sent_drain and not (other.has_put_back or other.has_stood_back):
                excused.update(other.baseline.here)
        return excused

    def _require_running(self) -> None:
        state = Rollout.objects.values_list("state", flat=True).get(pk=self.rollout.pk)
        if state != Rollout.State.RUNNING:
            raise _NotNow(f"The rollout was {'paused' if state == Rollout.State.PAUSED else 'cancelled'}.")

    def _require_spared(self, step: Step) -> list[Loss]:
        """What the node's apps would lose, as of a moment ago. It raises `_NotNow` unless they can spare that."""
        self._require_running()
        if doubt := stale_source(self.cluster, self.rollout.action) or unrest(self.cluster):
            raise _NotNow(doubt)
        require_recent(self.cluster, step)
        refresh_apps(self.cluster)
        node = node_of(self.turn)
        budgets = self.steps.budgets(self.cluster, [node.pk], self.rollout.created_at, floors=self._floors)
        losses = budgets.losses([node.pk], budgets.leaving_nodes(besides=[self.turn.operation.pk]), self._floors)
        held = held_nodes(self.rollout, [node.pk]).get(node.pk)
        if hindrance := held or app_hindrance(losses, changing_apps(self.cluster)):
            raise _NotNow(hindrance.why)
        return losses

    def _require_room(self, step: Step, losses: list[Loss]) -> None:
        """A drain that waits for replacements would stall, with the node cordoned, if they have nowhere to go."""
        if not any(loss.later and not loss.accepted for loss in losses):
            return
        others = lifecycle.unfinished().filter(cluster=self.cluster, kind__in=ENDS_TASKS).exclude(node=None)
        # Those that have not passed this check are left out, or two would wait for each other.
        out = {each.node_id or 0 for each in others if each.acted_at or Progress(each.steps).baseline}
        crowded = without_room(self.cluster, [node_of(self.turn).pk], out, losses)
        if why := " ".join([str(loss) for loss in crowded if loss.forbids][:3]):
            advice = "Make room, or accept that downtime."
            if out:
                step.unattended = since(step.started_at)  # so that it does not use up its patience for syncs
                raise Underway(f"{why} Waiting for the nodes that are out of service.", advice)
            raise Failed(f"{why} The node was left alone. {advice}")

    def _before_drain(self, step: Step) -> None:
        try:
            self._require_spared(step)
        except _NotNow as why:
            if self.progress.has_sent_drain:
                raise Wait(str(why), "A drain may have begun, so the node is held. See to the cause.") from None
            raise

    def _before_action(self, step: Step) -> None:
        """A reboot or a hook must find the host empty. None begins once the rollout has stopped, as for a bad patch."""
        if not step.sent_at:
            self._require_running()
        node, agent_ids, baseline = node_of(self.turn), self.turn.params["agents"], self.baseline
        if self.rollout.action == Rollout.Action.REBOOT:
            _require_same_server(node, self.turn.params["server_id"])
        if node.agents.filter(gone_at=None, state__in=CONNECTED).exclude(agent_id__in=agent_ids).exists():
            raise Failed(f"{node} has joined Mesos under a new agent id, and may be running tasks.")
        for agent_id in agent_ids:
            agent = self.steps.require_drained(self.turn, agent_id)
            if self.rollout.action == Rollout.Action.REBOOT:
                baseline.registered[agent_id] = agent.boot
        baseline.store(self.turn.stored_step(CHECK))


class _Check(RemoteChange):
    key, label = CHECK, "Check that its apps can spare it"
    # It may wait for room through the whole turn of another node.
    deadline_factor = 12

    def __init__(self, work: _Work) -> None:
        self._work = work

    def prepare(self, step: Step) -> str:
        return self._work.look_before(step)


def _require_same_server(node: Node, server_id: str) -> None:
    server = node.trusted_server
    if server is None or server.server_id != server_id:
        raise Failed(f"{node} is no longer surely the server that it was. {node.match_doubt or node.match_reason}")
