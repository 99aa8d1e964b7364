"""What the console does, and does not do, for a command on another machine."""

import io
import json
import tracemalloc

import pytest
from django.core.management import get_commands, load_command_class
from django.utils import timezone

from console.errors import Forbidden, Refused
from console.history import changes, notes
from console.history.audit import SYSTEM
from console.kinds import all_kinds, exports
from console.management.remote.protocol import PATH, PROTOCOL
from console.models.history import AuditEntry
from console.models.operations import Operation
from console.models.sources import SyncRun
from console.models.tokens import IdempotentRequest
from console.operations.timing import TIMING
from console.volumes import volume_actions
from tests.fixtures.commands import call_command, here_and_afar
from tests.granting import user_with

slow = pytest.mark.slow
ONLY_ON_THE_CONSOLE = ["backup", "cloud", "cluster", "key", "migrate", "release", "restore", "stream", "token", "up"]


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(TIMING, "shortest_poll", 0.01)


@pytest.fixture
def typing(monkeypatch, capsys):
    """`typing(answer, ...)` puts a person at the terminal, and gives what they had read by each question."""

    def sit_down(*answers):
        def answer(prompt):
            read.append(capsys.readouterr().out + prompt)
            return typed() if callable(typed := answers[len(read) - 1]) else typed

        monkeypatch.setattr("sys.stdin.isatty", lambda: True)
        monkeypatch.setattr("builtins.input", answer)
        return (read := [])

    return sit_down


def post(api, *arguments, **fields):
    return api.post(f"/{PATH}", {"protocol": PROTOCOL, "arguments": arguments, **fields})


def printed(*arguments):
    call_command(*arguments, stdout=(out := io.StringIO()))
    return out.getvalue()


@slow
def test_the_console_runs_only_the_commands_that_say_so(api):
    ours = [name for name, app in get_commands().items() if app == "console"]
    closed = [name for name in ours if not getattr(load_command_class("console", name), "remote_role", None)]
    assert sorted(closed) == ONLY_ON_THE_CONSOLE
    for name in (*closed, "shell", "dumpdata", "../cli", ""):
        reply = post(api, name)
        assert (reply.status_code, "does not run" in reply.text) == (400, True), name


def test_djangos_own_options_and_bad_arguments_do_nothing_to_the_console(api, capsys):
    for wrong in (["--help"], ["--version"], ["add", "-h"], ["add", "--he"], ["end", "1", "--new-flag"], []):
        assert "does not take these arguments" in post(api, "silence", *wrong).json()["error"]["message"]
    theirs = ["--settings=nosuch", "--pythonpath=/nowhere", "--force-color", "--no-color", "--traceback"]
    assert post(api, "silence", *theirs, "end", "1").json()["code"] == "not_found"
    assert capsys.readouterr() == ("", "")


@slow
def test_a_state_is_good_only_for_its_token_and_its_command(site, api, api_as):
    arguments = ("volume", "attach", "free", "b")
    state = post(api, *arguments).json()["state"]
    assert post(api, *arguments, state=state).json()["waits"]
    for client, words, sent in [
        (api_as("operator"), arguments, state),
        (api, ("volume", "detach", "held"), state),
        (api, arguments, state[1:]),
    ]:
        assert "cannot go on from that state" in post(client, *words, state=sent).text
    # An answer to a question that was never asked agrees to nothing.
    assert "question" in post(api, "volume", "detach", "held", at_terminal=True, answer="yes").json()
    assert Operation.objects.count() == 1


@slow
def test_the_audit_names_the_user_the_token_and_the_address(site, laptop):
    laptop.sign_in(user_with("operator"), name="laptop")
    laptop.run("volume", "attach", "free", "b", "--reason", "More room.")
    entry = AuditEntry.objects.get(action="attach")
    assert (entry.actor, entry.via, entry.address, "laptop" in entry.token) == (
        "operator",
        "command",
        "127.0.0.1",
        True,
    )
    assert Operation.objects.get().requested_by == "operator"


@slow
@pytest.mark.parametrize("who", ["viewer", "read-only token", "metrics token", "operator elsewhere"])
def test_whoever_may_not_act_is_asked_nothing_and_sets_off_no_sync(fleet, laptop, store_cluster, typing, who):
    if who == "operator elsewhere":
        laptop.sign_in(user_with("operator", [store_cluster(fleet.mesos, name="other", paused=True)]))
    else:
        scope = {"viewer": "full", "read-only token": "viewer", "metrics token": "metrics"}[who]
        laptop.sign_in(user_with("viewer" if who == "viewer" else "admin"), scope=scope)
    written, read = (SyncRun.objects.count(), AuditEntry.objects.count()), typing()
    for line in [
        "sync main",
        "node deactivate a",
        "node hold a --for 1h --reason Fan.",
        "rollout start c --action drain",
        "app set shop --minimum 1",
        "server reboot c --ignore-apps",
        "server log a",
        "volume attach free b",
        "volume detach held",
        "volume delete free",
        "volume snapshot held --name nightly",
        "volume protect held",
        "silence add --for 1h --cluster main --reason Sale.",
    ]:
        with pytest.raises(Forbidden):
            laptop.run(*line.split())
    assert (written, read) == ((SyncRun.objects.count(), AuditEntry.objects.count()), [])
    assert not any(
        type(each).objects.exclude(requested_at=None).filter(pk=each.pk) for each in (fleet.cluster, fleet.site.cloud)
    )


