from django.utils import timezone

from console.findings import silencing
from console.jobs import job, on_tick
from console.models.silences import Silence
from console.queue import broker

_JOB = "moorage.expire_silences"


@on_tick
def wake_for_expired() -> None:
    if Silence.objects.filter(gone_at=None, ends_at__lte=timezone.now()).exists():
        broker.wake(_JOB, expires=1)


@job(_JOB, every=15)
def expire_silences() -> None:
    silencing.expire_silences()
