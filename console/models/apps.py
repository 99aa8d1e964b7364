"""Apps: what a scheduler wants of each, and how much of that is there."""

from datetime import datetime

from django.conf import settings
from django.db import models
from django.utils import timezone

from console.db.once import read_once
from console.models.base import JSONText, Tracked
from console.models.clusters import Cluster
from console.models.mesos import Framework, Task
from console.tones import tone_of

JOB_KINDS = ("Job", "CronJob")
NODE_BOUND_KINDS = ("DaemonSet", "Node")
"""The workloads whose pods serve only their own node, and are never replaced on another."""


class App(Tracked):
    """A name within a framework. `console.workloads.derivation` keeps it in step with its tasks, which it outlives."""

    KIND = "apps"
    QUIET = frozenset(
        {
            "last_task_pk",
            "volumes_task_pk",
            "last_ended_at",
            "last_was_service",
            "deployed_at",
            "peaks",
            "short_since",
            "none_since",
            "review_at",
            "unpassed",
        }
    )

    class State(models.TextChoices):
        OK = "ok"
        DEPLOYING = "deploying"
        DEGRADED = "degraded"
        DOWN = "down"
        STOPPED = "stopped"
        JOB = "job"

    class MinimumSource(models.TextChoices):
        SETTING = "setting", "set by an operator"
        LABEL = "label", "from the label moorage.minimum"
        BUDGET = "budget", "from its PodDisruptionBudget"
        WANTED = "wanted", "one less than it wants, and at least 1"
        RECENT = "recent", "one less than it has had in the last hour, and at least 1"

    class Ending(models.TextChoices):
        FINISHED = "finished"
        KILLED = "killed"
        FAILED = "failed"
        LOST = "lost"
        UNKNOWN = "unknown", "forgotten by Mesos"

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="apps", db_index=False)
    framework = models.ForeignKey(Framework, models.CASCADE, related_name="apps", db_index=False)
    # Its tasks' `app`.
    name = models.CharField(max_length=255, blank=True)
    # What its scheduler calls it, such as Marathon's `/prod/shop/web`. Blank where only Mesos knows it.
    scheduler_id = models.CharField(max_length=255, blank=True)
    # Its definition's, or else its pods' `controller`: Node for a static pod, and Pod for one that has none.
    workload_kind = models.CharField(max_length=64, blank=True)
    state = models.CharField(max_length=16, choices=State)
    state_since = models.DateTimeField()
    # Null where no scheduler says.
    wanted = models.PositiveIntegerField(null=True)
    # Instances that run on a ready node, and have passed their check if they have one. A pod is one instance.
    available = models.PositiveIntegerField(default=0)
    # Those that would be available, but are not known to pass a check that Marathon runs itself.
    unpassed = models.PositiveIntegerField(default=0)
    # Null for a job and for a stopped app.
    minimum = models.PositiveIntegerField(null=True)
    minimum_source = models.CharField(max_length=16, choices=MinimumSource, blank=True)
    minimum_setting = models.PositiveIntegerField(null=True)

    # Of its tasks as Mesos lists them, available or not.
    running = models.PositiveIntegerField(default=0)
    unhealthy = models.PositiveIntegerField(default=0)
    nodes = models.PositiveIntegerField(default=0)
    cpus = models.FloatField(default=0)
    mem = models.FloatField(default=0)

    # The node or zone whose loss would break its minimum, and how many available instances are there.
    risk_kind = models.CharField(max_length=8, choices=[("node", "node"), ("zone", "zone")], blank=True)
    risk_place = models.CharField(max_length=255, blank=True)
    risk_instances = models.PositiveIntegerField(default=0)

    # The names of its mounts, so that a change to them is an event of the app.
    volumes = JSONText(default=list)
    # The ended task whose volumes were last taken up, so that a mount that has ended does not come back.
    volumes_task_pk = models.BigIntegerField(null=True)

    # The task that ended last. It may have been pruned since.
    last_task_pk = models.BigIntegerField(null=True)
    last_ended_at = models.DateTimeField(null=True)
    last_ending = models.CharField(max_length=16, choices=Ending, blank=True)
    # Whether it had a port or a health check, which a batch job seldom has.
    last_was_service = models.BooleanField(default=False)
    # With no `wanted`: the higher counts that it has had within the hour, as
    # [[count, when it ended, whether by a fault], ...].
    peaks = JSONText(default=list)
    # Since when it has had too few available, and none. Within the grace these are set while it is still `ok`.
    short_since = models.DateTimeField(null=True)
    none_since = models.DateTimeField(null=True)
    # When its deployment was seen to be over, until its tasks have been looked at since.
    deployed_at = models.DateTimeField(null=True)
    # When the clock alone may change it.
    review_at = models.DateTimeField(null=True)
    gone_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["framework", "name"], name="one_row_per_app")]
        indexes = [
            models.Index(fields=["cluster", "name"], name="app_name"),
            models.Index(fields=["state", "gone_at"], name="app_state"),
            models.Index(fields=["review_at"], condition=models.Q(review_at__isnull=False), name="app_review"),
            models.Index(fields=["cluster"], condition=models.Q(risk_instances__gt=0), name="app_at_risk"),
        ]

    def __str__(self) -> str:
        return self.name or "(no name)"

    def tasks(self) -> models.QuerySet[Task]:
        """All its stored runs."""
        # The sum keeps the database from using the framework's index, which would visit all of its tasks.
        runs = Task.objects.alias(owner=models.F("framework") + 0)
        return runs.filter(cluster=self.cluster_id, app=self.name, owner=self.framework_id)

    @read_once
    def definition(self) -> "AppDefinition | None":
        return AppDefinition.objects.filter(framework=self.framework_id, name=self.name, removed=False).first()

    @property
    def is_node_bound(self) -> bool:
        return self.workload_kind in NODE_BOUND_KINDS

    @property
    def is_unwell(self) -> bool:
        return self.gone_at is None and self.state in (App.State.DOWN, App.State.DEGRADED)

    @property
    def condition(self) -> str:
        """Its state in a word for people. Within the grace it is `ok` to programs, though instances are missing."""
        if self.gone_at:
            return "gone"
        if self.state == App.State.DEPLOYING and not self.available:
            return "not up yet"
        return "short" if self.state == App.State.OK and self.short_since else self.state

    @property
    def tone(self) -> str:
        return tone_of(self.condition)


