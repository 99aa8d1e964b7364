import pytest

from console.errors import Conflict
from console.history.audit import SYSTEM
from console.models.clouds import Server, Volume
from console.models.findings import Finding
from console.models.mesos import Task
from console.sources.removal import remove_source
from console.volumes import volume_actions
from providers.simulator.kubernetes import manifests as m
from tests.console.mirror.kubernetes.looking import findings, sync, text_of

pytestmark = pytest.mark.slow
DRIVER = "cinder.csi.openstack.org"
OF_VOLUMES = ("attachment_mismatch", "volume_away_from_app", "orphan_volume", "volume_stranded", "volume_idle")


@pytest.fixture
def source(kubernetes_on_cloud, settings):
    settings.APP_GRACE *= 0
    return kubernetes_on_cloud


@pytest.fixture
def cluster(kubernetes_cluster_on_cloud):
    return kubernetes_cluster_on_cloud


def add_database(source, cluster, count=1):
    volumes = [source.cloud.add_volume(f"disk-{number}") for number in range(count)]
    for number, volume in enumerate(volumes):
        source.apply(*m.cinder_claim(f"shop/data-db-{number}", volume.id))
    source.apply(m.stateful_set("shop/db", count, {"volumeClaimTemplates": [{"metadata": {"name": "data"}}]}))
    source.wait("the database", lambda: source.ready("shop/db") == count)
    sync(cluster, cluster.cloud, cluster, cluster.cloud)
    return volumes


def owners():
    return {row[0]: row[1:] for row in Volume.objects.values_list("name", "apps", "managed_by", "claim")}


def test_each_pod_is_beside_its_own_volume_and_the_driver_keeps_one_that_no_pod_mounts(source, cluster, operator):
    old = m.cinder_claim("shop/old", "")[0]
    old["spec"] |= {"cinder": {"volumeID": source.cloud.add_volume("in-tree").id}}
    del old["spec"]["csi"]
    source.apply(old)
    add_database(source, cluster, 2)
    assert dict(Task.objects.values_list("task_id", "volumes")) == {"shop/db-0": ["disk-0"], "shop/db-1": ["disk-1"]}
    assert owners() == {
        "disk-0": (["shop/db"], DRIVER, "shop/data-db-0"),
        "disk-1": (["shop/db"], DRIVER, "shop/data-db-1"),
        "in-tree": ([], "kubernetes.io/cinder", ""),
    }
    assert "through the claim data-db-1" in text_of(operator, cluster.apps.get())

    source.patch("statefulsets", "shop/db/scale", {"spec": {"replicas": 1}})
    source.delete("persistentvolumes", "old")
    source.wait("the detach", lambda: len(source.items("volumeattachments")) == 1)
    sync(cluster, cluster.cloud, cluster)
    assert [owners()[name] for name in ("disk-1", "in-tree")] == [([], DRIVER, "shop/data-db-1"), ([], "", "")]
    assert findings(*OF_VOLUMES) == {}

    source.delete("statefulsets", "shop/db")
    source.wait("the detach", lambda: not source.items("volumeattachments"))
    sync(cluster, cluster.cloud)
    assert findings(*OF_VOLUMES)["disk-0"].endswith("keeps it for the claim shop/data-db-0, until that is deleted.")
    remove_source(cluster, cluster.name, SYSTEM)
    assert set(map(str, owners().values())) == {"([], '', '')"}


def test_a_volume_that_the_driver_manages_is_not_changed_by_hand(source, cluster, operator):
    add_database(source, cluster)
    volume = Volume.objects.get()
    server = Server.objects.filter(attachments=None).first()
    refused = {
        "run a pod": lambda: volume_actions.attach(SYSTEM, volume, server),
        "scale its app": lambda: volume_actions.detach(SYSTEM, volume),
        "evict its pod": lambda: volume_actions.move(SYSTEM, volume, server),
        "requests.storage": lambda: volume_actions.extend(SYSTEM, volume, 500),
        "delete its claim": lambda: volume_actions.delete(SYSTEM, volume, "disk-0"),
    }
    for instead, ask in refused.items():
        with pytest.raises(Conflict, match=f"manages disk-0 for the claim shop/data-db-0.*{instead}"):
            ask()
    holder = volume.attachments.get().server
    for row in (volume, holder, holder.node):
        page = operator.get(row.get_absolute_url()).content.decode()
        actions = ("attach", "detach", "move", "extend", "delete")
        assert [each for each in actions if f"/volumes/{volume.pk}/{each}/" in page] == []
    assert f"The driver says that {holder.node} has it." in text_of(operator, volume)


