"""A change that somebody asked for, and how far it has got."""

from datetime import datetime
from typing import Literal

import msgspec
from django.db import models
from django.utils import timezone

from console.models.apps import App
from console.models.base import Tracked
from console.models.clouds import Cloud, Server, Volume
from console.models.clusters import Cluster
from console.models.nodes import Node
from console.models.snapshots import Snapshot
from console.vocabulary import Vocabulary

UNFINISHED = ("queued", "running", "needs_attention")
AWAITING_APPS = "well"
"""The key of a recovery's last step."""
OPERATION_FAILED = "operation_failed"
"""The kind of problem that a failed operation is. It has no finding."""


class Step(msgspec.Struct, omit_defaults=True):
    key: str
    label: str
    started_at: datetime
    state: Literal["running", "done", "failed"] = "running"
    note: str = ""
    finished_at: datetime | None = None
    sent_at: datetime | None = None
    """The recorded intent. It is written before the request, which may therefore have happened."""
    sends: int = 0
    reply: Literal["none", "accepted", "lost", "hung"] = "none"
    reply_error: str = ""
    request_id: str = ""
    seen_under_way: bool = False
    reference: str = ""
    """What the step must remember to recognise its own work later."""
    made: str = ""
    """The id of what it created."""
    unattended: float = 0
    """Seconds by which its turns came late, as when no worker ran. They use up none of its patience."""
    stoppable: bool = False
    """Whether a person may cancel the operation though this step has sent requests. They are not undone."""


