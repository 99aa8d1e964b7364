"""Following a simulated cluster, and the order between lists and watches."""

import msgspec
import pytest
from django.db import transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from console.crypto.sealing import seal
from console.history import changes
from console.mirror.kubernetes import lists, pods
from console.mirror.kubernetes.storing import store_absences, store_changes
from console.models.clusters import Cluster
from console.refresh.runner import sync_if_due, sync_now
from providers.kubernetes.listing import Change
from providers.kubernetes.pod_wire import Pod
from providers.simulator.kubernetes import manifests
from providers.simulator.server import Fault, json_reply
from tests.fixtures.mirrored_cluster import running_ids, synced

pytestmark = pytest.mark.slow


def is_live():
    return Cluster.objects.get().live


@pytest.fixture
def cluster(kubernetes, kubernetes_cluster, streams):
    kubernetes.apply(manifests.pod("a/old"))
    synced(kubernetes_cluster)
    streams.until(is_live)
    return kubernetes_cluster


def scheduled_sync(cluster):
    changes.update(cluster, next_sync_at=cluster.last_success)
    return sync_if_due(cluster)


def test_changes_arrive_with_no_sync(kubernetes, cluster, streams):
    kubernetes.apply(manifests.job("a/once"))
    kubernetes.set_state(f"a/{kubernetes.pods('a/once')[0]['metadata']['name']}", "done")
    kubernetes.delete("jobs", "a/once")
    kubernetes.delete("pods", "a/old")
    kubernetes.patch("nodes", "node-1", {"spec": {"unschedulable": True}})
    streams.until(lambda: cluster.tasks.exclude(gone_at=None).count() == 2 and cluster.agents.filter(cordoned=True))
    assert set(cluster.tasks.values_list("app", "state", "status")) == {
        ("a/old", "TASK_KILLED", "Deleted"),
        ("a/once", "TASK_FINISHED", "Completed"),
    }
    assert [entry[3] for entry in cluster.tasks.get(name="old").statuses][:2] == ["Running", "Terminating"]
    assert set(cluster.agents.values_list("used_cpus", flat=True)) == {0}


def test_a_large_kind_is_left_to_its_watch_until_that_expires(kubernetes, cluster, streams, monkeypatch):
    def listed(run):
        return "pods" in dict(run.phases)

    monkeypatch.setattr(lists, "LEFT_TO_WATCH_ABOVE", 0)
    assert (listed(scheduled_sync(cluster)), listed(sync_now(cluster))) == (False, True)
    kubernetes.stop("apiserver")
    kubernetes.apply(manifests.pod("a/new"))
    kubernetes.delete("pods", "a/old")
    streams.until(lambda: not cluster.listings.exclude(watched_at=None))
    assert (is_live(), running_ids()) == (False, ["a/old"])
    kubernetes.start("apiserver")
    streams.until(lambda: cluster.listings.filter(kind="pods", listed_at=None))
    assert listed(scheduled_sync(cluster))
    assert running_ids() == ["a/new"]
    kubernetes.apply(manifests.pod("a/newer"))
    streams.until(lambda: running_ids() == ["a/new", "a/newer"] and is_live())


def test_an_expired_token_loses_nothing_and_a_new_one_catches_up(kubernetes, cluster, streams):
    kubernetes.http.faults.append(Fault("GET /api", reply=json_reply({}, 401)))
    kubernetes.reading.end_watches()
    streams.until(lambda: "has expired" in Cluster.objects.get().stream_error)
    assert "has expired" in sync_now(cluster).error
    kubernetes.apply(manifests.pod("a/new"))
    assert running_ids() == ["a/old"]
    kubernetes.http.faults.clear()
    token = kubernetes.token()
    changes.update(cluster, kubernetes_credentials=seal({"token": token}))
    streams.until(lambda: running_ids() == ["a/new", "a/old"] and is_live())
    assert kubernetes.http.requests[-1].headers["Authorization"] == f"Bearer {token}"


def test_changes_that_could_not_be_written_are_read_again(kubernetes, cluster, streams):
    kubernetes.apply(manifests.pod("a/lost"))
    with transaction.atomic():
        streams.until(lambda: "a/lost" in running_ids())
        transaction.set_rollback(True)
    kubernetes.apply(manifests.pod("a/later"))
    streams.until(lambda: running_ids() == ["a/later", "a/lost", "a/old"])


@settings(max_examples=20)
@given(st.lists(st.tuples(st.sampled_from("xy"), st.booleans()), min_size=1, max_size=8), st.data())
def test_a_list_that_is_behind_the_watch_undoes_nothing(db, steps, data):
    history, alive, states = [], {}, [{}]
    for version, (name, deleting) in enumerate(steps, 1):
        uid = alive[name].item.metadata.uid if name in alive else f"uid-{version}"
        meta = {"namespace": "a", "name": name, "uid": uid, "labels": {"version": str(version)}}
        alive[name] = Change(version, msgspec.convert({"metadata": meta}, Pod), deleting and name in alive)
        history.append(alive.pop(name) if alive[name].deleted else alive[name])
        states.append(dict(alive))
    listed_at, watched_to = (data.draw(st.integers(0, len(history))) for _ in range(2))
    with changes.writing():
        cluster = Cluster.objects.create(name="main")
        listing = cluster.listings.create(kind="pods")
        store_changes(cluster, pods.KIND, listing, history[:watched_to])
        store_changes(cluster, pods.KIND, listing, list(states[listed_at].values()))
        absent = [f"a/{name}" for name in "xy" if name not in states[listed_at]]
        store_absences(cluster, pods.KIND, listing, absent, listed_at)
        stored = {row.name: int(row.labels[0][1]) for row in cluster.tasks.filter(gone_at=None)}
        transaction.set_rollback(True)
    assert stored == {name: change.version for name, change in states[max(listed_at, watched_to)].items()}
