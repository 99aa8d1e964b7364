from collections.abc import Iterator
from datetime import timedelta

from django.utils import timezone

from console.kinds.finding_clues import Clues
from console.kinds.finding_rule import Link, Problem, rule
from console.models.findings import Severity
from console.models.sources import Source

SERIOUS_AFTER = timedelta(minutes=10)


@rule(
    "stale_source",
    Source,  # type: ignore[type-abstract]
    title="Stale data",
    explanation="Pages show this source as it was at its last good sync. Nothing is retired or withdrawn meanwhile. "
    "Mend the cause that the error names. With no error, check that the console's workers are running.",
)
def stale_source(source: Source) -> Iterator[Problem]:
    if source.freshness not in ("stale", "failing"):
        return
    serious = source.last_success is None or timezone.now() - source.last_success > SERIOUS_AFTER
    yield Problem(
        source,
        Severity.HIGH if serious else Severity.MEDIUM,
        f"{source} cannot be synced. {source.last_error}" if source.last_error else f"Syncs of {source} are overdue.",
        Link("Check and sync", source.get_absolute_url()),
        clues=Clues(explains_after=source.last_success),
    )
