"""API tokens, and the replies kept for requests that carried an idempotency key."""

from django.db import models
from django.utils import timezone

from console.errors import Forbidden
from console.links import row_url
from console.models.base import Scope, Tracked
from console.models.clusters import Cluster
from console.models.grants import held_by
from console.models.users import Role, User, role_allows


class TokenScope(models.TextChoices):
    """What a token may do. It can never do more than its user's present role allows."""

    FULL = "full", "Everything that its user may do"
    OPERATOR = "operator", "At most what an operator may do"
    VIEWER = "viewer", "Read only"
    ROUTES = "routes", "Only the Traefik and Prometheus documents"
    REGISTER = "register", "Only node registration and heartbeats"
    METRICS = "metrics", "Only /metrics and /healthz/freshness"


SINGLE_PURPOSE = frozenset({TokenScope.ROUTES, TokenScope.REGISTER, TokenScope.METRICS})


class Token(Tracked):
    KIND = "tokens"
    QUIET = frozenset({"last_used_at"})
    OPAQUE = frozenset({"digest"})

    # None for a cluster's own token, which has the scope routes: its Traefik must outlast whoever set it up.
    user = models.ForeignKey(User, models.CASCADE, null=True, blank=True, related_name="tokens")
    made_by = models.CharField(max_length=255, blank=True, editable=False)
    # An admin gave it to a viewer. Any other token with the scope routes needs its user to stay an operator.
    given_to_viewer = models.BooleanField(default=False, editable=False)
    name = models.CharField(max_length=100, blank=True)
    # The token's first characters, by which a person can tell which one a file holds.
    prefix = models.CharField(max_length=16, editable=False)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    scope_name = models.CharField("scope", max_length=16, choices=TokenScope, default=TokenScope.FULL)
    cluster = models.ForeignKey(Cluster, models.CASCADE, null=True, blank=True, related_name="tokens")
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    expires_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, editable=False)
    # Right to within a minute.
    last_used_at = models.DateTimeField(null=True, editable=False)

    def __str__(self) -> str:
        return self.name or self.prefix

    def get_absolute_url(self) -> str:
        return row_url("clusters", self.cluster.name, "routing") if self.cluster and not self.user_id else "/account/"

    def scope(self) -> Scope:
        return Scope()

    @property
    def label(self) -> str:
        """Its name and its prefix, since names repeat."""
        return f"{self.name} ({self.prefix})" if self.name else self.prefix

    @property
    def state(self) -> str:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at and self.expires_at <= timezone.now() else "active"

    @property
    def refusal(self) -> str:
        """Why it no longer works, or "" if it does."""
        if self.state != "active":
            return "The token has expired." if self.state == "expired" else "The token was revoked."
        if self.user is None:
            return ""
        if not self.user.is_active:
            return "The token's user is disabled."
        if self.scope_name == TokenScope.ROUTES and not (self.user.is_operator or self.given_to_viewer or self.grants):
            of = f" of {self.cluster}" if self.cluster else ""
            return f"The token reads password hashes, and its user is no longer an operator{of}."
        return ""

    @property
    def grants(self) -> list[tuple[str, int | None, int | None]]:
        """Those of its user's present grants that its scope and its cluster let through."""
        if self.user is None or self.scope_name in (TokenScope.VIEWER, TokenScope.METRICS):
            return []
        if self.cluster_id:
            return [grant for grant in held_by(self.user) if grant[1] == self.cluster_id]
        # Tied to no cluster, these scopes reach every one.
        return [] if self.scope_name in SINGLE_PURPOSE else held_by(self.user)

    @property
    def owner(self) -> str:
        return self.user.username if self.user else f"the cluster {self.cluster}"

    @property
    def person(self) -> User:
        """Its user, for calls that a cluster's own token cannot make."""
        if self.user is None:
            raise Forbidden("This token is a cluster's, and reads only its Traefik and Prometheus documents.")
        return self.user

    @property
    def role(self) -> str:
        """Its user's role, or the lower one that its scope names. Grants come on top of it."""
        if self.user is None:
            return Role.VIEWER
        if self.scope_name in Role.values and role_allows(self.user.role, self.scope_name):
            return self.scope_name
        return self.user.role


class IdempotentRequest(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    key = models.CharField(max_length=255)
    # Keyed, since a body may hold a password.
    fingerprint = models.CharField(max_length=64)
    at = models.DateTimeField(default=timezone.now, db_index=True)
    # Null until the first request has been answered.
    status = models.PositiveSmallIntegerField(null=True)
    reply = models.JSONField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "key"], name="one_request_per_key")]

    def __str__(self) -> str:
        return self.key
