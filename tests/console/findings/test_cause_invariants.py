"""Whatever the rules suspect, and in whatever order findings come and go, causes keep their promises."""

from datetime import UTC, datetime, timedelta

import msgspec
import pytest
import time_machine
from hypothesis import given, settings
from hypothesis import strategies as st

from console.findings import engine, explaining, handling
from console.findings.causes import Explanations
from console.history.audit import SYSTEM
from console.kinds.finding_clues import Clues, suspect
from console.kinds.finding_rule import Problem, Rule
from console.models.clusters import Cluster
from console.models.findings import Finding, Severity
from console.models.history import Event
from console.sources.clusters.setup import add_cluster

START = datetime(2025, 1, 1, tzinfo=UTC)
NAMES = "abcdef"


def because(*names):
    return [suspect("test", name) for name in names]


times = st.none() | st.integers(0, 3).map(lambda minutes: START + timedelta(minutes=minutes))
suspects = st.lists(st.sampled_from(NAMES), max_size=2).map(lambda names: because(*names))
reasons = st.lists(suspects, max_size=2)


@settings(max_examples=100)
@given(st.dictionaries(st.sampled_from(NAMES), st.tuples(reasons, suspects, times, times, st.booleans()), min_size=3))
def test_a_cause_has_no_cause_and_is_silent_only_with_its_effects(drawn):
    findings = []
    for pk, (name, (*clues, is_silent)) in enumerate(drawn.items(), 1):
        clues = msgspec.to_builtins(Clues(*clues, covers=[name]))
        findings.append(Finding(pk=pk, kind="test", clues=clues, opened_at=START, silence_id=1 if is_silent else None))
    causes = Explanations(findings).causes
    for finding in findings:
        if cause := causes[finding.pk]:
            assert (causes[cause.pk], cause.is_silent) == (None, finding.is_silent)


@pytest.fixture
def see(db, monkeypatch):
    """Makes the only rule see these problems. Each is a severity, and then the names that explain it."""
    cluster = add_cluster({"name": "main"}, SYSTEM)

    def apply(**seen):
        def find(source):
            for name, text in seen.items():
                severity, *names = text.split()
                clues = Clues([because(each) for each in names], covers=[name], down=[name])
                yield Problem(source, Severity(severity), "Wrong.", name=name, clues=clues)

        monkeypatch.setattr(engine, "all_rules", lambda: {"test": Rule("test", "Test", "", Cluster, find)})
        engine.refresh_findings(cluster)
        return {each.subject: each for each in Finding.objects.filter(gone_at=None).select_related("cause")}

    return apply


problem = st.tuples(st.sampled_from(Severity.values), st.lists(st.sampled_from(NAMES), max_size=2).map(" ".join))


@pytest.mark.slow
@settings(max_examples=15)
@given(st.lists(st.dictionaries(st.sampled_from(NAMES), problem.map(" ".join)), max_size=4))
def test_stored_causes_are_open_as_severe_as_their_effects_and_settled_in_one_pass(see, rounds):
    for seen in rounds:
        found, written = see(**seen), Event.objects.count()
        for name, finding in found.items():
            effects = [each for each in found.values() if each.cause == finding]
            own = [Severity.values.index(seen[each.subject].split()[0]) for each in (finding, *effects)]
            assert (finding.rank, finding.services_down, finding.awaits_cause) == (min(own), len(own), False), name
            assert finding.cause is None or (finding.cause.gone_at, finding.cause.cause_id) == (None, None)
        see(**seen)
        assert Event.objects.count() == written


def test_two_reasons_make_an_effect_only_of_what_explains_both(see):
    assert see(a="high", b="high", c="high a b")["c"].cause is None
    assert see(a="high z", b="high z", c="high a b", z="high")["c"].cause.subject == "z"
    assert see(a="high z", c="high a b", z="high")["c"].cause is None


def test_a_cause_that_was_set_aside_opens_again_for_what_is_new_and_worse(see):
    with time_machine.travel(START, tick=False) as clock:
        handling.acknowledge(see(a="medium")["a"], SYSTEM)
        assert see(a="medium", b="medium a")["a"].state == "acknowledged"
        found = see(a="medium", b="high a")
        assert (found["a"].state, found["a"].severity) == ("open", "high")

        handling.snooze(found["a"], SYSTEM, 5)
        assert see(a="medium", b="high a", soon="high a")["a"].state == "snoozed"
        clock.shift(3600)
        assert see(a="medium", b="high a", slight="medium a")["a"].state == "snoozed"
        assert see(a="medium", b="high a", late="high a")["a"].state == "open"
        assert see(a="medium")["a"].severity == "medium"


def test_a_search_for_causes_that_breaks_down_holds_nothing_back(see, monkeypatch, caplog):
    monkeypatch.setattr(explaining, "Explanations", None)
    assert [each.awaits_cause for each in see(a="high", b="high a").values()] == [False, False]
    assert "The search for causes broke down" in caplog.text
