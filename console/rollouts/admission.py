"""Decides which of a rollout's nodes begin now, and stores an operation for each.

That operation is the node's share of its apps' budgets. It is judged and stored in one transaction, so overlapping
rollouts and drains never spend the same instance.
"""

from collections import defaultdict
from collections.abc import Sequence

from django.utils import timezone

from console.db.bulk import batches
from console.errors import Conflict
from console.history import audit
from console.maintenance.agent_changes import CONNECTED
from console.models.nodes import Node
from console.models.operations import Operation, Step
from console.models.rollouts import Rollout, RolloutNode
from console.operations import lifecycle
from console.operations.turns import Turn
from console.rollouts import members
from console.rollouts.conditions import Hindrance, app_hindrance, changing_apps, obstacles
from console.workloads.budgets import Budgets
from console.workloads.derivation import refresh_apps

State = RolloutNode.State
# Most turns find their nodes among the first few, and need not read the apps of all the rest.
_JUDGED_TOGETHER = 100


def admit(turn: Turn, step: Step, rollout: Rollout) -> dict[str, Hindrance]:
    """Begin as many nodes as may begin. Returns, by name, why those that were looked at could not.

    It keeps to the zone in hand, and passes on to the next only when no node that is left there will be free by itself.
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
    free, hindered = rollout.at_once - len(working), {}
    for pks in zones.values():
        for some in batches(pks, _JUDGED_TOGETHER):
            begun, found = _admit_among(turn, step, rollout, some, free)
            free, hindered = free - begun, hindered | found
            if not free:
                return hindered
        if free < rollout.at_once or not all(each.is_lasting for each in hindered.values()):
            break
    return hindered


def _admit_among(
    turn: Turn, step: Step, rollout: Rollout, pks: Sequence[int], free: int
) -> tuple[int, dict[str, Hindrance]]:
    waiting = rollout.members.filter(pk__in=pks, state=State.WAITING).select_related("node").order_by("pk")
    budgets = Budgets(rollout.cluster, [each.node_id for each in waiting if each.node_id], rollout.created_at)
    begun, hindered = 0, {}
    with turn.writing():
        if not Rollout.objects.filter(pk=rollout.pk, state=Rollout.State.RUNNING).exists():
            return 0, {}
        leaving, changing = budgets.leaving_nodes(), changing_apps(rollout.cluster)
        accepted = set(rollout.accepted.values_list("pk", flat=True))
        for member in waiting.all():
            node = member.node
            if node is None or node.gone_at:
                members.update(member, state=State.SKIPPED, note="It had left the cluster before its turn.")
                continue
            # A node whose action is behind it is only put back, which costs its apps nothing.
            losses = [] if member.action_done else budgets.losses([node.pk], leaving, accepted)
            obstacle = obstacles(rollout.action, [node]).get(node.pk)
            hindrance = Hindrance(obstacle, is_lasting=True) if obstacle else app_hindrance(losses, changing)
            if hindrance := hindrance or _begin(rollout, member, node):
                members.update(member, note=hindrance.why)
                hindered[member.name] = hindrance
                continue
            leaving.add(node.pk)
            begun += 1
            if begun == free:
                break
        if begun and not step.sent_at:
            # From now on the rollout has acted, so its operation can no longer be cancelled as if it had not.
            step.sent_at = timezone.now()
            turn.save()
    return begun, hindered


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
        return Hindrance(f"Mesos has no contact with {node}.", is_lasting=True)
    try:
        operation = lifecycle.join_or_store(audit.SYSTEM, draft)
    except Conflict as held:
        return Hindrance(str(held))
    members.update(
        member, state=State.WORKING, note="", operation=operation, started_at=timezone.now(), finished_at=None
    )
    return None
