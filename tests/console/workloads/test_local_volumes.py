"""Mesos's local persistent volumes, from the master's listing to the previews of maintenance."""

import pytest
import requests

from console.history.audit import SYSTEM
from console.mirror.mesos.pruning import prune
from console.models.apps import App
from console.models.history import Event
from console.models.local_volumes import LocalVolume
from console.reports.chain import chain_of
from console.sources.removal import remove_source
from providers.simulator.server import Fault, Reply
from tests.fixtures.mirrored_cluster import synced


def listings(mesos):
    asked = [each.query.get("slave_id", "all") for each in mesos.leader.requests if each.path == "/master/slaves"]
    mesos.leader.requests.clear()
    return asked


def states():
    return {each.persistence_id: each.state for each in LocalVolume.objects.select_related("agent")}


def test_the_master_is_asked_only_about_agents_with_reserved_disk(mesos, store_cluster):
    agents = [mesos.add_agent(reserved={"web": {"cpus": 1}}) for _ in range(10)]
    cluster = store_cluster(mesos)
    synced(cluster)
    assert listings(mesos) == []
    volumes = [mesos.create_volume(agents[0], "v0")]
    synced(cluster)
    assert listings(mesos) == [agents[0].id]
    volumes += [mesos.create_volume(agent, f"v{agent.id}") for agent in agents[1:]]
    assert synced(cluster).counts["local-volumes added"] == 9
    assert (listings(mesos), synced(cluster).counts.get("local-volumes changed")) == (["all"], None)
    for volume in volumes:
        mesos.destroy_volume(volume)
    listings(mesos)
    synced(cluster)
    assert (listings(mesos), set(states().values())) == ([], {"destroyed"})


@pytest.mark.slow
def test_a_volume_outlasts_failed_reads_a_failover_and_its_agent(mesos, store_cluster, settings):
    agent, _ = mesos.add_agent(), mesos.add_agent()
    mesos.create_volume(agent, "kept").task = mesos.launch("db", agent)
    doomed = mesos.create_volume(agent, "doomed")
    synced(cluster := store_cluster(mesos))
    assert states() == {"kept": "in-use", "doomed": "idle"}
    mesos.destroy_volume(doomed)
    mesos.leader.faults.append(Fault("/master/slaves", reply=Reply(500)))
    assert ("stay as last seen" in synced(cluster).warnings[0], states()["doomed"]) == (True, "idle")
    mesos.leader.faults.clear()

    for change, state in [
        (lambda: None, "in-use"),
        (lambda: (mesos.fail_over(), mesos.load_registry()), "in-use"),
        (lambda: (mesos.finish_failover(), mesos.make_unreachable(agent)), "stranded"),
        (lambda: mesos.mark_gone(agent), "lost"),
    ]:
        change()
        synced(cluster)
        assert states() == {"kept": state, "doomed": "destroyed"}

    mesos.create_volume(mesos.add_agent(agent.hostname, agent.address), "kept")
    synced(cluster)
    assert (states()["kept"], LocalVolume.objects.count()) == ("idle", 2)
    settings.TASK_RETENTION *= 0
    assert (prune()["local-volumes"], list(states())) == (1, ["kept"])
    remove_source(cluster, cluster.name, SYSTEM)
    assert Event.objects.filter(kind="local-volumes", type=Event.Type.DELETED).count() == 2


@pytest.mark.slow
def test_a_volume_is_joined_to_an_app_only_where_the_clues_leave_one(estate, api):
    estate.add_hosts("a", "b")
    mesos, (a, b) = estate.mesos, estate.agents.values()
    mesos.launch("db.shop", a)
    twin = mesos.launch("db.shop", b, framework="second")
    mesos.create_volume(b, "shop_db#data#1", labels={"marathon_framework_id": twin.framework.id})
    mesos.create_volume(b, "shop_db#data#2")
    mesos.create_volume(a, "plain", role="hdfs").task = node = mesos.launch("data", a, role="hdfs", executor="x")
    mesos.create_volume(b, "unclear", role="hdfs").task = mesos.launch("data", b, role="hdfs", executor="x")
    mesos.launch("journal", b, role="hdfs", executor="x")
    for _ in range(2):
        estate.sync()
        owners = {each.persistence_id: each.app and each.app.framework.name for each in LocalVolume.objects.all()}
        assert owners == {"shop_db#data#1": "second", "shop_db#data#2": None, "plain": "marathon", "unclear": None}
        if node in a.tasks:
            mesos.end(node)
    listed = api.get("/api/v1/local-volumes/?app=data").json()["results"]
    assert [(each["persistence_id"], each["node"], each["state"]) for each in listed] == [("plain", a.hostname, "idle")]


@pytest.fixture
def resident(estate):
    estate.add_hosts("a", "b", "c")
    for name in "ab":
        estate.mesos.create_volume(estate.agents[name], f"db#data#{name}").task = estate.mesos.launch(
            "db", estate.agents[name]
        )
    estate.mesos.launch("web", estate.agents["a"])
    estate.sync()
    return estate


