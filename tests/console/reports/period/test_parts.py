"""Each part of the report, on histories that are written minute by minute."""

import random
from datetime import timedelta

import msgspec
import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from console.accounts import grants, tokens, users
from console.findings import handling, silencing
from console.history import audit, audit_access, changes, expiry, notes
from console.history.audit import SYSTEM
from console.models.clusters import Cluster
from console.models.history import READ_FILE
from console.models.nodes import Node
from console.models.operations import Operation
from console.models.restores import RestoreHold
from console.models.rollouts import Rollout
from console.models.silences import Silence
from console.reports.period import shortfalls
from console.rights import Actor

BO, DAY = Actor("bo", "page"), 24 * 60
update = changes.update


def minutes(app):
    return app.seconds_below_minimum / 60, app.seconds_at_zero / 60, app.seconds_unknown / 60


def limits(report):
    return {(each.part, each.code) for each in report.limits}


def folded(causes):
    return [(cause.subject, [each.subject for each in cause.effects]) for cause in causes]


def test_an_app_is_held_to_the_minimum_of_the_time_and_to_the_period(night):
    night.watch(range(100))
    web, job = night.app("web", available=3, minimum=2), night.app("job", state="job")
    for minute, values in (
        (10, {"available": 1}),
        (30, {"minimum": 1}),
        (40, {"available": 0}),
        (70, {"available": 3}),
    ):
        night.at(minute)
        update(web, **values)
    update(web, minimum=9)
    update(job, available=1)

    (app,) = night.at(90).report(20, 50).apps
    assert (app.name, minutes(app), app.times, app.short_at_end) == ("web", (20, 10, 0), 2, True)
    assert "| web in prod | 20 min | 10 min | 0, minimum 1 | 00:20:00 to the period's end, 2 times |" in night.text(
        20, 50
    )


def test_time_that_nobody_watched_is_unknown(night):
    night.watch([*range(11), *range(40, 61)])
    night.app("db", minimum=1)
    stale = night.at(45).open("prod", kind="stale_source")
    night.at(47).close(stale)

    report = night.at(60).report(0, 60)
    assert minutes(report.apps[0]) == (28, 28, 32)
    gaps = [(night.time(10), night.time(40)), (night.time(45), night.time(47))]
    assert [(gap.start, gap.end) for gap in report.not_watched] == gaps
    assert ("problems", "not_watched") in limits(report)
    assert "prod was not watched for 32 min: from 2025-03-01 00:10 UTC to 2025-03-01 00:40 UTC" in night.text(0, 60)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_the_sums_agree_with_a_record_of_every_minute(night, seed):
    dice, alive, record = random.Random(seed), {}, []
    night.watch(range(62))
    for minute in range(60):
        night.at(minute)
        for _ in range(dice.choice([0, 0, 1, 3])):
            values = {"available": dice.randrange(3), "minimum": dice.choice([None, 0, 1, 2, 3])}
            values |= {"gone_at": dice.choice([None, None, None, night.time(minute)])}
            if (name := dice.choice("abcd")) not in alive:
                alive[name] = night.app(name, **values)
            elif dice.random() < 0.1:
                changes.delete(alive.pop(name))
            else:
                update(alive[name], **dict(dice.sample(sorted(values.items()), dice.randint(1, 3))))
        record.append({app.pk: (app.available, app.minimum) for app in alive.values() if not app.gone_at})

    for _ in range(4):
        start, end = sorted(dice.sample(range(61), 2))
        expected = {}
        for pk, (available, minimum) in (item for apps in record[start:end] for item in apps.items()):
            if minimum is not None and available < max(minimum, 1):
                below, at_zero, _ = expected.get(pk, (0, 0, 0))
                expected[pk] = below + (available < minimum), at_zero + (available == 0), 0
        found = night.at(60).report(start, end).apps
        assert {app.id: minutes(app) for app in found} == expected
        present = {app.pk for app in alive.values() if not app.gone_at}
        assert [app.gone for app in found] == [app.id not in present for app in found]


def test_too_many_changes_end_the_sums_early_and_it_says_where(night, monkeypatch):
    monkeypatch.setattr(shortfalls, "MOST_CHANGES", 2)
    night.watch(range(60))
    app = night.app("db", available=1, minimum=1)
    for minute in (10, 20, 30, 40):
        night.at(minute)
        update(app, available=1 - app.available)
    assert minutes(night.at(50).report(5, 50).apps[0]) == (10, 10, 0)
    assert "Only the first 2 changes of apps are counted, up to 2025-03-01 00:30 UTC." in night.text(5, 50)


