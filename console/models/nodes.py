from datetime import datetime

from django.db import models
from django.utils import timezone

from console.models.base import Scope, Tracked
from console.models.clouds import Server
from console.models.clusters import Cluster

DELETED_STATUSES = ("DELETED", "SOFT_DELETED")
"""Those of a server that is deleted, though Nova may go on listing it."""
OUT_OF_SERVICE = ("deactivated", "draining", "drained")
"""The states of an agent that is in contact, but takes no new tasks."""


class Node(Tracked):
    """One host. `gone_at` means retired or excluded; if the host comes back, so does its row."""

    KIND = "nodes"
    QUIET = frozenset({"heartbeat_at", "look_up_after"})

    class Ready(models.TextChoices):
        TRUE = "true", "ready"
        FALSE = "false", "not ready"
        UNKNOWN = "unknown", "unknown"

    class Match(models.TextChoices):
        PINNED = "pinned"
        ID = "id"
        ADDRESS = "address"
        NAME = "name"
        AMBIGUOUS = "ambiguous"

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="nodes")
    name = models.CharField(max_length=255)
    created_at = models.DateTimeField(default=timezone.now)

    # What its sources say.
    from_mesos = models.BooleanField(default=False)
    from_cloud = models.BooleanField(default=False)
    static_name = models.CharField(max_length=255, blank=True)
    registered_name = models.CharField(max_length=255, blank=True)
    recorded_server_id = models.CharField(max_length=255, blank=True)
    heartbeat_at = models.DateTimeField(null=True)
    # The host's own last word: {"address", "cpus", "mem", "problem"}.
    report = models.JSONField(null=True)
    dns_address = models.CharField(max_length=45, blank=True)
    look_up_after = models.DateTimeField(null=True)

    # What follows from that.
    address = models.CharField(max_length=45, blank=True)
    external_address = models.CharField(max_length=45, blank=True)
    zone = models.CharField(max_length=255, blank=True)
    cpus = models.FloatField(default=0)
    mem = models.FloatField(default=0)
    has_kubelet = models.BooleanField(default=False)
    # The state of its healthiest agent. A drained node is ready, but its agent is not "active".
    agent_state = models.CharField(max_length=16, blank=True)
    agent_state_since = models.DateTimeField(null=True)

    server = models.OneToOneField(Server, models.SET_NULL, null=True, related_name="node")
    match = models.CharField(max_length=16, choices=Match, blank=True)
    match_reason = models.CharField(max_length=255, blank=True)
    # Why the server may not be this host. Nothing is done through such a link.
    match_doubt = models.CharField(max_length=255, blank=True)

    ready = models.CharField(max_length=8, choices=Ready, default=Ready.UNKNOWN)
    ready_reason = models.CharField(max_length=255, blank=True)
    # When it last became ready, or stopped being so.
    ready_since = models.DateTimeField(null=True)
    last_ready_at = models.DateTimeField(null=True)

    # How its source confirms that it is gone. Only a node with this is ever retired by itself.
    retire_reason = models.CharField(max_length=255, blank=True)
    retirement_approved = models.BooleanField(default=False)
    excluded = models.BooleanField(default=False)
    gone_reason = models.CharField(max_length=255, blank=True)
    gone_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "name"], name="one_node_per_name")]
        indexes = [
            models.Index(fields=["name"], name="node_name"),
            models.Index(fields=["cluster", "registered_name"], name="node_registration"),
            models.Index(fields=["cluster", "ready"], name="node_readiness"),
        ]

    def __str__(self) -> str:
        return self.name

    def scope(self) -> Scope:
        return Scope(cluster_id=self.cluster_id, node_id=self.pk)

    @property
    def trusted_server(self) -> Server | None:
        """Its server, unless the match is in doubt. Whatever acts on a node's server goes through this."""
        return None if self.match_doubt else self.server

    @property
    def sources(self) -> list[str]:
        claims = {
            "mesos": self.from_mesos,
            "cloud": self.from_cloud,
            "static": self.static_name,
            "registration": self.registered_name,
        }
        return [source for source, claimed in claims.items() if claimed]

    @property
    def condition(self) -> str:
        """Its state in a word or two."""
        if self.gone_at:
            return "excluded" if self.excluded else "retired"
        if self.ready == Node.Ready.TRUE and self.agent_state in OUT_OF_SERVICE:
            return self.agent_state
        return self.get_ready_display()

    @property
    def condition_since(self) -> datetime | None:
        return self.gone_at or (self.agent_state_since if self.condition == self.agent_state else self.ready_since)


class NodeTimers(models.Model):
    """Since when the console has been able to judge a cluster's nodes. Time before that counts against none of them."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, related_name="node_timers")
    monitored_at = models.DateTimeField(null=True)
    listening_since = models.DateTimeField(null=True)
    # Null while Mesos or the cloud cannot be reached.
    in_touch_since = models.DateTimeField(null=True)
    # When the nodes were last worked out, and the newest event then.
    planned_at = models.DateTimeField(null=True)
    planned_version = models.BigIntegerField(default=0)

    class Meta:
        verbose_name_plural = "node timers"

    def __str__(self) -> str:
        return f"Timers of cluster {self.cluster_id}"
