"""Scaling, restarting and killing end as the tasks say, and send no request twice that must not be."""

from datetime import timedelta

import pytest
from django.utils import timezone

from console.errors import Conflict
from console.history.audit import SYSTEM
from console.models.clusters import Cluster
from console.models.findings import Finding
from console.scaling.app_actions import kill, restart, scale
from providers.simulator.marathon import NO_LEADER
from providers.simulator.server import Fault, json_reply


def test_a_restart_whose_reply_is_lost_is_made_once_and_holds_the_app(service):
    earlier = {task.id for task in service.web.tasks}
    service.marathon.http.faults.append(Fault("POST .*/restart", lose_reply=True))
    operation = service.send(restart(SYSTEM, service.app()))
    assert restart(SYSTEM, service.app()) == operation
    with pytest.raises(Conflict, match=f"web.shop is held by operation {operation.pk}"):
        kill(SYSTEM, service.task())
    assert not service.turn(operation, after=100).finished
    assert service.run(operation).result == "web.shop was restarted, and has 2 new tasks available."
    assert service.writes() == ["POST"]
    assert earlier.isdisjoint(task.id for task in service.web.tasks)


def test_nothing_goes_to_another_frameworks_marathon_among_the_urls(service, start_marathon):
    own, stranger = service.marathon, start_marathon(name="other")
    stranger.add_app("/shop/web", instances=2)
    stranger.settle()
    Cluster.objects.update(marathon_urls=f"{own.url},{stranger.url}")
    operation = scale(SYSTEM, service.app(), 0)
    for failing in ("", "PATCH"):  # before the look, and between the look and the request
        own.http.faults[:] = [Fault(failing, reply=NO_LEADER)]
        assert "it is another Marathon" in service.turn(operation, after=10).latest
        assert operation.acted_at is None
    own.http.faults.clear()
    service.turn(operation, after=10)
    assert service.writes() == ["PATCH"]
    assert {request.path for request in stranger.http.requests} == {"/v2/info"}


def test_a_task_that_a_new_leader_has_not_seen_proves_no_success(service):
    mesos, marathon = service.mesos, service.marathon
    service.add("/api", instances=2, constraints=[["hostname", "UNIQUE"]])
    operation = service.send(scale(SYSTEM, service.app("api"), 1))
    agents, api = {each.agent for each in marathon.apps["/api"].instances}, marathon.apps["/api"]
    marathon.settle()
    [last] = api.instances
    mesos.end(last.tasks[0], "TASK_FAILED")
    mesos.fail_over()
    mesos.load_registry()
    mesos.reconnect(*agents - {last.agent})
    service.sync()
    assert not service.turn(service.turn(operation), after=10).finished
    assert operation.latest.endswith("A new Mesos leader has not yet heard of 1 task of api.")
    mesos.finish_failover()
    marathon.settle()
    assert service.run(operation).result == "api has 1 instance available."
    assert api.instances[0] is not last


def test_a_cancelled_restart_is_no_success(service):
    operation = service.send(restart(SYSTEM, service.app()))
    service.marathon.cancel(service.web)
    assert "still has 2 earlier tasks: the restart was cancelled" in service.run(operation).error
    assert (operation.state, service.writes()) == ("failed", ["POST"])


def test_somebody_elses_scaling_is_noticed_before_and_after_the_request(service):
    marathon, operation = service.marathon, scale(SYSTEM, service.app(), 3, expected=2)
    marathon.change(service.web, instances=4)
    assert "Somebody else has scaled the app from 2 to 4" in service.turn(operation).error
    assert "holds the app, and Moorage never forces" in service.turn(scale(SYSTEM, service.app(), 3)).error
    assert service.writes() == []
    marathon.settle()
    operation = service.turn(service.send(scale(SYSTEM, service.app(), 3)))
    marathon.change(service.web, force=True, instances=1)
    assert "now wants 1, not 3: somebody else scaled it" in service.run(operation).error
    assert (service.writes(), service.web.spec.instances) == (["PATCH"], 1)


def test_a_deployment_that_begins_just_before_the_request_is_not_forced(service):
    locked = json_reply({"message": "App is locked by one or more deployments.", "deployments": [{"id": "d7"}]}, 409)
    service.marathon.http.faults.append(Fault("PATCH", reply=locked))
    operation = service.turn(scale(SYSTEM, service.app(), 3))
    assert (operation.state, operation.acted_at) == ("failed", None)
    assert operation.error.startswith("The deployment d7 holds the app")


@pytest.mark.slow
def test_a_scaling_that_cannot_finish_says_why_and_ends_when_it_can(service):
    service.add("/big", instances=1, constraints=[["hostname", "UNIQUE"]])
    operation = service.send(scale(SYSTEM, service.app("big"), 3))
    service.marathon.settle()
    service.turn(service.turn(service.turn(operation)), after=700)
    assert operation.state == "needs_attention"
    assert operation.error.startswith("2 of 3 are available.")
    assert "constraint" in operation.error
    service.sync()
    assert Finding.objects.get(subject_kind="operations").kind == "app_operation_stuck"
    service.mesos.add_agent()
    service.marathon.settle()
    service.sync()
    assert service.turn(operation).result == "big has 3 instances available."


def test_while_the_stream_is_followed_waiting_costs_no_sync(service):
    service.marathon.hold_kills = True
    Cluster.objects.update(stream_until=timezone.now() + timedelta(hours=1))
    syncs, operation = service.cluster.runs().count(), service.send(kill(SYSTEM, service.task()))
    for _ in range(3):
        service.turn(operation, after=100)
    assert operation.latest.endswith("Waiting for the task to end.")
    assert (service.cluster.runs().count(), service.writes()) == (syncs, ["DELETE"])


@pytest.mark.slow
def test_a_kill_is_repeated_only_if_it_left_no_trace_and_says_when_nothing_replaces_the_task(service):
    service.marathon.http.faults += [Fault("DELETE", lose_request=True, times=1), Fault("DELETE", lose_reply=True)]
    service.web.crash = "KeyError: 'port'"
    operation = service.run(kill(SYSTEM, service.task()))
    assert (operation.state, operation.steps[0].sends, service.writes()) == ("succeeded", 2, ["DELETE"])
    assert "as TASK_KILLED. It has not been replaced yet: web.shop has 1 of 2 available." in operation.result
    assert "Marathon is backing off" in operation.result


def test_a_task_that_ended_before_its_turn_does_not_cost_its_successor(service):
    operation = kill(SYSTEM, service.task())
    victim = next(each for each in service.web.instances if each.tasks[0].id == operation.params["task_id"])
    service.marathon.kill(service.web, victim)
    assert "Moorage sent nothing." in service.run(operation).result
    assert service.writes() == []


@pytest.mark.slow
@pytest.mark.parametrize("restarts", [False, True])
def test_it_ends_only_when_marathons_own_check_passes(service, restarts):
    service.add("/api", instances=2, marathon_check=True)
    app = service.app("api")
    operation = service.send(restart(SYSTEM, app) if restarts else scale(SYSTEM, app, 1))
    service.marathon.settle()
    instance = service.marathon.apps["/api"].instances[0]
    instance.alive = False
    service.sync()
    assert not service.turn(service.turn(operation), after=100).finished
    assert "1 task is failing Marathon's health check." in operation.latest
    instance.alive = True
    assert service.run(operation).state == "succeeded"
