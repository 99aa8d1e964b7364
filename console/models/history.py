"""What changed, who asked for it, and what people wrote down. These outlive their subjects, so no foreign keys."""

from django.db import models
from django.utils import timezone

from console.models.base import Tracked

SIGN_IN, FAILED_SIGN_IN = "sign in", "failed sign-in"
READ_FILE, DOWNLOAD_FILE, READ_CONSOLE_LOG = "read file", "download file", "read console log"
READ_LOG, DOWNLOAD_LOG = "read log", "download log"
ACCESS_ACTIONS = (SIGN_IN, FAILED_SIGN_IN, READ_FILE, DOWNLOAD_FILE, READ_CONSOLE_LOG, READ_LOG, DOWNLOAD_LOG)
"""The audit's actions that change nothing. They are for admins, and stay out of the timeline."""


class Event(models.Model):
    """One change to one row. Versions become visible in order; see `console.history.changes.writing`."""

    class Type(models.TextChoices):
        ADDED = "ADDED"
        MODIFIED = "MODIFIED"
        DELETED = "DELETED"

    version = models.BigAutoField(primary_key=True)
    at = models.DateTimeField(default=timezone.now)
    type = models.CharField(max_length=8, choices=Type)
    kind = models.CharField(max_length=64)
    object_id = models.BigIntegerField()
    name = models.CharField(max_length=255)
    # {column: [before, after]}, or {column: null} for an opaque one. Empty for ADDED; every column for DELETED.
    # Undoing a row's later events gives the row as it was at any version.
    changes = models.JSONField(default=dict)
    actor = models.CharField(max_length=150, blank=True)
    cluster_id = models.BigIntegerField(null=True)
    cloud_id = models.BigIntegerField(null=True)
    node_id = models.BigIntegerField(null=True)
    sync_run_id = models.BigIntegerField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["at"], name="event_at"),
            models.Index(fields=["kind", "object_id"], name="event_object"),
            models.Index(fields=["node_id"], name="event_node"),
        ]

    def __str__(self) -> str:
        return f"{self.type} {self.kind} {self.name}"


class AuditEntry(models.Model):
    """Who asked for what. It never expires."""

    at = models.DateTimeField(default=timezone.now, db_index=True)
    actor = models.CharField(max_length=150)
    via = models.CharField(max_length=16)
    action = models.CharField(max_length=64)
    kind = models.CharField(max_length=64, blank=True)
    object_id = models.BigIntegerField(null=True)
    name = models.CharField(max_length=255, blank=True)
    detail = models.TextField(blank=True)
    # {field: [before, after]}, or {field: null} for a secret.
    changes = models.JSONField(default=dict)
    token = models.CharField(max_length=128, blank=True)
    address = models.CharField(max_length=64, blank=True)
    # The names as they were then. The ids find the entry after a rename.
    cluster = models.CharField(max_length=255, blank=True)
    cloud = models.CharField(max_length=255, blank=True)
    cluster_id = models.BigIntegerField(null=True)
    cloud_id = models.BigIntegerField(null=True)
    # How many failed sign-ins it stands for. It grows until its hour ends.
    count = models.PositiveIntegerField(default=1)

    class Meta:
        verbose_name_plural = "audit entries"
        indexes = [models.Index(fields=["kind", "object_id"], name="audit_object")]

    def __str__(self) -> str:
        return f"{self.actor}: {self.action} {self.name}"

    def get_absolute_url(self) -> str:
        return f"/audit/{self.pk}/"


class Note(Tracked):
    """What an operator wrote on an object's page."""

    KIND = "notes"
    PRIVATE_KINDS = frozenset({"channels", "grants", "tokens"})
    """Subjects that only admins may read. Everyone reads a note's events, so those of such a note hold no text."""

    at = models.DateTimeField(default=timezone.now)
    author = models.CharField(max_length=150)
    kind = models.CharField(max_length=64)
    object_id = models.BigIntegerField()
    text = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["kind", "object_id"], name="note_object")]

    def __str__(self) -> str:
        return "A note for admins" if self.kind in self.PRIVATE_KINDS else self.text[:60]

    @property
    def OPAQUE(self) -> frozenset[str]:  # type: ignore[override]
        return frozenset({"text"} if self.kind in self.PRIVATE_KINDS else ())

    def get_absolute_url(self) -> str:
        return f"/go/{self.kind}/{self.object_id}/#notes"
