"""How far the mirror has followed a Kubernetes cluster: for each kind, and for each object."""

from django.db import models

from console.models.clusters import Cluster


class Listing(models.Model):
    """One kind of one cluster."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="listings", db_index=False)
    # Its plural name in the API, such as pods.
    kind = models.CharField(max_length=32)
    # Every change up to this resource version is stored, so a watch begins here. Null until a list has been read.
    version = models.BigIntegerField(null=True)
    # When the last whole list was begun, and how many objects it had.
    listed_at = models.DateTimeField(null=True)
    size = models.PositiveIntegerField(default=0)
    # When its watch was last known to work. Null once that has failed.
    watched_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "kind"], name="one_listing_per_kind")]

    def __str__(self) -> str:
        return self.kind


class SeenObject(models.Model):
    """The version of an object that is stored. Nothing older, from a slow list or a late watch, replaces it."""

    listing = models.ForeignKey(Listing, models.CASCADE, related_name="seen", db_index=False, db_constraint=False)
    # NAMESPACE/NAME, or only the name.
    key = models.CharField(max_length=511)
    uid = models.CharField(max_length=64)
    version = models.BigIntegerField()
    # The controller of a ReplicaSet or Job, as KIND/NAME.
    owner = models.CharField(max_length=320, blank=True)
    # The row stays until the next list, since one that is under way may still have the object.
    deleted = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["listing", "key"], name="one_version_per_object")]

    def __str__(self) -> str:
        return self.key
