"""Which alerts an Alertmanager channel should have firing, and what they say. It only reads."""

import copy
import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils import timezone

from console.db import clock
from console.db.bulk import batches
from console.kinds.finding_clues import LONGEST_EXPECTED
from console.models.findings import NOT_SILENT, Finding
from console.models.history import Event
from console.models.notifications import Channel, SentAlert
from console.models.operations import Operation
from console.notifications import audience, failures
from console.notifications.messages import Item, link_to, plain
from console.notifications.problems import of_findings, of_operations

SETTLING = timedelta(seconds=5)
"""A new finding waits this long for its effects, which may raise its severity and so change its labels."""

_LISTED_EFFECTS = 10
# Only an alert whose other labels are taken has it.
_ID_LABEL = "id"


def wanted_alerts(channel: Channel, firing: Collection[SentAlert]) -> dict[str, SentAlert]:
    """Unsaved alerts by their `fingerprint`, given those that fire now."""
    before = {alert.problem: alert for alert in firing}
    drafts = [*_of_findings(channel, before), *_of_failures(channel)]
    for draft in drafts:
        if draft.problem in before and _ID_LABEL in before[draft.problem].labels:
            draft.labels[_ID_LABEL] = _id_in(draft.problem)

    def precedence(draft: SentAlert) -> tuple[bool, int]:
        """Labels stay with the alert that has them, and otherwise go to the oldest."""
        return draft.problem not in before or before[draft.problem].labels != draft.labels, int(_id_in(draft.problem))

    wanted: dict[str, SentAlert] = {}
    for draft in sorted(drafts, key=precedence):
        if _fingerprint(draft) in wanted:
            draft.labels[_ID_LABEL] = _id_in(draft.problem)
        draft.fingerprint = _fingerprint(draft)
        wanted[draft.fingerprint] = draft
    return wanted


def has_unsettled() -> bool:
    """Whether a finding may become an alert with no further event."""
    expecting = Q(opened_at__range=_last(LONGEST_EXPECTED), cause=None, clues__icontains='"expected":')
    young = Q(opened_at__range=_last(SETTLING))
    waiting = Finding.objects.filter(young | expecting | Q(awaits_cause=True), gone_at=None)
    return waiting.exists() or _just_closed().exists()


def why_ended(ended: Collection[SentAlert], wanted: Collection[SentAlert]) -> dict[str, str]:
    """A sentence for each alert's problem. Alertmanager says "resolved" of them all, which not all are."""
    relabelled = {alert.problem for alert in wanted}
    pks = [_id_in(alert.problem) for alert in ended if alert.problem.startswith(Finding.KIND)]
    rows = Finding.objects.only("gone_at", "severity", "message", "silence", "planned_by")
    findings = {_problem(row): row for some in batches(pks, 5000) for row in rows.filter(pk__in=some)}

    def why(problem: str) -> str:
        if problem in relabelled:
            return "It is not over: it goes on as another alert, since its severity or a name has changed."
        if problem.startswith(Operation.KIND):
            return "A failed operation fires for an hour, unless it is silenced or a later try succeeds."
        if (finding := findings.get(problem)) is None:
            return "Its cluster or cloud was removed."
        if finding.gone_at:
            return "It is over."
        if finding.is_silent:
            return "It is not over, but silenced. It fires again if it outlasts that."
        return (
            f"It is {finding.severity} now, and outside this channel's limits. {plain(finding.message, 300)}".rstrip()
        )

    return {alert.problem: why(alert.problem) for alert in ended}