def test_an_effect_stays_beneath_the_cause_that_it_had_in_the_period(night):
    node, db = night.at(10).open("node"), night.open("db")
    update(db, cause=node)
    night.at(20).close(node)
    update(db, cause=None)
    again = night.at(50).open("node")
    update(db, cause=again)

    assert folded(night.at(60).report(0, 40).problems) == [("node", ["db"])]
    assert "Down: db in prod, still open after 50 min. It outlasted this cause." in night.text(0, 40)
    assert folded(night.report(25, 40).problems) == [("db", [])]
    both = night.report(0, 60).problems
    assert [(each.occurrence, each.seconds, len(each.effects)) for each in both] == [(1, 600, 0), (2, 600, 1)]


def test_a_chain_or_a_ring_of_causes_loses_no_finding(night):
    zone, node, db, one, other = (night.at(5).open(name) for name in ("zone", "node", "db", "one", "other"))
    for effect, cause in ((db, node), (node, zone), (one, other), (other, one)):
        update(effect, cause=cause)
    assert folded(night.at(9).report(0, 9).problems) == [("zone", ["node", "db"]), ("other", ["one"])]


def test_a_problem_has_the_worst_severity_of_the_period(night):
    finding = night.at(5).open("db")
    night.at(10)
    update(finding, rank=2, severity="low")
    assert [night.at(30).report(start, 30).problems[0].severity for start in (0, 20)] == ["high", "low"]


@pytest.mark.slow
def test_what_is_inherited_says_who_why_and_until_when(night):
    cluster, hours = night.cluster, timedelta(hours=2)
    seen, snoozed, reopened = (night.at(5).open(name) for name in ("seen", "snoozed", "reopened"))
    handling.acknowledge(seen, BO, "Ticket 7.")
    handling.snooze(snoozed, BO, 1)
    handling.acknowledge(reopened, BO)
    handling.reopen(reopened, BO)
    drained = {"cluster": cluster, "agent_state": "drained", "agent_state_since": night.time(5)}
    left, held, _ = (changes.create(Node(name=name, **drained)) for name in ("left", "held", "by-hand"))
    asked = {"cluster": cluster, "requested_by": "bo", "reason": "Kernel.", "acted_at": night.time(5)}
    drain = changes.create(Operation(kind="drain", state="succeeded", title="Drain left", node=left, **asked))
    silencing.store_holds(BO, [held], hours, "New disk.")
    silence = silencing.add_silence(BO, Silence(kind="crash_loop"), hours, "Known.")
    rolling = changes.create(Operation(kind="rollout", state="running", title="Reboot 9 nodes", **asked))
    paused = {"state": "paused", "paused_by": "al", "pause_reason": "Lunch."}
    changes.create(Rollout(cluster=cluster, operation=rolling, action="reboot", at_once=1, **paused))
    changes.create(Operation(kind="move", state="needs_attention", title="Move data", error="Stuck.", **asked))
    update(cluster, paused=True)
    audit.record(BO, "pause", cluster)
    RestoreHold.objects.create(backup_made_at=night.time(0))

    text = night.at(30).text(0, 1).partition("## Problems")[0]
    for words in (
        "As of now, 2025-03-01 00:30, and not as of the period's end.",
        "Acknowledged by bo at 00:05. Note: Ticket 7.",
        "Snoozed by bo at 00:05, until 01:05.",
        "**needs attention** Move data in prod, by bo, since 00:05.\n  - Reason: Kernel.\n  - Stuck.",
        "**paused** Reboot 9 nodes in prod, by bo, since 00:05.\n  - Reason: Kernel.\n  - Paused by al. Lunch.",
        "**paused** The syncs of prod, by bo, since 00:05.",
        f"left in prod, by bo, since 00:05.\n  - Reason: Kernel.\n  - Last taken out by operation {drain.pk}",
        "by-hand in prod, since 00:05.\n  - No operation of this console's is known to have taken it out.",
        "**held** held in prod, by bo, since 00:05, until 02:05.\n  - Reason: New disk.",
        "**held** The whole console",
        f"{silence}, of crash_loop findings anywhere, by bo, since 00:05, until 02:05.\n  - Reason: Known.",
        "prod has never synced. More may be wrong there.",
    ):
        assert words in text
    assert "reopened" in text.partition("### Open, but")[0]
    assert "Nothing is open or" not in text
    later = night.at(200).report(0, 200).inherited
    assert (later.silenced, len(later.drained)) == ([], 3)


def test_an_edit_is_told_with_its_values(night):
    with audit.acting(BO):
        update(night.cluster, interval=60, paused=True)
        audit.record(BO, "edit cluster", night.cluster, "interval, paused")
    report = night.at(5).report(0, 5, "viewer")
    assert report.actions[-1].reason == "interval: 30 → 60; paused: False → True"
    assert [each.by for each in report.inherited.paused] == ["bo"]


