from collections.abc import Collection
from datetime import datetime

from django.db.models import Case, OuterRef, Q, Subquery, When
from django.db.models.functions import Coalesce

from console.kinds import filters
from console.kinds.base import Field, Kind, MenuEntry
from console.kinds.finding_rule import all_rules
from console.kinds.known_values import require_sources
from console.models.clouds import Volume
from console.models.clusters import Cluster
from console.models.findings import NOT_SILENT, Finding
from console.models.mounts import Mount


def explanation_of(finding: Finding) -> str:
    rule = all_rules().get(finding.kind)
    return rule.explanation if rule else ""


def cluster_name() -> Coalesce:
    """A finding's cluster, which for a cloud's is that of its node or of its volume's app."""
    mounts = Mount.objects.filter(volume=OuterRef("subject_id")).order_by("-current", "pk")
    of_volume = Case(When(subject_kind=Volume.KIND, then=Subquery(mounts.values("app__cluster__name")[:1])))
    return Coalesce("cluster__name", "node__cluster__name", of_volume)


def of_clusters(names: Collection[str]) -> Q:
    """Those of these clusters, and those of their clouds that concern no other. It needs `cluster_name`."""
    clouds = Cluster.objects.filter(name__in=names).values("cloud")
    return Q(cluster_name__in=names) | Q(cluster_name=None, cloud__in=clouds)


def _concerning(name: str) -> Q:
    require_sources(Cluster, [name])
    return Q(pk__in=Finding.objects.alias(cluster_name=cluster_name()).filter(of_clusters([name])).values("pk"))


FINDINGS = Kind(
    "findings",
    Finding,
    [
        Field("id", int),
        Field("severity"),
        Field("kind", choices=lambda: sorted(all_rules())),
        Field("subject"),
        Field("state"),
        Field("cluster", path="cluster__name", null=True),
        Field("opened_at", datetime),
        Field("message"),
        Field("cloud", path="cloud__name", null=True),
        Field("node", path="node__name", null=True),
        Field("subject_kind"),
        Field("subject_id", int),
        Field("rank", int),
        Field("title"),
        Field("explanation", get=explanation_of),
        Field("links", list),
        Field("action_label", null=True),
        Field("action_url", null=True),
        Field("handled_by", null=True),
        Field("note", null=True),
        Field("snoozed_until", datetime, null=True),
        Field("cause", int, path="cause_id", null=True),
        Field("harm", int),
        Field("services", list),
        Field("silence", int, path="silence_id", null=True),
        Field("planned_by", int, path="planned_by_id", null=True),
        Field("gone_at", datetime, null=True),
    ],
    [
        filters.contains("q", "subject", "message", "title"),
        filters.present("has_cause", "cause_id"),
        filters.Filter(
            "silent",
            lambda wanted: ~NOT_SILENT if wanted else NOT_SILENT,
            lambda row, wanted: row.is_silent == wanted,
            filters.parse_flag,
            "Whether a silence covers it, or a drain or rollout is meant to bring it about.",
        ),
        filters.Filter(
            "cluster",
            lambda name: Q(cluster__name=name) | Q(node__cluster__name=name),
            lambda row, name: (
                name in (filters.follow(row, "cluster__name"), filters.follow(row, "node__cluster__name"))
            ),
            help="Its own findings, and those of its cloud that concern one of its nodes.",
        ),
        filters.Filter(
            "concerns_cluster",
            _concerning,
            None,
            help="As on the pages: its own findings, and those of its cloud that concern no other cluster. "
            "A watch cannot use this.",
        ),
    ],
    order=("rank", "-pk"),
    menu=MenuEntry("", "Findings", 20),
)
