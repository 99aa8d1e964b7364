"""What a silence covers, when it ends, and what it refuses."""

import io
import random
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from console.errors import Conflict, Forbidden, NotFound, Refused
from console.findings import silencing
from console.findings.engine import refresh_findings
from console.findings.silent import mark_silent
from console.history import changes
from console.history.audit import SYSTEM
from console.history.expiry import expire_all
from console.jobs.nodes import prune_findings, review_findings
from console.jobs.silences import expire_silences
from console.mirror import schedule
from console.models.apps import App
from console.models.findings import Finding
from console.models.history import AuditEntry
from console.models.mesos import Framework
from console.models.nodes import Node
from console.models.silences import Silence
from console.nodes.merging import absorb
from console.rights import Actor, Grant
from console.silences.drafts import draft_silence, names_for_finding, parse_duration
from console.sources.clusters.setup import add_cluster
from console.sources.removal import remove_source
from tests.filling import Page
from tests.fixtures.commands import call_command, here_and_afar

slow, long = pytest.mark.slow, pytest.mark.long
HOUR = timedelta(hours=1)
OF_DB = {"app_down db", "route_down db", "volume_stranded db-data"}
OF_HOST = OF_DB | {"node_not_ready a", "volume_stranded held"}


@pytest.fixture(autouse=True)
def no_grace(settings):
    settings.APP_GRACE *= 0


@pytest.fixture
def prod(db):
    """A cluster with a node and an app, and nothing behind it."""
    cluster = add_cluster({"name": "prod"}, SYSTEM)
    Node.objects.create(cluster=cluster, name="worker-01")
    framework = Framework.objects.create(cluster=cluster, framework_id="f", name="marathon")
    App.objects.create(cluster=cluster, framework=framework, name="web", state="ok", state_since=timezone.now())
    return cluster


def silence(duration=HOUR, actor=SYSTEM, **names):
    return silencing.add_silence(actor, draft_silence(**names), duration, "New fans.")


def named(findings):
    return {f"{each.kind} {each.subject}" for each in findings.filter(gone_at=None)}


def run(*arguments):
    call_command(*arguments, stdout=(out := io.StringIO()))
    return out.getvalue()


@slow
def test_a_silence_covers_what_matches_all_that_it_names(outage):
    outage.kill()
    everything, cluster = named(Finding.objects), outage.cluster.name
    add_cluster({"name": "other"}, SYSTEM)
    for names, covered in [
        ({"cluster": cluster}, everything),
        ({"cluster": "other"}, set()),
        ({"cloud": outage.site.cloud.name}, {"volume_stranded db-data", "volume_stranded held"}),
        ({"kind": "app_down"}, {"app_down db"}),
        ({"node": "a"}, OF_HOST),
        ({"node": "b", "kind": "node_not_ready"}, set()),
        ({"app": "/db"}, OF_DB),
        ({"app": "db", "kind": "route_down"}, {"route_down db"}),
        ({"app": "db", "node": "b"}, set()),
    ]:
        added = silence(**names)
        assert named(Finding.objects.exclude(silence=None)) == covered, names
        silencing.end_silence(SYSTEM, added)
    assert named(Finding.objects.filter(silence=None)) == everything >= OF_HOST


@slow
def test_a_problem_is_sent_when_it_outlasts_a_silence_set_beforehand_though_polling_is_paused(outage, pager):
    outage.sync()
    pager.listen()
    silence(node="a")
    for kind in ("source_paused", "quorum_at_risk"):
        silence(2 * HOUR, kind=kind)
    outage.kill()
    for source in (outage.cluster, outage.site.cloud):
        schedule.set_paused(source, True, SYSTEM)
    review_findings()
    assert pager.heard() == ""

    outage.clock.pass_seconds(3600)
    expire_silences()

    assert "Node not ready: a" in pager.heard()
    assert [each.state for each in Silence.objects.order_by("pk")] == ["expired", "active", "active"]


