from django.db import models

from console.models.clusters import Cluster


class UsageSample(models.Model):
    """A cluster's size and use at one moment. Memory is in MB."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="usage_samples", db_index=False)
    at = models.DateTimeField()
    cpus = models.FloatField()
    used_cpus = models.FloatField()
    mem = models.FloatField()
    used_mem = models.FloatField()

    class Meta:
        indexes = [models.Index(fields=["cluster", "at"], name="usage_cluster_at")]

    def __str__(self) -> str:
        return f"Usage at {self.at:%Y-%m-%d %H:%M}"

    @property
    def free_cpus(self) -> float:
        return max(self.cpus - self.used_cpus, 0)

    @property
    def free_mem(self) -> float:
        return max(self.mem - self.used_mem, 0)


class StoredCapacity(models.Model):
    """A large cluster's `console.reports.capacity_summary.Summary`, as JSON."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, related_name="+")
    at = models.DateTimeField()
    # The release, and how many agents were in each state. The summary is of no use once those differ.
    basis = models.TextField()
    summary = models.TextField()

    def __str__(self) -> str:
        return f"Capacity at {self.at:%Y-%m-%d %H:%M}"
