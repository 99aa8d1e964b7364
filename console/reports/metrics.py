"""The series of `/metrics` that say how clusters and their services are, in a fixed number of queries.

Their number is bounded. Every label's values are a source's names or a fixed set, but for apps, which have a limit.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from django.conf import settings
from django.db.models import Case, Count, F, Max, Q, QuerySet, Sum, Value, When
from django.db.models.functions import Coalesce
from django.utils import timezone
from prometheus_client.core import GaugeMetricFamily as Gauge

from console.db import clock
from console.models.apps import App
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.findings import NOT_SILENT, Finding, Severity
from console.models.heartbeats import BACKUP, Heartbeat
from console.models.nodes import Node
from console.models.restores import RestoreHold
from console.models.routes import Route
from console.models.sources import Source
from console.reports.usage import current_usage

_NODE_STATES = ("ready", "not_ready", "unknown", "deactivated", "draining", "drained")
_MEGABYTE = 2**20

_Names = Mapping[int | None, str]
_Samples = Iterable[tuple[Sequence[str], float]]


def service_gauges(sources: Sequence[Source]) -> Iterator[Gauge]:
    clusters: _Names = {source.pk: source.name for source in sources if isinstance(source, Cluster)}
    clouds: _Names = {source.pk: source.name for source in sources if isinstance(source, Cloud)}
    yield from _findings(clusters, clouds)
    yield from _apps(clusters)
    yield from _capacity(clusters)
    yield _nodes(clusters)
    yield from _routes(clusters)
    yield from _backups()


def _gauge(name: str, text: str, labels: Sequence[str], samples: _Samples) -> Gauge:
    gauge = Gauge(f"moorage_{name}", text, labels=labels)
    for values, number in samples:
        gauge.add_metric(values, number)
    return gauge


def _counts(rows: QuerySet[Any], *columns: str) -> list[Any]:
    return list(rows.filter(gone_at=None).order_by().values_list(*columns).annotate(count=Count("*")))


def _by_state(clusters: _Names, states: Sequence[str], counts: Mapping[tuple[int | None, str], int]) -> _Samples:
    """With zeroes, so that a graph or an alert has a series to look at."""
    return (((clusters[pk], state), counts.get((pk, state), 0)) for pk, state in product(clusters, states))


def _findings(clusters: _Names, clouds: _Names) -> Iterator[Gauge]:
    """As in the list of findings, a cloud's finding on a cluster's node counts for that cluster too."""
    rows = Finding.objects.annotate(
        its_cluster=Coalesce("cluster", "node__cluster"),
        shown=Case(When(NOT_SILENT, then="state"), default=Value("silenced")),
        is_cause=Q(cause=None, awaits_cause=False),
    )
    by_kind = Counter[tuple[str, ...]]()
    owners = [*((name, "") for name in clusters.values()), *(("", name) for name in clouds.values())]
    causes = Counter({(*owner, severity): 0 for owner, severity in product(owners, Severity.values)})
    columns = ("its_cluster", "cloud", "kind", "severity", "shown", "is_cause")
    for cluster, cloud, kind, severity, state, is_cause, count in _counts(rows, *columns):
        if any(owner := (clusters.get(cluster, ""), clouds.get(cloud, ""))):
            by_kind[*owner, kind, severity, state] += count
            if is_cause and state == Finding.State.OPEN:
                causes[*owner, severity] += count
    labels = ["cluster", "cloud", "kind", "severity", "state"]
    yield _gauge("findings_by_kind", "Findings that have not closed, effects too.", labels, by_kind.items())
    text = "Open findings that no other explains, and that nobody has acknowledged, snoozed or silenced."
    yield _gauge("causes", text, ["cluster", "cloud", "severity"], causes.items())


def _apps(clusters: _Names) -> Iterator[Gauge]:
    states = {(cluster, state): count for cluster, state, count in _counts(App.objects.all(), "cluster", "state")}
    yield _gauge(
        "apps", "Apps that have not gone.", ["cluster", "state"], _by_state(clusters, App.State.values, states)
    )

    # Two frameworks may have one name, and no two series the same labels. Jobs would bring new names without end.
    services = (
        App.objects.filter(gone_at=None, cluster__in=list(clusters))
        .exclude(state=App.State.JOB)
        .values_list("cluster", "framework__name", "name")
        .annotate(sum_wanted=Sum("wanted"), sum_available=Sum("available"), sum_minimum=Sum("minimum"))
    )
    urgency = Case(When(state=App.State.DOWN, then=2), When(state=App.State.DEGRADED, then=1), default=0)
    order = ("-urgency", F("sum_wanted").desc(nulls_last=True), "cluster", "name", "framework__name")
    listed = list(services.alias(urgency=Max(urgency)).order_by(*order)[: settings.METRICS_MAX_APPS])
    for place, (name, text) in enumerate(
        (
            ("wanted", "Instances that the app's scheduler wants. Absent where none says."),
            ("available", "Instances that run on a ready node, and have passed their check if they have one."),
            ("minimum", "The fewest available instances that the app should have."),
        )
    ):
        samples = (
            ((clusters[cluster], framework, app), numbers[place])
            for cluster, framework, app, *numbers in listed
            if numbers[place] is not None
        )
        yield _gauge(f"app_instances_{name}", text, ["cluster", "framework", "app"], samples)
    text = "Apps that have no series of their own, because of MOORAGE_METRICS_MAX_APPS."
    yield _gauge("apps_left_out", text, [], [((), max(services.count() - len(listed), 0))])


def _capacity(clusters: _Names) -> Iterator[Gauge]:
    usage = current_usage()
    usable = "that tasks have or can be given. An agent that takes no new tasks counts for what it has allocated."
    for name, text, column, unit in (
        ("cpus_allocated", "CPUs allocated to tasks.", "used_cpus", 1),
        ("cpus_usable", f"CPUs {usable}", "cpus", 1),
        ("memory_allocated_bytes", "Memory allocated to tasks.", "used_mem", _MEGABYTE),
        ("memory_usable_bytes", f"Memory {usable}", "mem", _MEGABYTE),
    ):
        samples = (((clusters[pk],), getattr(usage[pk], column) * unit if pk in usage else 0) for pk in clusters)
        yield _gauge(name, text, ["cluster"], samples)


def _nodes(clusters: _Names) -> Gauge:
    states = Counter[tuple[int | None, str]]()
    for cluster, ready, agent_state, count in _counts(Node.objects.all(), "cluster", "ready", "agent_state"):
        states[cluster, Node(ready=ready, agent_state=agent_state).condition.replace(" ", "_")] += count
    text = "Nodes that have not gone."
    return _gauge("nodes_by_state", text, ["cluster", "state"], _by_state(clusters, _NODE_STATES, states))


def _routes(clusters: _Names) -> Iterator[Gauge]:
    states = {(cluster, state): count for cluster, state, count in _counts(Route.objects.all(), "cluster", "state")}
    text = "Routes that have not gone."
    known = [state for state in Route.State.values if state != Route.State.UNKNOWN]
    listed = Route.State.values if any(state not in known for _, state in states) else known
    yield _gauge("routes", text, ["cluster", "state"], _by_state(clusters, listed, states))
    unserved = set(known) - set(Route.PUBLISHED)
    samples = (((name,), sum(states.get((pk, state), 0) for state in unserved)) for pk, name in clusters.items())
    yield _gauge(
        "routes_without_backend", "Routes that have lost all backends, or never had one.", ["cluster"], samples
    )


def _backups() -> Iterator[Gauge]:
    made_at = Heartbeat.objects.filter(component=BACKUP).values_list("seen_at", flat=True).first()
    age = (timezone.now() - made_at).total_seconds() if made_at and not clock.is_ahead(made_at) else float("inf")
    text = "Time since `moorage backup` last succeeded. +Inf if it never has, or that lies ahead."
    yield _gauge("backup_age_seconds", text, [], [((), age)])
    text = "1 while a restored console waits to be released, and so sends and changes nothing."
    yield _gauge("restore_held", text, [], [((), RestoreHold.objects.exists())])
