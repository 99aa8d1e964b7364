from collections.abc import Iterable

from django.conf import settings
from django.db import models
from django.utils import timezone

from console.links import row_url
from console.models.base import SealedField, Tracked
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.operations import OPERATION_FAILED
from console.models.sources import validate_name


class Channel(Tracked):
    """Somewhere that notifications go."""

    KIND = "channels"
    QUIET = frozenset(
        {
            "version",
            "next_look_at",
            "lease_token",
            "failures",
            "skips_open",
            "is_catching_up",
            "has_more",
            "console_url",
        }
    )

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
    # Their names when they were chosen. These stay when the last is removed, so that it is not then a channel for all.
    cluster_names = models.JSONField(default=list, blank=True)
    cloud_names = models.JSONField(default=list, blank=True)
    # Off for the channels of earlier releases. `add_channel` turns them on.
    send_resolved = models.BooleanField("say when a problem is over", default=False)
    fold_effects = models.BooleanField("fold effects under their cause", default=False)
    # This console as the admin who last saved or tested the channel reached it, for want of MOORAGE_PUBLIC_URL.
    console_url = models.CharField(max_length=300, blank=True, editable=False)

    # It has been told of every event up to this version. The log is the queue, so a failed send loses nothing.
    version = models.BigIntegerField(default=0, editable=False)
    # What was open at that version is not to be sent, as after an upgrade, a pause or a restore.
    skips_open = models.BooleanField(default=True, editable=False)
    # It is new, or its settings have changed, so what was open at that version is sent as open already.
    is_catching_up = models.BooleanField(default=False, editable=False)
    # It may have news though the log has no further event.
    has_more = models.BooleanField(default=True, editable=False)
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

    def link(self, path: str = "") -> str:
        """The whole address of one of the console's pages, for a message. Blank if nothing says where it is."""
        site = settings.PUBLIC_URL or self.console_url or settings.LISTENING_URL
        return f"{site}{path}" if site else ""

    @property
    def shown_clusters(self) -> list[str]:
        return _shown(self.clusters.all(), self.cluster_names)

    @property
    def shown_clouds(self) -> list[str]:
        return _shown(self.clouds.all(), self.cloud_names)

    @property
    def hears_of_failures(self) -> bool:
        return self.operations and (not self.kinds or OPERATION_FAILED in self.kinds)

    @property
    def has_lost_its_sources(self) -> bool:
        return bool(self.cluster_names or self.cloud_names) and not (self.clusters.all() or self.clouds.all())

    @property
    def is_alertmanager(self) -> bool:
        return self.service == "Alertmanager"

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


def _shown(sources: Iterable[Cluster | Cloud], chosen_names: list[str]) -> list[str]:
    """Empty only where there is no limit."""
    return sorted(source.name for source in sources) or [f"{name} (removed)" for name in chosen_names]


class Notice(models.Model):
    """What a channel knows of one problem, until that ends. It outlives its problem's row, to tell of that too."""

    channel = models.ForeignKey(Channel, models.CASCADE, related_name="notices", db_index=False)
    key = models.CharField(max_length=100)
    # Whether a message about it has arrived, or may have. Only then is the channel told that it is over.
    told = models.BooleanField(default=False)
    # Its rank when it was last sent or skipped, the last event taken into account, and the time. Null until then.
    rank = models.PositiveSmallIntegerField(null=True)
    version = models.BigIntegerField(default=0)
    at = models.DateTimeField(default=timezone.now)

    # As they were sent.
    headline = models.TextField()
    path = models.TextField()
    fields = models.JSONField(default=dict)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["channel", "key"], name="one_notice_per_problem")]

    def __str__(self) -> str:
        return self.headline


class SentAlert(models.Model):
    """One label set that a channel's Alertmanager has, or may have, until some time after it is resolved."""

    channel = models.ForeignKey(Channel, models.CASCADE, related_name="alerts", db_index=False)
    # A digest of the labels.
    fingerprint = models.CharField(max_length=32)
    # Its finding or failed operation, as `KIND/ID`. It outlives that row.
    problem = models.CharField(max_length=40)
    labels = models.JSONField()
    annotations = models.JSONField()
    # When it was first to be sent. Alertmanager gathers a group only for alerts that have just started.
    started_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)
    # Null until Alertmanager has taken its start, and then again its end.
    sent_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["channel", "fingerprint"], name="one_alert_per_label_set")]

    def __str__(self) -> str:
        return str(self.annotations["summary"])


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
