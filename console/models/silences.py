from django.db import models
from django.utils import timezone

from console.models.apps import App
from console.models.base import Tracked
from console.models.clusters import Cluster
from console.models.nodes import Node


class Silence(Tracked):
    """Keeps the findings that match all that it names from being sent, for a time. They stay visible."""

    KIND = "silences"

    cluster = models.ForeignKey(Cluster, models.CASCADE, null=True, related_name="silences")
    kind = models.CharField(max_length=64, blank=True)
    node = models.ForeignKey(Node, models.CASCADE, null=True, related_name="silences")
    app = models.ForeignKey(App, models.CASCADE, null=True, related_name="silences")

    ends_at = models.DateTimeField()
    reason = models.TextField()
    author = models.CharField(max_length=150)
    created_at = models.DateTimeField(default=timezone.now)
