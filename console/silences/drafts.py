from datetime import timedelta

from console.errors import Refused
from console.findings.concerns import APP_KINDS, ROUTE_KINDS, concerns_of
from console.findings.silencing import require_duration, require_limited
from console.kinds.known_values import require_sources
from console.maintenance.naming import find_node
from console.models.apps import App
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.findings import Finding
from console.models.silences import Silence
from console.scaling.naming import BY_NUMBER, find_app
from console.words import read_duration

DURATION_HELP = "Such as 45m, 2h, 1h30m or 3d. At most 90 days."


def parse_duration(text: str) -> timedelta:
    """A bare number is refused, since it could mean seconds as well as hours."""
    text = " ".join(text.lower().split())
    if (duration := read_duration(text)) is None:
        raise Refused(f"{text[:60]!r} is no duration. Write a number with its unit, such as 45m, 2h, 1h30m or 3d.")
    require_duration(duration)
    return duration


def draft_silence(cluster: str = "", cloud: str = "", kind: str = "", node: str = "", app: str = "") -> Silence:
    """An unsaved silence of what these names mean. A name that means nothing, or several things, is refused."""
    require_sources(Cluster, [cluster] if cluster else [])
    require_sources(Cloud, [cloud] if cloud else [])
    draft = Silence(kind=kind)
    draft.cluster = Cluster.objects.filter(name=cluster).first() if cluster else None
    draft.cloud = Cloud.objects.filter(name=cloud).first() if cloud else None
    if node:
        draft.node = find_node(node, cluster)
        draft.cluster = draft.node.cluster
    if app:
        draft.app = find_app(app, draft.cluster.name if draft.cluster else "")
        draft.cluster = draft.app.cluster
    require_limited(draft)
    return draft


def names_for_app(app: App) -> dict[str, str]:
    has_namesake = App.objects.filter(cluster=app.cluster_id, name=app.name, gone_at=None).exclude(pk=app.pk).exists()
    return {"cluster": app.cluster.name, "app": f"{BY_NUMBER}{app.pk}" if has_namesake or not app.name else app.name}


def names_for_finding(finding: Finding) -> dict[str, str]:
    """The narrowest silence that covers a finding and what comes with it.

    A lost node's or an unwell app's names no kind, or its effects would each be sent in its place.
    """
    node = finding.node if finding.node and not finding.node.gone_at else None
    if node and finding.kind == "node_not_ready":
        return {"cluster": node.cluster.name, "node": node.name}
    apps = list(App.objects.filter(pk__in=concerns_of([finding])[finding.pk].apps, gone_at=None)[:2])
    if len(apps) == 1:
        is_outage = finding.kind in (*APP_KINDS, *ROUTE_KINDS, "crash_loop", "deployment_stuck")
        return names_for_app(apps[0]) | ({} if is_outage else {"kind": finding.kind})
    if node:
        return {"cluster": node.cluster.name, "node": node.name, "kind": finding.kind}
    return {"cluster" if finding.cluster_id else "cloud": str(finding.source), "kind": finding.kind}
