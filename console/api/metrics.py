"""`/metrics`. All but the request counts are read from the database, so every web process gives the same figures."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.db.models import Count, Max, QuerySet
from django.http import HttpResponse
from django.utils import timezone
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.registry import Collector
from rest_framework.request import Request

from console import VERSION
from console.api.access import require
from console.api.base import ApiView
from console.health import web_metrics
from console.health.components import all_components
from console.mirror.schedule import all_sources
from console.models.clouds import Server, Volume
from console.models.findings import Finding
from console.models.mesos import Task
from console.models.nodes import Node
from console.models.operations import Operation
from console.models.sources import Source, SyncRun
from console.models.tokens import TokenScope
from console.models.users import Role
from console.reports.metrics import service_gauges


class Metrics(ApiView):
    schema = None
    takes_basic = True

    def get(self, request: Request) -> HttpResponse:
        require(self.token, Role.VIEWER, TokenScope.METRICS)
        stored = CollectorRegistry(auto_describe=False)
        stored.register(_Stored())
        body = generate_latest(stored) + generate_latest(web_metrics.registry())
        return HttpResponse(body, content_type="text/plain; version=0.0.4; charset=utf-8")


class _Stored(Collector):
    def collect(self) -> Iterator[Gauge]:
        sources = all_sources()
        yield from _syncs(sources)
        yield from service_gauges(sources)
        names = {(source.KIND, source.pk): source.name for source in sources}
        for name, rows, owner, label, column in (
            ("nodes", Node.objects, "cluster", "ready", "ready"),
            ("tasks", Task.objects, "cluster", "state", "state"),
            ("servers", Server.objects, "cloud", "status", "status"),
            ("volumes", Volume.objects, "cloud", "status", "status"),
        ):
            gauge = Gauge(f"moorage_{name}", f"{name.capitalize()} that have not gone.", labels=[owner, label])
            for pk, value, count in _counts(rows.filter(gone_at=None), owner, column):
                gauge.add_metric([names.get((f"{owner}s", pk), ""), value], count)
            yield gauge
        yield _by_choice("operations", "Operations.", Operation.objects.all(), "state")
        yield _by_choice("findings", "Open findings.", Finding.objects.filter(state="open"), "severity")
        healthy = Gauge("moorage_component_healthy", "1 or 0. Absent while unknown.", labels=["type", "name"])
        for component in all_components():
            if component.healthy is not None:
                healthy.add_metric([component.type, component.name], component.healthy)
        yield healthy
        release = Gauge("moorage_build_info", "The release that is running.", labels=["version"])
        release.add_metric([VERSION], 1)
        yield release


def _counts(rows: QuerySet[Any], *columns: str) -> list[Any]:
    return list(rows.order_by().values_list(*columns).annotate(count=Count("*")))


def _by_choice(name: str, text: str, rows: QuerySet[Any], column: str) -> Gauge:
    """A gauge that counts the rows for each of a column's choices.

    Choices with no rows are given as zero, so that an alert has a series to look at.
    """
    gauge = Gauge(f"moorage_{name}", text, labels=[column])
    zeroes = {value: 0 for value, _ in rows.model._meta.get_field(column).choices}
    for value, count in (zeroes | dict(_counts(rows, column))).items():
        gauge.add_metric([value], count)
    return gauge


def _syncs(sources: list[Source]) -> list[Gauge]:
    def gauge(name: str, text: str) -> Gauge:
        return Gauge(f"moorage_sync_{name}", text, labels=["kind", "source"])

    age = gauge("age_seconds", "Time since the last good sync began. +Inf if there was none, or it lies ahead.")
    duration = gauge("duration_seconds", "How long the last finished sync took.")
    failures = gauge("consecutive_errors", "Syncs that have failed since the last good one.")
    errors = gauge("errors_last_hour", "Syncs that failed in the last hour.")
    paused = gauge("paused", "1 while polling is paused.")
    now = timezone.now()
    finished = SyncRun.objects.filter(finished_at__isnull=False)
    newest = finished.values("cluster", "cloud").annotate(newest=Max("pk")).values("newest")
    seconds = {(run.cluster_id, run.cloud_id): run.seconds for run in SyncRun.objects.filter(pk__in=newest)}
    failed = finished.filter(finished_at__gt=now - timedelta(hours=1)).exclude(error="")
    error_counts = {(cluster, cloud): count for cluster, cloud, count in _counts(failed, "cluster", "cloud")}
    for source in sources:
        labels = [source.KIND.removesuffix("s"), source.name]
        key = (source.pk, None) if source.KIND == "clusters" else (None, source.pk)
        synced_at = None if source.synced_in_future else source.last_success
        age.add_metric(labels, (now - synced_at).total_seconds() if synced_at else float("inf"))
        if key in seconds:
            duration.add_metric(labels, seconds[key])
        failures.add_metric(labels, source.failures)
        errors.add_metric(labels, error_counts.get(key, 0))
        paused.add_metric(labels, source.paused)
    return [age, duration, failures, errors, paused]
