"""Drains that keep apps at their minimums, through the use case, the API, the page, the admin and the command."""

import io

import pytest
from django.db import connection

from console.errors import Conflict, NotFound, Refused
from console.maintenance import actions
from console.models.apps import App
from console.models.history import AuditEntry
from console.models.operations import Claim, Operation
from console.operations import engine, lifecycle
from console.operations.timing import TIMING
from console.refresh.runner import sync_if_due, sync_now
from console.rights import Actor
from console.rollouts import actions as rollouts
from providers.simulator.server import Fault, Reply
from tests.filling import Page
from tests.fixtures.commands import call_command, here_and_afar

ME = Actor("sam", "page")
slow = pytest.mark.slow


def app(name):
    return App.objects.get(name=name)


def drain(fleet, names, *accepted, action="drain", **options):
    nodes, apps = [fleet[name] for name in names], [app(name) for name in accepted]
    return actions.start(ME, action, nodes, reason="patching", protect_apps=True, accepted=apps, **options)


def run(fleet, clock, operation, turns=10):
    """As the workers would, with the syncs that it asks for."""
    for _ in range(turns):
        sync_if_due(fleet.cluster)
        clock.turn()
        operation.refresh_from_db()
        if operation.finished:
            break
    return operation


def drains_sent(fleet):
    return sum(b"DRAIN_AGENT" in request.body for request in fleet.mesos.leader.requests)


def page_for(client, fleet, names, action="drain"):
    return Page.open(client, f"/maintenance/?action={action}" + "".join(f"&node={fleet[name].pk}" for name in names))


def box(page, name):
    return page.response.text.split(f'" aria-label="Accept downtime of {name}"')[0].rpartition('value="')[2]


def command(*arguments):
    call_command("node", *arguments, stdout=(out := io.StringIO()))
    return out.getvalue()


def test_a_selection_is_judged_as_a_whole_and_with_what_others_are_ending(fleet):
    with pytest.raises(Conflict, match=r"shop would go from 3 to 1 available, below its minimum of 2.*A rollout"):
        drain(fleet, "bc", at_once=1)
    assert (Operation.objects.count(), Claim.objects.count()) == (0, 0)
    assert drain(fleet, "b") == drain(fleet, "b")
    with pytest.raises(Conflict, match=r"shop would go from 3 to 1 available \(1 already being ended\)"):
        drain(fleet, "c")
    with pytest.raises(Conflict, match=r"^db would go from 1 to 0 .* accept the downtime of db\.$"):
        drain(fleet, "a", "shop")
    assert not AuditEntry.objects.filter(action="accept downtime").exists()
    (operation,) = drain(fleet, "a", "shop", "db")
    entry = AuditEntry.objects.get(action="accept downtime", kind="apps", object_id=app("db").pk)
    assert (entry.actor, f"operation {operation.pk} (Drain a). db would go from 1 to 0" in entry.detail) == (
        "sam",
        True,
    )


@pytest.mark.slow
def test_the_api_protects_apps_only_when_asked(fleet, api):
    url, asked = f"/api/v1/nodes/{fleet['a'].pk}/", {"reason": "patching", "protect_apps": True}
    selection = {"action": "drain", "nodes": [fleet["a"].pk]}
    shown = api.post("/api/v1/nodes/-/maintenance-preview/", selection).json()
    figures = [(each["app"], each["before"], each["after"], each["minimum"]) for each in shown["apps"]]
    assert (figures, shown["capacity"][0]["enough"]) == ([("db", 1, 0, 1), ("shop", 3, 2, 2)], True)
    protected = api.post("/api/v1/nodes/-/maintenance-preview/", selection | {"protect_apps": True}).json()
    assert not protected["capacity"][0]["enough"]
    for path, body in [(f"{url}{verb}/", {}) for verb in ("drain", "evacuate", "mark-gone")] + [
        ("/api/v1/nodes/-/maintenance/", selection)
    ]:
        reply = api.post(path, asked | body)
        assert (reply.status_code, reply.json()["error"]["message"]) == (409, shown["refusal"])
    assert api.post(f"{url}drain/", asked | {"accept_downtime": ["bd"]}).status_code == 404
    assert "needs protect_apps" in api.post(f"{url}drain/", {"reason": "x", "accept_downtime": ["db"]}).text
    accepted = api.post(f"{url}drain/", asked | {"accept_downtime": ["db"]})
    assert accepted.status_code == 202
    joining = api.post("/api/v1/nodes/-/maintenance-preview/", selection | {"protect_apps": True}).json()
    assert (joining["refusal"], joining["capacity"][0]["enough"]) == (None, False)
    assert api.post(f"{url}drain/", {"reason": "again"}).json()["id"] == accepted.json()["id"]
    assert api.post(f"/api/v1/nodes/{fleet['b'].pk}/drain/", {"reason": "as released"}).status_code == 202


