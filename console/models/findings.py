from datetime import timedelta

from django.db import models
from django.utils import timezone

from console.models.base import JSONText, Tracked
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.nodes import Node
from console.models.operations import Operation
from console.models.silences import Silence


class Severity(models.TextChoices):
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"


NOT_SILENT = models.Q(silence=None, planned_by=None)
CAUSES_FIRST = ("-harm", "rank", "-pk")
KEEP_CLOSED = timedelta(days=90)
HARM_OF_OUTAGE = 10_000
"""What an app that is down adds to `harm`. One that is degraded adds 1."""


class Finding(Tracked):
    """Something that is wrong, from when a rule first sees it until `gone_at`. If it recurs, that is a new row."""

    KIND = "findings"
    OPAQUE = frozenset({"links", "services"})
    QUIET = frozenset({"awaits_cause", "clues", "own_rank"})

    class State(models.TextChoices):
        OPEN = "open"
        ACKNOWLEDGED = "acknowledged"
        SNOOZED = "snoozed"
        CLOSED = "closed"

    kind = models.CharField(max_length=64)
    # Tells apart the findings of one kind.
    key = models.CharField(max_length=64)
    title = models.CharField(max_length=100)
    severity = models.CharField(max_length=8, choices=Severity)
    # 0 for the most severe. A cause is as severe as the worst of its effects.
    rank = models.PositiveSmallIntegerField(default=0)
    # The rank that its rule gives it. Null until that rule has run in this release.
    own_rank = models.PositiveSmallIntegerField(null=True)
    state = models.CharField(max_length=16, choices=State, default=State.OPEN)

    # Exactly one is set: the source whose rule found it.
    cluster = models.ForeignKey(Cluster, models.CASCADE, null=True, related_name="findings")
    cloud = models.ForeignKey(Cloud, models.CASCADE, null=True, related_name="findings")
    node = models.ForeignKey(Node, models.SET_NULL, null=True, related_name="findings")
    subject = models.CharField(max_length=255)
    subject_kind = models.CharField(max_length=64)
    subject_id = models.BigIntegerField()
    subject_url = models.TextField()

    message = models.TextField()
    # [{"label", "url"}, ...]
    links = models.JSONField(default=list)
    action_label = models.CharField(max_length=100, blank=True)
    action_url = models.TextField(blank=True)

    # Its rule's `Clues`.
    clues = JSONText(default=dict)
    # The open finding that explains it, at the far end of the chain. A cause has no cause of its own.
    cause = models.ForeignKey("self", models.SET_NULL, null=True, related_name="effects")
    # How much it hurts services, with its effects. Of two causes, the one with more comes first.
    harm = models.PositiveIntegerField(default=0)
    # The names of the first of those services, those that are down before those that are degraded.
    services = JSONText(default=list)
    silence = models.ForeignKey(Silence, models.SET_NULL, null=True, related_name="findings")
    # The drain or rollout that is meant to bring it about. Like a silence, that keeps it from being sent.
    planned_by = models.ForeignKey(Operation, models.SET_NULL, null=True, related_name="planned_findings")
    # True from when a rule finds it until those are first worked out. It is not sent meanwhile.
    awaits_cause = models.BooleanField(default=False)

    opened_at = models.DateTimeField(default=timezone.now)
    handled_by = models.CharField(max_length=150, blank=True)
    handled_at = models.DateTimeField(null=True)
    note = models.TextField(blank=True)
    snoozed_until = models.DateTimeField(null=True)
    gone_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["kind", "key"], condition=models.Q(gone_at=None), name="one_open_finding")
        ]
        indexes = [
            models.Index(fields=["gone_at", "rank"], name="finding_open"),
            models.Index(fields=["subject_kind", "subject_id"], name="finding_subject"),
        ]

    def __str__(self) -> str:
        return f"{self.title}: {self.subject}"

    @property
    def source(self) -> Cluster | Cloud | None:
        return self.cluster or self.cloud

    @property
    def services_down(self) -> int:
        return self.harm // HARM_OF_OUTAGE

    @property
    def services_degraded(self) -> int:
        return self.harm % HARM_OF_OUTAGE

    @property
    def is_silent(self) -> bool:
        return bool(self.silence_id or self.planned_by_id)
