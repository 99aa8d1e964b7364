from datetime import datetime

from django.db.models import Q

from console.history.former_names import last_called
from console.history.subjects import tracked_models
from console.kinds.base import Field, Kind, MenuEntry
from console.kinds.filters import Filter, contains, parse_flag, time_range
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.hiding import owner_links
from console.models.history import ACCESS_ACTIONS, AuditEntry, Event, Note
from console.models.sources import Source, SyncRun

EVENTS = Kind(
    "events",
    Event,
    fields=[
        Field("version", int),
        Field("at", datetime),
        Field("type"),
        Field("kind"),
        Field("object_id", int),
        Field("name"),
        Field("actor", null=True),
        Field("sync", int, "sync_run_id", null=True),
        Field("changes", dict),
    ],
    filters=[contains("q", "name"), *time_range("after", "before", "at")],
    order=["-pk"],
    menu=MenuEntry("", "Timeline", 40, "timeline"),
)


def _source_filter(model: type[Source]) -> Filter:
    """For the audit, whose sources may have been renamed or removed since."""
    noun = str(model._meta.model_name)

    def parse(name: str) -> tuple[str, int]:
        if (pk := last_called(model, name)) is None:
            raise ValueError(f"a name that a {noun} has or had")
        return name, pk

    def query(source: tuple[str, int]) -> Q:
        name, pk = source
        found = Q(**{noun: name}) | Q(**{f"{noun}_id": pk})
        # An entry of an earlier release names no source. Its subject does, while that is there.
        subjects = Q(kind=model.KIND, object_id=pk)
        for kind, rows in tracked_models().items():
            if noun in owner_links(rows):
                subjects |= Q(kind=kind, object_id__in=rows._base_manager.filter(**{noun: pk}).values("pk"))
        found |= Q(cluster_id=None, cloud_id=None) & subjects
        if model is Cluster:
            found |= Q(cluster_id=None, cloud_id__in=Cluster.objects.filter(pk=pk).exclude(cloud=None).values("cloud"))
        return found

    return Filter(
        noun,
        query,
        lambda entry, source: AuditEntry.objects.filter(query(source), pk=entry.pk).exists(),
        parse,
        help=f"By a name that the {noun} has or had, even if it has been removed.",
    )


AUDIT = Kind(
    "audit",
    AuditEntry,
    fields=[
        Field("id", int),
        Field("at", datetime),
        Field("actor"),
        Field("via"),
        Field("action"),
        Field("kind", null=True),
        Field("name", null=True),
        Field("detail"),
        Field("object_id", int, null=True),
        Field("changes", dict),
        Field("cluster", null=True),
        Field("cloud", null=True),
        Field("token", null=True),
        Field("address", null=True),
        Field("count", int),
    ],
    filters=[
        contains("q", "name", "detail"),
        *time_range("after", "before", "at"),
        _source_filter(Cluster),
        _source_filter(Cloud),
        contains("token", "token"),
        Filter(
            "access",
            lambda wanted: Q(action__in=ACCESS_ACTIONS, _negated=not wanted),
            lambda entry, wanted: (entry.action in ACCESS_ACTIONS) == wanted,
            parse_flag,
            "Whether it is a sign-in or a log read. Only admins get those.",
        ),
    ],
    order=["-pk"],
    menu=MenuEntry("", "Audit", 45),
    admin_fields=("token", "address"),
)

NOTES = Kind(
    "notes",
    Note,
    fields=[
        Field("id", int),
        Field("at", datetime),
        Field("author"),
        Field("kind"),
        Field("object_id", int),
        Field("text"),
    ],
    filters=[contains("q", "text")],
    order=["-pk"],
)

SYNCS = Kind(
    "syncs",
    SyncRun,
    fields=[
        Field("id", int),
        Field("cluster", path="cluster__name", null=True),
        Field("cloud", path="cloud__name", null=True),
        Field("state", get=lambda run: run.state),
        Field("started_at", datetime),
        Field("finished_at", datetime, null=True),
        Field("requested", bool),
        Field("error", null=True),
        Field("phases", list),
        Field("counts", dict),
        Field("warnings", list),
    ],
    order=["-pk"],
)