def _of_findings(channel: Channel, before: Collection[str]) -> Iterator[SentAlert]:
    """Open causes, and whatever fires already: to be taken up or explained is not to be over."""
    heard = _heard(channel)
    items = of_findings(channel, heard.values())
    following = _following_closed_causes(heard.values())
    effects: dict[int | None, list[Item]] = defaultdict(list)
    for finding in heard.values():
        effects[finding.cause_id].append(items[finding.pk])
    for finding in heard.values():
        cause = items.get(finding.cause_id or 0)
        leads = not (channel.fold_effects and (cause or finding.pk in following or items[finding.pk].waits))
        is_settled = not (finding.awaits_cause or clock.is_within(finding.opened_at, SETTLING))
        is_due = leads and finding.state == Finding.State.OPEN and is_settled
        if is_due or _problem(finding) in before:
            is_handled = finding.state != Finding.State.OPEN
            notes = {
                "effects": _listing(effects[finding.pk]),
                "cause": plain(cause.headline, 200) if cause else "",
                "state": plain(f"{finding.state} by {finding.handled_by}", 200) if is_handled else "",
            }
            yield _draft(channel, _problem(finding), items[finding.pk], notes)


def _following_closed_causes(findings: Collection[Finding]) -> set[int]:
    """The effects of causes that have just closed. A host's apps are down a little longer than the host."""
    if not (closed := set(_just_closed().values_list("pk", flat=True))):
        return set()
    events = Event.objects.filter(kind=Finding.KIND, type=Event.Type.MODIFIED, at__range=_last(settings.APP_GRACE))
    former = [
        (pk, diff["cause_id"][0]) for pk, diff in events.values_list("object_id", "changes") if "cause_id" in diff
    ]
    return {pk for pk, cause in (*former, *((row.pk, row.cause_id) for row in findings)) if cause in closed}


def _just_closed() -> QuerySet[Finding]:
    return Finding.objects.filter(gone_at__range=_last(settings.APP_GRACE))


def _last(span: timedelta) -> tuple[datetime, datetime]:
    return timezone.now() - span, timezone.now() + clock.SKEW


def _heard(channel: Channel) -> dict[int, Finding]:
    """With those that await their cause, since one that fires already does so again when its cause closes.

    An operation that needs attention has a finding, which a channel for operations alone hears of too.
    """
    rows = audience.covered_findings(channel)
    if channel.operations and channel.findings == Channel.Findings.NONE:
        widened = copy.copy(channel)
        widened.findings = Channel.Findings.LOW
        rows = audience.covered_findings(widened).filter(subject_kind=Operation.KIND)
    return {finding.pk: finding for finding in rows.filter(NOT_SILENT).select_related("cluster", "cloud")}


def _of_failures(channel: Channel) -> Iterator[SentAlert]:
    if channel.hears_of_failures:
        rows = audience.covered_operations(channel).select_related("cluster", "cloud")
        since = timezone.now() - failures.WATCHED_FOR
        failed = list(rows.filter(state=Operation.State.FAILED, resolved_by="", finished_at__gt=since))
        retried = failures.successful_retries(failed)
        failed = [row for row in failures.worth_telling(channel, failed) if row.pk not in retried]
        items = of_operations(channel, failed)
        yield from (_draft(channel, _problem(row), items[row.pk], {}) for row in failed)


def _draft(channel: Channel, problem: str, item: Item, notes: dict[str, str]) -> SentAlert:
    site = channel.link()
    annotations = {
        "summary": plain(item.headline, 200),
        "description": plain(item.detail, 1000),
        "action": plain(item.action_label, 100),
        "action_url": link_to(site, item.action_path),
        "link": link_to(site, item.path),
        **notes,
    }
    said = {name: text for name, text in annotations.items() if text}
    return SentAlert(channel=channel, problem=problem, labels=dict(item.fields["labels"]), annotations=said)


def _listing(effects: list[Item]) -> str:
    lines = [f"- {plain(effect.headline, 150)}" for effect in effects[:_LISTED_EFFECTS]]
    more = len(effects) - len(lines)
    return "\n".join([*lines, f"And {more:,} more."] if more else lines)


def _problem(row: Finding | Operation) -> str:
    return f"{row.KIND}/{row.pk}"


def _id_in(problem: str) -> str:
    return problem.partition("/")[2]


def _fingerprint(alert: SentAlert) -> str:
    return hashlib.blake2b(json.dumps(alert.labels, sort_keys=True).encode(), digest_size=16).hexdigest()
