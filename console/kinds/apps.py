from collections.abc import Callable
from datetime import datetime

from django.db.models import Case, Q, QuerySet, When

from console.db.bulk import among
from console.kinds.base import Field, Kind, MenuEntry, Search
from console.kinds.filters import Filter, contains, lists, parse_flag
from console.models.apps import App
from console.models.held_tasks import HELD
from console.models.mesos import Task

UNWELL = Q(state__in=(App.State.DOWN, App.State.DEGRADED), gone_at=None)
# What needs a person comes first, and jobs, of which there may be thousands, after every service.
URGENCY = Case(
    When(gone_at__isnull=False, then=7),
    When(state=App.State.DOWN, then=0),
    When(state=App.State.DEGRADED, then=1),
    When(state=App.State.DEPLOYING, then=2),
    When(state=App.State.STOPPED, then=5),
    When(state=App.State.JOB, then=6),
    When(short_since__isnull=False, then=3),
    default=4,
)


def _apps_of(tasks: QuerySet[Task]) -> Q:
    """Selects the apps that these tasks belong to. It reads the tasks at once, so they should be few."""
    keys = set(tasks.values_list("framework_id", "app"))
    near = App.objects.filter(framework__in={key[0] for key in keys}, name__in=among({key[1] for key in keys}))
    return Q(pk__in=[row[0] for row in near.values_list("pk", "framework_id", "name") if row[1:] in keys])


def _flag(name: str, query: Q, holds: Callable[[App], bool], help_text: str) -> Filter:
    return Filter(
        name,
        lambda wanted: query if wanted else ~query,
        lambda app, wanted: holds(app) == wanted,
        parse_flag,
        help_text,
    )


def _describe(app: App) -> tuple[str, str]:
    count = f"{app.available:,}" if app.wanted is None else f"{app.available:,} of {app.wanted:,}"
    return app.condition, f"{count} available, {app.scheduler_id or f'in {app.framework}'}"


APPS = Kind(
    "apps",
    App,
    fields=[
        Field("cluster", path="cluster__name"),
        Field("name"),
        Field("state"),
        Field("available", int),
        Field("wanted", int, null=True),
        Field("minimum", int, null=True),
        Field("framework", path="framework__name"),
        Field("state_since", datetime),
        Field("id", int),
        Field("framework_id", path="framework__framework_id"),
        Field("scheduler_id", null=True),
        Field("minimum_source", null=True),
        Field("minimum_setting", int, null=True),
        Field("running", int),
        Field("unhealthy", int),
        Field("nodes", int),
        Field("cpus", float),
        Field("mem", float),
        Field("risk_kind", null=True),
        Field("risk_place", null=True),
        Field("risk_instances", int),
        Field("last_ending", null=True),
        Field("volumes", list),
        Field("gone_at", datetime, null=True),
    ],
    filters=[
        contains("q", "name", "scheduler_id"),
        lists("volume", "volumes", "The name of a volume that it mounts, or last did."),
        _flag("unwell", UNWELL, lambda app: app.is_unwell, "Down or degraded."),
        _flag(
            "at_risk",
            ~Q(risk_kind=""),
            lambda app: bool(app.risk_kind),
            "The loss of one node or zone would take it below its minimum.",
        ),
        _flag("job", Q(state=App.State.JOB), lambda app: app.state == App.State.JOB, "It runs to an end."),
        Filter(
            "node",
            lambda name: _apps_of(Task.objects.filter(HELD, node__name=name)),
            None,
            help="It has a task on this node, or had when that was lost. A watch cannot use this.",
        ),
    ],
    order=["urgency", "name"],
    computed=lambda: {"urgency": URGENCY},
    search=Search(("name", "scheduler_id"), _describe, source="cluster", order=(URGENCY,), join=("framework",)),
    menu=MenuEntry("Workload", "Apps", 20),
)
