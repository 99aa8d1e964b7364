"""Operations on real Nova, Cinder and Mesos. Each must end in the state that they themselves report."""

import time

import pytest

from console.history.audit import SYSTEM
from console.maintenance import actions
from console.models.clouds import Server, Volume
from console.models.nodes import Node
from console.models.operations import Inspection
from console.operations import engine, lifecycle
from console.operations.timing import TIMING
from console.refresh.runner import sync_now
from console.sources.clusters.setup import add_cluster
from console.volumes import inspection, volume_actions
from tests.waiting import until

pytestmark = pytest.mark.real


class Lab:
    def __init__(self, openstack, store_cloud):
        self.openstack = openstack
        self.cloud = store_cloud(openstack.clouds_yaml.read_text(), entry=openstack.entry)
        self.sync()
        self.one, self.two = (Server.objects.get(name=name) for name in ("server-001", "server-002"))

    def sync(self):
        assert not sync_now(self.cloud).error

    def volume(self, on=None):
        volume_id = self.openstack.add_volume(attached_to=on and on.name)
        self.sync()
        return Volume.objects.get(volume_id=volume_id)

    def truth(self, volume):
        """Cinder's status, and the servers that Cinder and Nova each list."""
        names = {server_id: name for name, server_id in self.openstack.servers.items()}
        listing = [names[each] for each in names if volume.volume_id in self.openstack.nova_attachments(each)]
        holders = [names[each] for each in self.openstack.holders(volume.volume_id)]
        return self.openstack.volume(volume.volume_id)["status"], holders, listing


FREE = ("available", [], [])
ON_ONE = ("in-use", ["server-001"], ["server-001"])
ON_TWO = ("in-use", ["server-002"], ["server-002"])


@pytest.fixture
def lab(openstack_lab, store_cloud):
    return Lab(openstack_lab, store_cloud)


def drive(operation, done=lambda operation: operation.finished):
    """Play the worker, for every operation that is due."""

    def take_turns():
        for pk in list(lifecycle.due().values_list("pk", flat=True)):
            engine.advance(pk)
        operation.refresh_from_db()
        return operation.finished or done(operation)

    until(take_turns, 180, str(operation), interval=0.2)
    return operation


def needs_attention(operation):
    return operation.state == "needs_attention"


def test_create_a_slow_attach_move_detach_and_delete(lab):
    volume = drive(volume_actions.create(SYSTEM, lab.cloud, "made-by-an-operation", 1, volume_type="SSD")).volume
    assert lab.truth(volume) == FREE
    lab.openstack.fault("attach", delay=4)
    began = time.monotonic()
    attach = drive(volume_actions.attach(SYSTEM, volume, lab.one))
    assert (attach.state, lab.truth(volume), time.monotonic() - began > 4) == ("succeeded", ON_ONE, True)
    assert attach.device == lab.openstack.nova_attachments(lab.one.server_id)[volume.volume_id]
    lab.openstack.fault("attach")
    assert (drive(volume_actions.move(SYSTEM, volume, lab.two, lab.one)).state, lab.truth(volume)) == (
        "succeeded",
        ON_TWO,
    )
    assert (drive(volume_actions.detach(SYSTEM, volume)).state, lab.truth(volume)) == ("succeeded", FREE)
    assert drive(volume_actions.delete(SYSTEM, volume, volume.name)).state == "succeeded"
    assert volume.volume_id not in [each["id"] for each in lab.openstack.volumes()]


def test_a_failed_detach_and_a_failed_attach(lab):
    volume = lab.volume(on=lab.one)
    lab.openstack.fault("detach", fail=True)
    detach = drive(volume_actions.detach(SYSTEM, volume, lab.one))
    assert (detach.state, lab.truth(volume)) == ("failed", ON_ONE)
    assert f"compute_detach_volume failed (request {detach.request_id})" in detach.error

    lab.openstack.fault("detach")
    lab.openstack.fault("attach", delay=1, fail=True)
    move = drive(
        volume_actions.move(SYSTEM, volume, lab.two, lab.one),
        lambda move: len(move.steps) == 2 and move.steps[1].sent_at,
    )
    until(lambda: lab.truth(volume) == FREE, 120, "the attach to slide back", interval=0.5)
    lab.openstack.fault("attach")
    assert (drive(move).state, lab.truth(volume)) == ("failed", ON_ONE)
    assert "compute_attach_volume failed (request req-" in move.error
    assert "was put back" in move.error


