"""Starts, pauses, resumes and cancels rollouts, from a page, the API or a command alike."""

import hashlib
from collections.abc import Collection, Sequence

from django.utils import timezone

from console.errors import Conflict, Refused
from console.history import audit, changes
from console.models.apps import App
from console.models.clusters import Cluster
from console.models.nodes import Node
from console.models.operations import Operation
from console.models.restores import require_released
from console.models.rollouts import Rollout, RolloutNode
from console.needs import require_right
from console.operations import lifecycle
from console.rights import Actor
from console.rollouts import members
from console.rollouts.conditions import obstacles, stale_source, why_not_start
from console.words import counted, sentence, some_of
from providers.text import clean

State = Rollout.State
MAX_NODES = 20_000
MAX_AT_ONCE = 50


def require_valid(action: str, nodes: Sequence[Node], at_once: int = 1) -> None:
    if action not in Rollout.Action.values:
        raise Refused(f"A rollout has no such action. Known: {', '.join(Rollout.Action.values)}.")
    if not 1 <= len(nodes) <= MAX_NODES:
        raise Refused(f"Choose from 1 to {MAX_NODES:,} nodes.")
    if not 1 <= at_once <= MAX_AT_ONCE:
        raise Refused(f"From 1 to {MAX_AT_ONCE} nodes can be worked on at a time.")
    if len(pks := {node.cluster_id for node in nodes}) > 1:
        names = list(Cluster.objects.filter(pk__in=pks).order_by("name").values_list("name", flat=True))
        raise Refused(f"A rollout takes the nodes of one cluster, and these are of {some_of(names)}.")


def start(
    actor: Actor,
    action: str,
    nodes: Sequence[Node],
    *,
    at_once: int = 1,
    accepted: Collection[App] = (),
    may_lose_data: Collection[str] = (),
    reason: str = "",
    key: str = "",
) -> Rollout:
    """Store a rollout, and wake a worker. `accepted` are the apps that may go below their minimums.

    `may_lose_data` names the apps whose pods may be evicted though they have an emptyDir, or no controller.

    The same request while the first is unfinished, or with the same `key` at any time, returns the first.
    """
    nodes = sorted(set(nodes), key=lambda node: (not node.zone, node.zone, node.name))
    require_valid(action, nodes, at_once)
    require_right(actor, f"{action}_rollout", *nodes)
    with audit.acting(actor):
        cluster = Cluster.objects.select_related("cloud").filter(pk=nodes[0].cluster_id).first()
        if cluster is None:
            raise Conflict("The nodes' cluster has just been removed.")
        draft = _draft(cluster, action, nodes, at_once, accepted, reason)
        operation = lifecycle.submit(actor, draft, key)
        if operation is not draft:
            return operation.rollout
        _require_possible(cluster, action, nodes)
        rollout = changes.create(
            Rollout(cluster=cluster, operation=operation, action=action, at_once=at_once, waiting_for=operation.latest)
        )
        RolloutNode.objects.bulk_create(
            (RolloutNode(rollout=rollout, node=node, name=node.name, zone=node.zone) for node in nodes), batch_size=500
        )
        _accept(actor, rollout, accepted, may_lose_data)
    return rollout


def pause(actor: Actor, rollout: Rollout, reason: str = "") -> None:
    """Begin no more drains, reboots or hooks. The nodes in progress are brought back into service."""
    reason = clean(reason.strip(), lifecycle.MAX_TEXT)
    with audit.acting(actor):
        _require_going(actor, rollout)
        if rollout.state == State.PAUSED and not rollout.resumes_until:
            return
        members.pause(rollout, sentence(f"Paused by {actor.name}" + (f": {reason}" if reason else "")), actor.name)
        audit.record(actor, "pause rollout", rollout, reason)
        _wake(rollout)


def resume(
    actor: Actor,
    rollout: Rollout,
    accepted: Collection[App] = (),
    reason: str = "",
    may_lose_data: Collection[str] = (),
) -> None:
    """Go on, trying the failed nodes again. It also accepts more apps' downtime, of a running rollout too."""
    with audit.acting(actor):
        _require_going(actor, rollout)
        require_released()
        _accept(actor, rollout, accepted, may_lose_data, reason)
        if rollout.state == State.PAUSED:
            if stuck := rollout.operation.children.filter(state=Operation.State.NEEDS_ATTENTION).first():
                raise Conflict(f"{stuck.node or stuck} still needs attention. {stuck.error} See to it, or skip it.")
            if stale := stale_source(rollout.cluster, rollout.action):
                raise Conflict(f"{stale} Resume the rollout once that is fixed.")
            rollout.members.filter(state=RolloutNode.State.FAILED).update(state=RolloutNode.State.WAITING)
            changes.update(rollout, state=State.RUNNING, waiting_for="Waiting for a worker.", **members.UNPAUSED)
            audit.record(actor, "resume rollout", rollout, reason)
        _wake(rollout)


def accept(
    actor: Actor, rollout: Rollout, apps: Collection[App], reason: str = "", may_lose_data: Collection[str] = ()
) -> None:
    """Accept more apps' downtime. A rollout that is paused stays so."""
    if not (apps or may_lose_data):
        raise Refused("No app is ticked, so nothing was accepted.")
    with audit.acting(actor):
        _require_going(actor, rollout)
        _accept(actor, rollout, apps, may_lose_data, reason)
        _wake(rollout)


