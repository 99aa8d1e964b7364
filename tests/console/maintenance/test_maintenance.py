"""Deactivate, drain, reactivate, mark gone and evacuate, against both simulators."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from console.errors import Conflict, Refused
from console.maintenance import actions, node_actions
from console.maintenance.preview import preview
from console.models.apps import App
from console.models.history import Note
from console.models.nodes import Node
from console.models.operations import Claim, Operation
from console.operations import lifecycle
from console.rights import Actor
from console.volumes import volume_actions
from providers.simulator.server import Fault, Reply

pytestmark = pytest.mark.slow

ME = Actor("sam", "page")


def start(fleet, action, names, **options):
    return actions.start(ME, action, [fleet[name] for name in names], reason="patching", **options)


def evacuate(fleet, **options):
    return start(fleet, "evacuate", "a", moves={fleet.site["held"]: fleet.site["b"]}, **options)[0]


def states():
    return list(Operation.objects.order_by("pk").values_list("state", flat=True))


def test_deactivate_drain_and_reactivate_are_each_confirmed_by_mesos(fleet, clock):
    for action, state, tasks in [
        ("deactivate", "deactivated", 2),
        ("drain", "drained", 0),
        ("reactivate", "active", 0),
    ]:
        assert clock.run(start(fleet, action, "a")[0]).state == "succeeded"
        fleet.cluster.refresh_from_db()
        assert fleet.cluster.requested_at
        fleet.sync()
        assert (fleet["a"].agent_state, fleet["a"].tasks.filter(ended_at=None).count()) == (state, tasks)


def test_a_selection_runs_a_few_at_a_time_and_the_rest_can_be_cancelled(fleet, clock):
    fleet.mesos.hold_drains = True
    first, second, third = start(fleet, "drain", "abc", at_once=1)
    clock.run(first, turns=4)
    assert states() == ["running", "queued", "queued"]
    fleet.mesos.finish_drain(fleet.agents["a"])
    clock.run(second, turns=4)
    assert states() == ["succeeded", "running", "queued"]
    assert lifecycle.cancel_batch(ME, third.batch) == 1
    assert (states(), fleet.agents["c"].drain) == (["succeeded", "running", "cancelled"], None)


def test_a_drain_that_does_not_end_needs_attention_and_keeps_its_turn(fleet, clock):
    fleet.mesos.hold_drains = True
    first, _ = start(fleet, "drain", "ab", at_once=1)
    clock.run(first)
    assert states() == ["needs_attention", "queued"]


def test_mesoss_refusal_fails_that_node_alone(fleet, clock):
    fleet.mesos.schedule_maintenance(fleet.agents["a"])
    first, second = start(fleet, "drain", "ab", at_once=1)
    assert "maintenance schedule" in clock.run(first).error
    assert clock.run(second).state == "succeeded"


def test_a_lost_answer_from_mesos_is_settled_by_looking(fleet, clock):
    fleet.mesos.leader.faults.append(Fault("POST /api/v1", lose_reply=True, skip=1, times=1))
    operation = clock.run(start(fleet, "drain", "a")[0])
    assert (operation.state, operation.steps[0].reply) == ("succeeded", "lost")
    assert sum(b"DRAIN_AGENT" in request.body for request in fleet.mesos.leader.requests) == 1


def test_a_request_is_all_or_nothing(fleet):
    first = start(fleet, "drain", "b")
    assert start(fleet, "drain", "b") == first
    with pytest.raises(Conflict, match="b is held by operation"):
        start(fleet, "deactivate", "ab")
    with pytest.raises(Refused, match="Give a reason"):
        actions.start(ME, "drain", [fleet["a"]], reason=" ")
    with pytest.raises(Refused, match="itself being evacuated"):
        start(fleet, "evacuate", "ac", moves={fleet.site["held"]: fleet.site["c"]})
    with pytest.raises(Conflict, match="free is not attached"):
        start(fleet, "evacuate", "a", moves={fleet.site["free"]: fleet.site["c"]})
    fleet.site.c.zone = "far"
    fleet.site.sync()
    with pytest.raises(Conflict, match="cannot go to c, which is in zone far"):
        start(fleet, "evacuate", "a", moves={fleet.site["held"]: fleet.site["c"]})
    assert states() == ["queued"]


def test_marking_gone_ends_a_dead_agent_but_spares_one_that_came_back(fleet, clock):
    fleet.kill("a")
    fleet.kill("b")
    dead, returned = start(fleet, "mark_gone", "a")[0], actions.mark_retired_node_gone(fleet["b"])
    assert actions.mark_retired_node_gone(fleet["b"]) == returned
    fleet.mesos.reconnect(fleet.agents["b"])
    assert (clock.run(dead).state, fleet.agents["a"].presence) == ("succeeded", "gone")
    assert fleet["a"].agents.get().gone_reason == "marked_gone"
    assert (clock.run(returned).state, fleet.agents["b"].presence) == ("failed", "connected")


def test_an_evacuation_holds_its_volumes_and_moves_them_only_after_the_tasks_end(fleet, clock):
    fleet.mesos.hold_drains = True
    operation = clock.run(evacuate(fleet), turns=4)
    assert (operation.state, fleet.site.sent()) == ("running", [])
    with pytest.raises(Conflict, match="held by operation"):
        volume_actions.move(ME, fleet.site["held"], fleet.site["b"], fleet.site["a"])
    fleet.mesos.finish_drain(fleet.agents["a"])
    assert clock.run(operation).state == "succeeded"
    assert list(fleet.site.held.attachments) == [fleet.site.b.id]


@pytest.mark.parametrize("dies_after_turns", [0, 2])
def test_an_evacuation_moves_nothing_if_a_live_node_is_lost_on_the_way(fleet, clock, dies_after_turns):
    fleet.mesos.hold_drains = True
    operation = clock.run(evacuate(fleet), turns=dies_after_turns)
    fleet.kill("a")
    assert "may still be running" in clock.run(operation).error
    assert (states(), fleet.site.sent()) == (["failed", "cancelled"], [])


def test_a_dead_nodes_server_is_stopped_before_its_volume_moves(fleet, clock):
    fleet.kill("a")
    assert clock.run(evacuate(fleet, stop_dead_servers=True)).state == "succeeded"
    assert (fleet.site.sent(), fleet.site["a"].status) == (["stop", "detach", "attach"], "SHUTOFF")


def test_a_dead_node_that_came_back_under_a_new_agent_id_is_left_alone(fleet, clock):
    fleet.kill("a")
    operation = evacuate(fleet, stop_dead_servers=True)
    fleet.mesos.launch("db", fleet.mesos.add_agent("a", fleet.agents["a"].address))
    fleet.sync()
    assert "new agent id" in clock.run(operation).error
    assert (states(), fleet.site.sent()) == (["failed", "cancelled"], [])


def test_a_server_that_will_not_stop_keeps_its_volume(fleet, clock):
    fleet.kill("a")
    fleet.site.simulated.misbehave("stop")
    assert "did not stop" in clock.run(evacuate(fleet, stop_dead_servers=True)).error
    assert fleet.site.sent() == ["stop"]


def test_a_live_nodes_server_is_never_stopped_and_a_failed_move_fails_the_evacuation(fleet, clock):
    fleet.site.simulated.misbehave("attach")
    operation = clock.run(evacuate(fleet, stop_dead_servers=True))
    assert (operation.state, "was put back" in operation.error) == ("failed", True)
    assert "stop" not in fleet.site.sent()


def test_the_preview_counts_tasks_volumes_routes_and_room(fleet):
    found = preview("evacuate", [fleet["a"], fleet["b"]])
    assert [(loss.app, loss.tasks) for loss in found.apps] == [("shop", 2), ("db", 1)]
    assert [(held.volume.name, held.suggestion.name) for held in found.volumes] == [("held", "c")]
    assert [route.app for route in found.routes] == ["db"]
    other = fleet["c"].agents.get()
    assert (found.capacity[0].agents, found.capacity[0].spare_cpus) == (1, other.cpus - other.used_cpus)
    assert found.capacity[0].needed_cpus == pytest.approx(3 * other.used_cpus)


def test_the_previews_queries_do_not_grow_with_the_selection(fleet):
    def queries():
        nodes = list(Node.objects.exclude(name="c"))
        with CaptureQueriesContext(connection) as captured:
            assert len(preview("evacuate", nodes).volumes) == len(nodes) - 1
        return len(captured)

    few = queries()
    for number in range(4, 10):
        server = fleet.site.simulated.add_server(f"n{number}", f"127.0.1.{number}")
        fleet.site.simulated.add_volume(f"v{number}", attached_to=server)
        fleet.mesos.launch("shop", fleet.mesos.add_agent())
    fleet.site.sync()
    fleet.sync()
    assert queries() == few


def test_an_awaited_agent_is_marked_gone_though_mesos_goes_on_listing_it(fleet, clock):
    fleet.mesos.leader.faults.append(Fault("GET /registrar", Reply(403)))
    fleet.mesos.fail_over()
    fleet.mesos.load_registry()
    for name in "bc":
        fleet.mesos.reconnect(fleet.agents[name])
    fleet.sync()
    assert clock.run(start(fleet, "mark_gone", "a")[0]).state == "succeeded"
    fleet.sync()
    fleet.cluster.refresh_from_db()
    assert (fleet.cluster.recovering, fleet["a"].agent_state, fleet["a"].ready) == (False, "gone", "false")


@pytest.mark.parametrize("lost", ["before the drain", "during the drain"])
def test_no_volume_moves_off_an_agent_that_only_looks_drained(fleet, clock, lost):
    agent = fleet.agents["a"]
    fleet.mesos.hold_drains, fleet.mesos.framework().checkpoint = True, False
    fleet.mesos.deactivate(agent)
    fleet.sync()
    operation = clock.run(evacuate(fleet), turns=2 * (lost == "during the drain"))
    fleet.mesos.disconnect(agent)
    clock.run(operation, turns=3)
    assert "may still be running" in operation.latest
    assert (agent.drain or {}).get("state") == ("DRAINED" if lost == "during the drain" else None)
    fleet.kill("a")
    assert (clock.run(operation).state, fleet.site.sent()) == ("failed", [])


@pytest.mark.parametrize(("answers", "outcome"), [(True, "succeeded"), (False, "needs_attention")])
def test_the_agents_own_word_counts_when_mesos_cannot_vouch_for_it(fleet, clock, answers, outcome):
    fleet.mesos.disconnect(fleet.agents["c"])
    if answers:
        fleet.mesos.serve_sandboxes(fleet.agents["a"])
    operation = clock.run(evacuate(fleet))
    assert (operation.state, bool(fleet.site.sent())) == (outcome, answers)


def test_a_drain_is_not_done_while_the_agent_itself_has_tasks(fleet, clock):
    agent = fleet.agents["a"]
    tasks = list(agent.tasks)
    fleet.mesos.serve_sandboxes(agent)
    fleet.mesos.drain(agent)
    agent.tasks += tasks
    for task in tasks:
        task.state = "TASK_RUNNING"
    assert "the agent itself still has 2 tasks" in clock.run(start(fleet, "drain", "a")[0], turns=2).latest


def test_an_evacuation_stops_no_server_that_is_no_longer_the_nodes(fleet, clock):
    fleet.kill("a")
    operation = evacuate(fleet, stop_dead_servers=True)
    node_actions.pin_match(fleet["a"], None, ME)
    assert "no longer surely the server a" in clock.run(operation).error
    assert fleet.site.sent() == []


def test_resolving_an_evacuation_ends_its_moves_and_frees_their_volumes(fleet, clock):
    fleet.site.simulated.misbehave("detach", "stick")
    operation = clock.run(evacuate(fleet))
    assert states() == ["needs_attention"] * 2
    lifecycle.resolve(ME, operation, "I have it.")
    assert (states(), Claim.objects.count(), clock.turn()) == (["failed"] * 2, 0, False)
    assert (operation.children.get().resolved_by, fleet.site.sent()) == ("sam", ["detach"])


@pytest.mark.parametrize("trouble", ["stuck", "locked", "busy"])
def test_the_preview_names_a_volume_that_cannot_move_and_nothing_is_drained_for_it(fleet, operator, trouble):
    if trouble == "stuck":
        fleet.site.held.status = "detaching"
    elif trouble == "locked":
        fleet.site.a.locked = True
    else:
        volume_actions.detach(ME, fleet.site["held"])
    fleet.site.sync()
    page = operator.get(f"/maintenance/?action=evacuate&node={fleet['a'].pk}").text
    assert ("cannot be moved, and would stay on a" in page, 'name="target-' in page) == (True, False)
    with pytest.raises(Conflict, match="held"):
        evacuate(fleet)


@pytest.mark.parametrize("trouble", ["stuck", "target locked"])
def test_an_evacuation_asks_the_cloud_before_it_drains(fleet, clock, trouble):
    operation = evacuate(fleet)
    if trouble == "stuck":
        fleet.site.held.status = "detaching"
    else:
        fleet.site.b.locked = True
    assert "held cannot be moved" in clock.run(operation).error
    assert (states(), fleet.agents["a"].drain, fleet.site.sent()) == (["failed", "cancelled"], None, [])


def test_the_preview_promises_to_kill_nothing_on_a_dead_node(fleet, operator):
    fleet.kill("a")
    page = operator.get(f"/maintenance/?action=evacuate&node={fleet['a'].pk}").text
    assert ("to be killed" in page or "killing its tasks" in page, "Mesos cannot reach 2 tasks" in page) == (
        False,
        True,
    )


def test_the_preview_finds_no_room_for_a_task_that_fits_no_single_agent(fleet):
    for name, cpus in (("a", 3), ("b", 2), ("c", 2)):
        fleet.mesos.launch("big", fleet.agents[name], cpus=cpus)
    fleet.sync()
    (room,) = preview("drain", [fleet["a"]]).capacity
    assert (room.needed_cpus < room.spare_cpus, room.stranded, room.enough) == (True, 1, False)


def test_reactivating_shows_the_nodes_notes_and_why_it_was_drained(fleet, clock, operator):
    Note.objects.create(kind="nodes", object_id=fleet["a"].pk, author="kim", text="LEGAL HOLD")
    url = f"/maintenance/?action=reactivate&node={fleet['a'].pk}"
    clock.run(start(fleet, "drain", "a")[0])
    assert all(text in operator.get(url).text for text in ("LEGAL HOLD", "by sam", "patching"))
    clock.run(start(fleet, "reactivate", "a")[0])
    assert "patching" not in operator.get(url).text


@pytest.mark.parametrize("names", ["ab", "abc"])
def test_draining_a_selection_that_overlaps_a_drain_shows_the_new_ones_and_names_the_old(fleet, operator, names):
    (earlier,) = start(fleet, "drain", "a")
    keys, shop = [fleet[name].pk for name in names], App.objects.get(name="shop")
    url = "/maintenance/?action=drain" + "".join(f"&node={pk}" for pk in keys)
    page = operator.post(url, {"reason": "more", "confirmed": keys, "accept": f"{shop.pk}:0"}, follow=True)
    newest = Operation.objects.latest("pk")
    assert page.redirect_chain[-1][0] in (f"/operations/?batch={newest.batch}&sort=id", newest.get_absolute_url())
    assert f"not started again: Drain a (operation {earlier.pk})" in page.text
    assert all(f"Drain {name}" in page.text for name in names)


def test_finding_a_target_keeps_the_reason_and_starts_nothing(fleet, operator):
    typed = {"q": "b", "reason": "disk is failing", "target": fleet.site["b"].pk, "find": ""}
    page = operator.post(f"/volumes/{fleet.site['held'].pk}/move/", typed)
    assert ('value="disk is failing"' in page.text, page.context["search"], states()) == (True, "b", [])
