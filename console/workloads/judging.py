"""Works out one app's state, minimum and weakest place. It makes no query, and reads no clock."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings

from console.models.apps import JOB_KINDS, NODE_BOUND_KINDS, App, AppDefinition
from console.workloads.instances import EndedTask, Instances

State = App.State
Ending = App.Ending
Source = App.MinimumSource

MINIMUM_LABEL = "moorage.minimum"
MOST_INSTANCES = 1_000_000
PEAK_LASTS = timedelta(hours=1)
# With no scheduler to want it, an app of an ended framework is worth a day's attention.
ENDED_FRAMEWORK_KEPT = timedelta(days=1)
_BAD_ENDINGS = (Ending.FAILED, Ending.LOST)


@dataclass(frozen=True)
class Places:
    """The names and zones of the nodes that matter, by row."""

    nodes: dict[int | None, tuple[str, str]]
    has_several_zones: bool


@dataclass(frozen=True)
class Evidence:
    instances: Instances
    definition: AppDefinition | None = None
    ended: EndedTask | None = None
    """Its last task to end, if that is news."""
    minimum_label: str | None = None
    """From its newest open task. None if it has no open task."""
    framework_has_ended: bool = False
    framework_ran_jobs: bool = False
    """Whether its framework has ended with a task that finished."""
    succeeded: bool = False
    """Whether a framework that has taken the place of its own has an app of its name."""
    unlisted_at: datetime | None = None
    """When its scheduler last listed all its apps, if this was not among them."""
    tasks_seen_at: datetime | None = None
    """When the tasks were last known to be as stored. None while they are in doubt: then nothing gets worse or goes."""
    wants_seen_at: datetime | None = None
    """When its scheduler last said what it wants, if that will soon say so again."""
    noticed_at: datetime | None = None
    """When it was last looked at, if that is after `tasks_seen_at`. A shortage that is new dates from then."""
    workload_kind: str = ""
    budget_minimum: int | None = None
    """What its PodDisruptionBudgets keep, if it has any."""

    @property
    def unpassed(self) -> int:
        """How many instances that Mesos has as available are not known to pass a check that the scheduler runs."""
        if self.definition is None or self.definition.healthy is None or self.definition.removed:
            return 0
        return max(self.instances.available - self.definition.healthy, 0)


def judge(app: App, evidence: Evidence, places: Places, now: datetime) -> dict[str, Any]:
    """The columns that an app should have now. `app` is as stored, or new."""
    instances, definition = evidence.instances, evidence.definition
    available = instances.available - evidence.unpassed
    wanted = (0 if definition.removed else definition.wanted) if definition and not definition.is_job else None
    ended = _last_ended(app, evidence.ended, now)
    peaks = _peaks(app, evidence, now) if wanted is None else []
    idle_state = _idle_state(app, evidence, wanted, ended)
    minimum, source = (None, "") if idle_state else _minimum(app, evidence, wanted, peaks)

    short = not idle_state and available < _expected(wanted, minimum or 0, source, peaks)
    began = max(evidence.tasks_seen_at or now, evidence.noticed_at or evidence.tasks_seen_at or now)
    if ended and app.pk is None and not instances.tasks:
        began = min(ended.at, began)  # it was like this before we looked
    short_since = min(app.short_since or began, now) if short else None
    none_since = min(app.none_since or began, now) if short and not available else None
    deadline = _deployment_deadline(app, evidence, ended, now)
    goes_at = _goes_at(app, evidence, ended, now)
    has_gone = goes_at and goes_at <= now and (app.gone_at or evidence.tasks_seen_at)
    gone_at = (app.gone_at or now) if has_gone else None

    is_deploying = deadline is not None and now < deadline
    deployed_at = _unjudged_deployment(app, evidence, now) if short and not is_deploying else None
    if (is_deploying or deployed_at) and not gone_at:
        state = State.DEPLOYING
    else:
        state = idle_state or _health(app, evidence, short_since, none_since)

    peak_ends = datetime.fromtimestamp(peaks[0][1], now.tzinfo) + PEAK_LASTS if peaks else None
    reviews = [goes_at, peak_ends, deadline if is_deploying else deployed_at]
    if short_since and state == State.OK:
        reviews.append(short_since + settings.APP_GRACE)
    if none_since and state in (State.OK, State.DEGRADED):
        reviews.append(none_since + settings.APP_GRACE)
    return {
        "scheduler_id": definition.scheduler_id if definition else "",
        "workload_kind": evidence.workload_kind,
        "state": state.value,
        "state_since": app.state_since if state == app.state else now,
        "wanted": wanted,
        "available": available,
        "unpassed": evidence.unpassed,
        "minimum": minimum,
        "minimum_source": str(source),
        "running": instances.running,
        "unhealthy": max(instances.unhealthy, min(definition.unhealthy, instances.running) if definition else 0),
        "nodes": instances.nodes,
        "cpus": round(instances.cpus, 3),
        "mem": round(instances.mem, 3),
        **_risk(evidence, wanted, minimum, source, places),
        "last_task_pk": ended and ended.pk,
        "last_ended_at": ended and ended.at,
        "last_ending": str(ended.ending) if ended else "",
        "last_was_service": ended is not None and ended.was_service,
        "deployed_at": deployed_at,
        "peaks": peaks,
        "short_since": short_since,
        "none_since": none_since,
        "review_at": None if gone_at else min(filter(None, reviews), default=None),
        "gone_at": gone_at,
    }


def read_minimum(text: str | None) -> int | None:
    """The number in a `moorage.minimum` label, or None if it holds none."""
    digits = (text or "").strip()
    return int(digits) if digits.isascii() and digits.isdecimal() and len(digits) < len(str(MOST_INSTANCES)) else None


def _last_ended(app: App, news: EndedTask | None, now: datetime) -> EndedTask | None:
    if app.last_ended_at is None or app.last_task_pk is None:
        return news
    known = EndedTask(app.last_ended_at, app.last_task_pk, app.last_ending, app.last_was_service)
    # An agent's clock may be ahead.
    return news if news and (news.pk == known.pk or news > known or known.at > now) else known


def _peaks(app: App, evidence: Evidence, now: datetime) -> list[list[float]]:
    """The counts above the present one that the app has had within the hour, the highest and oldest first."""
    instances, available = evidence.instances, evidence.instances.available
    by_fault = instances.unhealthy or instances.cut_off or (evidence.ended and evidence.ended.ending in _BAD_ENDINGS)
    peaks = [*app.peaks, [app.available, now.timestamp(), bool(by_fault)]]
    return [peak for peak in peaks if peak[0] > available and peak[1] > (now - PEAK_LASTS).timestamp()]


def _was_removed(evidence: Evidence, ended: EndedTask | None) -> bool:
    """Whether its scheduler, which we never heard speak of it, has left it out since its last task."""
    unlisted_at = evidence.unlisted_at
    return not evidence.instances.tasks and unlisted_at is not None and (ended is None or ended.at < unlisted_at)


def _idle_state(app: App, evidence: Evidence, wanted: int | None, ended: EndedTask | None) -> State | None:
    """`stopped` or `job` for an app of which nothing is expected, or else None."""
    if evidence.workload_kind in JOB_KINDS:
        return State.JOB
    if wanted is not None:
        return None if wanted else State.STOPPED
    if _was_removed(evidence, ended):
        return State.STOPPED
    ending = ended.ending if ended else None
    # A service may exit cleanly too, and taking it for a job would leave it unprotected.
    is_service = evidence.instances.has_health_check or (ended is not None and ended.was_service)
    if evidence.instances.tasks:
        was_job = app.state == State.JOB or (not app.state and ending == Ending.FINISHED)
        return State.JOB if was_job and not is_service else None
    if ending == Ending.FINISHED or (evidence.framework_ran_jobs and ending != Ending.KILLED and not is_service):
        return State.JOB
    if ending in _BAD_ENDINGS:
        return None
    return State.JOB if app.state == State.JOB else State.STOPPED


def _minimum(app: App, evidence: Evidence, wanted: int | None, peaks: list[list[float]]) -> tuple[int, str]:
    if app.minimum_setting is not None:
        return app.minimum_setting, Source.SETTING
    if evidence.definition:
        labelled = read_minimum(evidence.definition.labels.get(MINIMUM_LABEL, evidence.minimum_label))
    elif evidence.minimum_label is None:
        labelled = app.minimum if app.minimum_source == Source.LABEL else None
    else:
        labelled = read_minimum(evidence.minimum_label)
    if labelled is not None:
        return labelled, Source.LABEL
    if evidence.budget_minimum is not None:
        return evidence.budget_minimum, Source.BUDGET
    if wanted is not None:
        return max(wanted - 1, 1), Source.WANTED
    return max(int(peaks[0][0] if peaks else evidence.instances.available) - 1, 1), Source.RECENT


def _expected(wanted: int | None, minimum: int, source: str, peaks: list[list[float]]) -> int:
    """With fewer instances than this, an app is short."""
    if wanted is not None:
        return wanted
    if source == Source.RECENT:
        # Fewer than an hour ago may be a scaling down, or the end of a rolling restart. Only faults count.
        minimum = max((int(count) - 1 for count, _, by_fault in peaks if by_fault), default=0)
    return max(minimum, 1)


def _unjudged_deployment(app: App, evidence: Evidence, now: datetime) -> datetime | None:
    """When its deployment was seen to be over, if the tasks that we have are from before that."""
    if app.state != State.DEPLOYING or evidence.definition is None:
        return None
    over, seen_at = min(app.deployed_at or now, now), evidence.tasks_seen_at
    return over if seen_at is None or (settings.APP_GRACE and seen_at < over) else None


def _deployment_deadline(app: App, evidence: Evidence, ended: EndedTask | None, now: datetime) -> datetime | None:
    if evidence.definition:
        return evidence.definition.deployment_deadline
    # With no scheduler's word, only a first start is known to be one: fetching an image can take minutes.
    instances = evidence.instances
    was_idle = app.state in ("", State.STOPPED, State.DEPLOYING) and (ended is None or ended.ending == Ending.KILLED)
    if was_idle and instances.tasks and instances.starting == instances.tasks:
        since: datetime = app.state_since if app.state == State.DEPLOYING else now
        return since + settings.DEPLOYMENT_DEADLINE
    return None


def _health(app: App, evidence: Evidence, short_since: datetime | None, none_since: datetime | None) -> State:
    """`down` or `degraded` once it has been seen to outlast the grace. The clock alone proves nothing."""

    def has_lasted(since: datetime) -> bool:
        tasks_at, wants_at = evidence.tasks_seen_at, evidence.wants_seen_at
        # The scheduler's counts lag behind the tasks: a replacement may have passed its check since.
        if evidence.unpassed and (wants_at is None or wants_at < since + settings.APP_GRACE):
            return False
        # It may have been scaled down since its scheduler last spoke.
        return tasks_at is not None and tasks_at >= since + settings.APP_GRACE and (wants_at or since) >= since

    if none_since and (app.state == State.DOWN or has_lasted(none_since)):
        return State.DOWN
    if short_since and (app.state in (State.DOWN, State.DEGRADED) or has_lasted(short_since)):
        return State.DEGRADED
    return State.OK


def _goes_at(app: App, evidence: Evidence, ended: EndedTask | None, now: datetime) -> datetime | None:
    """When an app counts as gone, unless something happens first."""
    if evidence.instances.tasks:
        return None
    if evidence.definition:
        return now if evidence.definition.removed else None
    if ended is None or (app.gone_at and app.gone_at > ended.at) or _was_removed(evidence, ended):
        return now
    if evidence.framework_has_ended and evidence.succeeded:
        return now
    kept: timedelta = ENDED_FRAMEWORK_KEPT if evidence.framework_has_ended else settings.TASK_RETENTION
    return ended.at + kept


def _risk(evidence: Evidence, wanted: int | None, minimum: int | None, source: str, places: Places) -> dict[str, Any]:
    """The node, or else the zone, whose loss would break the minimum of an app that has several instances."""
    by_node, unpassed = evidence.instances.available_by_node, evidence.unpassed
    available = evidence.instances.available - unpassed
    # What is missing is another finding's matter, so it counts as if it ran elsewhere.
    spare = 1 if source == Source.RECENT else max(wanted or 0, available) - (minimum or 0)
    # Those that have not passed the scheduler's check may be anywhere, so each place is counted without them.
    tolerated = spare + unpassed
    if minimum and available > 1 and spare >= 0 and evidence.workload_kind not in NODE_BOUND_KINDS:
        nodes: dict[str, int] = {}
        zones: dict[str, int] = defaultdict(int)
        for node, count in by_node.items():
            name, zone = places.nodes.get(node, ("", ""))
            if name and count > tolerated:
                nodes[name] = count
            if zone and places.has_several_zones:
                zones[zone] += count
        kind, counts = ("node", nodes) if nodes else ("zone", zones)
        place = min(counts, key=lambda name: (-counts[name], name), default="")
        if place and counts[place] > tolerated:
            return {"risk_kind": kind, "risk_place": place, "risk_instances": counts[place] - unpassed}
    return {"risk_kind": "", "risk_place": "", "risk_instances": 0}
