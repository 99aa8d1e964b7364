"""Pages, the API and the command choose the same nodes, give the same preview, and steer the same rollout."""

import io
import re
from datetime import timedelta
from types import SimpleNamespace

import pytest

from console.errors import Refused
from console.history.audit import SYSTEM
from console.management import rolling
from console.models.history import AuditEntry
from console.models.nodes import Node
from console.models.rollouts import Rollout
from console.operations import engine
from console.rollouts import actions, hooks
from providers.simulator.server import Reply, Server
from tests.filling import Page
from tests.fixtures.commands import call_command, here_and_afar

START = "/rollouts/-/start/"


@pytest.fixture
def command(rack, monkeypatch, settings):
    """Runs `moorage rollout`. Where it would sleep, time passes for the cluster, and no worker runs."""

    def sleep(seconds):
        rack.clock.pass_seconds(3)
        rack.power.tick()
        rack.marathon.settle()
        run.meanwhile()

    def run(*arguments):
        run.out = io.StringIO()
        call_command("rollout", *map(str, arguments), stdout=run.out)
        return run.out.getvalue()

    run.meanwhile, settings.APP_GRACE = lambda: None, timedelta(0)
    for module in (engine, rolling):
        monkeypatch.setattr(module, "time", SimpleNamespace(sleep=sleep))
    return run


def states(rollout):
    return dict(rollout.members.values_list("name", "state"))


@pytest.mark.slow
def test_the_preview_says_what_the_minimums_allow_and_who_cannot_take_part(rack, api):
    rack.run_app("web", 6, labels={"moorage.minimum": "4"})
    rack.run_app("db", 1, persistent=64)
    rack.mesos.deactivate(rack.agents["b1"])
    rack.mesos.make_unreachable(rack.agents["b3"])
    rack.sync()
    body = {"action": "hook", "filter": {"zone": ["b", "a"]}, "at_once": 3}
    found = api.post("/api/v1/rollouts/-/preview/", body).json()
    assert found["zones"] == [
        {"zone": "a", "nodes": ["a1", "a2", "a3"], "at_once": 1, "limited_by": ["web"]},
        {"zone": "b", "nodes": ["b1", "b2"], "at_once": 1, "limited_by": ["web"]},
    ]
    assert [each["obstacle"] for each in found["obstacles"]] == ["Mesos has no contact with b3."]
    assert [(each["name"], each["after"], each["needs_consent"]) for each in found["apps"]] == [("db", 0, True)]
    assert found["out_of_service"] == ["b1"]
    assert "db has 1 local volume" in found["local_data"][0]
    assert "has no hook" in found["refusal"]

    free = api.post("/api/v1/rollouts/-/preview/", body | {"accept_downtime": ["web"]}).json()
    assert [zone["at_once"] for zone in free["zones"]] == [3, 2]
    effects = api.post("/api/v1/rollouts/?preview=true", body).json()["effects"]
    assert "It stops at 1 app until a person accepts the downtime." in [each["summary"] for each in effects]
    assert api.post("/api/v1/rollouts/", body | {"action": "drain"}).status_code == 409
    assert not Rollout.objects.exists()


@here_and_afar
def test_a_bad_choice_is_refused_with_its_cause(rack, api, command, operator):
    for choice, cause in [
        ({}, "either `nodes` or `filter`"),
        ({"filter": {}}, "Name some nodes"),
        ({"filter": {"zone": []}}, "'zone' has no value"),
        ({"filter": {"zoen": "a"}}, "Cannot filter nodes by 'zoen'"),
        ({"filter": {"zone": "c", "has_server": True}}, "No node matches"),
        ({"nodes": [10**9]}, "There is no node 1000000000"),
        ({"nodes": ["a1", "a11"]}, "Similar: a1"),
        ({"nodes": ["a1"], "cluster": "prdo"}, "no cluster named 'prdo'"),
        ({"nodes": ["a1"], "accept_downtime": ["nosuch"]}, "no app 'nosuch'"),
    ]:
        assert cause in api.post("/api/v1/rollouts/", {"action": "drain", **choice}).json()["error"]["message"]
    with pytest.raises(Refused, match="'zone' has no value"):
        command("start", "--action", "drain", "--filter", "zone=")
    with pytest.raises(Refused, match="no rollout 7"):
        command("pause", 7)
    assert "No node is chosen" in Page.open(operator, START).text
    for query in ("nodes=1-999999999999", "nodes=x", "kept=1", "all=1&action=wipe", "zoen=a"):
        assert operator.get(f"{START}?{query}").status_code == 400
    assert not Rollout.objects.exists()


