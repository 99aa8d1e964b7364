"""A server that is a live node: its apps are protected, on the page, in the API and by the command."""

import io
import re

import pytest

from console.errors import Conflict, Refused
from console.history.audit import SYSTEM
from console.maintenance.server_actions import ask
from console.models.history import AuditEntry
from console.models.operations import Operation
from console.refresh.runner import sync_if_due, sync_now
from providers.simulator.server import Fault, Reply
from tests.fixtures.commands import call_command, here_and_afar

pytestmark = pytest.mark.slow


def finish(fleet, clock, operation):
    for _ in range(20):
        sync_if_due(fleet.cluster)
        if clock.run(operation, turns=1).finished:
            break
    return operation


def moorage(*arguments):
    out = io.StringIO()
    call_command("server", *arguments, stdout=out, stderr=out)
    return out.getvalue()


def sent_back(page):
    return dict(re.findall(r'type="hidden" name="(key)" value="([^"]*)"', page))


def test_the_page_says_what_runs_there_and_drains_first_once_the_downtime_is_accepted(fleet, clock, signed_in):
    operator, url = signed_in("operator"), f"/servers/{fleet.site['a'].pk}/stop/"
    page = operator.get(url).text
    for text in ("2 tasks would end", "1 app would fall below its minimum", "1 volume stays attached", "Drain first"):
        assert text in page
    form = sent_back(page) | {"drain_first": "on"}
    assert "db would go from 1 to 0" in operator.post(url, form).text
    assert not Operation.objects.exists()

    form["accept"] = re.search(r'name="accept" value="([^"]+)"', page)[1]
    operator.post(url, form)
    operation = finish(fleet, clock, Operation.objects.get())
    assert [step.label for step in operation.steps] == ["Drain agent S0", "Stop the server"]
    assert (operation.state, fleet.agents["a"].tasks, fleet.site.a.status) == ("succeeded", [], "SHUTOFF")
    assert {"stop", "accept downtime"} <= set(AuditEntry.objects.values_list("action", flat=True))
    assert "Start it" in operator.get(operation.get_absolute_url()).text


def test_a_stop_that_fails_after_its_drain_says_that_the_node_stays_drained(fleet, clock):
    fleet.site.simulated.misbehave("stop")
    operation = finish(fleet, clock, ask(SYSTEM, "stop", fleet.site["b"], drain_first=True))
    assert (operation.state, "The node stays drained" in operation.error) == ("failed", True)


def test_the_api_previews_refuses_and_accepts(fleet, clock, api):
    url = f"/api/v1/servers/{fleet.site['a'].pk}/reboot/"
    said = " ".join(effect["summary"] for effect in api.post(f"{url}?preview=true").json()["effects"])
    assert all(text in said for text in ("2 tasks would end", "shop would go from 3 to 2", "rollout would drain"))
    assert api.post(url).status_code == 409
    assert api.post(url, {"accept_downtime": ["bd"]}).status_code == 404
    reply = api.post(url, {"accept_downtime": ["db"], "hard": True})
    assert (reply.status_code, reply.json()["node"], reply.json()["title"]) == (202, "a", "Hard reboot a")
    assert (finish(fleet, clock, Operation.objects.get()).state, fleet.site.a.boots) == ("succeeded", 1)


@here_and_afar
def test_the_command_needs_no_worker_and_names_the_flag_that_accepts(fleet):
    with pytest.raises(Conflict, match=r"add: --accept-downtime db$"):
        moorage("stop", "a", "--yes")
    assert "Done. The server is stopped." in moorage("stop", "a", "--accept-downtime", "db", "--cluster", "main")
    assert "Done. The server is running." in moorage("start", "127.0.1.1", "--reason", "mended")
    assert fleet.site.sent() == ["stop", "start"]


@here_and_afar
def test_a_name_in_two_clouds_needs_the_cloud(site, simulated_rackspace, store_cloud):
    other = simulated_rackspace.add_server("a", "127.0.2.1")
    sync_now(store_cloud(simulated_rackspace, name="other"))
    with pytest.raises(Refused, match="Give --cloud"):
        moorage("reboot", "a")
    moorage("reboot", "a", "--cloud", "other")
    assert (site.a.boots, other.boots) == (0, 1)


def test_a_rebooted_nodes_tasks_are_spent_until_mesos_has_noticed(fleet, clock):
    clock.pass_seconds(5)
    operation = ask(SYSTEM, "reboot", fleet.site["b"])
    with pytest.raises(Conflict, match="1 already being ended"):
        ask(SYSTEM, "stop", fleet.site["c"])
    assert finish(fleet, clock, operation).state == "succeeded"
    fleet.sync()
    with pytest.raises(Conflict, match="1 already being ended"):
        ask(SYSTEM, "stop", fleet.site["c"])
    fleet.mesos.end(fleet.agents["b"].tasks[0], "TASK_LOST")
    fleet.mesos.clock = lambda: operation.finished_at.timestamp() + 1
    fleet.mesos.launch("shop", fleet.agents["b"])
    fleet.sync()
    assert ask(SYSTEM, "stop", fleet.site["c"]).node == fleet["c"]


def test_the_apps_are_judged_again_on_a_recent_mirror_just_before_the_request(fleet, clock):
    operation = ask(SYSTEM, "stop", fleet.site["b"])
    fleet.mesos.end(fleet.agents["c"].tasks[0], "TASK_FAILED")
    clock.pass_seconds(60)
    assert "shop would go from 2 to 1" in finish(fleet, clock, operation).error
    assert fleet.site.sent() == []


def test_a_dead_node_needs_no_consent_and_cannot_be_drained(fleet, clock):
    fleet.kill("a")
    with pytest.raises(Conflict, match="cannot be drained"):
        ask(SYSTEM, "stop", fleet.site["a"], drain_first=True)
    assert finish(fleet, clock, ask(SYSTEM, "reboot", fleet.site["a"], hard=True)).state == "succeeded"


def test_while_mesos_cannot_be_read_it_takes_a_persons_word(fleet, clock, signed_in):
    fleet.mesos.leader.faults.append(Fault(".*", reply=Reply(500)))
    sync_now(fleet.cluster)
    operator, url = signed_in("operator"), f"/servers/{fleet.site['b'].pk}/reboot/"
    page = operator.post(url, {}).text
    assert ("is stale" in page, 'name="ignore_apps"' in page, Operation.objects.exists()) == (True, True, False)
    operator.post(url, {"ignore_apps": "on"})
    assert clock.run(Operation.objects.get()).state == "succeeded"
    assert AuditEntry.objects.filter(action="ignore apps", actor="operator").exists()


def test_django_admin_leads_to_the_same_preview(site, admin):
    chosen = {"action": "reboot", "_selected_action": [site["a"].pk]}
    assert admin.post("/admin/console/server/", chosen).url == f"/servers/{site['a'].pk}/reboot/"
    chosen["_selected_action"].append(site["b"].pk)
    assert "Choose one server" in admin.post("/admin/console/server/", chosen, follow=True).text
