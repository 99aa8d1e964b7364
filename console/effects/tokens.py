from collections.abc import Iterable
from datetime import datetime, timedelta

from django.utils import timezone
from django.utils.timesince import timesince

from console.effects.base import Effect
from console.models.tokens import Token, TokenScope

_WHAT_STOPS: dict[str, str] = {
    TokenScope.ROUTES: "A Traefik or Prometheus that uses it keeps what it has now, and follows no task any more.",
    TokenScope.REGISTER: "Hosts that use it can send no heartbeats. Those with no agent then stop being ready.",
}


def effects_of_revoking(tokens: Iterable[Token]) -> list[Effect]:
    """A warning for each token that works, and has been used."""
    in_use = (token for token in tokens if not token.refusal and token.last_used_at)
    return [describe_loss(token, "Revoking cannot be undone.") for token in in_use]


def describe_loss(token: Token, remark: str) -> Effect:
    """What follows when a token that is in use stops working."""
    assert token.last_used_at
    stops = _WHAT_STOPS.get(token.scope_name, "Whatever uses it is locked out.")
    return Effect(
        "routes" if token.scope_name == TokenScope.ROUTES else "other",
        f"revoke {token.pk}",
        f"The token {token} was used {_ago(token.last_used_at)}. {stops} {remark}",
    )


def _ago(moment: datetime) -> str:
    recent = timezone.now() - moment < timedelta(minutes=2)
    return "in the last two minutes" if recent else f"{timesince(moment, depth=1)} ago"