@pytest.mark.slow
def test_the_page_starts_the_nodes_that_it_showed_and_pictures_them(rack, operator, viewer):
    rack.run_app("web", 3)
    db = rack.run_app("db", 1, constraints=[["zone", "CLUSTER", "a"]])
    link = re.search(r'href="([^"]+)">Roll out to all 3 that match', operator.get("/nodes/?zone=a&sort=name").text)[1]
    page = Page.open(operator, link.replace("&amp;", "&"))
    assert "1 app can never spare one of these nodes" in page.text
    rack.mesos.add_agent("a4", attributes={"zone": "a"})
    rack.simulated.add_server("a4", rack.mesos.agents[-1].address, zone="a")
    rack.sync()
    assert "less than or equal to 50" in page.send(at_once=51).text
    picture = page.send(at_once=2, reason="Kernel.", accept=db.pk)
    page.send(at_once=2, reason="Kernel.", accept=db.pk)
    rollout = Rollout.objects.get()
    assert (list(states(rollout)), list(rollout.accepted.all())) == (["a1", "a2", "a3"], [db])
    assert "Time left not known yet" in picture.text

    rack.run(rollout, until=lambda: states(rollout)["a1"] == "done")
    picture = Page.open(operator, picture.url)
    assert re.search(r"Done 1 of 3 .* Time left about \d+ min", picture.text)
    assert "a1 : done" in picture.text
    assert "db downtime accepted" in picture.text
    assert "Pause" not in Page.open(viewer, picture.url).text
    paused = picture.form("/pause/").send()
    assert "Paused by operator." in paused.text
    Page.open(operator, f"{picture.url}nodes/?q=A3").form("/skip/").send()
    paused.form("/resume/").send()
    rack.run(rollout)
    assert 'class="banner warn">Drained and put back 2 of 3 nodes. Skipped: a3.' in operator.get(picture.url).text
    assert picture.url in operator.get(rollout.operation.get_absolute_url()).text
    for text in ("kernel", f"rollout {rollout.pk}"):
        assert picture.url in operator.get("/search/", {"q": text}).text


@pytest.mark.slow
def test_downtime_is_accepted_later_and_a_node_that_is_left_out_can_be_reactivated(rack, operator):
    db = rack.run_app("db", 1)
    with Server(lambda request: Reply()) as hook:
        hooks.set_hook(SYSTEM, rack.cluster, f"http://{hook.address}/")
        rollout = rack.run(rack.start("hook", rack.hosts_of("db")))
        url, member = rollout.get_absolute_url(), rollout.members.get()
        assert "below its minimum of 1" in Page.open(operator, url).text
        consent = Page.open(operator, f"{url}resume/")
        assert "No app is ticked" in consent.send().text
        actions.pause(SYSTEM, rollout)  # in another tab
        assert "Paused by moorage" in consent.send(accept=db.pk).text
        rack.step()
        assert re.search(f'paused.*href="{url}"', operator.get("/").text)
        Page.open(operator, url).form("/resume/").send()
        rack.run(rollout, until=lambda: "Done</button>" in operator.get(url).text)
        waiting = Page.open(operator, url)
        member.refresh_from_db()
        hooks.say_failed(SYSTEM, member.operation, "Disk full.")
        rack.run(rollout)
        failed = Page.open(operator, url)
        assert "Disk full." in failed.text
        assert "1 node is left out of service" in failed.text
        assert f"action=reactivate&amp;node={member.node_id}" in failed.response.text

        failed.form("/resume/").send()
        rack.run(rollout, until=lambda: "Done</button>" in operator.get(url).text)
        assert "answered otherwise" in waiting.form("/done/").send().text
        Page.open(operator, url).form("/done/").send()
        assert rack.run(rollout).state == "succeeded"
    assert "left out of service" not in Page.open(operator, url).text.partition("History")[0]


