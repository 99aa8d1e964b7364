"""One search over every cluster and cloud, or over some clusters, gone things included."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

from django.db.models import BooleanField, ExpressionWrapper, F, Q

from console import links
from console.errors import Refused
from console.kinds import all_kinds, task_index
from console.kinds.apps import APPS
from console.kinds.base import Kind
from console.kinds.belonging import with_source_names
from console.kinds.mesos import AGENTS, TASKS, container_id_in, with_id
from console.kinds.routes import ROUTES
from console.kinds.task_index import ADDRESS_COLUMNS
from console.models.apps import App
from console.models.clouds import Server
from console.models.clusters import Cluster
from console.models.mesos import Agent, Task
from console.models.nodes import Node
from console.models.routes import Route
from console.routes.lookup import serving
from providers.net.hostnames import as_address
from providers.text import clean

MOST_HITS = 100
MAX_LENGTH = 500
TASK_LABELS = ("labels", "name", "image")
_SEARCHED_FIRST = (ROUTES.name, APPS.name)
_ALL_ADDRESSES = (*ADDRESS_COLUMNS, "more_addresses")


@dataclass(frozen=True)
class Hit:
    row: Any
    state: str
    detail: str
    source: str
    exact: bool
    """Whether the text is the whole of its name, id or address."""


@dataclass(frozen=True)
class Group:
    kind: str
    hits: list[Hit]
    has_more: bool = False
    list_url: str = ""
    """A list that has all of its hits."""

    def first(self, count: int) -> "Group":
        return replace(self, hits=self.hits[:count], has_more=len(self.hits) > count)


def search(text: str, labels: bool = False, each: int = 10, clusters: Sequence[str] = ()) -> list[Group]:
    """Find a text in every kind, with the groups that have an exact hit first.

    Labels, container ids and attributes are costly, and read only if asked or if nothing else fits. `clusters`
    narrows each kind as its list is narrowed.
    """
    text = text.strip().strip("\"'`").strip()
    if clean(text, MAX_LENGTH) != text:
        raise Refused(f"A search takes valid text of at most {MAX_LENGTH} characters.")
    if not text:
        return []
    term, address = _read(text)
    limit = each + 1
    served, own = _routes_serving(text, clusters), _within(TASKS, clusters)

    def rows(kind: Kind) -> Group:
        return _rows(kind, term, address, limit, _within(kind, clusters))

    groups = [served if served.hits or address else rows(ROUTES)]
    groups += [_tasks_at(address, own)] if address else [rows(APPS), _tasks_named(term, own)]
    groups += [rows(kind) for kind in searched_kinds() if kind.name not in _SEARCHED_FIRST]
    if labels or not any(group.hits for group in groups):
        groups += [_labelled(term, own), _with_attribute(term, limit, _within(AGENTS, clusters))]
    return sorted((group.first(each) for group in groups if group.hits), key=lambda group: not group.hits[0].exact)


def searched_kinds() -> list[Kind]:
    ranked = [(kind.search.rank, kind) for kind in all_kinds().values() if kind.search]
    return [kind for _, kind in sorted(ranked, key=lambda pair: pair[0])]


def clear_winner(groups: list[Group]) -> Any:
    """The one object that the search must have meant, or None."""
    hits = [hit for group in groups for hit in group.hits]
    exact = [hit.row for hit in hits if hit.exact]
    if not exact and any(group.has_more for group in groups):
        return None
    rows = exact or [hit.row for hit in hits]
    # A node's server, agents and tasks share its name or address, and its page shows them all.
    for node in (row for row in rows if isinstance(row, Node)):
        rows = [row for row in rows if not _belongs_to(row, node)]
    # An app that has moved to another framework leaves a namesake behind.
    if any(isinstance(row, App) and not row.gone_at for row in rows):
        rows = [row for row in rows if not (isinstance(row, App) and row.gone_at)]
    # An app's page shows its routes, and its tasks with the reason why each is not routed.
    for app in (row for row in rows if isinstance(row, App)):
        rows = [row for row in rows if not _is_shown_with(row, app)]
    return rows[0] if len(rows) == 1 else None


def _is_shown_with(row: object, app: App) -> bool:
    if not isinstance(row, Route | Task) or row.cluster_id != app.cluster_id:
        return False
    # An Ingress that leads nowhere has no app, but its finding is on the page of the app of its name.
    return (row.name if isinstance(row, Route) and row.faulty and not row.app else row.app) == app.name


def _belongs_to(row: object, node: Node) -> bool:
    if isinstance(row, Server):
        return row.pk == node.server_id
    return isinstance(row, Agent | Task) and row.node_id == node.pk


def _read(text: str) -> tuple[str, str]:
    """What to look for, and the address if it is one. An alert may wrap either in a URL, or add a port."""
    if address := as_address(text) or as_address(_host(text)):
        return address, address
    has_port = text.count(":") == 1 and text.rpartition(":")[2].isdecimal() and "=" not in text
    return (_host(text) or text) if "://" in text.partition("=")[0] or has_port else text, ""


def _host(text: str) -> str:
    try:
        return (urlsplit(text if "://" in text else f"//{text}").hostname or "").rstrip(".")
    except ValueError:
        return ""


def _any_of(columns: tuple[str, ...], lookup: str, term: str) -> Q:
    return Q(*((f"{column}__{lookup}", term) for column in columns), _connector=Q.OR)


def _within(kind: Kind, clusters: Sequence[str]) -> Q:
    """Kinds that belong to no cluster, such as the clusters themselves, are searched whole."""
    narrowing = kind.all_filters.get("cluster")
    return Q(*map(narrowing.query, clusters), _connector=Q.OR) if narrowing else Q()


def _rows(kind: Kind, term: str, address: str, limit: int, within: Q) -> Group:
    how, rows = kind.search, kind.model._default_manager
    assert how
    columns, also = how.names + how.addresses, how.also(term, bool(address))
    exact = _any_of(columns, "fast_iexact", term) | also
    # 10.0.0.1 is a whole address, and no part of 10.0.0.17.
    query = exact if address else _any_of(columns, "fast_icontains", term) | also
    ranked = rows.filter(query, within).annotate(whole=ExpressionWrapper(exact, BooleanField()))
    ids = list(ranked.order_by("-whole", *how.order, how.names[0], "-pk").values_list("pk", "whole")[:limit])
    named = rows.annotate(**with_source_names(kind.model))
    found = named.select_related(*filter(None, [how.source]), *how.join).in_bulk([pk for pk, _ in ids])
    hits = [
        Hit(found[pk], *how.describe(found[pk]), _source_of(found[pk], how.source), bool(whole))
        for pk, whole in ids
        if pk in found
    ]
    return Group(how.title or kind.name, hits, list_url=_in_list(kind, q=term))


def _source_of(row: Any, link: str) -> str:
    if hasattr(row, "cloud_name"):
        return ", ".join(filter(None, [row.cluster_name, row.cloud_name]))
    return str(getattr(row, link, None) or "")


def _in_list(kind: Kind, **filters: str) -> str:
    return links.list_url(kind.name, **filters, **{"gone": "true"} if "gone" in kind.all_filters else {})


def _with_attribute(term: str, limit: int, within: Q) -> Group:
    mentions = AGENTS.all_filters["mentions"]
    rows = Agent.objects.filter(mentions.query(mentions.read(term)), within).order_by("hostname", "-pk")
    agents = rows.only("hostname", "agent_id", "state", "gone_at", "cluster").select_related("cluster")[:limit]
    hits = [Hit(one, one.cluster.words.state(one.state), one.agent_id, one.cluster.name, False) for one in agents]
    return Group("agents by attribute", hits, list_url=_in_list(AGENTS, mentions=term))


def _routes_serving(text: str, clusters: Sequence[str]) -> Group:
    chosen = Cluster.objects.filter(name__in=clusters)
    matches = [match for cluster in chosen for match in serving(text, cluster)] if clusters else serving(text)
    # With no route that serves it, a lone candidate is still the page that says why.
    hits = [
        Hit(one.route, one.route.state, one.why, one.route.cluster.name, one.meant or len(matches) == 1)
        for one in sorted(matches, key=lambda one: not one.meant)
    ]
    return Group(Route.KIND, hits)


def _tasks_named(term: str, within: Q) -> Group:
    columns = ("task_id", *_ALL_ADDRESSES) if re.fullmatch("[0-9a-fA-F.:]+", term) else ("task_id",)
    named = _any_of(columns, "fast_icontains", term) & within
    similar = task_index.newest(task_index.blocks_with(term), named, MOST_HITS + 1)
    same = sorted(Task.objects.filter(within, task_id=term).values_list("pk", flat=True))[-MOST_HITS - 1 :]
    return _task_group(Task.KIND, [*same, *similar], term, "q")


def _tasks_at(address: str, within: Q) -> Group:
    blocks, at = task_index.blocks_with_address(address), _any_of(ADDRESS_COLUMNS, "exact", address)
    at |= Q(more_addresses__regex=f"(^|\n){re.escape(address)}(\n|$)")
    return _task_group(Task.KIND, task_index.newest(blocks, at & within, MOST_HITS + 1), address, "q")


def _labelled(term: str, within: Q) -> Group:
    mentions = TASKS.all_filters["mentions"]
    text = mentions.read(term)
    pks = task_index.newest(
        task_index.blocks_with(text, labels=True), _any_of(TASK_LABELS, "fast_icontains", text) & within, MOST_HITS + 1
    )
    if container := container_id_in(text):
        pks += Task.objects.filter(within, with_id(container)).values_list("pk", flat=True)[: MOST_HITS + 1]
    return _task_group("tasks by label, name, image or container", pks, term, "mentions")


def _task_group(kind: str, pks: list[int], term: str, list_filter: str) -> Group:
    # Their clusters and nodes are not loaded, since that would take longer than the search.
    tasks = Task.objects.filter(pk__in=pks).only(
        *("task_id", "app", "state", "status", "healthy", "gone_at", "cluster", "node", "more_addresses"),
        *ADDRESS_COLUMNS,
    )
    found = tasks.annotate(cluster_name=F("cluster__name"), node_name=F("node__name"))
    hits = [
        Hit(
            task,
            "not ready" if task.status == "Running" and task.healthy is False else task.shown_state,
            f"on {task.node_name}" if task.node_name else "",
            task.cluster_name,
            term in (task.task_id, *_addresses(task)),
        )
        for task in sorted(found, key=lambda task: (task.task_id != term, not task.is_live, -task.pk))
    ]
    return Group(kind, hits, list_url=_in_list(TASKS, **{list_filter: term}))


def _addresses(task: Task) -> list[str]:
    """A task's addresses if it is live, and otherwise none, since they may have gone to another task."""
    return task.addresses if task.is_live else []
