"""What a channel has not yet been told: the difference between what is open and its notices.

The event log adds what the rows no longer show, such as that a snooze has run out.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any, TypeVar

from django.conf import settings
from django.db.models import Model, QuerySet
from django.utils import timezone

from console.db import clock
from console.db.bulk import batches
from console.findings.coverage import silenced_operations
from console.models.findings import NOT_SILENT, Finding, Severity
from console.models.history import Event
from console.models.notifications import Channel, Notice
from console.models.operations import OPERATION_FAILED, Operation
from console.notifications import audience, failures
from console.notifications.messages import Item, Reason
from console.notifications.problems import of_findings, of_operations

Row = TypeVar("Row", bound=Model)

BAD_ENDINGS = (Operation.State.FAILED, Operation.State.NEEDS_ATTENTION)
KEYS_PER_QUERY = 5000
# The rules run every 15 seconds, and only a finding says what caused an operation to be stuck.
_FINDING_FOLLOWS = timedelta(seconds=20)


@dataclass
class News:
    items: list[Item] = field(default_factory=list)
    """What to send: open problems with causes first, then those that are over."""
    skipped: list[Item] = field(default_factory=list)
    """What was open before the channel resumed. It is noted, and not sent."""
    spent: list[str] = field(default_factory=list)
    """The keys of notices whose problems have ended, and need no word."""
    unread_from: int | None = None
    """The first event of an item that waits. The log must be read from there again."""


@dataclass
class _Changes:
    """What the log says of one finding or operation since the channel's version."""

    at: datetime
    first_version: int = 0
    version: int = 0
    reasons: dict[Reason, int] = field(default_factory=dict)
    """Why it may be news, each with its event's version."""
    former_cause: int | None = None


_Log = dict[int, _Changes]


def unsent(channel: Channel, through: int) -> list[Item]:
    """What to tell a channel of. Operations that failed after the event version `through` are left for later."""
    return news_for(channel, through).items


def news_for(channel: Channel, through: int) -> News:
    notices = {notice.key: notice for notice in channel.notices.all()}
    news = News()
    open_problems = list(_open_problems(channel, through, notices))
    for _, item, changes in sorted(open_problems, key=lambda each: (-each[0], each[1].rank, -each[1].fields["id"])):
        notice = notices.get(item.key)
        item = replace(item, at=changes.at, version=changes.version) if changes else item
        if channel.skips_open and not (changes and changes.reasons) and not (notice and notice.rank is not None):
            news.skipped.append(item)
        elif reason := _reason(channel, item, notice, changes):
            # A host's apps are down for a little longer than the host, and nobody should be paged for that.
            may_follow = reason == "outlived_cause" and clock.is_within(item.at, settings.APP_GRACE)
            news.items.append(replace(item, reason=reason, waits=item.waits or may_follow))
            if news.items[-1].waits and changes and changes.first_version:
                news.unread_from = min(changes.first_version, news.unread_from or changes.first_version)
    current = {item.key for _, item, _ in open_problems}
    for notice, ending in _ended(channel, [notice for notice in notices.values() if notice.key not in current]):
        if ending and notice.told and channel.send_resolved:
            news.items.append(ending)
        else:
            news.spent.append(notice.key)
    return news


def _reason(channel: Channel, item: Item, notice: Notice | None, changes: _Changes | None) -> Reason | None:
    """Why an open problem is news, if it is."""
    since = notice.version if notice else 0
    reasons = [reason for reason, version in changes.reasons.items() if version > since] if changes else []
    if notice is None or notice.rank is None:
        waited = [reason for reason in reasons if reason not in ("new", "worse")]
        return waited[-1] if waited else "new" if reasons or not channel.is_catching_up else "already_open"
    if "worse" in reasons or item.rank < notice.rank:
        return "worse"
    return next((reason for reason in reasons if reason != "new"), None)


