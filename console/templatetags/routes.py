from collections.abc import Sequence
from typing import Any

from django import template

from console.models.clusters import Cluster
from console.models.mesos import Task
from console.models.routes import Route
from console.routes import doubts, fetches
from console.routes.explanation import explain

register = template.Library()


@register.inclusion_tag("routes/task_card.html")
def task_routes(task: Task) -> dict[str, Any]:
    explanation = explain(task)
    return {"task": task, "cluster": task.cluster, "explanation": explanation, **fetches.summary(task.cluster_id)}


@register.inclusion_tag("routes/app_card.html")
def app_routes(cluster: Cluster, routes: Sequence[Route]) -> dict[str, Any]:
    hosts = doubts.lost_hosts(routes)
    rows = [(route, doubts.contact_doubt(route) or doubts.lost_with(hosts.get(route.pk, []))) for route in routes]
    return {"cluster": cluster, "rows": rows, **(fetches.summary(cluster.pk) if cluster.publishes_routes else {})}