@slow
def test_an_operator_of_one_source_syncs_and_changes_that_one(fleet, laptop):
    laptop.sign_in(user_with("operator", [fleet.cluster]))
    assert printed("sync").partition(":")[0] == "cluster main"
    assert "Done." in printed("node", "deactivate", "a")
    runs = SyncRun.objects.count()
    with pytest.raises(Forbidden):
        laptop.run("sync", "main", "cloud")
    with pytest.raises(Forbidden, match="on the cloud cloud too, since it stops the server"):
        laptop.run("node", "recover", "a")
    assert SyncRun.objects.count() == runs
    assert AuditEntry.objects.filter(action="sync", via="command").count() == 1


@slow
@here_and_afar
def test_sync_says_what_changed_and_fails_if_any_source_does(site, simulated_rackspace, store_cloud, capsys):
    site.simulated.add_volume("new")
    store_cloud(simulated_rackspace, name="broken", username="nobody")
    with pytest.raises(SystemExit, match=r"^1$"):
        call_command("sync")
    out, err = capsys.readouterr()
    assert (out.count("\n"), out.startswith("cloud cloud: 1 volume"), "cloud broken: " in err) == (1, True, True)
    assert AuditEntry.objects.filter(action="sync").count() == 2


@slow
def test_a_list_holds_what_the_api_would_show_that_token(everything, api_as):
    api = api_as("viewer")

    def listed(reply, key="id"):
        turns = map(json.loads, reply.getvalue().splitlines())
        return [row[key] for row in json.loads("".join(text for each in turns for _, text in each.get("output", [])))]

    for kind in all_kinds():
        key = "version" if kind == "events" else "id"
        theirs = api.get(f"/api/v1/{kind}/?limit=50&sort=-{key}")
        ours = post(api, "list", kind, f"sort=-{key}", "--json")
        assert ours.status_code == theirs.status_code, kind
        if theirs.status_code != 403:
            assert listed(ours, key)[:50] == [row[key] for row in theirs.json()["results"]], kind
    assert listed(post(api, "list", "users", "name=admin", "--json")) == []


def test_what_the_api_does_not_serve_no_command_does(api, settings):
    for off, line in [("volumes", "list volumes"), ("volumes", "volume protect x"), ("commands", "list nodes")]:
        settings.API_DISABLED = [f"core/{off}"]
        assert "switched off" in post(api, *line.split()).json()["error"]["message"]


@slow
def test_a_servers_log_is_not_kept_for_a_repeat(site, laptop):
    site.a.console = "password: hunter2\n"
    assert "hunter2" in printed("server", "log", "a")
    assert not IdempotentRequest.objects.exists()


@slow
def test_a_plan_that_changed_during_the_question_is_asked_about_again(fleet, laptop, typing):
    def agree_too_late():
        notes.add_note(fleet["a"], "Do not touch: a demo runs here.", SYSTEM)
        return "y"

    read = typing(agree_too_late, "n")
    with pytest.raises(Refused, match=r"^Nothing was changed\.$"):
        laptop.run("node", "deactivate", "a")
    assert ("demo" in read[0], "demo" in read[1], read[1].startswith("This changed while")) == (False, True, True)
    assert not Operation.objects.exists()


@slow
def test_a_no_holds_even_if_there_is_nothing_left_to_ask(site, laptop, typing):
    def refuse_too_late():
        changes.update(site["a"], status="SHUTOFF")
        return "no"

    typing(refuse_too_late)
    with pytest.raises(Refused, match="Nothing was changed"):
        laptop.run("volume", "detach", "held")
    assert not Operation.objects.exists()


@slow
@here_and_afar
def test_what_was_read_before_the_question_is_not_printed_again(fleet, typing, capsys):
    read = typing("y")
    call_command("node", "deactivate", "a")
    assert read[0].startswith("Mesos starts no new tasks")
    assert capsys.readouterr().out.startswith("Operation ")


@slow
@here_and_afar
def test_following_shows_somebody_elses_operation_to_its_end(site, place):
    if place:
        place.sign_in(user_with("viewer"))
    operation = volume_actions.attach(SYSTEM, site["free"], site["b"])
    said = printed("operation", "follow", operation.pk)
    assert (said.startswith(f"Operation {operation.pk}: Attach"), "Done. Attached to b" in said) == (True, True)
    with pytest.raises(Refused, match="There is no operation"):
        call_command("operation", "follow", 10**30)


@slow
def test_a_console_with_no_worker_is_not_waited_for_without_end(site, laptop, clock, capsys):
    laptop.pause = lambda seconds: clock.pass_seconds(20)
    began = timezone.now()
    with pytest.raises(Refused, match=r"moorage operation follow \d+`\. No worker took it up"):
        laptop.run("volume", "snapshot", "held", "--name", "nightly")
    assert "could not be synced just now: No worker took it up" in capsys.readouterr().out
    assert (Operation.objects.get().state, 120 < (timezone.now() - began).seconds < 240) == ("queued", True)


@slow
def test_a_table_is_aligned_without_holding_its_rows():
    rows = ({"id": number, "name": "é\t" + "x" * (number // 1000)} for number in range(30_000))
    tracemalloc.start()
    try:
        lines = filter(None, exports.as_table(["name", "id"], rows))
        first, count = [next(lines), next(lines)], sum(1 for _ in lines)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (first, count) == ([f"{'NAME':31}  ID\n", f"{'é?':31}  0\n"], 29_999)
    assert peak < 3 * 2**20