def _open_problems(
    channel: Channel, through: int, notices: dict[str, Notice]
) -> Iterator[tuple[int, Item, _Changes | None]]:
    """The problems to lead with that nobody has taken up, each with its harm and its changes."""
    heard = {row.pk: row for row in audience.heard_findings(channel).select_related("cluster", "cloud")}
    # After the rows, so that no event of what they show is taken for news a second time.
    log = _read_log(channel, Finding.KIND)
    items = of_findings(channel, heard.values())
    if channel.operations:
        failed, stuck, silenced, operations_log = _operations(channel, through)
        # One that is stuck is told of before it has a finding. Then that says whether it is folded, silent or taken up.
        for finding in (finding for finding in heard.values() if finding.subject_kind == Operation.KIND):
            if item := stuck.pop(finding.subject_id, None):
                items[finding.pk] = item
            else:
                del items[finding.pk]
        silent = Finding.objects.filter(gone_at=None, subject_kind=Operation.KIND).exclude(NOT_SILENT)
        for pk in (*silent.values_list("subject_id", flat=True), *silenced):
            stuck.pop(pk, None)
        for pk in stuck.keys() & operations_log.keys() if channel.fold_effects else ():
            stuck[pk] = replace(stuck[pk], waits=clock.is_within(operations_log[pk].at, _FINDING_FOLLOWS))
        yield from ((0, item, operations_log.get(pk)) for pk, item in (failed | stuck).items())
    effects: dict[int | None, list[Finding]] = defaultdict(list)
    for finding in (heard[pk] for pk in items):
        effects[finding.cause_id if channel.fold_effects and finding.cause_id in heard else None].append(finding)
    leads = [finding for finding in effects[None] if finding.state == Finding.State.OPEN]
    if channel.fold_effects:
        _note_outlived(leads, log, {pk: notices.get(item.key) for pk, item in items.items()})
    for lead in leads:
        yield lead.harm, replace(items[lead.pk], effects=[items[one.pk] for one in effects[lead.pk]]), log.get(lead.pk)


def _note_outlived(leads: list[Finding], log: _Log, notices: dict[int, Notice | None]) -> None:
    """Give a reason to those whose cause has closed since the channel last heard of them."""
    causes = {lead.pk: lead.cause_id or (log[lead.pk].former_cause if lead.pk in log else None) for lead in leads}
    closed = _by_pk(Finding.objects.exclude(gone_at=None), set(filter(None, causes.values())))
    for pk, cause in causes.items():
        gone_at, notice = closed[cause].gone_at if cause in closed else None, notices[pk]
        # Until it has let go of its cause there is no event, and only one that was never told is news.
        if gone_at and (notice is None or notice.rank is None or (pk in log and notice.at <= gone_at)):
            changes = log.setdefault(pk, _Changes(gone_at))
            changes.at = max(changes.at, gone_at)
            if changes.former_cause or notice is None or notice.rank is None:
                changes.reasons["outlived_cause"] = max(changes.version, 1)


def _operations(channel: Channel, through: int) -> tuple[dict[int, Item], dict[int, Item], set[int], _Log]:
    """Those that failed since the channel's version, those that need attention, the silenced of these, and the log."""
    rows = audience.covered_operations(channel).filter(resolved_by="").select_related("cluster", "cloud")
    stuck = list(rows.filter(state=Operation.State.NEEDS_ATTENTION))
    log = _read_log(channel, Operation.KIND, through)
    failed = _by_pk(rows.filter(state=Operation.State.FAILED), [pk for pk in log if log[pk].reasons])

    def of_its_kinds(operations: Collection[Operation]) -> dict[int, Item]:
        items = of_operations(channel, operations).items()
        return {pk: one for pk, one in items if not channel.kinds or one.fields["labels"]["alertname"] in channel.kinds}

    told = failures.worth_telling(channel, failed.values())
    return of_its_kinds(told), of_its_kinds(stuck), silenced_operations(stuck), log


def _read_log(channel: Channel, kind: str, through: int | None = None) -> _Log:
    events = Event.objects.filter(kind=kind, version__gt=channel.version).order_by("version")
    events = events if through is None else events.filter(version__lte=through)
    log: _Log = {}
    for pk, version, at, change, actor, diff in events.values_list(
        "object_id", "version", "at", "type", "actor", "changes"
    ).iterator():
        changes = log.setdefault(pk, _Changes(at, version))
        changes.version = version
        if kind == Operation.KIND:
            reason: Reason | None = "new" if (diff.get("state") or [None, None])[1] in BAD_ENDINGS else None
        else:
            reason = "new" if change == Event.Type.ADDED else _reason_in(diff, actor)
            changes.former_cause = (diff.get("cause_id") or [changes.former_cause])[0]
        if reason:
            changes.at = changes.at if changes.reasons else at
            changes.reasons[reason] = version
    return log


