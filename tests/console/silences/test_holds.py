"""A node that is held out of service on purpose."""

import io
from datetime import timedelta

import pytest

from console.errors import Conflict, Refused
from console.findings.silencing import end_silence, hold_node
from console.history.audit import SYSTEM
from console.jobs.silences import expire_silences
from console.maintenance import actions
from console.models.findings import Finding
from console.models.history import AuditEntry
from console.models.operations import Operation
from console.models.silences import Silence, active_silences
from console.operations import lifecycle
from console.refresh.runner import sync_now
from tests.filling import Page
from tests.fixtures.commands import call_command, here_and_afar

slow, long = pytest.mark.slow, pytest.mark.long
DAY = timedelta(days=1)


def left_drained():
    return Finding.objects.filter(kind="node_left_drained", gone_at=None).first()


def drained_outside(rack):
    rack.mesos.drain(rack.agents["a1"])
    rack.sync()
    return rack.nodes("a1")[0]


def node_command(*arguments):
    call_command("node", *arguments, stdout=(out := io.StringIO()))
    return out.getvalue()


@slow
def test_a_hold_asked_for_with_a_drain_is_shown_and_becomes_a_finding_when_it_runs_out(rack, pager, operator):
    (node,) = rack.nodes("a1")
    pager.listen()
    form = Page.open(operator, f"/maintenance/?action=drain&node={node.pk}")
    assert "is no duration" in form.send(reason="New disk.", hold_for="2").text
    assert not Operation.objects.exists()
    form.send(reason="New disk.", hold_for="2d")
    rack.sync()
    for seconds in (20, 20, 47 * 3600):
        rack.step(seconds)
    page = Page.open(operator, node.get_absolute_url()).text
    assert ("Held out of service by operator" in page, "New disk." in page) == (True, True)
    assert (rack.out(), left_drained(), pager.heard()) == (["a1"], None, "")

    rack.step(3000)
    rack.clock.pass_seconds(600)
    expire_silences()

    assert left_drained().severity == "medium"
    assert "The hold by operator ran out" in pager.heard()


@long
def test_a_held_host_may_be_switched_off_and_its_hold_ends_when_it_is_back(rack, pager):
    rack.simulated.add_volume("logs", attached_to=rack.servers["a1"])
    hold = hold_node(SYSTEM, drained_outside(rack), DAY, "New disk.")
    pager.listen()
    rack.servers["a1"].status = "SHUTOFF"
    rack.mesos.make_unreachable(rack.agents["a1"])
    rack.step(3600)
    assert sorted(each.kind for each in hold.findings.filter(gone_at=None)) == ["node_not_ready", "volume_stranded"]

    rack.servers["a1"].status = "ACTIVE"
    for _ in range(3):
        rack.step()
    rack.mesos.reactivate(rack.agents["a1"])
    rack.sync()
    pager.look()
    sync_now(rack.cloud)

    assert AuditEntry.objects.get(action="end hold").detail == "a1 is back in service."
    assert (active_silences().count(), pager.ever_loud, pager.heard()) == (0, set(), "")


@long
def test_a_hold_does_not_cover_an_app_that_goes_down_with_its_node(rack, settings):
    settings.APP_GRACE *= 0
    rack.run_app("db", 1, constraints=[["hostname", "CLUSTER", "a1"]])
    rack.mesos.deactivate(rack.agents["a1"])
    rack.sync()
    hold_node(SYSTEM, rack.nodes("a1")[0], DAY, "Suspect.")
    rack.mesos.make_unreachable(rack.agents["a1"])
    rack.sync()
    assert Finding.objects.filter(kind="app_down", silence=None, cause=None, awaits_cause=False).exists()


@slow
def test_holding_closes_the_finding_at_once_and_a_new_hold_replaces_the_old(rack, api, operator):
    node = drained_outside(rack)
    assert left_drained()
    other_tab = Page.open(operator, f"/nodes/{node.pk}/hold/")
    first = api.post(f"/api/v1/nodes/{node.pk}/hold/", {"duration": "1h", "reason": "New disk."}).json()
    assert (first["hold"], first["node"], left_drained()) == (True, "a1", None)
    assert "Nothing has changed yet" in other_tab.send(reason="Unaware.").text
    form = Page.open(operator, f"/nodes/{node.pk}/hold/")
    assert f"This replaces Hold {first['id']}" in form.text
    form.send(duration="3d", reason="The disk is late.")
    end_silence(SYSTEM, active_silences().get(reason="The disk is late."))
    assert (active_silences().count(), left_drained().severity) == (0, "low")


@long
def test_only_a_node_that_is_or_will_be_out_can_be_held(rack, api):
    (node,) = rack.nodes("a1")
    with pytest.raises(Conflict, match="a1 is in service"):
        hold_node(SYSTEM, node, DAY, "New disk.")
    with pytest.raises(Refused, match="can be held"):
        actions.start(SYSTEM, "reactivate", [node], reason="R", hold_for=DAY)
    assert api.post(f"/api/v1/nodes/{node.pk}/drain/", {"reason": "R", "hold_for": "1d"}).status_code == 202
    rack.sync()
    assert active_silences().count() == 1
    lifecycle.cancel(SYSTEM, Operation.objects.get())
    rack.sync()
    assert active_silences().count() == 0


@slow
@here_and_afar
def test_the_commands_hold_and_reactivation_ends_it(fleet):
    with pytest.raises(Refused, match="needs --reason"):
        node_command("drain", "b", "--hold", "2d")
    node_command("drain", "b", "--hold", "2d", "--reason", "New disk.")
    assert "b is held until" in node_command("hold", "b", "--for", "3d", "--reason", "The disk is late.")
    node_command("reactivate", "b")
    assert [each.state for each in Silence.objects.all()] == ["ended", "ended"]
    assert left_drained() is None