@long
def test_an_app_that_was_lost_with_two_hosts_is_silent_only_if_both_are(outage):
    outage.add("/pair", on="ab", constraints=[["hostname", "LIKE", "a|b"]])
    outage.sync()
    outage.mesos.make_unreachable(outage.agents["b"])
    outage.kill()
    silence(node="a")
    assert "app_down pair" in named(Finding.objects.filter(silence=None))
    silence(node="b")
    assert "app_down pair" in named(Finding.objects.exclude(silence=None))


@long
def test_each_findings_button_drafts_a_silence_that_covers_it_and_its_effects(outage, operator):
    outage.kill()
    for finding in Finding.objects.filter(gone_at=None):
        added = silence(**names_for_finding(finding))
        assert named(added.findings) >= named(finding.effects) | {f"{finding.kind} {finding.subject}"}
        silencing.end_silence(SYSTEM, added)

    cause = Finding.objects.get(kind="node_not_ready")
    assert f"/silences/-/add/?finding={cause.pk}" in operator.get(cause.get_absolute_url()).text
    form = Page.open(operator, f"/silences/-/add/?finding={cause.pk}")
    assert f"It would cover {len(OF_HOST)} findings now" in form.text
    saved = form.form("/add/").send(reason="Known <b>fault</b>.")
    assert f"Covers {len(OF_HOST)} findings now" in saved.text
    for row in (outage.node, outage.app("db")):
        page = operator.get(row.get_absolute_url()).text
        assert "Known &lt;b&gt;fault" in page
        assert "/silences/-/add/?" in page
    assert "Ended by operator" in saved.form("/end/").send().text
    assert not named(Finding.objects.exclude(silence=None))


@slow
def test_marking_takes_as_many_queries_for_many_findings_and_silences_as_for_few(outage):
    def queries():
        findings = list(Finding.objects.filter(gone_at=None).defer("links"))
        for finding in findings:
            finding.awaits_cause = True
        with CaptureQueriesContext(connection) as made:
            mark_silent(findings)
        return len(made), sum(each.is_silent for each in findings)

    for number in range(6):
        outage.add(f"/more{number}", on="b", constraints=[["hostname", "CLUSTER", "b"]])
    outage.kill()
    silence(node="a")
    few, silent_then = queries()
    outage.mesos.make_unreachable(outage.agents["b"])
    outage.sync()
    for number in range(6):
        silence(app=f"more{number}")
    many, silent_now = queries()
    assert (many, silent_now >= silent_then + 12) == (few, True)


@pytest.mark.parametrize(
    ("names", "why"),
    [
        ({}, "No silence covers everything"),
        ({"cluster": "prdo"}, "no cluster named 'prdo'. Known: other, prod"),
        ({"cloud": "os"}, "no cloud named 'os'"),
        ({"kind": "app_dwon"}, "Similar: app_down"),
        ({"node": "worker-10"}, "Similar: worker-01"),
        ({"app": "wbe"}, "no app 'wbe'"),
        ({"cluster": "other", "node": "worker-01"}, "no node 'worker-01'"),
    ],
)
def test_a_typo_is_refused(prod, names, why):
    add_cluster({"name": "other"}, SYSTEM)
    with pytest.raises(Refused, match=why):
        silence(**names)


def test_limits_are_stated(prod, monkeypatch):
    for duration, reason, why in [
        (91 * 24 * HOUR, "x", "at most 90 days"),
        (-HOUR, "x", "at least a second"),
        (HOUR, " \n", "Give a reason"),
        (HOUR, "x" * 2001, "at most 2,000 characters"),
    ]:
        with pytest.raises(Refused, match=why):
            silencing.add_silence(SYSTEM, Silence(cluster=prod), duration, reason)
    monkeypatch.setattr(silencing, "MOST_ACTIVE", 1)
    silence(cluster="prod")
    with pytest.raises(Conflict, match="at most 1 silences"):
        silence(cluster="prod")


