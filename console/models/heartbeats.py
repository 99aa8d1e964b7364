from datetime import timedelta

from django.db import models
from django.utils import timezone

from console.db import clock

BEAT_EVERY = timedelta(seconds=5)
DEAD_AFTER = timedelta(seconds=30)
BACKUP = "backup"


class Heartbeat(models.Model):
    """When a part of the console itself was last alive: `beat`, `stream`, `sync worker` or `operations worker`.

    The row `backup` says when one was last made.
    """

    component = models.CharField(max_length=64, primary_key=True)
    seen_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.component

    @property
    def alive(self) -> bool:
        return clock.is_within(self.seen_at, DEAD_AFTER)


def beat_heart(component: str) -> None:
    Heartbeat.objects.bulk_create(
        [Heartbeat(component, timezone.now())],
        update_conflicts=True,
        unique_fields=["component"],
        update_fields=["seen_at"],
    )
