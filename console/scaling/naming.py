"""Finds the one app or task that a person means, or refuses and lists the choices."""

import difflib
from collections.abc import Collection, Sequence

from django.db.models import Q, QuerySet

from console.errors import NotFound, Refused
from console.kinds.known_values import require_sources
from console.models.apps import App
from console.models.clusters import Cluster
from console.models.mesos import Task
from console.words import some_of
from providers.text import clean

_LISTED = 10
BY_NUMBER = "number:"
"""Before a row's number here. A bare number is a name: Spark's task ids are numbers, and an app's name may be one."""


def find_app(text: str, cluster: str = "", *, first: QuerySet[App] | None = None) -> App:
    """By its name, by its scheduler's id with or without the first slash, or else as `number:N`.

    Those in `first`, which may be gone, are looked at before the rest.
    """
    text = clean(text).strip()
    apps = App.objects.filter(_within(cluster), gone_at=None).select_related("cluster", "framework")
    if not text:
        raise Refused("The app's name is empty.")
    path = f"/{text.strip('/')}"
    # `web` is also how one writes `/web`, so that alone does not tell Marathon's app from another framework's.
    ways = (Q(name=text) | Q(scheduler_id=path), _number(text))
    groups = [apps] if first is None else [first.filter(_within(cluster)), apps]
    found = next(filter(None, (list(group.filter(way).order_by("pk")) for group in groups for way in ways)), [])
    if len(found) == 1:
        return found[0]
    if found:
        choices = [
            f"{app.scheduler_id or app} ({BY_NUMBER}{app.pk}, of {app.framework} in {app.cluster})" for app in found
        ]
        raise _ambiguous("app", text, choices)
    names = {name for both in apps.values_list("name", "scheduler_id") for name in both if name}
    similar = difflib.get_close_matches(text, names, 3) or sorted(name for name in names if text in name)
    hint = f"Similar: {some_of(similar, _LISTED)}." if similar else "`moorage list apps` shows them."
    raise NotFound(f"The last sync found no app {text!r}. {hint}{_number_hint(text)}")


def find_apps(texts: Sequence[str], clusters: Collection[Cluster]) -> list[App]:
    """Each as `find_app` does, but only within these clusters."""
    names = {cluster.name for cluster in clusters}
    within = App.objects.filter(cluster__in=clusters, gone_at=None).select_related("cluster", "framework")
    found = [find_app(text, min(names) if len(names) == 1 else "", first=within) for text in dict.fromkeys(texts)]
    if stray := next((app for app in found if app.cluster.name not in names), None):
        raise NotFound(f"{stray} is an app of {stray.cluster}, not of {some_of(sorted(names))}.")
    return list(dict.fromkeys(found))


def find_task(text: str, cluster: str = "") -> Task:
    """By its whole id, or else as `number:N`. One that has ended is found only if none is open."""
    text = clean(text).strip()
    tasks = Task.objects.filter(_within(cluster)).select_related("cluster", "framework", "node").order_by("-pk")
    runs = tasks.filter(task_id=text)
    found = list(runs.filter(ended_at=None, gone_at=None)) or list(runs[:1]) or list(tasks.filter(_number(text)))
    if len(found) == 1:
        return found[0]
    if found:
        choices = [f"{BY_NUMBER}{task.pk} (of {task.framework} in {task.cluster}, on {task.node})" for task in found]
        raise _ambiguous("task", text, choices)
    hint = f"Give its whole `task_id`, as in `moorage list tasks`.{_number_hint(text)}"
    raise NotFound(f"The last sync found no task {text!r}. {hint}")


def _within(cluster: str) -> Q:
    require_sources(Cluster, [cluster] if cluster else [])
    return Q(cluster__name=cluster) if cluster else Q()


def _number(text: str) -> Q:
    digits = text.removeprefix(BY_NUMBER)
    return Q(pk=int(digits)) if digits != text and _is_number(digits) else Q(pk__in=[])


def _number_hint(text: str) -> str:
    return f" If you mean Moorage's own number for it, write {BY_NUMBER}{text}." if _is_number(text) else ""


def _is_number(text: str) -> bool:
    return text.isascii() and text.isdecimal() and len(text) < 19


def _ambiguous(noun: str, text: str, choices: Sequence[str]) -> Refused:
    return Refused(
        f"{text!r} matches more than one {noun}: {some_of(choices, _LISTED)}. Give --cluster, or its {BY_NUMBER}N."
    )