def test_durations():
    read = {text: parse_duration(text).total_seconds() for text in ("45s", "90m", "1H30M", " 1.5 hours", "2d", "1w")}
    assert list(read.values()) == [45, 5400, 5400, 5400, 172_800, 604_800]
    for text in ("", "2", "h", "-1h", "0m", "1h30", "1mo", "1ms", "1e9s", "٢h", "9999999w", "nan"):
        with pytest.raises(Refused):
            parse_duration(text)
    dice = random.Random(16)
    for _ in range(200):
        days, hours, minutes = dice.randrange(89), dice.randrange(24), dice.randrange(1, 60)
        assert parse_duration(f"{days}d{hours}h {minutes}m") == timedelta(days=days, hours=hours, minutes=minutes)


def test_a_grant_on_a_cluster_silences_nothing_outside_it(prod):
    add_cluster({"name": "other"}, SYSTEM)
    bo = Actor("bo", "page", [Grant("viewer"), Grant("operator", prod.pk)])
    for names in ({"cluster": "other"}, {"kind": "app_down"}):
        with pytest.raises(Forbidden):
            silence(actor=bo, **names)
        with pytest.raises(Forbidden):
            silencing.end_silence(bo, silence(**names))
    assert silence(actor=bo, app="web").author == "bo"


def test_a_silence_follows_a_merged_node_keeps_its_app_and_goes_with_its_cluster(prod):
    kept, on_node, on_app = (
        Node.objects.create(cluster=prod, name="kept"),
        silence(node="worker-01"),
        silence(app="web"),
    )
    everywhere = silence(kind="app_down")
    with changes.writing():
        absorb(on_node.node_id, kept.pk)
    App.objects.update(gone_at=timezone.now() - 400 * 24 * HOUR)
    expire_all()
    assert list(Silence.objects.filter(cluster=prod).order_by("pk").values_list("node", "app")) == [
        (kept.pk, None),
        (None, on_app.app_id),
    ]
    remove_source(prod, "prod", SYSTEM)
    assert list(Silence.objects.all()) == [everywhere]


def test_ended_silences_are_pruned_and_their_audit_stays(prod, clock):
    silence(cluster="prod")
    clock.pass_seconds(3601)
    expire_silences()
    clock.pass_seconds(89 * 86_400)
    lasting = silence(48 * HOUR, cluster="prod")
    prune_findings()
    assert Silence.objects.count() == 2
    clock.pass_seconds(86_401)
    prune_findings()
    assert list(Silence.objects.all()) == [lasting]
    assert AuditEntry.objects.filter(action="add silence", detail__contains="all findings in prod").count() == 2


@here_and_afar
def test_the_command(prod):
    assert "all findings of the app web in prod" in run(
        "silence", "add", "--for", "2h", "--app", "web", "--reason", "R"
    )
    added = Silence.objects.get()
    assert added.ends_at - added.created_at == 2 * HOUR
    for wrong, why in [(["--node", ""], "--node is empty"), (["--app", "web", "--app", "db"], "names one app")]:
        with pytest.raises(Refused, match=why):
            run("silence", "add", "--for", "2h", "--cluster", "prod", "--reason", "R", *wrong)
    assert "This shortens" in run("silence", "edit", str(added.pk), "--for", "1h")
    assert "This shortens" not in run("silence", "edit", str(added.pk), "--for", "6h")
    assert Silence.objects.get().ends_at - added.created_at >= 6 * HOUR
    assert f"Ended Silence {added.pk}" in run("silence", "end", str(added.pk), "--reason", "Done early.")
    assert AuditEntry.objects.get(action="end silence").detail == "Done early."
    with pytest.raises(Conflict, match="already over"):
        run("silence", "end", str(added.pk))
    with pytest.raises(NotFound):
        run("silence", "end", "9" * 30)


