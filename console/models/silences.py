from django.db import models
from django.utils import timezone

from console.models.apps import App
from console.models.base import Tracked
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.nodes import Node


class Silence(Tracked):
    """Keeps the findings that match all that it names from being sent, for a time. They stay visible."""

    KIND = "silences"

    # It goes with whatever it names, since it would cover more without that. A node or an app sets the cluster too.
    cluster = models.ForeignKey(Cluster, models.CASCADE, null=True, related_name="silences")
    cloud = models.ForeignKey(Cloud, models.CASCADE, null=True, related_name="silences")
    kind = models.CharField(max_length=64, blank=True)
    node = models.ForeignKey(Node, models.CASCADE, null=True, related_name="silences")
    app = models.ForeignKey(App, models.CASCADE, null=True, related_name="silences")
    # A hold says that its node is out of service on purpose. It covers only that, and ends when the node is back.
    hold = models.BooleanField(default=False)

    # Brought forward if it is ended early.
    ends_at = models.DateTimeField()
    reason = models.TextField()
    author = models.CharField(max_length=150)
    created_at = models.DateTimeField(default=timezone.now)
    # Blank if it ran out.
    ended_by = models.CharField(max_length=150, blank=True)
    gone_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.CheckConstraint(name="silence_is_limited", condition=~models.Q(cluster=None, cloud=None, kind=""))
        ]
        indexes = [models.Index(fields=["gone_at", "ends_at"], name="silence_end")]

    def __str__(self) -> str:
        return f"{'Hold' if self.hold else 'Silence'} {self.pk}"

    @property
    def is_active(self) -> bool:
        return self.gone_at is None and self.ends_at > timezone.now()

    @property
    def state(self) -> str:
        return "active" if self.is_active else "ended" if self.ended_by else "expired"

    @property
    def coverage(self) -> str:
        """What it covers, such as `app_down findings of the app web in prod`. Select its links with it."""
        if self.hold:
            return f"the node {self.node} in {self.cluster} while it is out of service"
        of = " and ".join(f"the {noun} {row}" for noun, row in (("app", self.app), ("node", self.node)) if row)
        source = self.cluster or self.cloud
        return f"{self.kind or 'all'} findings{f' of {of}' if of else ''} {f'in {source}' if source else 'anywhere'}"


def active_silences() -> models.QuerySet[Silence]:
    """It goes by the clock too, so a silence stops covering even before a job has marked it as gone."""
    return Silence.objects.filter(gone_at=None, ends_at__gt=timezone.now())
