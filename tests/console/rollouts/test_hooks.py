"""A rollout's hook: its setting, its one call, and the answers that end the wait."""

import io
import json
from datetime import timedelta

import pytest
from django.core import serializers
from django.core.management import call_command
from django.test import Client

from console.errors import Conflict, Forbidden, Refused
from console.history.audit import SYSTEM
from console.models.clusters import Cluster
from console.models.history import AuditEntry, Event
from console.models.hooks import HookAnswer
from console.models.operations import Operation
from console.operations import lifecycle
from console.rights import Actor, Grant
from console.rollouts import hooks
from providers.net import urls
from providers.simulator.server import Fault, Reply
from tests.filling import Page
from tests.fixtures.webhook import SECRET

slow, long = pytest.mark.slow, pytest.mark.long


def stored_text():
    return "".join(
        serializers.serialize("json", model.objects.all()) for model in (Cluster, Operation, AuditEntry, Event)
    )


def call_back(call, **body):
    path = call["callback_url"].removeprefix("https://moorage.example")
    return Client().post(path, json.dumps({"token": call["token"]} | body), "application/json")


@pytest.fixture
def at_hook(rack, webhook):
    """Starts a rollout of some nodes, and returns the operation of the first once it has tried its hook."""
    hooks.set_hook(SYSTEM, rack.cluster, f"{webhook.url}/{SECRET}", console="https://moorage.example/")

    def start(*names):
        rollout = rack.start("hook", names or ["a1"], reason="patching")
        nodes = Operation.objects.filter(kind="rollout_node")
        rack.run(rollout, until=lambda: any(step.key == "hook" for each in nodes.all() for step in each.steps))
        return nodes.get()

    return start


def later(rack, operation, seconds=20):
    rack.step(seconds)
    operation.refresh_from_db()
    return operation


def test_only_an_admin_sets_it_and_only_its_host_is_shown(db, signed_in, api):
    cluster, url = (
        Cluster.objects.create(name="main", endpoint="127.0.0.1:1"),
        f"https://ci:{SECRET}@ci.example/{SECRET}",
    )
    with pytest.raises(Forbidden):
        hooks.set_hook(Actor("sam", "page", [Grant("operator")]), cluster, url)
    typos = ("https://ci.example/a b", "https://a:99999/", f"https://ci.example&key={SECRET}")
    for bad in ("", "ci.example/x", "file:///etc/hosts", "https://", *typos):
        with pytest.raises(Refused):
            hooks.set_hook(SYSTEM, cluster, bad)
    shown = api.post("/api/v1/clusters/main/hook/", {"url": url}).json()
    assert (shown["hook_origin"], shown["hook_console_url"]) == ("https://ci.example", "http://testserver")
    admin, out = signed_in("admin"), io.StringIO()
    pages = admin.get("/clusters/main/hook/").text
    pages += admin.post("/clusters/main/hook/", {"minutes": 5}, follow=True).text
    call_command("cluster", "hook", "main", stdout=out)
    assert "https://ci.example, with 5 min" in out.getvalue()
    assert SECRET not in pages + out.getvalue() + json.dumps(shown) + stored_text()
    admin.post("/clusters/main/remove-hook/")
    assert not hooks.has_hook(Cluster.objects.get())


def test_what_a_hook_quotes_of_its_url_is_not_kept():
    url = "https://ci:p%40ssword@ci.example/job/patch?key=sésame-ouvre"
    quoted = "POST /job/patch?key=s%C3%A9same-ouvre, sésame-ouvre, Basic Y2k6cEBzc3dvcmQ=, p@ssword"
    assert urls.scrub(quoted, url) == "POST /job/…?key=…, …, Basic …, …"
    assert urls.scrub_prose(quoted, url) == "POST …?key=…, …, Basic …, …"
    assert urls.scrub_prose(said := "patched, see https://ci.example/logs/7", url) == said