@slow
def test_the_api(prod, api):
    body = {"node": "worker-01", "kind": "node_not_ready", "duration": "2h", "reason": "New fans."}
    assert "node_not_ready findings of the node worker-01" in api.post("/api/v1/silences/?preview=true", body).text
    for wrong in ({"duration": "2"}, {"node": ""}, {"nodes": "x"}, {"ends_at": "2001-01-01T00:00:00Z"}):
        assert api.post("/api/v1/silences/", body | wrong).status_code == 400, wrong
    made = api.post("/api/v1/silences/", body).json()
    assert [made[name] for name in ("cluster", "kind", "node", "app", "author")] == [
        *("prod", "node_not_ready", "worker-01", None, "admin")
    ]
    wide = api.post("/api/v1/silences/", {"kind": "app_down", "ends_at": made["ends_at"], "reason": "R"}).json()
    assert api.post(f"/api/v1/silences/{made['id']}/end/").json()["ended_by"] == "admin"
    assert api.post(f"/api/v1/silences/{made['id']}/end/").status_code == 409
    assert [each["id"] for each in api.get("/api/v1/silences/?cluster=prod").json()["results"]] == [wide["id"]]


@slow
def test_the_form_keeps_what_was_typed_and_acts_once(prod, admin):
    form = Page.open(admin, "/silences/-/add/").form("/add/")
    refused = form.send(node="worker-10", reason="New fans.")
    assert "Similar: worker-01" in refused.text
    assert refused.form("/add/").values["reason"] == "New fans."
    assert "is no duration" in form.send(node="worker-01", duration="2", reason="New fans.").text
    assert "It covers all findings of the node worker-01" in form.send(node="worker-01", preview="").text
    assert not Silence.objects.exists()
    for _ in range(2):
        form.send(node="worker-01", reason="New fans.")
    chosen = {"action": "end", "_selected_action": Silence.objects.get().pk}
    assert "Ended Silence" in admin.post("/admin/console/silence/", chosen, follow=True).text


@slow
def test_an_extended_silence_covers_with_no_gap_and_one_that_is_over_cannot_be_edited(prod, api, clock):
    schedule.set_paused(prod, True, SYSTEM)
    refresh_findings(prod)
    quiet = silence(cluster="prod")
    url = f"/api/v1/silences/{quiet.pk}/edit/"
    for wrong in ({}, {"duration": "91d"}, {"reason": " "}, {"duration": "1h", "ends_at": "2999-01-01T00:00:00Z"}):
        assert api.post(url, wrong).status_code == 400, wrong
    assert api.post(url, {"duration": "3h"}).json()["reason"] == "New fans."
    assert api.post(url, {"reason": "The fans are late."}).json()["reason"] == "The fans are late."
    for covering in (quiet, None):
        clock.pass_seconds(7200)
        expire_silences()
        assert Finding.objects.get(kind="source_paused").silence == covering
    assert api.post(url, {"duration": "3h"}).status_code == 409
    assert AuditEntry.objects.filter(action="edit silence").count() == 2


@slow
def test_a_form_left_open_does_not_undo_anothers_extension_unasked(prod, admin):
    quiet = silence(cluster="prod")
    first, second = (Page.open(admin, f"/silences/{quiet.pk}/edit/").form("/edit/") for _ in range(2))
    first.send(duration="1d")
    asked = second.send(duration="2h")
    assert ("This shortens" in asked.text, Silence.objects.get().ends_at > timezone.now() + 23 * HOUR) == (True, True)
    asked.form("/edit/").send()
    assert HOUR < Silence.objects.get().ends_at - timezone.now() <= 2 * HOUR


def test_a_source_that_is_left_paused_is_a_finding_that_grows_serious(prod, clock):
    def paused_findings():
        refresh_findings(prod)
        return list(Finding.objects.filter(kind="source_paused", gone_at=None).values_list("severity", flat=True))

    schedule.set_paused(prod, True, SYSTEM)
    assert paused_findings() == ["low"]
    clock.pass_seconds(3600)
    assert paused_findings() == ["high"]
    schedule.set_paused(prod, False, SYSTEM)
    assert paused_findings() == []