class Operation(Tracked):
    KIND = "operations"
    QUIET = frozenset(
        {
            "next_step_at",
            "queued_at",
            "lease_token",
            "lease_until",
            "idempotency_key",
            "progress",
            "views",
            "awaits_sync",
        }
    )
    OPAQUE = frozenset({"params"})

    class Kind(models.TextChoices):
        """Names for code to compare with. The kinds that exist are those in `console.operations.registry`."""

        ATTACH = "attach"
        DETACH = "detach"
        MOVE = "move"
        CREATE = "create"
        DELETE = "delete"
        DEACTIVATE = "deactivate"
        DRAIN = "drain"
        REACTIVATE = "reactivate"
        MARK_GONE = "mark_gone", "Mark gone"
        EVACUATE = "evacuate"
        SCALE = "scale"
        RESTART = "restart"
        KILL = "kill"
        START = "start"
        STOP = "stop"
        REBOOT = "reboot"
        SNAPSHOT = "snapshot"
        RESTORE = "restore"
        EXTEND = "extend"
        DELETE_SNAPSHOT = "delete_snapshot", "Delete snapshot"
        RECOVER = "recover"
        ROLLOUT = "rollout"
        ROLLOUT_NODE = "rollout_node", "Rollout node"

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        SUCCEEDED = "succeeded"
        FAILED = "failed"
        NEEDS_ATTENTION = "needs_attention", "Needs attention"
        CANCELLED = "cancelled"

    kind = models.CharField(max_length=32)
    state = models.CharField(max_length=16, choices=State, default=State.QUEUED)
    title = models.CharField(max_length=255)
    requested_by = models.CharField(max_length=150)
    reason = models.TextField(blank=True)
    # What was asked, in the remote system's own ids. The links below are only for people and for claims.
    params = models.JSONField(default=dict)
    idempotency_key = models.CharField(max_length=64, blank=True, db_index=True)

    cloud = models.ForeignKey(Cloud, models.SET_NULL, null=True, related_name="operations")
    cluster = models.ForeignKey(Cluster, models.SET_NULL, null=True, related_name="operations")
    volume = models.ForeignKey(Volume, models.SET_NULL, null=True, related_name="operations")
    node = models.ForeignKey(Node, models.SET_NULL, null=True, related_name="operations")
    app = models.ForeignKey(App, models.SET_NULL, null=True, related_name="operations")
    snapshot = models.ForeignKey(Snapshot, models.SET_NULL, null=True, related_name="operations")
    source = models.ForeignKey(Server, models.SET_NULL, null=True, related_name="+")
    target = models.ForeignKey(Server, models.SET_NULL, null=True, related_name="+")
    parent = models.ForeignKey("self", models.SET_NULL, null=True, related_name="children")
    # Operations asked for together, of which a few run at a time.
    batch = models.CharField(max_length=32, blank=True, db_index=True)

    # The label of the latest step, which is as much of `progress` as the timeline needs.
    step = models.CharField(max_length=255, blank=True)
    progress = models.JSONField(default=list)
    # Nova's and Cinder's views at the last look.
    views = models.JSONField(default=dict)
    result = models.TextField(blank=True)
    error = models.TextField(blank=True)
    advice = models.TextField(blank=True)
    device = models.CharField(max_length=255, blank=True)
    request_id = models.CharField(max_length=64, blank=True)
    resolved_by = models.CharField(max_length=150, blank=True)

    created_at = models.DateTimeField(default=timezone.now)
    acted_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    # Null when finished, and while it waits for its turn.
    next_step_at = models.DateTimeField(null=True, db_index=True)
    # Its next turn is also due when a sync of its cluster ends.
    awaits_sync = models.BooleanField(default=False)
    queued_at = models.DateTimeField(null=True)
    lease_token = models.CharField(max_length=32, blank=True)
    lease_until = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["state"], name="operation_state")]

    def __str__(self) -> str:
        return self.title

    def get_kind_display(self) -> str:
        return self.kind.replace("_", " ").capitalize()

    def verb(self, words: Vocabulary) -> str:
        """Its kind, as the audit log and reports name it."""
        return words.own("action", self.kind, self.get_kind_display()).lower()

    @property
    def finished(self) -> bool:
        return self.state not in UNFINISHED

    @property
    def problem_kind(self) -> str:
        """What channels and silences call it if it has failed or needs attention: then, the kind of its finding."""
        if self.state == self.State.FAILED:
            return OPERATION_FAILED
        if self.cluster_id is None:
            return "volume_operation_stuck"
        return "app_operation_stuck" if self.app_id else "maintenance_stuck"

    @property
    def cancellable(self) -> bool:
        return not self.finished and (self.acted_at is None or self._is_stoppable)

    @property
    def _is_stoppable(self) -> bool:
        return {step.stoppable for step in self.steps if step.sent_at} == {True}

    @property
    def only_watches(self) -> bool:
        """An app's operation or a recovery whose requests are behind it, so that a person may stop its wait."""
        if self.kind == self.Kind.RECOVER:
            return not self.finished and any(step.key == AWAITING_APPS for step in self.steps)
        on_app = self.kind in (self.Kind.SCALE, self.Kind.RESTART, self.Kind.KILL)
        return on_app and not self.finished and any(step.state == "done" for step in self.steps[:1])

    @property
    def steps(self) -> list[Step]:
        return msgspec.convert(self.progress, list[Step])

    @property
    def latest(self) -> str:
        """Where it stands, in a sentence or two."""
        if self.error or self.result:
            return " ".join(filter(None, [self.error, self.result]))
        if self.progress:
            return f"{self.step}: {self.progress[-1].get('note', '')}"
        return "Waiting for a worker." if self.next_step_at else "Waiting for its turn."


class Claim(models.Model):
    """An unfinished operation's hold on one object."""

    operation = models.ForeignKey(Operation, models.CASCADE, related_name="claims")
    # A kind and an id, such as `volumes/12`. No id is given out twice, so this outlives a row that is deleted.
    subject = models.TextField(db_index=True)
    # How a refusal names the object.
    name = models.TextField()
    shared = models.BooleanField(default=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["subject"], condition=models.Q(shared=False), name="one_exclusive_claim")
        ]

    def __str__(self) -> str:
        return self.name


class Inspection(models.Model):
    """Nova's and Cinder's views of a volume that seems stuck, whoever began the change."""

    volume = models.OneToOneField(Volume, models.CASCADE, related_name="inspection")
    looked_at = models.DateTimeField()
    views = models.JSONField(default=dict)
    request_id = models.CharField(max_length=64, blank=True)
    error = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"Inspection of volume {self.volume_id}"
