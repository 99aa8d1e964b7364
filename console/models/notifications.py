from django.db import models
from django.utils import timezone

from console.links import row_url
from console.models.base import SealedField, Tracked
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.sources import validate_name


class Channel(Tracked):
    """Somewhere that notifications go."""

    KIND = "channels"
    QUIET = frozenset({"version", "next_look_at", "lease_token", "failures"})

    class Findings(models.TextChoices):
        HIGH = "high", "High severity"
        MEDIUM = "medium", "High and medium severity"
        LOW = "low", "All"
        NONE = "none", "None"

    name = models.CharField(max_length=63, unique=True, validators=[validate_name])
    # {"url": ...}
    credentials = SealedField()
    service = models.CharField(max_length=100, editable=False)
    findings = models.CharField("new findings", max_length=8, choices=Findings, default=Findings.MEDIUM)
    operations = models.BooleanField("operations that fail or need attention", default=True)
    enabled = models.BooleanField(default=True)
    # Each limits what it hears of, unless it is empty.
    clusters = models.ManyToManyField(Cluster, blank=True, related_name="channels")
    clouds = models.ManyToManyField(Cloud, blank=True, related_name="channels")
    kinds = models.JSONField(default=list, blank=True)
    # These stay true when the last that it named is removed, which would otherwise make it a channel for all.
    names_clusters = models.BooleanField(default=False, editable=False)
    names_clouds = models.BooleanField(default=False, editable=False)

    # It has been told of every event up to this version. The log is the queue, so a failed send loses nothing.
    version = models.BigIntegerField(default=0, editable=False)
    # While a worker holds the lease, also when that expires.
    next_look_at = models.DateTimeField(default=timezone.now, editable=False)
    lease_token = models.CharField(max_length=32, blank=True, editable=False)
    failures = models.PositiveIntegerField(default=0, editable=False)
    last_sent_at = models.DateTimeField(null=True, editable=False)
    last_error = models.TextField(blank=True, editable=False)

    class Meta:
        verbose_name = "notification channel"

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return row_url("notifications", self.pk)

    @property
    def url_problem(self) -> str:
        return "" if self.credentials else "Its URL was erased with a lost key. Edit the channel, and enter it again."

    @property
    def problem(self) -> str:
        """Why its messages do not arrive, or nothing."""
        return self.url_problem or self.last_error

    @property
    def state(self) -> str:
        return "paused" if not self.enabled else "failing" if self.problem else "active"


class Delivery(models.Model):
    """One try at sending one message. Only the newest are kept."""

    channel = models.ForeignKey(Channel, models.CASCADE, related_name="deliveries")
    at = models.DateTimeField(default=timezone.now)
    title = models.CharField(max_length=255)
    body = models.TextField()
    error = models.TextField(blank=True)

    class Meta:
        verbose_name_plural = "deliveries"

    def __str__(self) -> str:
        return self.title
