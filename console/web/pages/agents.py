"""Agents and frameworks: the two things that a task belongs to."""

from typing import Any

from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.views.decorators.http import require_safe

from console.kinds.mesos import AGENTS, FRAMEWORKS
from console.models.mesos import Agent, Framework, Task
from console.vocabulary import Vocabulary
from console.web.lists import Control, list_page
from console.web.switcher import switcher_of

SHOWN_TASKS = 25

MEANINGS = {
    "awaited": "The master has failed over, and this agent has not returned to it yet. Its tasks are as last seen.",
    "disconnected": "The master has lost its connection to this agent. Its tasks may well be running still.",
    "deactivated": "An operator has deactivated it. Its tasks keep running, and it gets no new ones.",
    "draining": "Mesos is killing its tasks, and it gets no new ones. A drain cannot be cancelled.",
    "drained": "Its tasks have all ended. It gets no new ones until it is reactivated.",
    "unreachable": "It stopped answering, and the master has dropped it. It can still come back with its tasks.",
}


def _newest(tasks: QuerySet[Task]) -> dict[str, Any]:
    """Template context with the newest tasks, open runs before the others, and the count of all."""
    tasks, is_open = tasks.order_by("-pk"), Q(ended_at=None, gone_at=None)
    pks = list(tasks.filter(is_open).values_list("pk", flat=True)[:SHOWN_TASKS])
    pks += tasks.exclude(is_open).values_list("pk", flat=True)[: SHOWN_TASKS - len(pks)]
    rows = Task.objects.select_related("node").in_bulk(pks)
    return {"tasks": [rows[pk] for pk in pks if pk in rows], "task_count": tasks.count()}


def agent_states(words: Vocabulary) -> list[tuple[str, str]]:
    """For a filter: the states that such a scheduler's agents can have, each with its word."""
    possible = (*words.states, Agent.State.UNREACHABLE, Agent.State.GONE) if words.states else Agent.State.values
    return [(state, words.state(state)) for state in Agent.State.values if state in possible]


@require_safe
def agent_list(request: HttpRequest) -> HttpResponseBase:
    states = [pair for pair in agent_states(switcher_of(request).words) if pair[0] != Agent.State.GONE]
    return list_page(request, AGENTS, "agents/list.html", [Control("state", "State", states)])


@require_safe
def agent_detail(request: HttpRequest, pk: int) -> HttpResponse:
    agent = get_object_or_404(Agent.objects.select_related("cluster", "node"), pk=pk)
    on_this_host = Q(hostname=agent.hostname.lower()) & ~Q(hostname="") | Q(address=agent.address) & ~Q(address="")
    context = {
        "object": agent,
        "meaning": agent.cluster.words.own("agent state", agent.state, MEANINGS.get(agent.state, "")),
        # As lists, since a template would take an attribute named "items" for the dictionary's own.
        "attributes": sorted(agent.attributes.items()),
        "reservations": sorted(agent.reserved.items()),
        "siblings": list(agent.node.agents.exclude(pk=pk).order_by("-pk")[:10]) if agent.node else [],
        "windows": list(agent.cluster.maintenance_windows.filter(on_this_host)[:10]),
        **_newest(agent.tasks.all()),
    }
    return render(request, "agents/detail.html", context)


@require_safe
def framework_list(request: HttpRequest) -> HttpResponseBase:
    controls = [Control("state", "State", Framework.State.values)] if switcher_of(request).words.role else []
    return list_page(request, FRAMEWORKS, "frameworks/list.html", controls)


@require_safe
def framework_detail(request: HttpRequest, pk: int) -> HttpResponse:
    framework = get_object_or_404(Framework.objects.select_related("cluster"), pk=pk)
    return render(request, "frameworks/detail.html", {"object": framework, **_newest(framework.tasks.all())})


urlpatterns = [
    path("agents/", agent_list, name="agents"),
    path("agents/<int:pk>/", agent_detail, name="agent"),
    path("frameworks/", framework_list, name="frameworks"),
    path("frameworks/<int:pk>/", framework_detail, name="framework"),
]
