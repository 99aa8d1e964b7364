from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone

from console.models.base import Tracked
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.tones import tone_of


class Balancer(Tracked):
    """A Rackspace load balancer or an Octavia pool, bound to a cluster and a port."""

    KIND = "balancers"
    QUIET = frozenset(
        {"wanted", "managed", "checked_at", "failures", "next_round_at", "next_call_at", "lease_token", "lease_until"}
    )
    OPAQUE = frozenset({"members"})

    class State(models.TextChoices):
        WAITING = "waiting"
        IN_STEP = "in_step", "In step"
        CHANGING = "changing"
        BLOCKED = "blocked"
        FAILING = "failing"

    class AddressKind(models.TextChoices):
        INTERNAL = "internal"
        EXTERNAL = "external"

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="balancers")
    cloud = models.ForeignKey(Cloud, models.CASCADE, related_name="balancers")
    balancer_id = models.CharField(
        "balancer id", max_length=255, help_text="The id of a Rackspace load balancer, or of an Octavia pool."
    )
    port = models.PositiveIntegerField(
        validators=[MinValueValidator(1), MaxValueValidator(65_535)], help_text="The port on each node."
    )
    address_kind = models.CharField("node address", max_length=8, choices=AddressKind, default=AddressKind.INTERNAL)
    subnet_id = models.CharField(
        "subnet id", max_length=255, blank=True, help_text="For new Octavia members, instead of the cloud's."
    )
    member_limit = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1)],
        help_text="The most members that it may have, others included. Blank means 25 on Rackspace, else no limit.",
    )
    paused = models.BooleanField(default=False, help_text="Leave the members as they are.")

    # What the cloud said at the last round.
    name = models.CharField(max_length=255, blank=True, editable=False)
    status = models.CharField(max_length=32, blank=True, editable=False)
    # [{"address", "port", "status", "ours"}]
    members = models.JSONField(default=list, editable=False)
    checked_at = models.DateTimeField(null=True, editable=False)

    state = models.CharField(max_length=16, choices=State, default=State.WAITING, editable=False)
    message = models.TextField(blank=True, editable=False)
    out_of_step_since = models.DateTimeField(null=True, editable=False)
    # [[address, port], ...]: the ready nodes at the last round, and the members that are ours to remove.
    wanted = models.JSONField(default=list, editable=False)
    managed = models.JSONField(default=list, editable=False)

    failures = models.PositiveIntegerField(default=0, editable=False)
    # A round looks at the nodes, which is cheap. It calls the cloud if they have changed, or at the second time.
    next_round_at = models.DateTimeField(default=timezone.now, editable=False)
    next_call_at = models.DateTimeField(default=timezone.now, editable=False)
    lease_token = models.CharField(max_length=32, blank=True, editable=False)
    lease_until = models.DateTimeField(null=True, editable=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cloud", "balancer_id", "port"], name="one_binding_per_balancer_port")
        ]

    def __str__(self) -> str:
        return f"{self.name or self.balancer_id}:{self.port}"

    @property
    def condition(self) -> str:
        return "paused" if self.paused else self.state

    @property
    def tone(self) -> str:
        return tone_of(self.condition)
