"""What became of an agent that the master stops listing, with its registry to ask and without."""

import pytest

from console.history import changes
from providers.simulator.server import Fault, Reply
from tests.fixtures.mirrored_cluster import agent_states, synced


@pytest.fixture(params=["registry", "no registry"])
def either_mesos(mesos, request):
    if request.param == "no registry":
        mesos.leader.faults.append(Fault("GET /registrar", Reply(403)))
    return mesos


def registry_reads(mesos):
    return sum("registry" in request.path for request in mesos.leader.requests)


@pytest.mark.parametrize("lost_before_first_sync", [True, False])
def test_an_old_unreachable_agent_is_not_blamed_on_one_that_shuts_down(
    either_mesos, store_cluster, lost_before_first_sync
):
    old, leaving, dying = (either_mesos.add_agent() for _ in range(3))
    either_mesos.add_agent()
    cluster = store_cluster(either_mesos)
    if not lost_before_first_sync:
        synced(cluster)
    for change, agent in [("make_unreachable", old), ("remove_agent", leaving), ("make_unreachable", dying)]:
        getattr(either_mesos, change)(agent)
        synced(cluster)
    synced(cluster)
    assert agent_states(cluster) == ["unreachable"] * (not lost_before_first_sync) + ["gone", "unreachable", "active"]
    assert cluster.nodes.get(name=leaving.hostname).ready_reason == "Mesos no longer has an agent on it."


def test_the_registry_tells_apart_agents_that_leave_together_and_is_read_only_then(mesos, store_cluster):
    agents = [mesos.add_agent() for _ in range(4)]
    synced(cluster := store_cluster(mesos))
    for change, agent in zip((mesos.remove_agent, mesos.make_unreachable, mesos.mark_gone), agents, strict=False):
        change(agent)
    synced(cluster)
    synced(cluster)
    fates = list(cluster.agents.order_by("pk").values_list("state", "gone_reason"))
    assert fates == [("gone", "removed"), ("unreachable", ""), ("gone", "marked_gone"), ("active", "")]
    assert registry_reads(mesos) == 1


def test_an_agent_that_an_earlier_release_wrongly_took_for_unreachable_is_put_right(mesos, store_cluster):
    stranger, left, _ = (mesos.add_agent() for _ in range(3))
    mesos.make_unreachable(stranger)
    synced(cluster := store_cluster(mesos))
    mesos.remove_agent(left)
    changes.update(cluster.agents.get(agent_id=left.id), state="unreachable")
    changes.update(cluster, unreachable_strangers=None)
    synced(cluster)
    assert agent_states(cluster) == ["gone", "active"]


@pytest.mark.slow
def test_an_awaited_agent_that_somebody_marks_gone_ends_the_recovery(mesos, store_cluster):
    dead, living = mesos.add_agent(), mesos.add_agent()
    mesos.launch("web", dead)
    synced(cluster := store_cluster(mesos))
    mesos.fail_over()
    mesos.load_registry()
    mesos.reconnect(living)
    synced(cluster)
    assert cluster.recovering
    mesos.mark_gone(dead)
    assert dead.id.encode() in mesos.state_body()
    for _ in range(2):
        synced(cluster)
        assert (cluster.recovering, agent_states(cluster)) == (False, ["gone", "active"])
    assert not cluster.tasks.filter(gone_at=None)
