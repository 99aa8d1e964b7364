"""What a report holds. These are also its JSON and that JSON's schema, so no field is ever renamed."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

MOST_ITEMS = 1000
"""Of each list, but that of the apps."""
Part = Literal["period", "inherited", "problems", "apps", "actions", "access"]
Where = Annotated[str, Meta(description="Its cluster, or else its cloud. Blank if it has neither.")]
Path = Annotated[str, Meta(description="The path of its page. Blank if it has none.")]


class ReportLimit(Struct):
    """Something that one part of the report cannot tell."""

    part: Part
    code: Literal["future", "before_first_day", "not_kept", "not_watched", "removed", "stale", "cut"]
    text: str


class ReportFinding(Struct, kw_only=True):
    id: int
    kind: str
    title: str
    subject: str
    where: Where
    url: Path
    severity: Annotated[str, Meta(description="Under `problems`, the worst that it had in the period.")]
    message: Annotated[str, Meta(description="The last that it had, which may be from after the period.")]
    opened_at: datetime
    closed_at: Annotated[datetime | None, Meta(description="Null while it is open. It may be after the period.")]
    seconds: Annotated[float, Meta(description="How long it has been open in all, also outside the period.")]
    occurrence: Annotated[int, Meta(description="2 if it had already opened and closed once in the period.")]
    state: Annotated[str, Meta(description="As of now, like the fields that follow.")]
    handled_by: Annotated[str, Meta(description="Who acknowledged or snoozed it. Blank in any other state.")]
    handled_at: datetime | None
    note: str
    snoozed_until: datetime | None
    silence: int | None
    planned_by: Annotated[int | None, Meta(description="The operation that is meant to bring it about.")]


class ReportCause(ReportFinding, kw_only=True):
    effects: Annotated[list[ReportFinding], Meta(description="The first of them, if there are many.")]
    effect_counts: Annotated[dict[str, int], Meta(description="How many effects it has in all, by title.")]


class ReportStanding(Struct, kw_only=True):
    """Something that was set going or set aside, and still is."""

    kind: str
    id: int
    what: str
    where: Where = ""
    url: Path
    state: str
    by: Annotated[str, Meta(description="Blank if nobody is known to have asked for it.")] = ""
    reason: str = ""
    since: datetime | None = None
    until: datetime | None = None
    detail: str = ""


class ReportInherited(Struct):
    """How things stand when the report is made, whatever its period."""

    open: list[ReportCause]
    running: list[ReportStanding]
    paused: list[ReportStanding]
    drained: list[ReportStanding]
    held: list[ReportStanding]
    silenced: list[ReportStanding]


class ReportApp(Struct):
    """An app that had too few instances. Every figure is of the period alone."""

    id: int
    name: str
    cluster: str
    url: Path
    gone: Annotated[bool, Meta(description="Whether it has gone by now.")]
    seconds_below_minimum: float
    seconds_at_zero: float
    seconds_unknown: Annotated[float, Meta(description="Last seen short, and not watched. In neither other sum.")]
    times: Annotated[int, Meta(description="How often it fell short.")]
    first_at: datetime
    last_at: datetime
    short_at_end: bool
    fewest: Annotated[int, Meta(description="The fewest instances that it had available.")]
    minimum: Annotated[int, Meta(description="Its minimum when it first had that few.")]


class ReportGap(Struct):
    """A time at which the console had no fresh data of a cluster."""

    cluster: str
    start: datetime
    end: datetime


class ReportOutcome(Struct):
    """How an operation stands now."""

    id: int
    state: str
    text: str
    finished_at: datetime | None


class ReportAction(Struct, kw_only=True):
    at: Annotated[datetime, Meta(description="An operation that ran in the period may be older than it.")]
    by: str
    action: str
    text: Annotated[str, Meta(description="A sentence.")]
    subject: Annotated[str, Meta(description="The part of `text` that `url` is about.")]
    where: Where = ""
    url: Path
    reason: Annotated[str, Meta(description="The reason given, a note's text, or what changed.")]
    operation: ReportOutcome | None = None


class ReportRight(Struct):
    """A role, a grant or a token, and when it held. A time is null where it lies outside the period."""

    what: str
    since: datetime | None
    until: datetime | None


class ReportHolder(Struct):
    """A user, a sign-in provider's group, or a cluster with tokens of its own."""

    name: str
    type: Literal["user", "group", "cluster"]
    rights: list[ReportRight]
    tokens: list[ReportRight]
    sign_ins: int = 0
    last_sign_in: datetime | None = None


class ReportAccess(Struct):
    """Who had access in the period. It is the same for every cluster."""

    holders: list[ReportHolder]
    changes: list[ReportAction]


class Report(Struct):
    start: datetime
    end: datetime
    made_at: datetime
    clusters: Annotated[list[str], Meta(description="Empty for all of them.")]
    limits: list[ReportLimit]
    inherited: ReportInherited
    problems: list[ReportCause]
    apps: list[ReportApp]
    not_watched: list[ReportGap]
    actions: list[ReportAction]
    access: Annotated[ReportAccess | None, Meta(description="Null for all but admins.")]