def cancel(actor: Actor, rollout: Rollout, reason: str = "") -> None:
    """Begin no more, and end once the nodes in progress are back in service. The result names any that is not."""
    with audit.acting(actor):
        require_right(actor, "steer", rollout)
        rollout.refresh_from_db()
        if rollout.state in (State.CANCELLING, State.CANCELLED):
            return
        _require_going(actor, rollout)
        why, waiting_for = f"Cancelled by {actor.name}.", "It ends once the nodes in progress are back in service."
        changes.update(rollout, state=State.CANCELLING, pause_reason=why, resumes_until=None, waiting_for=waiting_for)
        audit.record(actor, "cancel rollout", rollout, reason)
        in_hand = lifecycle.unfinished().filter(parent=rollout.operation)
        for child in in_hand.filter(acted_at=None):
            lifecycle.finish(child, Operation.State.CANCELLED, result=f"{why} Nothing was changed.")
        if in_hand.exists():
            _wake(rollout)
        else:
            result = f"{why} {members.summary(rollout)}"
            lifecycle.finish(rollout.operation, Operation.State.CANCELLED, result=result, error="")


def skip(actor: Actor, member: RolloutNode, reason: str = "") -> None:
    """Give up on a node that waits, has failed or needs attention. It stays as it is, drained or not."""
    with audit.acting(actor):
        require_right(actor, "steer", member.rollout)
        member.refresh_from_db()
        rollout, operation = Rollout.objects.get(pk=member.rollout_id), member.operation
        if member.state == RolloutNode.State.SKIPPED:
            return
        if rollout.finished or member.state == RolloutNode.State.DONE:
            raise Conflict(f"{rollout} has ended." if rollout.finished else f"{member} is already done.")
        if operation and not operation.finished:
            if operation.cancellable:
                lifecycle.cancel(actor, operation)
            elif operation.state == Operation.State.NEEDS_ATTENTION:
                lifecycle.resolve(actor, operation, "Skipped in its rollout.")
            else:
                raise Conflict(f"{member} is being worked on, and can be skipped only if that fails or gets stuck.")
            member.refresh_from_db()
        note = f"Skipped by {actor.name}. {member.note}".strip()
        members.update(
            member, state=RolloutNode.State.SKIPPED, note=note, finished_at=member.finished_at or timezone.now()
        )
        audit.record(actor, "skip node", rollout, ". ".join(filter(None, [member.name, reason])))
        _wake(rollout)


def _draft(
    cluster: Cluster, action: str, nodes: Sequence[Node], at_once: int, accepted: Collection[App], reason: str
) -> Operation:
    which = str(nodes[0]) if len(nodes) == 1 else f"{counted(len(nodes), 'node')} of {cluster}"
    return Operation(
        kind=Operation.Kind.ROLLOUT,
        title=f"Roll {'the hook' if action == Rollout.Action.HOOK else f'a {action}'} over {which}",
        reason=reason,
        cluster=cluster,
        cloud=cluster.cloud if action == Rollout.Action.REBOOT else None,
        params={
            "action": action,
            "nodes": hashlib.sha256(str(sorted(node.pk for node in nodes)).encode()).hexdigest()[:32],
            "at_once": at_once,
            "accepted": sorted({app.pk for app in accepted}),
        },
    )


def _require_possible(cluster: Cluster, action: str, nodes: Sequence[Node]) -> None:
    if found := list(obstacles(cluster, action, nodes).values()):
        more = f" So it is with {counted(len(found) - 5, 'more node')}." if len(found) > 5 else ""
        raise Conflict(f"{' '.join(found[:5])}{more} Nothing was begun.")
    if refusal := why_not_start(cluster, action):
        raise Conflict(f"{refusal} Nothing was begun.")


def _require_going(actor: Actor, rollout: Rollout) -> None:
    require_right(actor, "steer", rollout)
    rollout.refresh_from_db()
    if rollout.state == State.CANCELLING:
        raise Conflict(f"{rollout} is being cancelled.")
    if rollout.finished:
        raise Conflict(
            f"{rollout} has already {'succeeded' if rollout.state == State.SUCCEEDED else 'been cancelled'}."
        )


def _accept(
    actor: Actor, rollout: Rollout, apps: Collection[App], may_lose_data: Collection[str], reason: str = ""
) -> None:
    if strangers := [str(app) for app in apps if app.cluster_id != rollout.cluster_id]:
        raise Refused(f"{some_of(strangers)} is no app of {rollout.cluster}.")
    if new := set(apps) - set(rollout.accepted.all()):
        rollout.accepted.add(*new)
        names = ", ".join(sorted(map(str, new)))
        audit.record(actor, "accept downtime", rollout, ". ".join(filter(None, [names, reason])))
    if losing := sorted({clean(name) for name in may_lose_data} - set(rollout.may_lose_data)):
        changes.update(rollout, may_lose_data=[*rollout.may_lose_data, *losing])
        audit.record(actor, "accept data loss", rollout, ". ".join(filter(None, [", ".join(losing), reason])))


def _wake(rollout: Rollout) -> None:
    lifecycle.hasten(lifecycle.unfinished().filter(pk=rollout.operation_id))
    lifecycle.hasten(lifecycle.unfinished().filter(parent=rollout.operation_id))
