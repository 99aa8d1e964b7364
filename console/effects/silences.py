from datetime import timedelta

from django.utils import timezone

from console.effects.base import Effect, listed
from console.findings.coverage import covered_by
from console.models.nodes import Node
from console.models.silences import Silence, active_silences


def of_silence(silence: Silence) -> list[Effect]:
    scope = Effect("other", "scope", f"It covers {silence.coverage}.", harmful=False)
    return [scope, *listed("other", "covered", "It silences {} now.", "finding", map(str, covered_by(silence)))]


def of_editing(silence: Silence, duration: timedelta | None) -> list[Effect]:
    """Whoever types `2h` may mean two hours more, or not have seen that another has extended it."""
    if duration is None or timezone.now() + duration >= silence.ends_at:
        return []
    until = f"{silence.ends_at:%Y-%m-%d %H:%M} UTC"
    return [Effect("other", until, f"This shortens {silence}, which lasts until {until}. The time counts from now.")]


def of_holding(node: Node) -> list[Effect]:
    effects = []
    for hold in active_silences().filter(node=node, hold=True):
        summary = f"This replaces {hold} by {hold.author}, which lasts until {hold.ends_at:%Y-%m-%d %H:%M} UTC"
        effects.append(Effect("other", str(hold), f"{summary}: {hold.reason}"))
    return effects
