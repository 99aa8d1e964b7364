"""Says which findings are silent: those that a silence covers, and those that planned work is meant to bring about."""

from collections.abc import Sequence

from console.findings.concerns import concerns_of
from console.findings.coverage import covering
from console.findings.planned import may_be_planned, planners_of
from console.models.findings import Finding
from console.models.silences import active_silences


def mark_silent(findings: Sequence[Finding]) -> None:
    """Set `silence_id` and `planned_by_id` on all the open findings of joined sources. It stores nothing."""
    silences = list(active_silences()) if findings else []
    in_question = findings if silences else list(filter(may_be_planned, findings))
    concerns = concerns_of(in_question)
    covered, planners = covering(silences, in_question, concerns), planners_of(in_question, concerns)
    for finding in findings:
        finding.silence_id = covered[finding.pk].pk if finding.pk in covered else None
        finding.planned_by_id = planners.get(finding.pk)
