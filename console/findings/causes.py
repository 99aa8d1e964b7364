"""Follows findings' clues to their causes. It makes no query, and reads no clock."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec

from console.kinds.finding_clues import Clues, suspect
from console.models.findings import HARM_OF_OUTAGE, Finding

MOST_NAMED_SERVICES = 20

Services = dict[tuple[int | None, str], bool]
"""Whether each app, by cluster and name, is down and not only degraded."""


class _Trail(NamedTuple):
    explainers: tuple[Finding, ...] = ()
    """The findings that each explain it in full, the nearest first."""
    explains_after: datetime | None = None


class Explanations:
    """The causes among the open findings of joined sources."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        self.clues = {finding.pk: msgspec.convert(finding.clues, Clues) for finding in findings}
        self._suspects: dict[str, Finding] = {}
        for finding in findings:
            for about in (f"{finding.subject_kind}/{finding.subject_id}", *self.clues[finding.pk].covers):
                self._suspects.setdefault(suspect(finding.kind, about), finding)
        for finding in findings:
            self._inherit_silence(finding)
        self._trails: dict[int, _Trail] = {}
        self.causes = {finding.pk: self._cause_of(finding) for finding in findings}
        self.effects: dict[int, list[Finding]] = defaultdict(list)
        for finding in findings:
            if cause := self.causes[finding.pk]:
                self.effects[cause.pk].append(finding)

    def services_of(self, findings: Iterable[Finding]) -> Services:
        services: Services = {}
        for finding in findings:
            clues = self.clues[finding.pk]
            for name in clues.degraded:
                services.setdefault((finding.cluster_id, name), False)
            services.update(((finding.cluster_id, name), True) for name in clues.down)
        return services

    def explainers_of(self, finding: Finding) -> tuple[Finding, ...]:
        """The findings that each explain it in full, the nearest first, whether or not they are silent."""
        return self._trail(finding).explainers

    def _inherit_silence(self, finding: Finding) -> None:
        clues = self.clues[finding.pk]
        if clues.sums_up and not finding.is_silent:
            parts = [self._suspects.get(suspect(clues.sums_up, about)) for about in clues.covers]
            if parts and parts[0] and all(part and part.is_silent for part in parts):
                finding.silence_id, finding.planned_by_id = parts[0].silence_id, parts[0].planned_by_id

    def _cause_of(self, finding: Finding) -> Finding | None:
        # A silent cause would keep its effects from being sent, and a silent effect would make its cause more severe.
        alike = (each for each in reversed(self._trail(finding).explainers) if each.is_silent == finding.is_silent)
        return next(alike, None)

    def _trail(self, finding: Finding) -> _Trail:
        if finding.pk not in self._trails:
            self._trails[finding.pk] = _UNDER_WAY
            self._trails[finding.pk] = self._follow(finding)
        return self._trails[finding.pk]

    def _follow(self, finding: Finding) -> _Trail:
        clues = self.clues[finding.pk]
        alone, since = _Trail((), clues.explains_after), clues.since or finding.opened_at
        parents = [next(filter(None, map(self._suspects.get, reason)), None) for reason in clues.reasons]
        parents += [
            each for each in map(self._suspects.get, clues.also) if each and _is_after(since, self._trail(each))
        ]
        if not parents or not all(parents):
            return alone
        trails = {parent: self._trail(parent) for parent in parents if parent}
        # Rules that suspect each other must not make a ring.
        if any(trail is _UNDER_WAY for trail in trails.values()):
            return alone
        if not any(_is_after(since, trail) for trail in trails.values()):
            return alone
        first, *others = [(parent, *trail.explainers) for parent, trail in trails.items()]
        if not (common := tuple(each for each in first if all(each in other for other in others))):
            return alone
        starts = [trail.explains_after for trail in trails.values()]
        inherited = min(filter(None, starts)) if all(starts) else None
        return _Trail(common, max(filter(None, (inherited, clues.explains_after)), default=None))


_UNDER_WAY = _Trail()


def _is_after(since: datetime, trail: _Trail) -> bool:
    return trail.explains_after is None or since > trail.explains_after


def harm_of(services: Services) -> int:
    down = sum(services.values())
    return down * HARM_OF_OUTAGE + min(len(services) - down, HARM_OF_OUTAGE - 1)


def names_of(services: Services) -> list[str]:
    """The first few names, those that are down before the others."""
    return [name for _, name in sorted(services, key=lambda key: (not services[key], key[1]))][:MOST_NAMED_SERVICES]
