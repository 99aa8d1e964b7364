"""The last step of a recovery, which waits until its apps are well."""

from collections.abc import Mapping

from console.models.apps import App
from console.models.clusters import Cluster
from console.models.operations import AWAITING_APPS, Step
from console.operations.timing import TIMING
from console.operations.turns import Failed, Turn, since
from console.operations.watching import require_recent
from console.recovery.following import not_arrived
from console.schedulers.fencing import AppWatch
from console.schedulers.recovery_orders import AppOrder, Orders
from console.schedulers.registry import scheduler_of
from console.words import counted, some_of


def await_apps(turn: Turn, orders: Orders, hopeless: Mapping[int, str]) -> str:
    """Raise `Failed`, with each app that is not well and why, unless all become so.

    `hopeless` says, by an app's row, why it is no use to wait for it.
    """
    return turn.perform(_AwaitApps(turn, orders, hopeless))


class _AwaitApps(AppWatch):
    key, label = AWAITING_APPS, "Wait until its apps are well"

    def __init__(self, turn: Turn, orders: Orders, hopeless: Mapping[int, str]) -> None:
        super().__init__(turn, orders)
        self._hopeless = hopeless

    def prepare(self, step: Step) -> str:
        awaited = [app for app in self.orders.apps if app.awaited]
        if not awaited:
            return "No app that was well depended on it."
        troubles = self.look(step, awaited, self.orders.routes)
        lacking = not_arrived(self.turn, self.orders)
        for app in App.objects.filter(pk__in=lacking.keys() & {app.pk for app in awaited}).order_by("name"):
            troubles[app] = " ".join([troubles.get(app, f"{app} lacks a volume."), *lacking[app.pk]])
        hoped_for = {app: why for app, why in troubles.items() if app.pk not in self._hopeless}
        if hoped_for and since(step.started_at) < TIMING.deadline:
            scheduler_of(self.cluster).fencing.hurry(self.turn, step, hoped_for)
            raise self.wait(step, _some(list(hoped_for.values())))
        require_recent(self.cluster, step)
        if troubles:
            reasons = [f"{why} {self._hopeless.get(app.pk, '')}".strip() for app, why in troubles.items()]
            raise Failed(f"Not well again: {some_of([str(app) for app in troubles], 10)}. {_some(reasons, 10)}")
        return _all_well(self.cluster, awaited, self.orders.routes)


def _some(sentences: list[str], most: int = 3) -> str:
    more = len(sentences) - most
    return " ".join(sentences[:most]) + (f" And {counted(more, 'more app')}." if more > 0 else "")


def _all_well(cluster: Cluster, awaited: list[AppOrder], route_pks: list[int]) -> str:
    """An app that has been stopped or removed meanwhile is not called available."""
    running = set(cluster.apps.filter(pk__in=[app.pk for app in awaited], available__gt=0).values_list("pk", flat=True))
    if not (names := [app.name for app in awaited if app.pk in running]):
        return "None of its apps is wanted any more."
    routes = cluster.routes.filter(pk__in=route_pks, app__in=names).count()
    serving = f", and {counted(routes, 'route')} {'serves' if routes == 1 else 'serve'}" if routes else ""
    return f"Available again: {some_of(names)}{serving}."