def test_it_says_where_the_period_reaches_past_what_is_known(night):
    app = night.app("db", minimum=1)
    assert {("period", "before_first_day"), ("period", "future")} <= limits(night.at(10).report(-5, 60))
    assert not {code for _, code in limits(night.report(0, 10))} & {"before_first_day", "future", "not_kept"}
    night.open("still open")
    ahead = night.report(20, 30)
    assert (ahead.problems, ahead.apps, ahead.actions, ahead.access.holders) == ([], [], [], [])

    night.at(99 * DAY)
    update(app, available=1)
    night.at(101 * DAY)
    expiry.expire_all()
    old = night.report(0, DAY)
    assert {("apps", "not_kept"), ("problems", "not_kept"), ("actions", "not_kept")} <= limits(old)
    assert old.apps == []
    assert [each.text for each in old.actions] == ["Moorage added the cluster prod."]
    audit.record(BO, "remove cluster", Cluster(pk=9, name="lab"))
    audit.record(BO, "restore")
    for words in ("The problems and apps of lab are missing", "The console was restored at 2025-06-10 00:00 UTC."):
        assert words in night.text(0, DAY)


def test_access_is_that_of_the_period_and_for_admins_alone(night):
    def add(name, role):
        return users.add_user(name, role, None, SYSTEM)

    root, al, off, early = add("root", "admin"), add("al", "viewer"), add("off", "admin"), add("early", "viewer")
    users.change_user(off, BO, active=False)
    users.remove_user(early, BO)
    night.at(20)
    grant, _ = grants.add_grant(al, "operator", night.cluster, BO)
    grants.add_grant("sre", "operator", night.cluster, BO)
    tokens.create_token(al, SYSTEM, name="laptop", expires_at=night.time(35))
    token, _ = tokens.create_token(root, SYSTEM, name="ci", scope="viewer", expires_at=night.time(45))
    notes.add_note(token, "For the pipeline.", BO)
    audit_access.signed_in(root, "page", "By password.")
    audit_access.failed_sign_in(root, "page", "Wrong password.")
    audit_access.log_was_read(BO, READ_FILE, night.cluster, "stderr")
    night.at(30)
    grants.remove_grant(grant, BO)
    users.change_user(al, BO, role="operator")
    night.at(40)
    users.remove_user(al, BO)
    add("al", "viewer")
    night.at(70)
    users.change_user(root, BO, role="viewer")
    users.change_user(off, BO, active=True)
    add("late", "admin")

    table = [line for line in night.at(80).text(10, 60).partition("Who had access")[2].splitlines() if "|" in line]
    assert table[2:] == [
        "| root | admin | ci (viewer) from 00:20 until 00:45 | 1, last at 00:20 |",
        "| al (removed) | viewer until 00:30, operator from 00:30 until 00:40 and operator on the cluster prod from "
        "00:20 until 00:30 | laptop (full, deleted since) from 00:20 until 00:35 | – |",
        "| al | viewer from 00:40 | – | – |",
        "| sre (group) | operator on the cluster prod from 00:20 | – | – |",
    ]
    for words in ("bo changed the role of the user al.", "failed to sign in as the user root."):
        assert words in night.text(10, 60)
    for role in ("viewer", "operator"):
        report = night.report(10, 60, role)
        assert (report.access, report.actions) == (None, [])
        assert not [word for word in ("root", "laptop", "pipeline", "sre") if word in str(msgspec.to_builtins(report))]


@pytest.mark.slow
def test_the_queries_do_not_grow_and_what_is_cut_is_said(night):
    def grow(numbers):
        with transaction.atomic():
            for n in numbers:
                node = changes.create(Node(name=f"n{n}", cluster=night.cluster, agent_state="drained"))
                asked = {"cluster": night.cluster, "node": node, "acted_at": night.time(1)}
                changes.create(Operation(kind="drain", title=f"Drain n{n}", **asked))
                changes.create(Silence(cluster=night.cluster, node=node, ends_at=night.time(99)))
                update(night.open(f"e{n}"), cause=night.open(f"c{n}"))
                update(night.app(f"a{n}", available=1, minimum=1), available=0)
                user = users.add_user(f"u{n}", "viewer", None, BO)
                tokens.create_token(user, SYSTEM)
                notes.add_note(node, "Seen.", BO)

    def queries():
        with CaptureQueriesContext(connection) as captured:
            text = night.at(9).text(0, 9, clusters=["prod"])
        night.at(1)
        return len(captured), text

    grow(range(2))
    few, _ = queries()
    grow(range(2, 103))
    many, text = queries()
    assert few == many <= 40
    assert text.count("3 more of these are in the JSON.") == 7
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("console.reports.period.scope.MOST_ITEMS", 5)
        report = night.at(9).report(0, 9)
    assert {part for part, code in limits(report) if code == "cut"} == {"inherited", "problems", "actions", "access"}
    assert len(report.problems) == len(report.actions) == len(report.inherited.drained) == 5
