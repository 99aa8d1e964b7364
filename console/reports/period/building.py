"""Makes the report on a period, in a fixed number of queries."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, tzinfo

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from console.history.namesakes import Namesakes
from console.kinds import kinds_hidden_from
from console.kinds.known_values import require_sources
from console.models.clusters import Cluster
from console.models.history import AuditEntry, Event
from console.models.retention import expired_through
from console.models.users import User
from console.reports.period.access import access_in_period
from console.reports.period.deeds import actions_in_period
from console.reports.period.inherited import inherited
from console.reports.period.problems import problems_in_period
from console.reports.period.scope import ReportScope
from console.reports.period.shapes import Report, ReportLimit
from console.reports.period.shortfalls import shortfalls
from console.reports.period.times import Period
from console.words import some_of

_SHORTEST_RETENTION = timedelta(days=1)
# A link that is copied ends at the next whole second, and a laptop's clock may be a little ahead.
_ABOUT_NOW = timedelta(minutes=1)


def build_report(period: Period, role: str, clusters: Sequence[str] = (), zone: tzinfo = UTC) -> Report:
    """It holds only what this role may read elsewhere. `zone` is that of the times within its sentences."""
    require_sources(Cluster, clusters)
    now, chosen = timezone.now(), sorted(set(clusters))
    first_day = _first_day(now)
    scope = ReportScope(
        start=period.start,
        end=max(min(period.end, now), period.start),
        now=now,
        zone=zone,
        chosen=chosen,
        clusters=[each for each in Cluster.objects.order_by("name") if each.name in chosen or not chosen],
        hidden_kinds=kinds_hidden_from(role),
        first_day=first_day,
        events_from=_events_from(now) if expired_through() else first_day,
    )
    _note_reach(scope, period)
    namesakes = Namesakes()
    apps, not_watched = shortfalls(scope)
    return Report(
        start=period.start,
        end=period.end,
        made_at=now,
        clusters=chosen,
        limits=scope.limits,
        inherited=inherited(scope, namesakes),
        problems=problems_in_period(scope),
        apps=apps,
        not_watched=not_watched,
        actions=actions_in_period(scope, namesakes),
        access=None if User.KIND in scope.hidden_kinds else access_in_period(scope, namesakes),
    )


def _first_day(now: datetime) -> datetime:
    """The audit log never expires, and begins when the first user or source is added."""
    firsts = (model.objects.order_by("at").values_list("at", flat=True).first() for model in (AuditEntry, Event))
    return min([now, *filter(None, firsts)])


def _events_from(now: datetime) -> datetime:
    """It goes by the log, and not by the setting, which may have been raised since some expired."""
    oldest = Event.objects.order_by("pk").values_list("at", flat=True).first()
    return min(oldest or now, now - min(settings.EVENT_RETENTION, _SHORTEST_RETENTION))


def _note_reach(scope: ReportScope, period: Period) -> None:
    if period.start < scope.first_day:
        text = f"The console's records begin at {scope.time(scope.first_day)}. No part knows of anything earlier."
        scope.limits.append(ReportLimit("period", "before_first_day", text))
    if period.end > scope.now + _ABOUT_NOW or period.start >= scope.now:
        text = f"The period reaches into the future. Every part stops at {scope.time(scope.now)}."
        scope.limits.append(ReportLimit("period", "future", text))
    losses = Q(action__in=("remove cluster", "remove cloud")) | Q(action="restore", kind="")
    entries = list(AuditEntry.objects.filter(losses, at__gte=period.start).values_list("kind", "name", "at"))
    if names := sorted({name for kind, name, _ in entries if kind}):
        text = f"The problems and apps of {some_of(names)} are missing: they went when that was removed."
        scope.limits.append(ReportLimit("period", "removed", text))
    if restores := [scope.time(at) for kind, _, at in entries if not kind]:
        text = f"The console was restored at {some_of(restores)}. What came between the backup and then is missing."
        scope.limits.append(ReportLimit("period", "not_kept", text))