def test_consent_on_a_page_covers_only_what_that_page_showed(fleet, operator):
    first, both = page_for(operator, fleet, "bc"), [fleet[name].pk for name in "bc"]
    assert all(text in first.text for text in ("shop 3 1 2 below its minimum", "only after downtime", "A rollout"))
    assert "enough" not in first.text
    assert "accept the downtime of shop" in first.send(reason="patching", confirmed=both).text
    (other,) = drain(fleet, "a", "db")
    again = first.send(reason="patching", confirmed=both, accept=box(first, "shop"))
    assert "Its downtime was accepted only down to 1." in again.text
    assert ("accept" in again.form().values, list(Operation.objects.all())) == (False, [other])
    again.send(confirmed=both, accept=box(again, "shop"))
    assert Operation.objects.count() == 3


@slow
def test_a_task_that_is_not_available_needs_no_consent(fleet, clock):
    fleet.mesos.launch("sick", fleet.agents["b"], healthy=False)
    fleet.sync()
    assert run(fleet, clock, drain(fleet, "b")[0]).state == "succeeded"


@slow
@pytest.mark.parametrize(("trouble", "said"), [("old", "lately"), ("failing", "is stale"), ("failover", "new leader")])
def test_nothing_is_drained_on_data_that_is_in_doubt(fleet, clock, operator, trouble, said):
    if trouble == "old":
        clock.pass_seconds(3600)
    elif trouble == "failing":
        fleet.mesos.leader.faults.append(Fault("GET /master/state", reply=Reply(500)))
        assert sync_now(fleet.cluster).error
    else:
        fleet.mesos.fail_over()
        fleet.mesos.load_registry()
        fleet.mesos.reconnect(fleet.agents["b"])
        fleet.sync()
    with pytest.raises(Conflict, match=said):
        drain(fleet, "b", "shop")
    text = page_for(operator, fleet, "b").text
    assert (said in text, "enough" in text) == (True, False)


@slow
@here_and_afar
def test_a_node_that_a_new_leader_awaits_is_not_taken_for_dead(fleet):
    fleet.mesos.fail_over()
    fleet.mesos.load_registry()
    with pytest.raises(Conflict, match="has not heard from a yet"):
        command("evacuate", "a")
    assert fleet.site.sent() == []


@slow
def test_a_later_node_is_judged_again_on_a_new_sync_when_its_turn_comes(fleet, clock):
    first, second = drain(fleet, "bc", "shop", at_once=1)
    assert run(fleet, clock, first).state == "succeeded"
    fleet.sync()
    fleet.mesos.launch("ledger", fleet.agents["c"])
    clock.pass_seconds(20)
    assert "ledger would go from 1 to 0" in run(fleet, clock, second).error
    assert (second.state, second.acted_at, drains_sent(fleet)) == ("failed", None, 1)


@slow
def test_a_drain_sends_nothing_while_no_sync_works(fleet, clock):
    (operation,) = drain(fleet, "b")
    fleet.mesos.leader.faults.append(Fault("GET /master/state", reply=Reply(500)))
    clock.pass_seconds(20)
    assert "Waiting for a sync of main" in run(fleet, clock, operation, turns=2).latest
    assert ("Gave up without sending" in clock.run(operation).error, drains_sent(fleet)) == (True, 0)


@slow
@pytest.mark.parametrize("trouble", ["lost reply", "killed worker"])
def test_a_drain_that_was_sent_is_not_judged_again(fleet, clock, trouble):
    (operation,) = drain(fleet, "b")
    if trouble == "lost reply":
        fleet.mesos.leader.faults.append(Fault("POST /api/v1", lose_reply=True, skip=1, times=1))
        engine.advance(operation.pk)
    else:

        def die_once_sent(execute, *query):
            if drains_sent(fleet):
                raise SystemExit
            return execute(*query)

        with pytest.raises(SystemExit), connection.execute_wrapper(die_once_sent):
            engine.advance(operation.pk)
    fleet.kill("c")
    assert (run(fleet, clock, operation).state, drains_sent(fleet)) == ("succeeded", 1)


