"""Routes, as derived from tasks by `console.routes.derivation`, or from Ingresses by `console.routes.ingresses`."""

from datetime import timedelta
from typing import NamedTuple

from django.db import models

from console.db import clock
from console.models.base import JSONText, Tracked
from console.models.clusters import Cluster
from console.models.tokens import Token
from console.tones import tone_of


class Member(NamedTuple):
    """A task that serves a route, or asks to and is left out."""

    task_pk: int
    """0 for an address of a Service that is no known pod's."""
    task_id: str
    app: str
    healthy: bool | None
    node_pk: int | None
    node: str | None
    url: str | None = None
    weight: int | None = None
    reason: str | None = None
    sentence: str | None = None
    agent_state: str | None = None
    """Set while Mesos has no contact with its agent, so that the task is only as last seen."""


class RoutePool(models.Model):
    """The members that the routes of a pool have in common. Kept once, since hundreds of apps may share them."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
    service = models.CharField(max_length=64)
    backends = JSONText(default=list)
    left_out = JSONText(default=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "service"], name="one_pool_per_service")]

    def __str__(self) -> str:
        return self.service


class Route(Tracked):
    """One app, or one named segment of it. It outlives its backends, so that it can say what became of them."""

    KIND = "routes"
    QUIET = frozenset({"digest", "matchers", "claims", "pools", "pooled", "expires_at", "shared_pool_id"})
    OPAQUE = frozenset({"backends", "left_out"})

    class State(models.TextChoices):
        SERVING = "serving"
        DOUBTFUL = "doubtful"  # published, but Mesos has lost contact with the agents of all its backends
        DOWN = "down"  # it has lost all its backends, or has only unhealthy tasks
        UNROUTED = "unrouted"  # it never had one
        UNKNOWN = "unknown"  # an Ingress's, while Services or EndpointSlices cannot be read

    class Origin(models.TextChoices):
        LABELS = "labels"  # derived from its tasks, and published to Traefik
        INGRESS = "ingress"  # the cluster's own, which its controller serves. It is only shown.

    PUBLISHED = (State.SERVING, State.DOUBTFUL)

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="routes", db_index=False)
    origin = models.CharField(max_length=8, choices=Origin, default=Origin.LABELS)
    # The Ingress that asks for it, as NAMESPACE/NAME, and the Service and port that it leads to.
    ingress = models.CharField(max_length=511, blank=True)
    service = models.CharField(max_length=511, blank=True)
    service_port = models.CharField(max_length=64, blank=True)
    app = models.CharField(max_length=255)
    segment = models.CharField(max_length=255, blank=True)
    name = models.CharField(max_length=255)
    # Its name in Traefik's dashboard, logs and metrics.
    router = models.CharField(max_length=64)
    state = models.CharField(max_length=16, choices=State)
    state_since = models.DateTimeField()
    backend_count = models.PositiveIntegerField(default=0)
    left_out_count = models.PositiveIntegerField(default=0)
    # The backends on agents that Mesos has lost contact with.
    doubtful_count = models.PositiveIntegerField(default=0)
    # Whether it has problems, disputed labels, clashes or several frameworks: findings read no other.
    faulty = models.BooleanField(default=False)
    # " a.example.com b.example.com ", or blank if the rule takes any host or a pattern of them.
    hosts = models.TextField(blank=True)
    # In 1.x syntax. Blank if no task has ever given a usable one.
    rule = models.TextField(blank=True)
    priority = models.BigIntegerField(null=True)
    # For an Ingress, its class.
    entry_points = JSONText(default=list)
    pass_host_header = models.BooleanField(default=True)
    # Their kinds alone, since options hold password hashes.
    middlewares = JSONText(default=list)
    # For an Ingress, [[host, path, path type]].
    matchers = JSONText(default=list)
    claims = models.TextField(blank=True)
    pool = models.CharField(max_length=255, blank=True)
    # An Ingress's route has here the apps behind its Service, if several. It is `pooled` unless one known app has all.
    pools = JSONText(default=list)
    pooled = models.BooleanField(default=False)
    # [{"label": ..., "message": ..., "blocking": ...}, ...]
    problems = JSONText(default=list)
    disputed = JSONText(default=list)
    # [[row, name], ...] if its app's tasks come from several, and no label says that they are meant to share it.
    frameworks = JSONText(default=list)
    # Routes that ask for the same requests and do not lose to this one: [{"id": ..., "name": ..., "tie": ...}, ...]
    clashes = JSONText(default=list)
    digest = models.BigIntegerField(null=True)
    # Set while the app has no task at all: when to stop expecting it back.
    expires_at = models.DateTimeField(null=True)
    # Whether the last of those tasks was killed or finished, rather than failed or lost.
    stopped = models.BooleanField(default=False)
    gone_at = models.DateTimeField(null=True)
    shared_pool = models.ForeignKey(RoutePool, models.SET_NULL, null=True, related_name="routes")
    # Lists of `Member`s, less the other apps' in `shared_pool`. They are rewritten whenever one of them changes.
    backends = JSONText(default=list)
    left_out = JSONText(default=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "app", "segment"], name="one_route_per_segment")]
        indexes = [
            models.Index(fields=["name", "gone_at"], name="route_name"),
            models.Index(fields=["state", "gone_at"], name="route_state"),
            models.Index(fields=["cluster", "ingress"], condition=models.Q(origin="ingress"), name="route_ingress"),
            models.Index(fields=["cluster", "service"], condition=models.Q(origin="ingress"), name="route_service"),
            models.Index(fields=["cluster"], condition=models.Q(faulty=True), name="route_faulty"),
            models.Index(fields=["cluster"], condition=models.Q(pooled=True), name="route_pooled"),
            models.Index(fields=["expires_at"], condition=models.Q(expires_at__isnull=False), name="route_expiry"),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def is_ingress(self) -> bool:
        return self.origin == Route.Origin.INGRESS

    @property
    def serving_members(self) -> list[Member]:
        return [Member(*row) for row in (self._pool() or self).backends]

    @property
    def own_members(self) -> list[Member]:
        """Its own app's backends. This makes no query."""
        return [member for row in self.backends if (member := Member(*row)).app == self.app]

    @property
    def left_out_members(self) -> list[Member]:
        pool = self._pool()
        return [Member(*row) for row in self.left_out + (pool.left_out if pool else [])]

    def _pool(self) -> RoutePool | None:
        try:
            return self.shared_pool
        except RoutePool.DoesNotExist:  # dissolved since this row was read
            return None

    @property
    def is_published(self) -> bool:
        return self.state in self.PUBLISHED

    @property
    def condition(self) -> str:
        """Its state in a word or two for people."""
        if self.gone_at:
            return "gone"
        return "partly doubtful" if self.doubtful_count and self.state == Route.State.SERVING else self.state

    @property
    def tone(self) -> str:
        return tone_of(self.condition)