def test_pages_show_whose_data_is_on_a_host(resident, viewer):
    node, app, volume = (
        resident.node("a"),
        App.objects.get(name="db"),
        LocalVolume.objects.get(persistence_id="db#data#a"),
    )
    for owner in (node, node.agents.get(), app):
        assert f'id="local-volume-{volume.pk}"' in viewer.get(owner.get_absolute_url()).text
    db, web = node.tasks.order_by("app")
    assert (chain_of(db)[-1].rows, chain_of(web)[-1].rows) == ([volume], [])
    assert [stage.rows for stage in chain_of(volume)][1:] == [[app], [db], [node], [node.server], [volume]]
    assert "on the disk of a.mesos.test" in viewer.get(volume.get_absolute_url()).text
    assert chain_of(db)[-1].notes == chain_of(volume)[-1].notes == {volume: "on the disk of a.mesos.test"}

    mesos, agent = resident.mesos, resident.agents["a"]
    mesos.create_volume(agent, "db#data#left")
    mesos.create_volume(agent, "db#data#second").task = mesos.launch("db", agent)
    synced(resident.cluster)
    idle, second = (LocalVolume.objects.get(persistence_id=f"db#data#{name}") for name in ("left", "second"))
    assert (chain_of(db)[-1].rows, chain_of(idle)[2].rows) == ([volume, second], [])
    for row in (db, volume):
        assert "Mesos does not tell which task has which" in chain_of(row)[-1].notes[volume]


@pytest.mark.slow
def test_previews_say_whose_data_would_be_stranded_or_lost_and_refuse_nothing(resident, admin, api):
    node, whose = resident.node("a"), "db has 1 local volume (512\xa0MB) on a.mesos.test."
    for action, fate in {"drain": "stranded", "evacuate": "stranded", "mark_gone": "lost", "deactivate": None}.items():
        if action == "mark_gone":
            assert api.post(f"/api/v1/nodes/{resident.node('b').pk}/drain/", {"reason": "x"}).status_code == 202
            resident.mesos.make_unreachable(resident.agents["a"])
            resident.sync()
        reply = api.post("/api/v1/nodes/-/maintenance-preview/", {"action": action, "nodes": [node.pk]}).json()
        assert [(each["app"], each["lost"]) for each in reply["local_data"]] == [("db", fate == "lost")] * bool(fate)
        page = admin.get(f"/maintenance/?action={action}&node={node.pk}").text
        assert (whose in page, f"would be {fate}" in page) == (bool(fate), bool(fate))
    for marks_gone, fate in ((False, "stranded"), (True, "lost")):
        resident.configure(mark_retired_gone=marks_gone)
        [effect] = api.post(f"/api/v1/nodes/{node.pk}/retire/?preview=true", {}).json()["effects"]
        assert (whose in effect["summary"], f"would be {fate}" in effect["summary"]) == (True, True)
        assert effect["summary"] in admin.get(f"/nodes/-/retire/?node={node.pk}").text


@pytest.mark.real
def test_on_a_real_master(start_mesos_lab, mesos, store_cluster):
    lab, labels = start_mesos_lab(masters=1, agents=2), {"marathon_task_id": "shop_db.1"}
    lab.launch("db.shop", 2)
    on = {"agent_id": {"value": lab.agent(1)["id"]}}
    pairs = {"labels": [{"key": key, "value": value} for key, value in labels.items()]}
    reservations = [{"type": "DYNAMIC", "role": "storage", "labels": pairs}]
    disk = {"name": "disk", "type": "SCALAR", "scalar": {"value": 512}, "reservations": reservations}
    made = {"persistence": {"id": "shop_db#data#1"}, "volume": {"mode": "RW", "container_path": "data"}}
    lab.call("RESERVE_RESOURCES", **on, resources=[disk])
    cluster = store_cluster(lab)

    def becomes(state):
        lab.wait(f"the volume to be {state}", lambda: synced(cluster) and states() == {"shop_db#data#1": state})

    assert (synced(cluster).warnings, states()) == ([], {})
    lab.call("CREATE_VOLUMES", **on, volumes=[disk | {"disk": made}])
    becomes("idle")
    assert LocalVolume.objects.values_list("app__name", "role", "size").get() == ("db.shop", "storage", 512)

    agent = mesos.create_volume(mesos.add_agent(), "shop_db#data#1", labels=labels).agent
    [simulated], [real] = (
        requests.get(f"{url}/master/slaves", {"slave_id": agent_id}, timeout=30).json()["slaves"]
        for url, agent_id in ((mesos.url, agent.id), (lab.endpoint, on["agent_id"]["value"]))
    )
    for key in ("reserved_resources", "reserved_resources_full", "used_resources_full"):
        assert simulated[key] == real[key]

    lab.call("DESTROY_VOLUMES", **on, volumes=[disk | {"disk": made}])
    becomes("destroyed")
    lab.call("CREATE_VOLUMES", **on, volumes=[disk | {"disk": made}])
    becomes("idle")
    lab.stop("agent-1")
    lab.wait("the master to drop the agent", lambda: lab.agent(1) is None)
    becomes("stranded")
    lab.call("MARK_AGENT_GONE", **on)
    becomes("lost")