def _reason_in(diff: dict[str, Any], actor: str) -> Reason | None:
    before, after = diff.get("rank") or (None, None)
    if before is not None and after is not None and after < before:
        return "worse"
    if diff.get("state") == [Finding.State.SNOOZED, Finding.State.OPEN] and not actor:
        return "snooze_ended"
    if any(link in diff and diff[link][1] is None for link in ("silence_id", "planned_by_id")):
        return "silence_ended"
    return None


def _ended(channel: Channel, notices: list[Notice]) -> Iterator[tuple[Notice, Item | None]]:
    """The notices whose problems have ended, each with what to say of that."""
    ids: dict[str, list[int]] = defaultdict(list)
    for notice in notices:
        ids[notice.fields["object"]].append(notice.fields["id"])
    findings = _by_pk(Finding.objects.only("gone_at", "rank", "severity", "message"), ids[Finding.KIND])
    operations = _by_pk(Operation.objects.all(), ids[Operation.KIND])
    retries = failures.successful_retries([row for row in operations.values() if row.state == Operation.State.FAILED])
    for notice in sorted(notices, key=lambda notice: (notice.rank or 0, notice.pk)):
        is_finding = notice.fields["object"] == Finding.KIND
        row = (findings if is_finding else operations).get(notice.fields["id"])
        if notice.fields["labels"]["alertname"] == OPERATION_FAILED:
            if not (notice.told and channel.send_resolved):
                yield notice, None
            elif ending := _end_of_failure(notice, retries.get(notice.fields["id"])):
                yield notice, ending
        elif row is None:
            yield notice, _ending(notice, "removed", notice.at, "Its cluster or cloud, or its record, was removed.")
        elif isinstance(row, Finding) and row.gone_at:
            yield notice, _ending(notice, "over", row.gone_at, f"It closed at {row.gone_at:%Y-%m-%d %H:%M} UTC.")
        elif isinstance(row, Finding) and _has_eased(channel, notice, row):
            yield notice, _ending(notice, "eased", notice.at, f"It is {row.severity} now. {row.message}")
        elif isinstance(row, Operation) and row.state != Operation.State.NEEDS_ATTENTION:
            outcome = f"{row.resolved_by} resolved it." if row.resolved_by else f"Its state is now: {row.state}."
            yield notice, _ending(notice, "over", row.finished_at or notice.at, outcome)


def _has_eased(channel: Channel, notice: Notice, finding: Finding) -> bool:
    """Whether it has fallen below the channel's severities. A recovered node does, and may stay open for weeks."""
    if not (channel.send_resolved and notice.told and channel.findings in Severity.values):
        return False
    return finding.rank > max(map(Severity.values.index, (channel.findings, notice.fields["labels"]["severity"])))


def _end_of_failure(notice: Notice, retry: Operation | None) -> Item | None:
    if retry:
        return _ending(notice, "over", retry.finished_at or notice.at, f"A later try has succeeded: {retry}.")
    if timezone.now() - notice.at < failures.WATCHED_FOR:
        return None
    detail = "It failed over an hour ago, and no later try has succeeded. Check the findings for what it has left."
    return replace(_ending(notice, "removed", notice.at, detail), path=notice.path)


def _ending(notice: Notice, reason: Reason, at: datetime, detail: str) -> Item:
    path = "/" if reason == "removed" else notice.path
    at = min(at, timezone.now())
    return Item(at, notice.rank or 0, "", notice.headline, detail, path, reason, notice.key, notice.fields)


def _by_pk(rows: QuerySet[Row], pks: Collection[int]) -> dict[int, Row]:
    return {row.pk: row for some in batches(list(pks), KEYS_PER_QUERY) for row in rows.filter(pk__in=some)}
