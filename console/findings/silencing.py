"""Adding, changing and ending silences, and holding nodes out of service."""

from collections.abc import Sequence
from datetime import timedelta
from difflib import get_close_matches
from typing import Any

from django.utils import timezone

from console.errors import Conflict, Refused
from console.findings import engine
from console.findings.silence_ends import apply_silences, close, close_ended, is_in_service, nodes_being_taken_out
from console.history import audit, changes
from console.history.removal import delete_batches
from console.kinds.finding_rule import all_rules, known_kinds
from console.models.apps import App
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.nodes import Node
from console.models.silences import Silence, active_silences
from console.models.users import Role
from console.needs import require_right
from console.rights import Actor, require
from console.words import some_of
from providers.text import clean

LONGEST = timedelta(days=90)
LONGEST_REASON = 2000
MOST_ACTIVE = 1000
"""Holds do not count: a node has at most one."""
KEEP_ENDED = timedelta(days=90)


def add_silence(actor: Actor, silence: Silence, duration: timedelta, reason: str) -> Silence:
    """Store a draft that names what it covers. The findings that it covers are silent when this returns."""
    if owner := silence.node or silence.app:
        silence.cluster = silence.cluster or owner.cluster
    require(actor, Role.OPERATOR, silence)
    require_limited(silence)
    with audit.acting(actor):
        if active_silences().filter(hold=False).count() >= MOST_ACTIVE:
            raise Conflict(f"There can be at most {MOST_ACTIVE:,} silences at a time. End some, or use a wider one.")
        apply_silences([_store(actor, silence, duration, reason)])
    return silence


def edit_silence(actor: Actor, silence: Silence, duration: timedelta | None = None, reason: str = "") -> None:
    """Let a silence or a hold last for `duration` from now, or give it another reason. What is left out stays."""
    require(actor, Role.OPERATOR, silence)
    values: dict[str, Any] = {"reason": checked} if (checked := _checked_reason(reason)) else {}
    if duration is not None:
        require_duration(duration)
        values["ends_at"] = timezone.now() + duration
    if not values:
        raise Refused("Give a duration, a reason, or both.")
    with audit.acting(actor):
        if not active_silences().filter(pk=silence.pk).exists():
            raise Conflict(f"{silence} is already over. Add another.")
        silence.refresh_from_db()
        if any(getattr(silence, name) != value for name, value in values.items()):
            changes.update(silence, **values)
            detail = f"Until {silence.ends_at:%Y-%m-%d %H:%M:%S} UTC. {silence.reason}"
            audit.record(actor, "edit silence", silence, detail)
            # A finding names the silence that lasts longest.
            apply_silences([silence])


def end_silence(actor: Actor, silence: Silence, reason: str = "") -> None:
    """End a silence or a hold early. What it covered is then sent."""
    require(actor, Role.OPERATOR, silence)
    reason = _checked_reason(reason)
    with audit.acting(actor):
        if not active_silences().filter(pk=silence.pk).exists():
            raise Conflict(f"{silence} is already over.")
        close(silence, actor.name)
        audit.record(actor, "end hold" if silence.hold else "end silence", silence, reason)
        apply_silences([silence])
    _review_held([silence])


def hold_node(actor: Actor, node: Node, duration: timedelta, reason: str) -> Silence:
    """Say that a node stays out of service on purpose. It replaces the node's present hold, and drains nothing."""
    (hold,) = store_holds(actor, [node], duration, reason)
    _review_held([hold])
    return hold


def store_holds(actor: Actor, nodes: Sequence[Node], duration: timedelta, reason: str) -> list[Silence]:
    """As `hold_node`, but it runs no rule, and so can be part of the transaction that asks for a drain."""
    require_right(actor, "hold", *nodes)
    with audit.acting(actor):
        stored = Node.objects.filter(pk__in=[node.pk for node in nodes], gone_at=None).select_related("cluster")
        current, leaving = stored.in_bulk(), nodes_being_taken_out(nodes)
        for node in nodes:
            if node.pk not in current:
                raise Conflict(f"{node} has been retired, excluded or merged into another node.")
            if is_in_service(current[node.pk]) and node.pk not in leaving:
                raise Conflict(f"{node} is in service, so there is nothing to hold. Drain it first.")
        for earlier in active_silences().filter(hold=True, node__in=stored):
            close(earlier, actor.name)
            audit.record(actor, "end hold", earlier, "A new hold replaces it.")
        drafts = [Silence(cluster=node.cluster, node=node, hold=True) for node in current.values()]
        holds = [_store(actor, draft, duration, reason) for draft in drafts]
        apply_silences(holds)
    return holds


def require_limited(silence: Silence) -> None:
    """Refuse a draft that would cover everything, or that could never cover anything."""
    if not (silence.cluster or silence.cloud or silence.kind or silence.node or silence.app):
        raise Refused("Name a cluster, a cloud, a kind, a node or an app. No silence covers everything.")
    if silence.kind and silence.kind not in known_kinds():
        similar = get_close_matches(silence.kind, known_kinds(), 3)
        hint = f"Similar: {some_of(similar)}." if similar else f"Known: {', '.join(sorted(known_kinds()))}."
        raise Refused(f"There is no kind of finding {silence.kind[:60]!r}. {hint}")
    if silence.cloud and (silence.cluster or silence.node or silence.app):
        raise Refused("A silence of a cloud cannot name a cluster, a node or an app too.")
    if silence.cloud and silence.kind in all_rules() and not issubclass(Cloud, all_rules()[silence.kind].applies_to):
        raise Refused(f"A cloud has no {silence.kind} findings. Name a cluster instead.")
    named: tuple[Node | App | None, ...] = (silence.node, silence.app)
    for row in named:
        if row and silence.cluster_id and row.cluster_id != silence.cluster_id:
            raise Refused(f"{row} is in {row.cluster}, not in {silence.cluster}.")


def require_duration(duration: timedelta) -> None:
    if not timedelta(seconds=1) <= duration <= LONGEST:
        raise Refused(f"A silence or a hold lasts at least a second, and at most {LONGEST.days} days.")


def expire_silences() -> None:
    _review_held(close_ended())


def prune_ended() -> None:
    sum(delete_batches(Silence.objects.filter(gone_at__lt=timezone.now() - KEEP_ENDED)))


def _checked_reason(reason: str) -> str:
    if len(reason) > LONGEST_REASON:
        raise Refused(f"A reason can have at most {LONGEST_REASON:,} characters.")
    return clean(reason, LONGEST_REASON).strip()


def _store(actor: Actor, silence: Silence, duration: timedelta, reason: str) -> Silence:
    require_duration(duration)
    silence.reason, silence.author = _checked_reason(reason), clean(actor.name, 150)
    if not silence.reason:
        raise Refused("Give a reason, for whoever wonders why nothing was sent.")
    for row in filter(None, (silence.cluster, silence.cloud, silence.node, silence.app)):
        if not type(row).objects.filter(pk=row.pk).exists():
            raise Conflict(f"{row} has just been removed.")
    silence.created_at = timezone.now()
    silence.ends_at = silence.created_at + duration
    changes.create(silence)
    detail = f"Covers {silence.coverage}, until {silence.ends_at:%Y-%m-%d %H:%M:%S} UTC. {silence.reason}"
    audit.record(actor, "hold node" if silence.hold else "add silence", silence, detail)
    return silence


def _review_held(silences: Sequence[Silence]) -> None:
    """A hold also decides whether its node counts as left drained."""
    for cluster in Cluster.objects.filter(pk__in={each.cluster_id for each in silences if each.hold}):
        engine.review_findings(cluster)
