"""Opens, updates and closes findings, so that they agree with what the rules see."""

import hashlib
import logging
from collections import defaultdict
from typing import Any

import msgspec
from django.db import DatabaseError
from django.db.models import QuerySet
from django.utils import timezone

from console.findings.explaining import REOPENED, RuleRun, explain_findings, joined_findings
from console.findings.silence_ends import close_ended
from console.history import changes
from console.kinds.finding_rule import Problem, Rule, all_rules
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.findings import Finding, Severity
from console.models.sources import Source
from providers.text import clean

log = logging.getLogger(__name__)

Values = dict[str, Any]
Difference = tuple[str, Values | None]
"""A finding's key, and what it should say. None closes it."""

BATCH_SIZE = 500
# A change to one of these, between two batches, may have outdated the rest.
OVERTAKING_KINDS = ("findings", "nodes", "clusters", "clouds")
MOST_LINKS = 30
RANKS = {severity: rank for rank, severity in enumerate(Severity)}
FOUND_COLUMNS = (
    *("title", "own_rank", "node_id", "subject", "subject_kind", "subject_id", "subject_url"),
    *("message", "links", "action_label", "action_url", "clues"),
)


def refresh_findings(source: Source) -> None:
    """Apply the finding rules to a source, and to the clusters or cloud linked to it.

    Those are included because a dead node in a cluster strands a volume in its cloud.
    """
    run = RuleRun(_with_joined(source))
    for each in run.sources:
        apply_rules(each)
    explain_findings(source, run)
    close_ended()


def review_findings(source: Source) -> None:
    """Apply the finding rules to a source between syncs, unless it or a linked source is syncing.

    A sync under way has agents that are not matched yet, and ends by refreshing findings anyway.
    """
    run = RuleRun(_with_joined(source))
    if any(each.syncing for each in run.sources):
        return
    apply_rules(source)
    # The cause of what is new may be another source's to find.
    if joined_findings(source).filter(awaits_cause=True).exists():
        for each in run.sources:
            if each != source:
                apply_rules(each)
    explain_findings(source, run)


def _with_joined(source: Source) -> list[Source]:
    if isinstance(source, Cluster):
        return [*Cluster.objects.filter(pk=source.pk), *Cloud.objects.filter(clusters=source.pk)]
    return [*Cluster.objects.filter(cloud=source.pk), *Cloud.objects.filter(pk=source.pk)]


def apply_rules(source: Source) -> None:
    stored = _stored(_unclosed(source))
    for rule in all_rules().values():
        if not isinstance(source, rule.applies_to):
            continue
        try:
            if _find(rule, source, stored[rule.kind]) != stored[rule.kind]:
                _write(rule, source)
        except DatabaseError:
            raise
        except Exception:
            log.exception("The rule %s broke down on %s. Its findings stay as they were.", rule.kind, source.name)


def _unclosed(source: Source) -> QuerySet[Finding]:
    return Finding.objects.filter(gone_at=None, **{source._meta.model_name or "": source.pk})


def _stored(findings: QuerySet[Finding]) -> dict[str, dict[str, Values]]:
    """The stored values of these findings, by kind and then by key."""
    stored: dict[str, dict[str, Values]] = defaultdict(dict)
    for kind, key, *values in findings.values_list("kind", "key", *FOUND_COLUMNS):
        stored[kind][key] = dict(zip(FOUND_COLUMNS, values, strict=True))
    return stored


def _write(rule: Rule, source: Source) -> None:
    pending: list[Difference] = []
    version = None
    while pending or version is None:
        with changes.writing():
            # Look again under the lock, so that a slow process cannot reopen what a quicker one has just closed.
            if version is None or changes.any_since(version, OVERTAKING_KINDS):
                pending = _differences(rule, source)
            _write_batch(rule, source, dict(pending[:BATCH_SIZE]))
            del pending[:BATCH_SIZE]
            version = changes.latest_version()


def _differences(rule: Rule, source: Source) -> list[Difference]:
    current = type(source)._default_manager.filter(pk=source.pk).first()
    stored = _stored(_unclosed(source).filter(kind=rule.kind))[rule.kind]
    found = _find(rule, current, stored) if current else {}
    return [(key, found.get(key)) for key in stored | found if found.get(key) != stored.get(key)]


def _write_batch(rule: Rule, source: Source, wanted: dict[str, Values | None]) -> None:
    batch, closed = changes.Batch(), []
    for finding in _unclosed(source).filter(kind=rule.kind, key__in=list(wanted)):
        if (values := wanted.pop(finding.key)) is None:
            batch.update(finding, state=Finding.State.CLOSED, gone_at=timezone.now())
            closed.append(finding.pk)
        else:
            # Whether it is less severe than it was also depends on its effects, and is left to the pass.
            worse = _severity(values) | REOPENED if values["own_rank"] < finding.rank else {}
            batch.update(finding, **values, **worse)
    for key, values in wanted.items():
        if values:
            new = values | _severity(values) | {source._meta.model_name or "": source}
            batch.add(Finding(kind=rule.kind, key=key, awaits_cause=True, **new))
    batch.flush()
    # Most of these are about to close too, and must not be sent meanwhile.
    for effect in Finding.objects.filter(cause__in=closed, gone_at=None):
        batch.update(effect, cause=None, awaits_cause=True)
    batch.flush()


def _severity(values: Values) -> Values:
    return {"rank": values["own_rank"], "severity": Severity.values[values["own_rank"]]}


def _find(rule: Rule, source: Source, stored: dict[str, Values]) -> dict[str, Values]:
    title = rule.title_in(source.words) if isinstance(source, Cluster) else rule.title
    problems = {_key(source, problem): problem for problem in rule.find(source)} if title else {}
    return {
        key: stored[key] if problem.undecided else _values(title, problem, stored.get(key))
        for key, problem in problems.items()
        if key in stored or not problem.undecided
    }


def _key(source: Source, problem: Problem) -> str:
    identity = f"{source.KIND}/{source.pk}/{problem.subject.KIND}/{problem.subject.pk}/{problem.name}"
    return hashlib.blake2b(identity.encode(errors="replace"), digest_size=16).hexdigest()


def _values(title: str, problem: Problem, stored: Values | None) -> Values:
    subject, clues = problem.subject, msgspec.json.decode(msgspec.json.encode(problem.clues))
    if stored and "explains_after" in stored["clues"]:
        clues["explains_after"] = stored["clues"]["explains_after"]
    return {
        "title": title,
        "own_rank": RANKS[problem.severity],
        "node_id": problem.node_id or subject.scope().node_id,
        "subject": clean(problem.name or str(subject)),
        "subject_kind": subject.KIND,
        "subject_id": subject.pk,
        "subject_url": problem.links[0].url if problem.name and problem.links else subject.get_absolute_url(),
        "message": clean(problem.message, 2000),
        "links": [{"label": clean(label), "url": url} for label, url in problem.links[:MOST_LINKS]],
        "action_label": clean(problem.action.label, 100) if problem.action else "",
        "action_url": problem.action.url if problem.action else "",
        "clues": clues,
    }