@slow
def test_local_data_needs_its_own_consent_which_covers_only_what_was_there(fleet, clock, operator):
    fleet.mesos.create_volume(fleet.agents["b"], "shop#data#1")
    fleet.sync()
    with pytest.raises(Conflict, match=r"shop has 1 local volume.*stranded.*accept the loss"):
        drain(fleet, "b", "shop")
    page = page_for(operator, fleet, "b")
    fleet.mesos.create_volume(fleet.agents["b"], "shop#data#2")
    fleet.sync()
    again = page.send(reason="patching", accept_data_loss=page.form().visible["accept_data_loss"]["value"])
    assert ("accept the loss" in again.text, Operation.objects.count()) == (True, 0)
    again.send(accept_data_loss=again.form().visible["accept_data_loss"]["value"])
    assert "2 local volumes" in AuditEntry.objects.get(action="accept data loss").detail
    assert run(fleet, clock, Operation.objects.get()).state == "succeeded"
    fleet.kill("b")
    with pytest.raises(Conflict, match="lost to Mesos for good"):
        drain(fleet, "b", action="mark_gone")
    assert run(fleet, clock, drain(fleet, "b", action="mark_gone", accept_data_loss=True)[0]).state == "succeeded"


@slow
def test_a_dead_node_is_evacuated_with_no_consent_unless_it_comes_back(fleet, clock):
    fleet.mesos.create_volume(fleet.agents["a"], "db#data#1")
    fleet.sync()
    fleet.kill("a")
    (operation,) = drain(fleet, "a", action="evacuate", stop_dead_servers=True)
    fleet.mesos.reconnect(fleet.agents["a"])
    clock.pass_seconds(20)
    assert "db would go from 1 to 0" in run(fleet, clock, operation).error
    assert (drains_sent(fleet), fleet.site.sent()) == (0, [])


@slow
@here_and_afar
def test_reactivating_says_which_rollout_left_the_node_out(fleet, clock, operator):
    fleet.mesos.hold_drains = True
    clock.pass_seconds(120)
    fleet.sync()
    rollout = rollouts.start(ME, "drain", [fleet["b"]], reason="new kernel")
    run(fleet, clock, rollout.operation, turns=6)
    stuck = rollout.members.get().operation
    clock.pass_seconds(4 * TIMING.deadline)
    run(fleet, clock, stuck, turns=3)
    lifecycle.resolve(ME, stuck, "It hangs.")
    fleet.mesos.finish_drain(fleet.agents["b"])
    fleet.sync()
    said = f"{rollout} left b out of service."
    assert all(text in page_for(operator, fleet, "b", "reactivate").text for text in (said, "It hangs.", "new kernel"))
    assert said in command("reactivate", "b")
    assert said not in page_for(operator, fleet, "b", "reactivate").text


@slow
def test_the_admin_leads_to_the_same_preview(fleet, admin):
    chosen = {"action": "drain", "_selected_action": [fleet[name].pk for name in "abc"]}
    assert "2 apps would fall below their minimums" in admin.post("/admin/console/node/", chosen, follow=True).text


@slow
@here_and_afar
def test_the_command_shows_the_cost_and_needs_consent_that_yes_does_not_give(fleet, monkeypatch):
    monkeypatch.setattr(TIMING, "shortest_poll", 0.01)
    fleet.mesos.launch("late", fleet.agents["a"])
    with pytest.raises(Conflict, match=r"add: --accept-downtime db --accept-downtime late$"):
        command("drain", "a", "--yes")
    with pytest.raises(NotFound, match="Similar: late"):
        command("drain", "a", "--accept-downtime", "lat")
    said = command("drain", "A", "--accept-downtime", "db", "--accept-downtime", "late", "--reason", "patching")
    assert all(
        text in said for text in ("shop would go from 3 to 2", "only after downtime", "Done. Mesos says drained")
    )
    with pytest.raises(Conflict, match="shop would go from 2 to 1"):
        command("drain", "b")
    assert ": patching" in command("reactivate", "a")
    assert fleet["a"].agent_state == "active"


@slow
@here_and_afar
def test_the_command_takes_up_a_drain_that_nobody_is_running(fleet):
    operation, _ = drain(fleet, "ab", "db", "shop", at_once=1)
    with pytest.raises(Conflict, match="waits for its turn"):
        command("drain", "b")
    assert f"Operation {operation.pk}: Drain a" in command("drain", "a")
    assert Operation.objects.get(pk=operation.pk).state == "succeeded"


@slow
@here_and_afar
def test_the_command_stops_a_dead_nodes_server_and_moves_its_volumes(fleet, monkeypatch):
    monkeypatch.setattr(TIMING, "shortest_poll", 0.01)
    fleet.mesos.make_unreachable(fleet.agents["a"])
    with pytest.raises(Conflict, match="free is not attached to a"):
        command("evacuate", "a", "--leave", "free")
    with pytest.raises(Refused, match="held is named twice"):
        command("evacuate", "a", "--leave", "held", "--move", "held=c")
    assert "held moves to c." in command("evacuate", "a", "--move", "held=c")
    assert (fleet.site.sent(), list(fleet.site.held.attachments)) == (["stop", "detach", "attach"], [fleet.site.c.id])