@slow
def test_each_drained_node_is_named_to_the_hook_whose_token_fits_that_call_alone(rack, webhook, at_hook, api):
    first = at_hook("a1", "a2")
    (call,) = webhook.messages
    rollout = first.parent.rollout
    named = {"cluster": rack.cluster.name, "node": "a1", "server_id": rack.servers["a1"].id, "rollout": rollout.pk}
    assert (call | named, rack.out()) == (call, ["a1"])
    with pytest.raises(Conflict, match="uses the hook"):
        hooks.remove_hook(SYSTEM, rack.cluster)
    wrong = [{"token": ""}, {"token": "é"}, {"token": api.secret}, {"result": "ok"}, {"message": "x" * 70_000}]
    assert [call_back(call, **body).status_code for body in wrong] == [401, 401, 401, 400, 413]
    assert not HookAnswer.objects.exists()
    Operation.objects.filter(pk=first.pk).update(next_step_at=first.next_step_at + timedelta(hours=1))

    assert call_back(call, message=f"Patched. {call['token']} /{SECRET}").status_code == 200
    assert first in lifecycle.due()
    rack.run(rollout, until=lambda: len(webhook.messages) == 2)
    second = webhook.messages[1]
    assert call_back(second | {"token": call["token"]}).status_code == 401
    assert (call_back(call).status_code, call_back(call, result="failed").status_code) == (200, 409)
    bearer = Client(headers={"Authorization": f"Bearer {second['token']}"})
    assert bearer.generic("POST", f"/api/v1/operations/{second['operation']}/callback/").status_code == 200
    assert (rack.run(rollout).state, rack.out(), len(webhook.messages)) == ("succeeded", [], 2)
    assert AuditEntry.objects.filter(action="hook done").count() == 2
    assert not any(secret in stored_text() for secret in (SECRET, call["token"]))


@slow
def test_after_a_lost_reply_it_is_not_called_again_and_a_person_may_say_done(rack, webhook, at_hook, signed_in):
    webhook.faults.append(Fault("POST", lose_reply=True))
    operation = at_hook()
    assert later(rack, operation, 1800).state == "running"
    assert (later(rack, operation, 1900).state, len(webhook.messages)) == ("needs_attention", 1)
    operator, rollout = signed_in("operator"), operation.parent.rollout
    rack.step()
    picture = Page.open(operator, rollout.get_absolute_url())
    assert "a1 needs attention. The hook has not answered within its 60 min." in picture.text
    assert ("a1 : needs attention" in picture.text, "Resume" in picture.text) == (True, False)
    assert "It is done" in operator.get(operation.get_absolute_url()).text
    operator.post(f"/operations/{operation.pk}/done/", {"note": "I looked"})
    assert "to operator, the hook's work is done: I looked" in AuditEntry.objects.get(action="hook done").detail
    rack.run(operation.parent.rollout, until=lambda: later(rack, operation).finished)
    assert (operation.state, rack.out(), len(webhook.messages)) == ("succeeded", [], 1)


@slow
def test_after_a_worker_was_killed_in_the_call_it_is_not_called_again(rack, webhook, at_hook):
    operation = at_hook()
    operation.progress[-1].pop("reply")
    operation.save()
    assert "Moorage was interrupted" in later(rack, operation, 300).latest
    call_back(webhook.messages[0])
    assert (rack.run(operation.parent.rollout).state, len(webhook.messages)) == ("succeeded", 1)


@slow
@pytest.mark.parametrize("how", ["callback", *(pytest.param(how, marks=long) for how in ("person", "refusal"))])
def test_a_failure_pauses_the_rollout_and_leaves_the_node_drained(rack, webhook, at_hook, api, how):
    if how == "refusal":
        webhook.faults.append(Fault("POST", reply=Reply(403, f"no kernel for /{SECRET}".encode())))
    operation = at_hook("a1", "a2")
    if how == "callback":
        call_back(webhook.messages[0], result="failed", message="no kernel")
    elif how == "person":
        api.post(f"/api/v1/operations/{operation.pk}/failed/", {"note": "no kernel"})
    rollout = rack.run(operation.parent.rollout)
    assert (rollout.state, rack.out(), "no kernel" in later(rack, operation).error) == ("paused", ["a1"], True)
    assert api.post(f"/api/v1/operations/{operation.pk}/done/").status_code == 409
    assert (SECRET in stored_text(), len(webhook.requests)) == (False, 1)


@long
def test_a_500_calls_a_person_at_once_and_is_not_repeated(rack, webhook, at_hook):
    webhook.faults.append(Fault("POST", reply=Reply(500)))
    operation = later(rack, at_hook())
    assert (operation.state, "HTTP 500" in operation.error, len(webhook.requests)) == ("needs_attention", True, 1)
    with pytest.raises(Conflict, match="not waiting for a hook"):
        hooks.say_done(SYSTEM, operation.parent)
    assert not HookAnswer.objects.exists()
