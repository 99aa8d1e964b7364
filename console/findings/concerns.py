"""Which clusters, nodes and apps a finding is about. Silences and planned work go by these."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from console.db.bulk import among
from console.findings.causes import Explanations
from console.links import list_url
from console.models.apps import App
from console.models.clouds import Volume
from console.models.findings import Finding
from console.models.mounts import Mount
from console.models.nodes import Node
from console.models.operations import Operation
from console.models.routes import Route

APP_KINDS = ("app_down", "app_degraded")
ROUTE_KINDS = ("route_down", "route_in_doubt")


@dataclass
class Concerns:
    clusters: set[int] = field(default_factory=set)
    nodes: set[int] = field(default_factory=set)
    """The dead node that explains it, or else its own node, or the lost hosts that its app was on."""
    apps: set[int] = field(default_factory=set)


def linked(finding: Finding, kind: str) -> set[int]:
    """The rows of a kind that the finding links to."""
    keys = (link["url"].removeprefix(list_url(kind)).removesuffix("/") for link in finding.links)
    return {int(key) for key in keys if key.isdecimal()}


def concerns_of(findings: Sequence[Finding]) -> dict[int, Concerns]:
    """For each finding, by its row, in a fixed number of queries."""
    _load_links(findings)
    apps, explanations = _apps_of(findings), Explanations(findings)
    of_clouds = [each for each in findings if not each.cluster_id]
    nodes = Node.objects.filter(pk__in={each.node_id for each in of_clouds if each.node_id})
    mounters = App.objects.filter(pk__in={pk for each in of_clouds for pk in apps[each.pk]})
    cluster_of_node, cluster_of_app = (
        dict(rows.values_list("pk", "cluster")) if of_clouds else {} for rows in (nodes, mounters)
    )
    found = {}
    for each in findings:
        hosts = linked(each, Node.KIND) if each.kind in APP_KINDS + ROUTE_KINDS else set()
        dead = {one.node_id for one in explanations.explainers_of(each) if one.kind == "node_not_ready"}
        clusters = {each.cluster_id or cluster_of_node.get(each.node_id or 0), *map(cluster_of_app.get, apps[each.pk])}
        own_nodes = dead or {each.node_id, *hosts}
        found[each.pk] = Concerns(set(filter(None, clusters)), set(filter(None, own_nodes)), apps[each.pk])
    return found


def _load_links(findings: Sequence[Finding]) -> None:
    """The pass leaves them out, since they are large. Those that `linked` is asked about are read in one query."""
    kinds = (*APP_KINDS, *ROUTE_KINDS, "crash_loop", "volume_stranded")
    wanted = {each.pk: each for each in findings if each.kind in kinds or each.subject_kind == Operation.KIND}
    links = dict(Finding.objects.filter(pk__in=wanted).values_list("pk", "links"))
    for pk, finding in wanted.items():
        finding.links = links.get(pk, [])


def _apps_of(findings: Sequence[Finding]) -> dict[int, set[int]]:
    subjects: dict[str, set[int]] = defaultdict(set)
    for each in findings:
        subjects[each.subject_kind].add(each.subject_id)
    by_subject: dict[tuple[str, int], set[int]] = {(App.KIND, pk): {pk} for pk in subjects[App.KIND]}
    if volumes := subjects[Volume.KIND]:
        for volume, app in Mount.objects.filter(volume__in=volumes).values_list("volume", "app"):
            by_subject.setdefault((Volume.KIND, volume), set()).add(app)
    if routes := subjects[Route.KIND]:
        by_subject |= {(Route.KIND, pk): apps for pk, apps in _apps_of_routes(routes).items()}
    found = {}
    for each in findings:
        names_in_links = each.kind == "crash_loop" or each.subject_kind == Operation.KIND
        own = by_subject.get((each.subject_kind, each.subject_id), set())
        found[each.pk] = linked(each, App.KIND) if names_in_links else own
    return found


def _apps_of_routes(route_pks: set[int]) -> dict[int, set[int]]:
    """A route knows its app only by name. An app that has gone counts where no other has that name."""
    routes = list(Route.objects.filter(pk__in=route_pks).values_list("pk", "cluster", "app"))
    named = App.objects.filter(cluster__in={row[1] for row in routes}, name__in=among({row[2] for row in routes}))
    apps: dict[tuple[int, str, bool], set[int]] = defaultdict(set)
    for pk, cluster, name, gone_at in named.values_list("pk", "cluster", "name", "gone_at"):
        apps[cluster, name, gone_at is None].add(pk)
    return {pk: apps[cluster, name, True] or apps[cluster, name, False] for pk, cluster, name in routes}