class AppDefinition(models.Model):
    """What a scheduler last said of one app. It holds no environment, command or secret.

    Whoever changes a column that the app is derived from clears `derived`.
    """

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="app_definitions", db_index=False)
    framework = models.ForeignKey(Framework, models.CASCADE, related_name="app_definitions", db_index=False)
    name = models.CharField(max_length=255)
    scheduler_id = models.CharField(max_length=255)
    # The other ids that have this name in Mesos. Their tasks cannot be told apart, so `wanted` is the sum.
    namesakes = JSONText(default=list)
    # Deployment, StatefulSet, DaemonSet, Job or CronJob. Blank for an app of Marathon.
    workload_kind = models.CharField(max_length=64, blank=True)
    is_pod = models.BooleanField(default=False)
    wanted = models.PositiveIntegerField()
    version = models.CharField(max_length=64, blank=True)
    # What one instance asks for.
    cpus = models.FloatField(default=0)
    mem = models.FloatField(default=0)
    # [[field, operator, value], ...]
    constraints = JSONText(default=list)
    # Its `moorage.*` labels alone, as {key: value}.
    labels = JSONText(default=dict)
    # The named volumes that it mounts, as [[name, driver], ...]. For a workload, the names are its `Workload.claims`.
    volumes = JSONText(default=list)
    # Whether its instances keep data in a local persistent volume.
    resident = models.BooleanField(default=False)
    # How many tasks pass and fail its health checks. Null and 0 unless the scheduler runs one that Mesos cannot see.
    healthy = models.PositiveIntegerField(null=True)
    unhealthy = models.PositiveIntegerField(default=0)

    # Whether it runs to an end. Then `wanted` means nothing.
    is_job = models.BooleanField(default=False)
    # A paused Deployment, or a suspended Job or CronJob.
    paused = models.BooleanField(default=False)
    # RollingUpdate, Recreate or OnDelete.
    update_strategy = models.CharField(max_length=32, blank=True)
    # A StatefulSet's pods below this number keep their template, and whether scaling down deletes a pod's claims.
    partition = models.PositiveIntegerField(default=0)
    deletes_claims = models.BooleanField(default=False)
    # The HorizontalPodAutoscaler that sets its count, as {"name": ..., "least": ..., "most": ...}.
    autoscaler = JSONText(null=True)
    # The labels that it gives its pods, as {key: value}.
    pod_labels = JSONText(default=dict)
    # Its node selector and required node affinity, for `providers.kubernetes.selectors.fits_node`:
    # [[[key, operator, [value, ...]], ...], ...]
    node_terms = JSONText(default=list)
    # [[key, operator, value, effect], ...], for `providers.kubernetes.selectors.tolerates`.
    tolerations = JSONText(default=list)
    # The node labels, such as kubernetes.io/hostname, of which no two of its pods may share a value.
    apart_by = JSONText(default=list)
    # Its other binding rules of placement, which we do not follow, in a few words each.
    other_rules = JSONText(default=list)
    # Why the scheduler has given up on its deployment, in a sentence or two.
    stalled = models.TextField(blank=True)

    # The deployment that holds it, and when that began.
    deployment_id = models.CharField(max_length=255, blank=True)
    deployment_since = models.DateTimeField(null=True)
    # Why the scheduler has not launched what is missing, in a sentence or two.
    waiting_for = models.TextField(blank=True)
    # The scheduler's word on its last failed task, which Mesos tells only to a console that is watching.
    failure_task_id = models.CharField(max_length=255, blank=True)
    failure_message = models.TextField(blank=True)
    failure_at = models.DateTimeField(null=True)

    digest = models.BigIntegerField(null=True)
    # `Cluster.marathon_readings` when it was last read alone. The readings up to that are older than the row.
    reading = models.BigIntegerField(default=0)
    # The scheduler has confirmed that it no longer has this app.
    removed = models.BooleanField(default=False)
    derived = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["framework", "name"], name="one_definition_per_app")]
        indexes = [
            models.Index(fields=["cluster", "name"], name="definition_name"),
            models.Index(fields=["cluster"], condition=models.Q(derived=False), name="definition_pending"),
        ]

    def __str__(self) -> str:
        return self.scheduler_id

    @property
    def deployment_deadline(self) -> datetime | None:
        return self.deployment_since + settings.DEPLOYMENT_DEADLINE if self.deployment_since else None

    @property
    def deployment_is_overdue(self) -> bool:
        return self.deployment_deadline is not None and self.deployment_deadline <= timezone.now()


class AppProgress(models.Model):
    """How far a cluster's apps have followed the event log."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True, related_name="+")
    version = models.BigIntegerField()
    # What all of them depend on. When it changes, all are derived again.
    basis = models.TextField()

    class Meta:
        verbose_name_plural = "app progress"

    def __str__(self) -> str:
        return f"Apps of cluster {self.cluster_id}"
