"""The cluster switcher. Its choice is the `cluster` in a page's address, and is kept nowhere else."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

from django.contrib.messages.storage.fallback import FallbackStorage
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, QueryDict
from django.shortcuts import render
from django.utils.functional import SimpleLazyObject

from console.errors import Refused
from console.kinds import all_kinds
from console.kinds.base import MAX_VALUES
from console.kinds.belonging import Sources, sources_of
from console.kinds.known_values import require_sources
from console.models.clusters import Cluster
from console.models.findings import Severity
from console.models.nodes import Node
from console.models.sources import Source
from console.reports import problems
from console.reports.removed import find_removed
from console.vocabulary import Vocabulary, shared_words
from console.web import navigation
from console.web.carrying import carried, carried_in_page
from console.web.forms import ticked_nodes
from console.web.pulse import brief_sources
from console.words import some_of
from providers.text import clean

_NARROWING_ROUTES = {
    "overview",
    "timeline",
    "report",
    "capacity",
    "housekeeping",
    "search",
    "route-lookup",
    "rollout-start",
}
"""The pages that honour `cluster`, besides the lists of the kinds that have that filter."""
_ABOUT_TICKED_NODES = {"maintenance", "node-retire"}
_LEFT_BEHIND = ("cluster", "cloud", "page", "below_event", "below_action", "go")
"""What in a query means nothing in another cluster."""
_MOST_TICKED = 1000


@dataclass
class Switcher:
    """What one request's address chooses, and what its page is about."""

    request: HttpRequest
    subject: Sources = field(default_factory=Sources)
    """The sources of the object that the page shows or changes. Empty unless there are several to tell apart."""

    @cached_property
    def sources(self) -> list[Source]:
        return brief_sources()

    @cached_property
    def clusters(self) -> list[Cluster]:
        return [source for source in self.sources if isinstance(source, Cluster)]

    @property
    def is_shown(self) -> bool:
        return len(self.clusters) > 1

    @property
    def has_namesakes(self) -> bool:
        """Whether a name alone could mean things in two sources."""
        return self.is_shown or len(self.sources) - len(self.clusters) > 1

    @cached_property
    def asked(self) -> list[str]:
        return list(dict.fromkeys(filter(None, self.request.GET.getlist("cluster"))))[:MAX_VALUES]

    @cached_property
    def chosen(self) -> list[Cluster]:
        """Empty for all clusters, and where there is no switcher."""
        return [cluster for cluster in self.clusters if cluster.name in self.asked] if self.is_shown else []

    @property
    def names(self) -> list[str]:
        return [cluster.name for cluster in self.chosen]

    @property
    def label(self) -> str:
        return some_of(self.names, 2)

    @property
    def chosen_words(self) -> Vocabulary:
        """For the menu, and whatever else leads to the chosen clusters."""
        return shared_words(cluster.scheduler for cluster in self.chosen or self.clusters)

    @property
    def words(self) -> Vocabulary:
        """For the page: those of its object's clusters, or else of the chosen ones."""
        own = [cluster.scheduler for cluster in self.clusters if cluster.name in self.subject.clusters]
        return shared_words(own) if own else self.chosen_words

    @cached_property
    def unknown(self) -> str:
        """Why the address's cluster cannot be shown, or blank."""
        known = {cluster.name for cluster in self.clusters}
        names = [clean(name, 100) for name in self.asked if name not in known]
        if names and (removed := find_removed(Cluster.KIND, names[0])):
            return f"The cluster {removed.name} was removed from Moorage by {removed.by}."
        try:
            if names:
                require_sources(Cluster, names)
        except Refused as refusal:
            return str(refusal)
        return ""

    @property
    def route(self) -> str:
        return getattr(self.request.resolver_match, "url_name", None) or ""

    @property
    def narrows(self) -> bool:
        kind = all_kinds().get(self.route)
        return self.route in _NARROWING_ROUTES or bool(kind and "cluster" in kind.all_filters)

    @property
    def shown_sources(self) -> list[Source]:
        """The chosen clusters and their clouds, or else every source."""
        clouds = {cluster.cloud_id for cluster in self.chosen}
        own = [each for each in self.sources if (each in self.chosen if each in self.clusters else each.pk in clouds)]
        return own or self.sources

    @property
    def options(self) -> list[tuple[Cluster, str]]:
        return [(cluster, self.address_in(cluster.name)) for cluster in self.clusters]

    @property
    def address_in_all(self) -> str:
        return self.address_in("")

    def address_in(self, name: str) -> str:
        """This page in another cluster or, with no name, in all. From another's object it leads to the kind's list."""
        stays = not (name and self.subject) or name in self.subject.clusters
        query = self.request.GET.copy()
        if self.request.method == "GET" and stays and (self.route != "rollout-start" or not name):
            path = self.request.path
        else:
            path, query = navigation.list_above(self.request.path), QueryDict(mutable=True)
        for key in _LEFT_BEHIND:
            query.pop(key, None)
        if name or self.chosen:
            query["cluster"] = name
        return f"{path}?{query.urlencode()}" if query else path

    def count_problems(self) -> dict[str, int]:
        """How many urgent causes each cluster's overview leads with. A cloud's own count for each of its clusters."""
        causes = problems.leading(problems.all_findings().filter(gone_at=None))
        urgent = causes.filter(problems.CALLS_FOR_ACTION).exclude(severity=Severity.LOW).order_by()
        counts = Counter(name or cloud for name, cloud in urgent.values_list("cluster_name", "cloud"))
        return {each.name: counts[each.name] + counts[each.cloud_id] for each in self.clusters}

    def find_subject(self) -> Sources:
        """Read from the address, so that no page has to say it."""
        given = self.request.resolver_match.kwargs if self.request.resolver_match else {}
        first = self.request.path_info.split("/")[1]
        if self.route in _ABOUT_TICKED_NODES:
            return sources_of(Node, sorted(ticked_nodes(self.request))[:_MOST_TICKED])
        if first == "apps" and ("cluster_name" in given or "app" in self.request.GET):
            first, given = Cluster.KIND, {"name": str(given.get("cluster_name", given.get("pk")))}
        if named := [each.name for each in self.sources if (each.KIND, each.name) == (first, given.get("name"))]:
            return Sources(clusters=named) if first == Cluster.KIND else Sources(clouds=named)
        # An audit entry's sources are only names, which may mean nothing today.
        kind, pk = None if first == "audit" else all_kinds().get(first), given.get("pk")
        return sources_of(kind.model, [pk]) if kind and pk and pk < 2**63 else Sources()

    @property
    def is_about_a_source(self) -> bool:
        return self.request.path_info.startswith(("/clusters/", "/clouds/"))

    @property
    def is_adding(self) -> bool:
        """A form for something new shows nothing to narrow. It may start from the chosen cluster."""
        return self.route.endswith(("-add", "-create"))

    @property
    def is_elsewhere(self) -> bool:
        """Whether the page's object has nothing to do with the chosen clusters."""
        if not (self.chosen and self.subject):
            return False
        if self.subject.clusters:
            return not set(self.names) & set(self.subject.clusters)
        return not any(each.name in self.subject.clouds for each in self.shown_sources if each not in self.clusters)


