"""The mirror of a cloud's volume snapshots."""

from django.db import models

from console.models.clouds import Cloud, Mirrored, Volume


class Snapshot(Mirrored):
    KIND = "snapshots"

    cloud = models.ForeignKey(Cloud, models.CASCADE, related_name="snapshots")
    snapshot_id = models.CharField(max_length=255)
    volume = models.ForeignKey(Volume, models.SET_NULL, null=True, related_name="snapshots")
    # The cloud's id is kept apart, since the volume may not be mirrored.
    volume_ref = models.CharField("volume id", max_length=255, blank=True)
    size = models.PositiveIntegerField(default=0)
    description = models.CharField(max_length=255, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cloud", "snapshot_id"], name="one_row_per_snapshot")]
        indexes = [models.Index(fields=["name"])]

    def __str__(self) -> str:
        return self.name or self.snapshot_id
