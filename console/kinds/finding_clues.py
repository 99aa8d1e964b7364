"""What a rule knows of why a problem exists, and of whom it hurts. Causes are worked out from these alone."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import msgspec

from console.models.base import Tracked

Reason = Sequence[str]
"""The findings that may stand for one reason, each made by `suspect`. The first that is open does."""


LONGEST_EXPECTED = timedelta(minutes=3)
"""No finding waits longer than this for a cause that is only expected."""


class Expected(msgspec.Struct, frozen=True):
    kind: str
    by: datetime


class Clues(msgspec.Struct, frozen=True, omit_defaults=True):
    reasons: Sequence[Reason] = ()
    """Why it is so. It is an effect only if all of them lead to one finding, so an empty one keeps it apart."""
    also: Reason = ()
    """Findings that are further reasons whenever they are open."""
    since: datetime | None = None
    """When the trouble began, if that is not when its finding opened."""
    explains_after: datetime | None = None
    """It explains nothing that had begun by then. The first value that is stored stays."""
    covers: Sequence[str] = ()
    """What it can be suspected for besides its subject, each made by `thing` or `app_named`."""
    sums_up: str = ""
    """The kind of finding that each thing it covers has. It is silent while all of those are."""
    cause_due: int = 0
    """For how many seconds it waits to be sent, because its cause is about to be seen."""
    expected: Expected | None = None
    """A cause that opens if the trouble lasts or spreads. Only the channels that would fold it under that wait."""
    down: Sequence[str] = ()
    """The names of the apps that it shows to be out of service."""
    degraded: Sequence[str] = ()


def thing(model: Tracked | type[Tracked], pk: int | None = None) -> str:
    return f"{model.KIND}/{model.pk if isinstance(model, Tracked) else pk}"


def app_named(cluster_id: int, name: str) -> str:
    """Routes know their apps by name alone."""
    return f"names/{cluster_id}/{name}"


def suspect(kind: str, about: Tracked | str) -> str:
    """Names the open finding of a kind that is about, or covers, something."""
    return f"{kind} {about if isinstance(about, str) else thing(about)}"


def stale(source: Tracked | None) -> Reason:
    """For what the console may see only because it cannot read a source."""
    return [suspect("stale_source", source)] if source else []