def switcher_of(request: HttpRequest) -> Switcher:
    return cast(Switcher, vars(request).setdefault("switcher", Switcher(request)))


def page_words(request: HttpRequest) -> dict[str, object]:
    """Gives every template `words`. Only one that uses them reads the clusters."""
    return {"words": SimpleLazyObject(lambda: switcher_of(request).words)}


class SwitcherMiddleware:
    """Refuses an unknown cluster, follows a link into another one, and carries the choice on."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.get_response(request)
        switcher: Switcher | None = getattr(request, "switcher", None)
        if not (switcher and switcher.asked and switcher.chosen):
            return response
        if "Location" in response.headers:
            # The form may have renamed or removed it.
            names = Cluster.objects.filter(pk__in=[each.pk for each in switcher.chosen]).values_list("name", flat=True)
            response["Location"] = carried(response["Location"], sorted(names))
        elif not response.streaming and response.headers.get("Content-Type", "").startswith("text/html"):
            response.content = carried_in_page(response.text, switcher.names)
        return response

    def process_view(self, request: HttpRequest, view: object, args: object, kwargs: object) -> HttpResponse | None:
        if not getattr(view, "login_required", True) or request.path_info.startswith("/admin/"):
            return None
        switcher = switcher_of(request)
        if switcher.has_namesakes:
            # A selection that cannot be read is for the page itself to refuse.
            with suppress(Refused):
                switcher.subject = switcher.find_subject()
        if request.method == "POST":
            return None
        # The audit outlives its clusters, and refuses only a name that none ever had.
        if switcher.narrows and switcher.unknown and switcher.route != "audit":
            return render(request, "unknown_cluster.html", status=400)
        if switcher.is_elsewhere:
            query = request.GET.copy()
            query.setlist("cluster", switcher.subject.clusters or [""])
            return HttpResponseRedirect(f"{request.path}?{query.urlencode()}")
        return None


class MessageStorage(FallbackStorage):
    """Tags what is said of a form with its object's cluster and cloud, since the next page may be about another."""

    def add(self, level: int, message: str, extra_tags: str | None = "") -> None:
        switcher: Switcher | None = getattr(self.request, "switcher", None)
        if switcher and self.request.method == "POST" and not (extra_tags or switcher.is_about_a_source):
            extra_tags = str(switcher.subject)
        super().add(level, message, extra_tags)
