"""Samples of each cluster's use over time, thinned as they age."""

from collections import defaultdict
from datetime import timedelta

from django.db.models import Sum
from django.utils import timezone

from console.db.bulk import batches
from console.history import changes
from console.models.clusters import Cluster
from console.models.mesos import Agent
from console.models.usage import UsageSample
from console.reports.capacity import TAINTED

SAMPLE_EVERY = timedelta(minutes=1)
THINNING = ((timedelta(days=1), timedelta(minutes=15)), (timedelta(days=8), timedelta(hours=2)))
"""Past each age, one sample is kept for each span."""
KEEP_FOR = timedelta(days=400)
COLUMNS = ("cpus", "used_cpus", "mem", "used_mem")


def current_usage() -> dict[int, UsageSample]:
    """Unsaved samples by cluster id. Their totals less what is allocated are what is free.

    So an agent that takes no new tasks counts only for what it has allocated.
    """
    agents = Agent.objects.filter(gone_at=None).exclude(state=Agent.State.UNREACHABLE)
    now, samples = timezone.now(), dict[int, UsageSample]()
    totals = [Sum(column) for column in COLUMNS]
    groups = agents.annotate(tainted=TAINTED).values_list("cluster_id", "state", "tainted")
    for cluster_id, state, tainted, *sums in groups.annotate(*totals):
        amounts = dict(zip(COLUMNS, sums, strict=True))
        sample = samples.setdefault(
            cluster_id, UsageSample(cluster_id=cluster_id, at=now, **dict.fromkeys(COLUMNS, 0.0))
        )
        for column in COLUMNS:
            counted = column if state == Agent.State.ACTIVE and not tainted else f"used_{column.removeprefix('used_')}"
            setattr(sample, column, getattr(sample, column) + amounts[counted])
    return samples


def take_samples() -> None:
    """Store a usage sample for each cluster that has no recent one.

    A cluster that is stale or recovering gets none: a gap in the chart is truer than a flat line.
    """
    recent = set(UsageSample.objects.filter(at__gt=timezone.now() - SAMPLE_EVERY / 2).values_list("cluster", flat=True))
    trusted = {cluster.pk for cluster in Cluster.objects.all() if not (cluster.stale or cluster.recovering)} - recent
    if samples := [sample for pk, sample in current_usage().items() if pk in trusted]:
        with changes.writing():  # so that their ids become visible in order, as a watch needs
            UsageSample.objects.bulk_create(samples)


def spacing_at(age: timedelta) -> timedelta:
    return max((span for older_than, span in THINNING if age > older_than), default=SAMPLE_EVERY)


def thin_samples() -> None:
    """Keep each span's busiest sample, since peaks are what capacity is planned for."""
    now = timezone.now()
    UsageSample.objects.filter(at__lt=now - KEEP_FOR).delete()
    spans = defaultdict(list)
    for sample in UsageSample.objects.filter(at__lt=now - THINNING[0][0]).iterator():
        seconds = spacing_at(now - sample.at).total_seconds()
        load = max(sample.used_cpus / (sample.cpus or 1), sample.used_mem / (sample.mem or 1))
        spans[sample.cluster_id, seconds, sample.at.timestamp() // seconds].append((load, sample.pk))
    spare = [pk for samples in spans.values() for _, pk in sorted(samples)[:-1]]
    for some in batches(spare, 500):
        UsageSample.objects.filter(pk__in=some).delete()
