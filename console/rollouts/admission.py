"""Decides which of a rollout's nodes begin now, and stores an operation for each.

That operation is the node's share of its apps' budgets. It is judged and stored in one transaction, so overlapping
rollouts and drains never spend the same instance.
"""

from collections import defaultdict
from collections.abc import Sequence

from django.utils import timezone

from console.errors import Conflict
from console.history import audit
from console.maintenance.actions import no_contact
from console.models.nodes import Node
from console.models.operations import Operation, Step
from console.models.rollouts import Rollout, RolloutNode
from console.operations import lifecycle
from console.operations.turns import Turn
from console.rollouts import members
from console.rollouts.conditions import Hindrance, app_hindrance, changing_apps, held_nodes, obstacle, open_nodes
from console.schedulers.nodes import CONNECTED
from console.schedulers.registry import scheduler_of
from console.workloads.budgets import Budgets
from console.workloads.derivation import refresh_apps

State = RolloutNode.State
# Most turns find their nodes among the first few, and need not read the apps of all the rest.
_FIRST_FEW = 100


def admit(turn: Turn, step: Step, rollout: Rollout) -> dict[str, Hindrance]:
    """Begin as many nodes as may begin. Returns, by name, why those that were looked at could not.

    It keeps to the current zone, and passes on to the next only when no node that is left there will be free by itself.
    """
    working = list(rollout.members.filter(state=State.WORKING).values_list("zone", flat=True))
    if len(working) >= rollout.at_once:
        return {}
    waiting = rollout.members.filter(state=State.WAITING).order_by("pk")
    zones: dict[str, list[int]] = defaultdict(list)
    for zone, pk in (waiting.filter(zone=working[0]) if working else waiting).values_list("zone", "pk"):
        zones[zone].append(pk)
    if zones:
        refresh_apps(rollout.cluster)
    free = rollout.at_once - len(working)
    hindered: dict[str, Hindrance] = {}
    for pks in zones.values():
        for some in filter(None, (pks[:_FIRST_FEW], pks[_FIRST_FEW:])):
            begun, found = _admit_among(turn, step, rollout, some, free, is_next=some[0] == pks[0])
            free, hindered = free - begun, hindered | found
            if not free:
                return hindered
        if free < rollout.at_once or not all(each.is_lasting for each in hindered.values()):
            break
    return hindered


def _admit_among(
    turn: Turn, step: Step, rollout: Rollout, pks: Sequence[int], free: int, is_next: bool
) -> tuple[int, dict[str, Hindrance]]:
    """Those that cannot begin are sifted out first, so that the transaction stays short however many they are."""
    waiting = list(rollout.members.filter(pk__in=pks).select_related("node").order_by("pk"))
    node_pks = [each.node_id for each in waiting if each.node_id]
    floors = dict.fromkeys(rollout.accepted.values_list("pk", flat=True), 0)
    budgets = scheduler_of(rollout.cluster).nodes.budgets(rollout.cluster, node_pks, rollout.created_at, floors=floors)
    held = held_nodes(rollout, node_pks)
    judge = _Judge(rollout, budgets, held)
    hindered = {member: hindrance for member in waiting if (hindrance := judge.hindrance(member))}
    begun = 0
    with turn.writing():
        if not Rollout.objects.filter(pk=rollout.pk, state=Rollout.State.RUNNING).exists():
            return 0, {}
        judge = _Judge(rollout, budgets, held)
        still_waiting = set(rollout.members.filter(state=State.WAITING).values_list("pk", flat=True))
        for member in (each for each in waiting if each.pk in still_waiting):
            if member.node is None or member.node.gone_at:
                members.update(member, state=State.SKIPPED, note="It had left the cluster before its turn.")
                continue
            hindrance = hindered.get(member) or judge.hindrance(member) or _begin(rollout, member, member.node)
            if hindrance:
                hindered[member] = hindrance
                # A passing reason changes all the time, and is not worth storing for thousands of nodes.
                members.update(member, note=hindrance.why if is_next or hindrance.is_lasting else "")
                continue
            judge.leaving.add(member.node.pk)
            begun += 1
            if begun == free:
                break
        if begun and not step.sent_at:
            # From now on the rollout has acted, so its operation can no longer be cancelled as if it had not.
            step.sent_at = timezone.now()
            turn.save()
    return begun, {each.name: hindered[each] for each in waiting if each in hindered and each.pk in still_waiting}


class _Judge:
    """Says why a node cannot begin, as things stood when the judge was made."""

    def __init__(self, rollout: Rollout, budgets: Budgets, held: dict[int, Hindrance]) -> None:
        self._cluster, self._action, self._budgets, self._held = rollout.cluster, rollout.action, budgets, held
        self._accepted = set(rollout.accepted.values_list("pk", flat=True))
        self._changing = changing_apps(rollout.cluster)
        self.leaving = budgets.leaving_nodes()
        self._open = open_nodes(rollout.cluster)

    def hindrance(self, member: RolloutNode) -> Hindrance | None:
        node = member.node
        if node is None or node.gone_at:
            return None
        if why := obstacle(self._cluster, self._action, node):
            return Hindrance(why, is_lasting=True)
        if member.action_done:  # it is only put back, which costs its apps nothing
            return None
        losses = self._budgets.losses([node.pk], self.leaving, self._accepted)
        if hindrance := self._held.get(node.pk) or app_hindrance(losses, self._changing):
            return hindrance
        # Drains that wait for replacements would wait for each other.
        if self.leaving and self._open - self.leaving == {node.pk}:
            return Hindrance(f"It is the only node left that takes new {self._cluster.words.tasks}.")
        return None


def _begin(rollout: Rollout, member: RolloutNode, node: Node) -> Hindrance | None:
    agents = node.agents.filter(gone_at=None, state__in=CONNECTED).order_by("pk").values_list("agent_id", flat=True)
    server = node.trusted_server
    draft = Operation(
        kind=Operation.Kind.ROLLOUT_NODE,
        title=f"{rollout}: {'run the hook on' if rollout.action == Rollout.Action.HOOK else rollout.action} {node}",
        reason=rollout.operation.reason,
        parent=rollout.operation,
        cluster=rollout.cluster,
        node=node,
        source=server,
        cloud_id=server.cloud_id if server and rollout.action == Rollout.Action.REBOOT else None,
        params={
            "action": rollout.action,
            "agents": list(agents),
            "server_id": server.server_id if server else "",
            "earlier_try": member.operation_id,
        },
    )
    if not draft.params["agents"]:
        return Hindrance(f"{no_contact(rollout.cluster, node)}.", is_lasting=True)
    try:
        operation = lifecycle.join_or_store(audit.SYSTEM, draft)
    except Conflict as held:
        return Hindrance(str(held))
    members.update(member, left_out=member.left_out and member in members.left_out(rollout))
    members.update(
        member, state=State.WORKING, note="", operation=operation, started_at=timezone.now(), finished_at=None
    )
    return None
