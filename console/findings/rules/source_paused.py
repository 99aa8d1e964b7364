from collections.abc import Iterator
from datetime import timedelta

from django.utils import timezone

from console.kinds.finding_rule import Link, Problem, rule
from console.models.findings import Finding, Severity
from console.models.sources import Source

SERIOUS_AFTER = timedelta(hours=1)


@rule(
    "source_paused",
    Source,  # type: ignore[type-abstract]
    title="Polling is paused",
    explanation="Pages show this source as it was at its last sync, so what goes wrong there opens no finding, and "
    "nobody is told. Resume it on its page. If it is to stay paused, silence this for as long as that should last.",
)
def source_paused(source: Source) -> Iterator[Problem]:
    if not source.paused:
        return
    own = Finding.objects.filter(kind="source_paused", subject_kind=source.KIND, subject_id=source.pk, gone_at=None)
    is_serious = own.filter(opened_at__lte=timezone.now() - SERIOUS_AFTER).exists()
    yield Problem(
        source,
        Severity.HIGH if is_serious else Severity.LOW,
        f"{source} {'has been left' if is_serious else 'is'} paused, so nothing that goes wrong there is seen.",
        Link("Review and resume", source.get_absolute_url()),
    )
