"""What Kubernetes lists besides nodes, namespaces and pods. These have no pages: apps, mounts and routes show them.

A row is as Kubernetes last gave it. While its kind is in `Cluster.unread_kinds` it may be out of date, and no row
means nothing.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from django.db import models

from console.db.bulk import among
from console.models.base import JSONText
from console.models.clusters import Cluster
from providers.kubernetes.selectors import matches


class Listed(models.Model):
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
    # Blank for what belongs to the whole cluster.
    namespace = models.CharField(max_length=255, blank=True)
    name = models.CharField(max_length=255)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


class DisruptionBudget(Listed):
    """A PodDisruptionBudget."""

    # [[key, operator, [value, ...]], ...]. An empty one covers the whole namespace, and null covers nothing.
    selector = JSONText(null=True)
    # A number or a percentage, or blank.
    min_available = models.CharField(max_length=16, blank=True)
    max_unavailable = models.CharField(max_length=16, blank=True)
    # Whether a running pod that is not ready may be evicted even while the budget is broken.
    evicts_unready = models.BooleanField(default=False)
    # Kubernetes's own counts: the evictions that it allows now, and the pods that are ready, must be, and should exist.
    allowed = models.PositiveIntegerField(default=0)
    healthy = models.PositiveIntegerField(default=0)
    desired = models.PositiveIntegerField(default=0)
    expected = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "namespace", "name"], name="one_row_per_budget")]

    def covers(self, labels: Mapping[str, str]) -> bool:
        """Whether it covers a pod of its own namespace that has these labels."""
        return self.selector is not None and matches(self.selector, labels)

    @staticmethod
    def apps_covered(
        budgets: Iterable["DisruptionBudget"], apps: Mapping[str, Mapping[str, str]]
    ) -> Iterator[list[str]]:
        """For each budget, the apps that it covers, given their pods' labels. There may be thousands of both."""
        index: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for name, labels in apps.items():
            for label in ((), *labels.items()):
                index[name.partition("/")[0], *label].append(name)
        for budget in budgets:
            narrowed = [
                [name for value in set(values) for name in index[budget.namespace, key, value]]
                for key, operator, values in budget.selector or ()
                if operator == "In"
            ]
            yield [
                name for name in min(narrowed, key=len, default=index[budget.namespace,]) if budget.covers(apps[name])
            ]


class PersistentVolume(Listed):
    # The CSI driver, or the in-tree plugin.
    driver = models.CharField(max_length=255, blank=True)
    # Cinder's id of it, in lower case. Blank for any other storage.
    volume_id = models.CharField(max_length=255, blank=True)
    # The claim that it is bound to, or was, as NAMESPACE/NAME.
    claim = models.CharField(max_length=511, blank=True)
    # Available, Bound, Released, Failed or Pending.
    phase = models.CharField(max_length=16, blank=True)
    # Delete or Retain: what becomes of the volume when its claim is deleted.
    reclaim_policy = models.CharField(max_length=16, blank=True)
    # The nodes that can reach it, in the form of `AppDefinition.node_terms`.
    node_terms = JSONText(default=list)
    # When we last saw one of its attachments come, change or go.
    moved_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "name"], name="one_row_per_pv")]
        indexes = [
            models.Index(fields=["volume_id"], name="pv_volume"),
            models.Index(fields=["cluster", "claim"], name="pv_claim"),
        ]

    @property
    def is_bound(self) -> bool:
        return self.phase == "Bound"


class VolumeClaim(Listed):
    """A PersistentVolumeClaim."""

    # Its PersistentVolume. Blank until it is bound.
    volume_name = models.CharField(max_length=255, blank=True)
    # Pending, Bound or Lost.
    phase = models.CharField(max_length=16, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "namespace", "name"], name="one_row_per_pvc")]


class VolumeAttachment(Listed):
    """Kubernetes's wish that a node have a PersistentVolume, and the driver's answer."""

    volume_name = models.CharField(max_length=255, blank=True)
    node_name = models.CharField(max_length=255, blank=True)
    attached = models.BooleanField(default=False)
    # Whether Kubernetes has asked for the detach.
    leaving = models.BooleanField(default=False)
    attach_error = models.TextField(blank=True)
    detach_error = models.TextField(blank=True)
    # When we first saw its present `attached` and `leaving`.
    since = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "name"], name="one_row_per_pv_attachment")]
        indexes = [models.Index(fields=["cluster", "volume_name"], name="pv_attachment_volume")]


class Ingredient(Listed):
    """One of the objects that an app's definition or a route is put together from, as its provider's record."""

    # Its plural name in Kubernetes's API, such as deployments or endpointslices.
    kind = models.CharField(max_length=32)
    # What it is about, as NAMESPACE/NAME: itself, an autoscaler's workload, or a slice's Service.
    subject = models.CharField(max_length=511)
    record = models.TextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cluster", "kind", "namespace", "name"], name="one_row_per_ingredient")
        ]
        indexes = [models.Index(fields=["cluster", "subject"], name="ingredient_subject")]

    @classmethod
    def about(cls, cluster_id: int, kinds: Collection[str], subjects: Collection[str]) -> list[tuple[str, str, str]]:
        """The kind, subject and record of those about these subjects."""
        # The kind is checked here, since its index would have the database read every object of it.
        rows = cls.objects.filter(cluster=cluster_id, subject__in=among(subjects))
        return [row[:3] for row in sorted(rows.values_list("kind", "subject", "record", "name")) if row[0] in kinds]


class Outdated(models.Model):
    """A note that something must be derived again. These rows make no events, so the log cannot tell."""

    class What(models.TextChoices):
        # For routes.
        INGRESS = "ingress"
        SERVICE = "service"
        APP = "app"
        # For mounts. A volume is named by Cinder's id.
        CLAIM = "claim"
        VOLUME = "volume"

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
    what = models.CharField(max_length=8, choices=What)
    key = models.CharField(max_length=511)

    class Meta:
        verbose_name_plural = "outdated"
        constraints = [models.UniqueConstraint(fields=["cluster", "what", "key"], name="one_note_per_subject")]

    def __str__(self) -> str:
        return f"{self.what} {self.key}"

    @classmethod
    def take(cls, cluster_id: int, what: str, most: int) -> set[str]:
        """Remove some notes, and return their keys. Call it in the transaction that does what they ask."""
        notes = cls.objects.filter(cluster=cluster_id, what=what)
        if taken := dict(notes.order_by("key").values_list("key", "pk")[:most]):
            cls.objects.filter(pk__in=taken.values()).delete()
        return set(taken)