class PublishedRoute(models.Model):
    """A route's or a pool's part of each Traefik document. It holds password hashes, so only the endpoint reads it."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
    router = models.CharField(max_length=64)
    holds_secrets = models.BooleanField(default=False)
    traefik_2 = models.TextField()
    traefik_3 = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "router"], name="one_publication_per_router")]

    def __str__(self) -> str:
        return self.router


class RoutingStatus(models.Model):
    """How far a cluster's routes have followed its tasks, and when Traefik last fetched them."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True, related_name="routing")
    # Routes reflect every event up to this version. Null means that all of them must be derived again.
    version = models.BigIntegerField(null=True)
    # The settings and release that they were derived with.
    basis = models.TextField(blank=True)
    # Until the first derivation is whole there is no document to serve.
    ready = models.BooleanField(default=False)
    fetched_at = models.DateTimeField(null=True)
    fetched_by = models.CharField(max_length=255, blank=True)
    # How many routes that token was not allowed to see.
    fetched_without = models.PositiveIntegerField(default=0)
    fetched_version = models.PositiveSmallIntegerField(null=True)
    # The link outlives its token, which is how we know that Traefik's was removed.
    fetched_token = models.ForeignKey(
        Token, models.DO_NOTHING, null=True, related_name="+", db_constraint=False, db_index=False
    )
    # When Traefik was last turned away with a token that we know, and why.
    refused_at = models.DateTimeField(null=True)
    refusal = models.TextField(blank=True)

    class Meta:
        verbose_name_plural = "routing statuses"

    def __str__(self) -> str:
        return f"Routing of cluster {self.cluster_id}"

    @property
    def fetched_lately(self) -> bool:
        """A fetch makes no event, so an open page that counted the seconds since would soon mislead."""
        return clock.is_within(self.fetched_at, timedelta(minutes=1))
