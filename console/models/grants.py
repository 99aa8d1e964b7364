"""A role on one cluster or one cloud, held by a user or by a group of the sign-in provider."""

from typing import cast

from django.db import models
from django.db.models import Q
from django.utils import timezone

from console.links import list_url
from console.models.base import Tracked
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.users import Role, User

MAX_GROUP_LENGTH = 255


class StoredGrant(Tracked):
    KIND = "grants"

    user = models.ForeignKey(User, models.CASCADE, null=True, blank=True, related_name="grants")
    group = models.CharField(max_length=MAX_GROUP_LENGTH, blank=True)
    role = models.CharField(max_length=16, choices=[(Role.OPERATOR.value, "operator")], default=Role.OPERATOR.value)
    cluster = models.ForeignKey(Cluster, models.CASCADE, null=True, blank=True, related_name="grants")
    cloud = models.ForeignKey(Cloud, models.CASCADE, null=True, blank=True, related_name="grants")
    granted_by = models.CharField(max_length=150, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        verbose_name = "grant"
        constraints = [
            models.CheckConstraint(name="grant_has_one_holder", condition=Q(user=None) ^ Q(group="")),
            # With no source it would hold everywhere.
            models.CheckConstraint(name="grant_has_one_source", condition=Q(cluster=None) ^ Q(cloud=None)),
            *(
                models.UniqueConstraint(
                    fields=[holder, source, "role"],
                    condition=~Q(**{holder: blank}),
                    name=f"one_{holder}_{source}_grant",
                )
                for holder, blank in (("user", None), ("group", ""))
                for source in ("cluster", "cloud")
            ),
        ]

    def __str__(self) -> str:
        return f"{self.role} on {self.place} for {self.holder}"

    def get_absolute_url(self) -> str:
        return list_url(self.KIND, id=self.pk)

    @property
    def source(self) -> Cluster | Cloud:
        return cast(Cluster | Cloud, self.cluster or self.cloud)

    @property
    def place(self) -> str:
        return f"the {'cluster' if self.cluster_id else 'cloud'} {self.source}"

    @property
    def holder(self) -> str:
        return self.user.username if self.user else f"the group {self.group}"


class Membership(models.Model):
    """A group that the sign-in provider named at a user's last sign-in."""

    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    group = models.CharField(max_length=MAX_GROUP_LENGTH, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "group"], name="one_membership_per_group")]

    def __str__(self) -> str:
        return self.group


def all_grants() -> models.QuerySet[StoredGrant]:
    """Every grant, with the rows that its name needs."""
    return StoredGrant.objects.select_related("user", "cluster", "cloud").order_by("pk")


def grants_of(user: User) -> models.QuerySet[StoredGrant]:
    """The user's own grants, and those of their groups."""
    groups = Membership.objects.filter(user=user).values("group")
    return all_grants().filter(Q(user=user) | Q(group__in=groups))


def held_by(user: User) -> list[tuple[str, int | None, int | None]]:
    """The role, cluster id and cloud id of each grant that adds to the user's role.

    It is read once for each `User` object. Every request loads its user afresh, so none acts on an ended grant.
    """
    if user.is_operator or not user.is_active:
        return []
    if user.held_grants is None:
        user.held_grants = list(grants_of(user).values_list("role", "cluster_id", "cloud_id"))
    return user.held_grants
