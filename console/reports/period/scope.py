"""What every part of one report is asked about, and where each notes what it cannot tell."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import Any, TypeVar

from django.db.models import Q, QuerySet

from console.kinds import all_kinds
from console.models.base import Tracked
from console.models.clusters import Cluster
from console.reports.period.shapes import MOST_ITEMS, Part, ReportLimit

T = TypeVar("T")


@dataclass(frozen=True)
class ReportScope:
    start: datetime
    end: datetime
    """No later than `now`, and no earlier than `start`."""
    now: datetime
    zone: tzinfo
    chosen: Sequence[str]
    """The names of the clusters that it is narrowed to."""
    clusters: Sequence[Cluster]
    """Those, or else all."""
    hidden_kinds: frozenset[str]
    first_day: datetime
    events_from: datetime
    """Every change since then is still in the event log."""
    limits: list[ReportLimit] = field(default_factory=list)

    def rows(self, model: type[Tracked]) -> QuerySet[Any]:
        """The rows that its kind's list shows for the chosen clusters."""
        of_cluster = all_kinds()[model.KIND].all_filters["cluster"].query
        return model._default_manager.filter(Q(*map(of_cluster, self.chosen), _connector=Q.OR))

    def time(self, moment: datetime) -> str:
        return f"{moment.astimezone(self.zone):%Y-%m-%d %H:%M %Z}"

    def first(self, items: Sequence[T], part: Part, which: str, most: int | None = None) -> list[T]:
        """The first of a list that may be too long. `which` words them, as in "the {} newest actions"."""
        most = most or MOST_ITEMS
        if len(items) > most:
            self.limits.append(ReportLimit(part, "cut", f"Only {which.format(f'{most:,}')} are given. There are more."))
        return list(items[:most])

    def kept_from(self, moment: datetime, part: Part, text: str) -> None:
        """Note that the period reaches past `moment`, if it does and the console was there by then."""
        if max(self.start, self.first_day) < moment:
            self.limits.append(ReportLimit(part, "not_kept", text.format(self.time(moment))))
