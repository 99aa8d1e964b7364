"""Which findings and operations a silence covers."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from django.db.models.functions import Coalesce
from django.utils import timezone

from console.findings.concerns import Concerns, concerns_of
from console.models.findings import CAUSES_FIRST, Finding
from console.models.operations import Operation
from console.models.silences import Silence

# What comes of a host that is switched off or worked on. An app that it takes down is not among them.
HELD_KINDS = ("node_left_drained", "node_not_ready", "volume_stranded")


def covering(
    silences: Iterable[Silence], findings: Sequence[Finding], concerns: Mapping[int, Concerns]
) -> dict[int, Silence]:
    """For the row of each finding that is covered, the silence that lasts longest."""
    # Filed under the narrowest thing that each names, so that a finding meets only the few that may match.
    filed: dict[tuple[int | None, int | None, str], list[Silence]] = defaultdict(list)
    for each in silences:
        app_id = None if each.node_id else each.app_id
        filed[each.node_id, app_id, "" if each.node_id or app_id else each.kind].append(each)
    found = {}
    for finding in findings:
        about = concerns[finding.pk]
        keys: list[tuple[int | None, int | None, str]] = [(None, None, ""), (None, None, finding.kind)]
        keys += [(pk, None, "") for pk in about.nodes]
        keys += [(None, pk, "") for pk in about.apps]
        matching = [each for key in keys for each in filed.get(key, ()) if _matches(each, finding, about)]
        # A finding about several nodes, or several apps, is silent only if all of them are.
        all_nodes = about.nodes <= {each.node_id for each in matching}
        all_apps = about.apps <= {each.app_id for each in matching}
        if whole := [each for each in matching if (all_nodes or not each.node_id) and (all_apps or not each.app_id)]:
            found[finding.pk] = max(whole, key=lambda each: (each.ends_at, each.pk or 0))
    return found


def covered_by(silence: Silence) -> list[Finding]:
    """The unclosed findings that this silence alone would cover now, causes first. It need not be stored."""
    findings = list(Finding.objects.filter(gone_at=None).defer("links").order_by(*CAUSES_FIRST))
    covered = covering([silence], findings, concerns_of(findings))
    return sorted((each for each in findings if each.pk in covered), key=lambda each: each.cause_id in covered)


def silenced_operations(operations: Collection[Operation]) -> set[int]:
    """Those, failed or in need of attention, that a silence covers now, or has covered since they failed."""
    now = timezone.now()
    since = min((each.finished_at or now for each in operations), default=now)
    if not (operations and (silences := list(Silence.objects.filter(hold=False, ends_at__gt=since)))):
        return set()
    hosts = Operation.objects.filter(pk__in=[each.pk for each in operations]).values_list(
        "pk",
        Coalesce("node", "source__node", "target__node"),
        Coalesce("cluster", "node__cluster", "source__node__cluster", "target__node__cluster"),
    )
    by_pk = {each.pk: each for each in operations}
    silenced: set[int] = set()
    for pk, node, cluster in hosts:
        operation = by_pk[pk]
        in_force = [each for each in silences if each.ends_at > (operation.finished_at or now)]
        cloud = None if operation.cluster_id else operation.cloud_id
        about = Concerns(*({one} if one else set() for one in (cluster, node, operation.app_id)))
        silenced.update(covering(in_force, [Finding(pk=pk, kind=operation.problem_kind, cloud_id=cloud)], {pk: about}))
    return silenced


def _matches(silence: Silence, finding: Finding, about: Concerns) -> bool:
    in_cluster = silence.cluster_id in about.clusters and bool(silence.node_id or len(about.clusters) == 1)
    return (
        silence.kind in ("", finding.kind)
        and (in_cluster or not silence.cluster_id)
        and silence.cloud_id in (None, finding.cloud_id)
        and silence.app_id in (None, *about.apps)
        and (finding.kind in HELD_KINDS or not silence.hold)
    )