def test_the_api_starts_once_and_steers(rack, api):
    body = {"action": "reboot", "nodes": ["b1", Node.objects.get(name="a2").pk], "reason": "Kernel."}
    first, again = (api.post("/api/v1/rollouts/", body, headers={"Idempotency-Key": "k"}) for _ in range(2))
    assert (first.status_code, first.json(), first.json()["nodes"]) == (202, again.json(), 2)
    url = f"/api/v1/rollouts/{first.json()['id']}"
    assert api.post(f"{url}/pause/", {"reason": "Lunch"}).json()["pause_reason"] == "Paused by admin: Lunch."
    assert api.post(f"{url}/skip/", {"node": "b1"}).json()["nodes_skipped"] == 1
    assert api.post(f"{url}/skip/", {"node": "a1"}).status_code == 404
    assert api.post(f"{url}/done/", {"node": "a2"}).status_code == 409
    assert api.post(f"{url}/resume/").json()["state"] == "running"
    members = api.get(f"{url}/members/").json()
    assert [(each["name"], each["state"]) for each in members["results"]] == [("a2", "waiting"), ("b1", "skipped")]
    assert members["seconds_left"] is None
    assert api.post(f"{url}/cancel/", {"reason": "Wrong day."}).json()["state"] == "cancelled"
    assert AuditEntry.objects.get(action="cancel rollout").detail == "Wrong day."
    assert api.post(f"{url}/resume/").status_code == 409


@pytest.mark.slow
@here_and_afar
def test_the_command_needs_no_worker_and_fails_with_the_way_on(rack, command):
    rack.run_app("web", 3)
    rack.run_app("db", 1)
    host = rack.hosts_of("db")[0]
    other = next(name for name in rack.agents if name != host)
    assert "db would go from 1 to 0" in command("start", host, "--action", "reboot", "--preview")
    assert not Rollout.objects.exists()
    with pytest.raises(Refused, match=r"needs attention.*db would go from 1 to 0.*moorage rollout resume \d+"):
        command("start", host, other, "--action", "reboot")
    assert f"{other}: done (1 of 2)." in command.out.getvalue()
    said = command("resume", Rollout.objects.get().pk, "--accept-downtime", "db")
    assert said.endswith("Done. Rebooted 2 of 2 nodes.\n")
    assert rack.out() == []


@pytest.mark.slow
@here_and_afar
def test_ctrl_c_leaves_it_going_and_a_pause_sees_the_node_in_hand_through(rack, command):
    rack.run_app("web", 3)

    def interrupt():
        if rack.drained():
            raise KeyboardInterrupt

    command.meanwhile = interrupt
    with pytest.raises(Refused, match="goes on while a console is running"):
        command("start", "--filter", "zone=a", "--action", "drain")
    rollout, command.meanwhile = Rollout.objects.get(state="running"), lambda: None
    assert "Still in progress: a1." in command("pause", rollout.pk)
    with pytest.raises(Refused, match=r"is paused\. Paused by"):
        command("follow", rollout.pk)
    assert (states(rollout)["a1"], rack.out()) == ("done", [])
    assert command("skip", rollout.pk, "a2") == "a2 is skipped.\n"
    assert "Skipped: a2. Not done: a3." in command("cancel", rollout.pk)
    with pytest.raises(Refused, match="ended as cancelled"):
        command("follow", rollout.pk)