def test_kubernetes_and_cinder_can_disagree_either_way(source, cluster, operator):
    (volume,) = add_database(source, cluster)
    (holder,) = [each for each in source.cloud.servers.values() if volume.id in each.devices]
    other = next(each for each in source.cloud.servers.values() if each is not holder)
    assert findings(*OF_VOLUMES) == {}

    def put(server):
        for each in (holder, other):
            each.devices.pop(volume.id, None)
        server.devices[volume.id], volume.attachments = "/dev/vdb", {server.id: "/dev/vdb"}
        sync(cluster.cloud, cluster, cluster.cloud)
        return findings("attachment_mismatch").get("disk-0", "")

    assert f"is attached to {holder.name}, but Cinder has it attached to {other.name}." in put(other)
    assert put(holder) == ""
    source.patch("statefulsets", "shop/db/scale", {"spec": {"replicas": 0}})
    source.wait("the detach", lambda: not source.items("volumeattachments"))
    sync(cluster)
    volume.status = "in-use"
    assert f"on {other.name}, but Kubernetes has no VolumeAttachment there." in put(other)

    source.patch("nodes", other.name, {"spec": {"unschedulable": True}})
    source.patch("statefulsets", "shop/db/scale", {"spec": {"replicas": 1}})
    sync(cluster, cluster.cloud, cluster)
    assert "The driver cannot attach it to node-" in findings("app_down")["shop/db"]
    assert "It has failed: " in text_of(operator, Volume.objects.get())


def test_what_cannot_be_read_is_unknown(source, cluster, operator):
    source.access.forbidden.add("volumeattachments")
    add_database(source, cluster)
    assert not Finding.objects.filter(kind="attachment_mismatch").exists()
    assert "unknown, since VolumeAttachments cannot be read" in text_of(operator, Volume.objects.get())
    source.access.forbidden.add("persistentvolumes")
    source.cloud.add_volume("new")
    source.apply(m.pod("shop/lone", claim="absent"))
    sync(cluster, cluster.cloud)
    assert owners()["disk-0"] == (["shop/db"], DRIVER, "shop/data-db-0")
    assert "unknown whether Kubernetes manages" in text_of(operator, Volume.objects.get(name="new"))
    assert "The claim absent does not exist." in text_of(operator, cluster.apps.get(name="shop/lone"))


def test_a_workload_with_no_pod_yet_has_the_volumes_of_its_claims(source, cluster, operator):
    source.apply(m.stateful_set("shop/db", 0, {"volumeClaimTemplates": [{"metadata": {"name": "data"}}]}))
    source.apply(m.deployment("shop/web", 0, claim="files"))
    sync(cluster.cloud, cluster)
    assert "The claim files does not exist" in text_of(operator, cluster.apps.get(name="shop/web"))
    for claim in ("files", "data-db-3", "data-db-old"):
        source.apply(*m.cinder_claim(f"shop/{claim}", source.cloud.add_volume(claim).id))
    sync(cluster.cloud, cluster)
    assert dict(cluster.apps.values_list("name", "volumes")) == {"shop/db": ["data-db-3"], "shop/web": ["files"]}
    page = text_of(operator, cluster.apps.get(name="shop/web"))
    assert ("through the claim files" in page, "last mounted" in page) == (True, False)
    assert findings(*OF_VOLUMES) == {}


@pytest.mark.long
@pytest.mark.parametrize("action", ["attach", "detach", "move", "extend", "delete", "move, once detached"])
def test_a_change_that_was_asked_for_stops_when_the_volume_becomes_a_persistent_one(source, cluster, clock, action):
    holder = source.kubelets["node-1"].server if action.startswith(("detach", "move")) else None
    disk = source.cloud.add_volume("disk", attached_to=holder)
    sync(cluster.cloud, cluster)
    more = {"attach": [Server.objects.get(name="node-2")], "detach": [], "extend": [500], "delete": ["disk"]}
    verb, _, halfway = action.partition(",")
    operation = getattr(volume_actions, verb)(SYSTEM, Volume.objects.get(), *more.get(verb, more["attach"]))
    if halfway:
        clock.turn()
    source.apply(*m.cinder_claim("shop/data", disk.id))
    sync(cluster)
    assert (clock.run(operation).state, operation.error.count("manages disk for the claim shop/data")) == ("failed", 1)
    assert [entry.step for entry in source.cloud.log if entry.stage == "accepted"] == ["detach"] * bool(halfway)
