"""Says where one task is routed, or why not."""

from dataclasses import dataclass

from console.models.mesos import Task
from console.models.routes import Member, Route
from console.routes import ingresses
from console.routes.impact import routes_of_task
from console.routes.inputs import read_inputs
from console.words import some_of
from providers.formats.traefik.derive import NOT_RUNNING, derive, label_warnings
from providers.formats.traefik.problems import Problem
from providers.formats.traefik.prometheus import TargetGroup, task_target


@dataclass(frozen=True)
class Explanation:
    places: list[tuple[Route, Member | None]]
    """The task's part in each route of its app or pool."""
    sentence: str = ""
    """Why it gets no requests. Blank if it does, or if a place already says why."""
    warnings: tuple[str, ...] = ()
    scrape_target: TargetGroup | None = None


def explain(task: Task) -> Explanation:
    places = [
        (
            route,
            next((each for each in route.serving_members + route.left_out_members if each.task_pk == task.pk), None),
        )
        for route in routes_of_task(task)
    ]
    if not task.cluster.publishes_routes:
        return Explanation(places, "" if any(member for _, member in places) else _why_no_ingress(task, bool(places)))
    inputs = read_inputs(Task.objects.filter(pk=task.pk, ended_at=None, gone_at=None))
    if not inputs:
        return Explanation([(route, None) for route, _ in places], NOT_RUNNING.sentence)
    record, settings = inputs[task.pk].record, task.cluster.route_settings
    warnings = [warning.sentence for warning in label_warnings(record, settings)]
    target = task_target(record, settings.ip_sources, {})
    if isinstance(target, Problem):
        warnings.append(f"Prometheus is not told of this task. {target.sentence}")
        target = None
    sentence = ""
    if not any(member for _, member in places):
        problem = derive([record], settings).not_routed.get(task.pk)
        sentence = problem.sentence if problem else "Its route is being brought up to date."
    return Explanation(places, sentence, tuple(warnings), target)


def _why_no_ingress(task: Task, app_has_routes: bool) -> str:
    if task.ended_at or task.gone_at:
        return "The pod has ended."
    if unread := [kind for kind in ingresses.KINDS if kind in task.cluster.unread_kinds]:
        return f"It is unknown whether an Ingress leads to it, since Moorage cannot read {some_of(unread)}."
    if app_has_routes:
        return "No Service of an Ingress lists it." if task.address else "It has no address yet."
    return "No Ingress leads to it. It may still get requests through a Service."
