"""A rollout: the same work on many nodes of a cluster, a few at a time, within what their apps can spare."""

from django.db import models
from django.utils import timezone

from console.models.apps import App
from console.models.base import Tracked
from console.models.clusters import Cluster
from console.models.nodes import Node
from console.models.operations import Operation
from console.tones import tone_of, work_word


class Rollout(Tracked):
    """Its `operation` drives it, and starts a child operation for each node whose turn has come."""

    KIND = "rollouts"
    # What it waits for changes at every step of every node, and would bury the rest of its history.
    QUIET = frozenset({"resumes_until", "waiting_for", "may_lose_data"})

    class Action(models.TextChoices):
        DRAIN = "drain", "Drain"
        REBOOT = "reboot", "Reboot"
        HOOK = "hook", "Hook"

    class State(models.TextChoices):
        RUNNING = "running"
        PAUSED = "paused"
        CANCELLING = "cancelling"
        SUCCEEDED = "succeeded"
        CANCELLED = "cancelled"

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="rollouts")
    operation = models.OneToOneField(Operation, models.CASCADE, related_name="rollout")
    action = models.CharField(max_length=16, choices=Action)
    at_once = models.PositiveIntegerField()
    # The apps that may go below their minimums.
    accepted = models.ManyToManyField(App, related_name="+")
    # The names of the apps whose pods may be evicted though that loses data, or though nothing replaces them.
    may_lose_data = models.JSONField(default=list)
    state = models.CharField(max_length=16, choices=State, default=State.RUNNING)
    # Sentences. Never blank until it has ended.
    waiting_for = models.TextField(blank=True)
    # Why it is paused, or who is cancelling it.
    pause_reason = models.TextField(blank=True)
    # Blank if it paused itself.
    paused_by = models.CharField(max_length=150, blank=True)
    # Set while it is paused only for a stale source: until when it goes on by itself if that is fresh again.
    resumes_until = models.DateTimeField(null=True)
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"Rollout {self.pk}"

    @property
    def finished(self) -> bool:
        return self.finished_at is not None

    @property
    def tone(self) -> str:
        return tone_of(work_word(self.state))


class RolloutNode(models.Model):
    """One node's place in a rollout."""

    class State(models.TextChoices):
        WAITING = "waiting"
        WORKING = "working"
        DONE = "done"
        FAILED = "failed"
        SKIPPED = "skipped"

    rollout = models.ForeignKey(Rollout, models.CASCADE, related_name="members")
    # Null once the node's row is deleted, or merged into another. Its name and zone are as at the start.
    node = models.ForeignKey(Node, models.SET_NULL, null=True, related_name="+")
    name = models.CharField(max_length=255)
    zone = models.CharField(max_length=255, blank=True)
    state = models.CharField(max_length=16, choices=State, default=State.WAITING)
    # Why it waits, failed or was skipped. Blank for one that only awaits its turn.
    note = models.TextField(blank=True)
    # Its latest try.
    operation = models.ForeignKey(Operation, models.SET_NULL, null=True, related_name="+")
    # Whether its latest try ended with it out of service, though it was in service before.
    left_out = models.BooleanField(default=False)
    # Whether the reboot or the hook is behind it, so that another try does not repeat that.
    action_done = models.BooleanField(default=False)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["rollout", "state"], name="rollout_member_state")]

    def __str__(self) -> str:
        return self.name
