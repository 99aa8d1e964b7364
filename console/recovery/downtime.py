"""How long each app of a recovery was down, as the event log tells it."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from django.utils import timezone

from console.models.apps import App
from console.models.history import Event
from console.models.operations import Operation
from console.schedulers.recovery_orders import Outage, orders_of


def availability(app_pks: Collection[int], since: datetime) -> dict[int, list[tuple[datetime, int]]]:
    """For each app, the times at which its count of available instances changed, each with the count until then."""
    events = Event.objects.filter(kind=App.KIND, object_id__in=app_pks, at__gte=since)
    history = defaultdict(list)
    for pk, at, changed in events.order_by("version").values_list("object_id", "at", "changes"):
        if changed.get("available"):
            history[pk].append((at, changed["available"][0]))
    return history


def outages(operation: Operation) -> dict[int, Outage]:
    """By an app's row: from when the node was last seen well until now, or until the recovery ended."""
    orders = orders_of(operation)
    if orders.outages is not None:
        return orders.outages
    had, now = {app.pk: app.had for app in orders.apps}, timezone.now()
    history, found = availability(had, orders.lost_at), {}
    for pk, available, wanted in App.objects.filter(pk__in=had).values_list("pk", "available", "wanted"):
        due, began = had[pk] if wanted is None else min(had[pk], wanted), orders.lost_at
        outage = found[pk] = Outage(is_over=available >= due)
        for until, count in [*history[pk], (now, available)]:
            seconds, began = max((until - began).total_seconds(), 0), until
            outage.short += seconds if count < due else 0
            outage.down += seconds if due and not count else 0
    return found


def duration(seconds: float) -> str:
    minutes, rest = divmod(max(round(seconds), 1), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours:,} h {minutes} min" if hours else f"{minutes} min {rest} s" if minutes else f"{rest} s"