@pytest.mark.long
def test_a_dead_nova_compute(lab, monkeypatch):
    held, free = lab.volume(on=lab.one), lab.volume()
    lab.openstack.stop("nova-compute")
    monkeypatch.setattr(TIMING, "deadline", 2)
    move = drive(volume_actions.move(SYSTEM, held, lab.two, lab.one), needs_attention)
    assert (move.state, move.views["status"], lab.truth(held)[0]) == ("needs_attention", "detaching", "detaching")

    monkeypatch.setattr(TIMING, "calls", 8)
    attach = volume_actions.attach(SYSTEM, free, lab.two)
    list(engine.follow(attach))
    assert (attach.state, attach.steps[0].reply, lab.truth(free)) == ("needs_attention", "hung", FREE)

    monkeypatch.undo()
    lab.openstack.start("nova-compute")
    # Nova's API was still waiting for nova-compute, so both requests now run, long after we stopped waiting.
    assert (drive(move).state, lab.truth(held)) == ("succeeded", ON_TWO)
    drive(attach, lambda attach: "Nova lists the volume" in attach.error and attach.state == "needs_attention")
    left_behind = ("needs_attention", ("available", [], ["server-002"]))
    assert (attach.state, lab.truth(free)) in [("succeeded", ON_TWO), left_behind]
    assert attach.steps[0].sends == 1


def test_a_down_cell(lab, monkeypatch):
    volume = lab.volume()
    monkeypatch.setattr(TIMING, "patience", 0)
    lab.openstack.stop("cell")
    refused = drive(volume_actions.attach(SYSTEM, volume, lab.one))
    lab.openstack.start("cell")
    assert (refused.state, "cell" in refused.error, refused.acted_at, lab.truth(volume)) == ("failed", True, None, FREE)

    monkeypatch.undo()
    attach = drive(volume_actions.attach(SYSTEM, volume, lab.one), lambda attach: attach.acted_at)
    lab.openstack.stop("cell")
    monkeypatch.setattr(TIMING, "deadline", 0)
    assert drive(attach, needs_attention).state == "needs_attention"
    lab.openstack.start("cell")
    assert (drive(attach).state, lab.truth(volume)) == ("succeeded", ON_ONE)


def test_the_server_of_somebody_elses_slow_attach_is_found(lab):
    volume = lab.volume()
    lab.openstack.fault("attach", delay=10)
    with lab.cloud.client() as client:
        request_id = client.attach(lab.two.server_id, volume.volume_id).request_id
    Volume.objects.filter(pk=volume.pk).update(status="attaching", status_since=None)
    inspection.inspect_stuck_volumes()
    found = Inspection.objects.get()
    assert (found.request_id, [server["name"] for server in found.views["servers"]]) == (request_id, ["server-002"])


def test_evacuating_a_live_node_and_then_a_dead_one(start_mesos_lab, lab):
    mesos = start_mesos_lab(masters=1, agents=2)
    task_id, volume = mesos.launch("db", 1), lab.volume(on=lab.one)
    cluster = add_cluster({"name": "main", "endpoint": mesos.endpoint, "cloud": lab.cloud}, SYSTEM)

    def run(action, server, **options):
        assert not sync_now(cluster).error
        node = Node.objects.get(server=server)
        operation = drive(actions.start(SYSTEM, action, [node], reason="test", **options)[0])
        assert operation.state == "succeeded", operation.error

    run("evacuate", lab.one, moves={volume: lab.two})
    assert (mesos.agent(1)["drain_info"]["state"], mesos.find_task(task_id)["state"]) == ("DRAINED", "TASK_KILLED")
    assert lab.truth(volume) == ON_TWO
    run("reactivate", lab.one)
    assert "drain_info" not in mesos.agent(1)
    run("deactivate", lab.one)
    assert mesos.agent(1)["deactivated"]

    mesos.stop("agent-2")
    until(lambda: not (mesos.agent(2) or {}).get("active"), 60, "Mesos to miss the agent")
    run("evacuate", lab.two, moves={Volume.objects.get(pk=volume.pk): lab.one}, stop_dead_servers=True)
    assert lab.openstack.api("GET", f"nova/servers/{lab.two.server_id}")["server"]["status"] == "SHUTOFF"
    assert lab.truth(volume) == ON_ONE
    run("mark_gone", lab.two)
    assert mesos.agent(2) is None
