"""Puts a report into words, once, so that its page and its Markdown say the same."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta, tzinfo
from typing import NamedTuple, TypeVar

from console.history.audit import SYSTEM
from console.models.findings import Severity
from console.reports.period import shapes
from console.reports.period.shapes import Report, ReportCause, ReportFinding
from console.tones import word_of, work_word
from console.words import counted, lasting, sentence, some_of

SHOWN = 100
SHOWN_EFFECTS = 8
# An effect commonly closes a poll or two after its cause.
_LINGERS = timedelta(minutes=5)
T = TypeVar("T")


class Span(NamedTuple):
    text: str
    url: str = ""
    is_name: bool = False


Line = list[Span]


@dataclass
class Item:
    label: str
    """A time, or else nothing."""
    state: str
    line: Line
    details: list[str] = field(default_factory=list)
    inside: list["Item"] = field(default_factory=list)
    more: str = ""


@dataclass
class Block:
    """A list or a table, and a word on what it leaves out."""

    title: str = ""
    items: list[Item] = field(default_factory=list)
    columns: Sequence[str] = ()
    rows: list[list[Line]] = field(default_factory=list)
    more: str = ""

    @property
    def labelled_rows(self) -> list[list[tuple[str, Line]]]:
        return [list(zip(self.columns, row, strict=True)) for row in self.rows]


@dataclass
class Section:
    id: shapes.Part
    title: str
    lead: str
    blocks: list[Block]
    limits: list[str] = field(default_factory=list)


@dataclass
class Layout:
    title: str
    lead: str
    limits: list[str]
    sections: list[Section]


def lay_out(report: Report, zone: tzinfo) -> Layout:
    words = _Wording(report, zone)
    sections = [words.inherited(), words.problems(), words.apps(), words.actions()]
    sections += [words.access(report.access)] if report.access else []
    for section in sections:
        section.limits = [each.text for each in report.limits if each.part == section.id]
        section.blocks = [block for block in section.blocks if block.items or block.rows or block.more]
    start, end = (f"{moment.astimezone(zone):%Y-%m-%d %H:%M}" for moment in (report.start, report.end))
    clusters = some_of(report.clusters, 20) or "all clusters"
    lead = f"It covers {clusters}, for {lasting((report.end - report.start).total_seconds())}. Times are in {zone}."
    return Layout(f"{start} to {end}", lead, [each.text for each in report.limits if each.part == "period"], sections)


def _block(title: str, rows: Sequence[T], item: Callable[[T], Item], more: str = "") -> Block:
    return Block(title, [item(row) for row in rows[:SHOWN]], more=f"{_left_out(len(rows))} {more}".strip())


def _left_out(count: int) -> str:
    return f"{count - SHOWN:,} more of these are in the JSON." if count > SHOWN else ""


def _is_minor(cause: ReportCause) -> bool:
    return cause.severity == Severity.LOW and not (cause.effects or cause.note)


def _minor(words: str, causes: Sequence[ReportCause]) -> str:
    subjects: dict[str, list[str]] = defaultdict(list)
    for cause in causes:
        subjects[cause.title].append(cause.subject)
    groups = "; ".join(f"{title} ({some_of(names, 3)})" for title, names in sorted(subjects.items()))
    return groups and f"{words}: {groups}."


def _split(rows: Iterable[T], test: Callable[[T], object]) -> tuple[list[T], list[T]]:
    parts: tuple[list[T], list[T]] = [], []
    for row in rows:
        parts[not test(row)].append(row)
    return parts


class _Wording:
    def __init__(self, report: Report, zone: tzinfo) -> None:
        self.report, self.zone = report, zone
        moments = (report.start, report.end, report.made_at)
        days = {moment.astimezone(zone).date() for moment in moments}
        self.only_day = days.pop() if len(days) == 1 else None

    def time(self, moment: datetime, clock: str = "%H:%M") -> str:
        """With its day, unless the whole report is about that one."""
        local = moment.astimezone(self.zone)
        year = "" if local.year == self.report.made_at.year else f" {local.year}"
        day = "" if local.date() == self.only_day else f"{local:%b} {local.day}{year} "
        return day + local.strftime(clock)

    def inherited(self) -> Section:
        held = self.report.inherited
        aside, unhandled = _split(held.open, lambda each: each.handled_by or each.silence or each.planned_by)
        minor, pressing = _split(unhandled, _is_minor)
        left = "cordoned" if {each.state for each in held.drained} == {"cordoned"} else "drained"
        standing = {
            "Running": held.running,
            "Paused": held.paused,
            f"Left {left}, with no hold": held.drained,
            "Held": held.held,
            "Silences": held.silenced,
        }
        blocks = [
            _block("Open, and not acknowledged", pressing, self.open_cause, _minor("Can wait", minor)),
            _block("Open, but acknowledged, snoozed, silenced or planned", aside, self.open_cause),
            *(_block(title, rows, self.standing) for title, rows in standing.items()),
        ]
        names = ("open", "running", "paused", "left drained", "held", "silenced")
        empty = [name for name, rows in zip(names, (held.open, *standing.values()), strict=True) if not rows]
        lead = f"As of now, {self.report.made_at.astimezone(self.zone):%Y-%m-%d %H:%M}"
        lead += ", and not as of the period's end." if abs(self.report.made_at - self.report.end) > _LINGERS else "."
        lead += f" Nothing is {' or '.join(some_of(empty, 6).rsplit(' and ', 1))}." if empty else ""
        return Section("inherited", "What you inherit", lead, blocks)

    def open_cause(self, cause: ReportCause) -> Item:
        def item(each: ReportFinding) -> Item:
            line = [*_named(each), Span(f", since {self.time(each.opened_at)} ({lasting(each.seconds)}).")]
            return Item("", each.severity, line, [each.message] * (each is cause) + self.handling(each))

        return _with_effects(cause, item)

    def handling(self, each: ReportFinding) -> list[str]:
        words = []
        if each.handled_by and each.handled_at:
            until = f", until {self.time(each.snoozed_until)}" if each.snoozed_until else ""
            words.append(f"{each.state.capitalize()} by {each.handled_by} at {self.time(each.handled_at)}{until}.")
        words += [f"Silence {each.silence} covers it."] if each.silence else []
        words += [f"Operation {each.planned_by} is meant to bring it about."] if each.planned_by else []
        words += [f"Note: {each.note}"] if each.note else []
        return [" ".join(words)] if words else []

    def standing(self, each: shapes.ReportStanding) -> Item:
        facts = [f"by {each.by}"] if each.by else []
        facts += [f"since {self.time(each.since)}"] if each.since else []
        facts += [f"until {self.time(each.until)}"] if each.until else []
        where = f" in {each.where}" if each.where and not each.what.endswith(f" in {each.where}") else ""
        line = [Span(each.what, each.url, True), Span(", ".join([where, *facts]) + ".")]
        details = [f"Reason: {each.reason}" if each.reason else "", each.detail]
        return Item("", word_of(work_word(each.state)), line, list(filter(None, details)))

    def problems(self) -> Section:
        causes = self.report.problems
        minor, told = _split(causes, _is_minor)
        effects = sum(sum(each.effect_counts.values()) for each in causes)
        lead = f"{counted(len(causes), 'problem')}, with {counted(effects, 'effect')}." if causes else "None is known."
        older, new = _split(told, lambda each: each.opened_at < self.report.start)
        blocks = [
            _block("Began in the period" if older else "", _worst_in_order(new), self.past_cause),
            _block("Already open when it began", _worst_in_order(older), self.past_cause),
            Block(more=_minor("Of low severity", minor)),
        ]
        return Section("problems", "Problems in the period", lead, blocks)

    def past_cause(self, cause: ReportCause) -> Item:
        def item(each: ReportFinding) -> Item:
            if each.closed_at:
                words = [f", until {self.time(each.closed_at, '%H:%M:%S')} ({lasting(each.seconds)})."]
            else:
                words = [f", still open after {lasting(each.seconds)}."]
            words += ["It closed after the period."] if each.closed_at and each.closed_at > self.report.end else []
            words += [f"It came back: this is occurrence {each.occurrence:,}."] if each.occurrence > 1 else []
            words += [f"Planned by operation {each.planned_by}."] if each.planned_by else []
            if cause.closed_at and (each.closed_at or self.report.made_at) > cause.closed_at + _LINGERS:
                words.append("It outlasted this cause.")
            # That of an open one is among what is inherited.
            details = [f"Last said: {each.message}"] if each is cause and each.closed_at else []
            line = [*_named(each), Span(" ".join(words))]
            return Item(self.time(each.opened_at, "%H:%M:%S"), each.severity, line, details)

        return _with_effects(cause, item)

    def apps(self) -> Section:
        apps = self.report.apps
        below = sum(bool(app.seconds_below_minimum) for app in apps)
        at_zero = sum(bool(app.seconds_at_zero) for app in apps)
        lead = f"{counted(below, 'app')} seen below the minimum that held at the time, and {at_zero:,} at zero."
        has_unknown = any(app.seconds_unknown for app in apps[:SHOWN])
        columns = ["App", "Below minimum", "At zero", *["Short, not watched"] * has_unknown, "Fewest", "When"]

        def row(app: shapes.ReportApp) -> list[Line]:
            sums = [app.seconds_below_minimum, app.seconds_at_zero, *[app.seconds_unknown] * has_unknown]
            end = "the period's end" if app.short_at_end else self.time(app.last_at, "%H:%M:%S")
            times = f", {app.times:,} times" if app.times > 1 else ""
            texts = [
                *(lasting(seconds) if seconds else "–" for seconds in sums),
                f"{app.fewest:,}, minimum {app.minimum:,}",
                f"{self.time(app.first_at, '%H:%M:%S')} to {end}{times}",
            ]
            name = [Span(app.name, app.url, True), Span(f" in {app.cluster}{', gone since' * app.gone}")]
            return [name, *([Span(text)] for text in texts)]

        table = Block(columns=columns, rows=[row(app) for app in apps[:SHOWN]], more=_left_out(len(apps)))
        return Section("apps", "Apps below their minimum", lead if apps else "None is known to have been.", [table])

    def actions(self) -> Section:
        actions = self.report.actions
        people = some_of(sorted({"Moorage" if each.by == SYSTEM.name else each.by for each in actions}), 10)
        lead = f"{counted(len(actions), 'action')}, by {people}." if actions else "Nothing is recorded."
        lead += " Outcomes are as of now." if any(each.operation for each in actions) else ""
        return Section("actions", "Who did what, and why", lead, [self.newest("", actions)])

    def newest(self, title: str, actions: Sequence[shapes.ReportAction]) -> Block:
        more = f"{len(actions) - SHOWN:,} earlier ones are in the JSON." if len(actions) > SHOWN else ""
        return Block(title, [self.action(each) for each in actions[-SHOWN:]], more=more)

    def action(self, each: shapes.ReportAction) -> Item:
        before, name, after = each.text.rpartition(each.subject) if each.subject else (each.text, "", "")
        after = f"{after.removesuffix('.')} in {each.where}." if each.where and name else after
        item = Item(self.time(each.at, "%H:%M:%S"), "", [Span(before), Span(name, each.url, True), Span(after)])
        if operation := each.operation:
            item.state, ended = word_of(work_word(operation.state)), operation.finished_at
            took = lasting(((ended or self.report.made_at) - each.at).total_seconds())
            ending = f"Ended at {self.time(ended, '%H:%M:%S')}" if ended else "Not finished"
            item.details = [f"Reason: {each.reason}" if each.reason else "No reason was given."]
            item.details.append(f"{ending}, after {took}. {operation.text}".strip())
        elif each.reason:
            item.details = [each.reason]
        return item

    def access(self, access: shapes.ReportAccess) -> Section:
        def rights(held: Sequence[shapes.ReportRight]) -> str:
            return some_of([each.what + self.held(each) for each in held], 10) or "–"

        def row(holder: shapes.ReportHolder) -> list[Line]:
            last = f", last at {self.time(holder.last_sign_in)}" if holder.last_sign_in else ""
            texts = (rights(holder.rights), rights(holder.tokens), f"{holder.sign_ins:,}{last}" if last else "–")
            name = [Span(holder.name, "", True), Span("" if holder.type == "user" else f" ({holder.type})")]
            return [name, *([Span(text)] for text in texts)]

        holders = access.holders
        columns = ("Who", "Rights", "Tokens", "Sign-ins")
        table = Block(columns=columns, rows=[row(each) for each in holders[:SHOWN]], more=_left_out(len(holders)))
        lead = sentence(f"{counted(sum(each.type == 'user' for each in holders), 'user')} had access in the period")
        lead += " Only admins are shown this part, and it is the same for every cluster."
        return Section(
            "access",
            "Who had access",
            lead,
            [table, self.newest("Changes and failed sign-ins", access.changes)],
        )

    def held(self, right: shapes.ReportRight) -> str:
        ends = (("from", right.since), ("until", right.until))
        return "".join(f" {word} {self.time(moment)}" for word, moment in ends if moment)


def _worst_in_order(causes: Sequence[ReportCause]) -> list[ReportCause]:
    """Those that are shown, oldest first, and then the rest. A cut must take the mildest, not the newest."""
    worst = sorted(causes, key=lambda each: (Severity.values.index(each.severity), -len(each.effects)))
    return sorted(worst[:SHOWN], key=lambda each: each.opened_at) + worst[SHOWN:]


def _named(finding: ReportFinding) -> Line:
    where = f" in {finding.where}" if finding.where not in ("", finding.subject) else ""
    return [Span(f"{finding.title}: "), Span(finding.subject, finding.url, True), Span(where)]


def _with_effects(cause: ReportCause, item: Callable[[ReportFinding], Item]) -> Item:
    found = item(cause)
    found.inside = [item(each) for each in sorted(cause.effects[:SHOWN_EFFECTS], key=lambda each: each.opened_at)]
    if (count := sum(cause.effect_counts.values())) > SHOWN_EFFECTS:
        tally = ", ".join(f"{title} ({number:,})" for title, number in cause.effect_counts.items())
        found.more = f"{counted(count, 'effect')} in all: {tally}."
    return found
