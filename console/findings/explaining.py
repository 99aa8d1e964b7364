"""The pass that follows the rules: it says which findings are silent, what causes each, and what each hurts.

It is worked out afresh from the open findings, so the next pass makes up for one that a crash cut off.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from django.db import DatabaseError
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from console.findings.causes import Explanations, harm_of, names_of
from console.findings.silent import mark_silent
from console.history import changes
from console.models.clusters import Cluster
from console.models.findings import Finding, Severity
from console.models.nodes import Node
from console.models.sources import Source

log = logging.getLogger(__name__)

Values = dict[str, Any]

REOPENED: Values = {"state": Finding.State.OPEN, "snoozed_until": None}
# Whoever sets a fresh cause aside expects its effects, which take a few minutes to show.
EFFECTS_SHOW_WITHIN = timedelta(minutes=10)
LONGEST_WAIT_FOR_CAUSE = timedelta(seconds=30)

_SET_HERE = (
    "silence_id",
    "planned_by_id",
    "cause_id",
    "harm",
    "services",
    "severity",
    "rank",
    "awaits_cause",
    *REOPENED,
)


@dataclass(frozen=True)
class RuleRun:
    """The sources whose rules have just run, and when they began to."""

    sources: Sequence[Source]
    began_at: datetime = field(default_factory=timezone.now)
    version: int = field(default_factory=changes.latest_version)


def explain_findings(source: Source, run: RuleRun | None = None) -> None:
    """Bring up to date the open findings of a source, of its cloud, and of all that cloud's clusters.

    Without `run`, as when only a silence has changed, what awaits its cause is left to the process that found it.
    """
    if _differences(source, run):
        # One transaction, so that no sender sees an effect before its cause has it.
        with changes.writing():
            batch = changes.Batch()
            for finding, values in _differences(source, run):
                batch.update(finding, **values)
            batch.flush()


def joined_findings(source: Source) -> QuerySet[Finding]:
    clouds: Any = Cluster.objects.filter(pk=source.pk).values("cloud") if isinstance(source, Cluster) else [source.pk]
    own = Q(**{source._meta.model_name or "": source.pk})
    joined = own | Q(cloud__in=clouds) | Q(cluster__in=Cluster.objects.filter(cloud__in=clouds).values("pk"))
    return Finding.objects.filter(joined, gone_at=None)


def _differences(source: Source, run: RuleRun | None) -> list[tuple[Finding, Values]]:
    """Each finding that should change, as it is stored, with its new values."""
    rows = joined_findings(source).defer("message", "links", "note").annotate(node_cluster=F("node__cluster"))
    findings: list[Finding] = list(rows.order_by("pk"))
    stored = {finding.pk: _values(finding) for finding in findings}

    try:
        mark_silent(findings)  # first, since that bounds what is folded
        _set_causes(findings, run)
    except DatabaseError:
        raise
    except Exception:
        log.exception("The search for causes broke down on %s. New findings are sent as they are.", source.name)
        for finding in findings:
            vars(finding).update(stored[finding.pk], awaits_cause=False)

    differences = []
    for finding in findings:
        if (values := _values(finding)) != stored[finding.pk]:
            vars(finding).update(stored[finding.pk])
            differences.append((finding, values))
    return differences


def _values(finding: Finding) -> Values:
    return {name: getattr(finding, name) for name in _SET_HERE}


def _set_causes(findings: list[Finding], run: RuleRun | None) -> None:
    found = Explanations(findings)
    ranks = {finding.pk: finding.rank if finding.own_rank is None else finding.own_rank for finding in findings}
    for finding in findings:
        effects = found.effects.get(finding.pk, [])
        if finding.state != Finding.State.OPEN and _has_got_worse(finding, found, ranks):
            finding.state, finding.snoozed_until = Finding.State.OPEN, None
        services = found.services_of([finding, *effects])
        finding.harm, finding.services = harm_of(services), names_of(services)
        finding.rank = min(ranks[each.pk] for each in (finding, *effects))
        finding.severity = Severity.values[finding.rank]
    for finding in findings:
        finding.cause_id = cause.pk if (cause := found.causes[finding.pk]) else None
    if run and (awaiting := [finding for finding in findings if finding.awaits_cause]):
        nodes_changed = changes.any_since(run.version, [Node.KIND])
        # An effect waits with its cause, so causes go first.
        for finding in sorted(awaiting, key=lambda each: bool(each.cause_id)):
            cause, clues = found.causes[finding.pk], found.clues[finding.pk]
            is_due = _is_younger(finding, timedelta(seconds=clues.cause_due))
            may_follow = bool(clues.reasons) and (is_due or _cause_may_be_unseen(finding, run, nodes_changed))
            finding.awaits_cause = cause.awaits_cause if cause else may_follow


def _has_got_worse(cause: Finding, found: Explanations, ranks: dict[int, int]) -> bool:
    """Whether a cause that was set aside would hide what the person cannot have meant."""
    effects = found.effects.get(cause.pk, [])
    unhandled = [each for each in effects if each.state == Finding.State.OPEN]
    if any(ranks[each.pk] < cause.rank for each in unhandled):
        return True
    known = found.services_of([cause, *(each for each in effects if each.cause_id == cause.pk)])
    expected_until = max(cause.handled_at or cause.opened_at, cause.opened_at + EFFECTS_SHOW_WITHIN)
    for effect in unhandled:
        if effect.cause_id != cause.pk and effect.opened_at > expected_until and ranks[effect.pk] == 0:
            services = found.services_of([effect])
            if not services or any(key not in known or down > known[key] for key, down in services.items()):
                return True
    return False


def _cause_may_be_unseen(finding: Finding, run: RuleRun, nodes_changed: bool) -> bool:
    """Whether the rule that would find its cause may not have seen yet what its own rule saw."""
    if nodes_changed and finding.opened_at >= run.began_at:
        return True
    cluster = finding.cluster_id or getattr(finding, "node_cluster", None)
    was_ruled = not cluster or any(isinstance(each, Cluster) and each.pk == cluster for each in run.sources)
    return not was_ruled and _is_younger(finding, LONGEST_WAIT_FOR_CAUSE)


def _is_younger(finding: Finding, age: timedelta) -> bool:
    return abs(timezone.now() - finding.opened_at) < age
