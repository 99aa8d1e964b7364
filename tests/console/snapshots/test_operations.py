"""Taking, restoring and deleting snapshots, and extending volumes, against the simulated cloud."""

import keystoneauth1.session
import pytest
import requests

from console.errors import Conflict, Refused
from console.history import audit
from console.history.audit import SYSTEM
from console.models.clouds import Volume
from console.models.history import AuditEntry
from console.models.operations import Operation
from console.models.snapshots import Snapshot
from console.operations import lifecycle
from console.snapshots import actions
from console.volumes import volume_actions
from providers.simulator.server import Fault, json_reply
from tests.fixtures.operations import Site

pytestmark = pytest.mark.slow

CINDERS_OWN_ERROR = json_reply({"computeFault": {"message": "Oops"}}, 500, {"X-OpenStack-Request-Id": "req-1"})
WRITES = "(POST|DELETE) /volume"


def stored(site, name="old", of="free"):
    site.simulated.add_snapshot(name, getattr(site, of))
    site.sync()
    return Snapshot.objects.filter(name=name).latest("pk")


REQUESTS = {
    "snapshot": lambda site, old: actions.take(SYSTEM, site["held"], "new"),
    "create": lambda site, old: actions.restore(SYSTEM, old, "new"),
    "extend": lambda site, old: volume_actions.extend(SYSTEM, site["held"], 100),
    "delete_snapshot": lambda site, old: actions.delete(SYSTEM, old, "old"),
}


def done(site):
    site.simulated.settle()
    return [entry.step for entry in site.simulated.log if entry.stage == "done"]


def test_a_snapshots_whole_life(either_site, clock):
    site = either_site
    site.held.volume_type = "SSD"
    site.sync()
    taken = clock.run(actions.take(SYSTEM, site["held"], " nightly ", reason="Before the upgrade"))
    snapshot = taken.snapshot
    assert (taken.state, "crash-consistent" in taken.result) == ("succeeded", True)
    assert (snapshot.name, snapshot.volume, snapshot.status) == ("nightly", site["held"], "available")
    assert "Before the upgrade" in AuditEntry.objects.get(action="snapshot", name="held").detail

    restored = clock.run(actions.restore(SYSTEM, snapshot, "copy", 100))
    copy = site.simulated.volumes[restored.volume.volume_id]
    assert (restored.state, copy.snapshot_id, copy.size) == ("succeeded", snapshot.snapshot_id, 100)
    assert copy.volume_type == "SSD"

    assert clock.run(actions.delete(SYSTEM, snapshot, "nightly")).result == "Deleted."
    assert (site.simulated.snapshots, Snapshot.objects.filter(gone_at=None).count()) == ({}, 0)
    assert clock.run(actions.delete(SYSTEM, snapshot, "nightly")).result == "It was already deleted."
    assert site.sent() == ["snapshot", "create", "delete_snapshot"]


@pytest.mark.parametrize(
    "trouble", [{"lose_reply": True}, pytest.param({"reply": CINDERS_OWN_ERROR}, marks=pytest.mark.long)]
)
@pytest.mark.parametrize("step", REQUESTS)
def test_it_happens_once_whatever_becomes_of_the_reply(site, clock, step, trouble):
    old = stored(site)
    site.simulated.http.faults.append(Fault(WRITES, times=1, **trouble))
    assert (clock.run(REQUESTS[step](site, old)).state, done(site)) == ("succeeded", [step])


def test_rackspace_too_takes_one_snapshot_when_the_reply_is_lost(either_site, clock):
    site = either_site
    stored(site, "other", of="held")
    site.simulated.http.faults.append(Fault(WRITES, times=1, lose_reply=True))
    operation = clock.run(actions.take(SYSTEM, site["held"], "new"))
    assert (operation.state, operation.snapshot.name, done(site)) == ("succeeded", "new", ["snapshot"])


@pytest.mark.parametrize("step", REQUESTS)
def test_it_happens_once_when_the_worker_dies_with_the_request_sent(site, clock, monkeypatch, step):
    operation, request = REQUESTS[step](site, stored(site)), keystoneauth1.session.Session.request

    def send_and_die(session, url, method, **options):
        reply = request(session, url, method, **options)
        if method != "GET" and "/volume/" in url:
            raise SystemExit
        return reply

    with monkeypatch.context() as patch:
        patch.setattr(keystoneauth1.session.Session, "request", send_and_die)
        with pytest.raises(SystemExit):
            clock.turn()
    assert (clock.run(operation).state, site.sent()) == ("succeeded", [step])


@pytest.mark.long
@pytest.mark.parametrize("step", ["snapshot", "create"])
def test_a_request_that_may_still_be_on_its_way_is_never_sent_again(site, clock, step):
    old = stored(site)
    site.simulated.http.faults.append(Fault(WRITES, times=1, lose_request=True))
    operation = clock.run(REQUESTS[step](site, old))
    assert (operation.state, site.sent()) == ("needs_attention", [])

    [late] = [each for each in site.simulated.http.requests if each.method == "POST" and "/volume" in each.path]
    requests.post(site.simulated.url + late.path, late.body, headers=dict(late.headers), timeout=30).raise_for_status()
    assert (clock.run(operation).state, done(site)) == ("succeeded", [step])


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("snapshot", "Snapshot failed to create"),
        ("create", "Driver failed"),
        ("extend", "must reset the volume's status"),
        ("delete_snapshot", "The delete failed"),
    ],
)
def test_a_failure_after_the_202_is_reported(site, clock, step, words):
    site.simulated.misbehave(step)
    operation = clock.run(REQUESTS[step](site, stored(site)))
    assert (operation.state, words in operation.error) == ("failed", True), operation.error


@pytest.mark.long
@pytest.mark.parametrize("step", REQUESTS)
def test_one_that_sticks_calls_a_person_and_can_be_joined_until_it_ends(site, clock, step):
    old = stored(site)
    site.simulated.volume_service_down = True
    operation = clock.run(REQUESTS[step](site, old))
    assert (operation.state, "cinder-volume" in operation.advice) == ("needs_attention", True)
    assert REQUESTS[step](site, old) == operation
    site.simulated.volume_service_down = False
    assert (clock.run(operation).state, site.sent()) == ("succeeded", [step])


def test_older_data_is_never_passed_off_as_what_was_asked_for(site, clock):
    queued = actions.take(SYSTEM, site["free"], "old")
    old = stored(site)
    assert "already has a snapshot named old" in clock.run(queued).error
    with pytest.raises(Conflict, match="already has a snapshot named old"):
        actions.take(SYSTEM, site["free"], "old")

    copy = clock.run(actions.restore(SYSTEM, old, "copy")).volume
    with pytest.raises(Conflict, match="already named COPY"):
        actions.restore(SYSTEM, old, "COPY")
    assert "A different volume" in clock.run(volume_actions.create(SYSTEM, site.cloud, "copy", copy.size)).error
    Volume.objects.filter(pk=copy.pk).update(name="not yet synced")
    assert "A different volume" in clock.run(actions.restore(SYSTEM, old, "copy")).error
    assert site.sent() == ["create"]


def test_a_repairs_snapshot_does_not_stop_for_a_namesake(site, clock):
    stored(site, of="held")
    with audit.acting(SYSTEM):
        parent = lifecycle.join_or_store(
            SYSTEM, volume_actions.draft_move(site["free"], site["b"], None, ""), wait_for_turn=True
        )
        draft = actions.draft_snapshot(site["held"], "old", "")
        draft.parent = parent
        child = lifecycle.join_or_store(SYSTEM, draft)
    assert (clock.run(child).state, len(site.simulated.snapshots)) == ("succeeded", 2)


def test_a_snapshot_is_not_deleted_under_a_restore_nor_after_a_rename(site, clock):
    old = stored(site)
    restores = [actions.restore(SYSTEM, old, name) for name in ("one", "two")]
    with pytest.raises(Conflict, match="is held by operation"):
        actions.delete(SYSTEM, old, "old")
    assert [clock.run(each).state for each in restores] == ["succeeded"] * 2
    operation = actions.delete(SYSTEM, old, "old")
    site.simulated.snapshots[old.snapshot_id].name = "precious"
    assert ("now named precious" in clock.run(operation).error, len(site.simulated.snapshots)) == (True, 1)


@pytest.mark.parametrize("name", ["held", "free"])
def test_extend(site, clock, name):
    operation = clock.run(volume_actions.extend(SYSTEM, site[name], 100))
    assert (operation.state, "must still be grown" in operation.result) == ("succeeded", True)
    assert (getattr(site, name).size, site[name].size) == (100, 100)
    assert "100 GB already" in clock.run(volume_actions.extend(SYSTEM, site[name], 100)).result
    with pytest.raises(Refused, match="cannot shrink"):
        volume_actions.extend(SYSTEM, site[name], 99)
    assert site.sent() == ["extend"]


def test_an_older_cinder_extends_only_what_is_free(site, clock):
    site.simulated.max_volume_version = (3, 41)
    assert "3.42 is not supported" in clock.run(volume_actions.extend(SYSTEM, site["held"], 100)).error
    site.sync()
    with pytest.raises(Conflict, match="too old to extend an attached volume"):
        volume_actions.extend(SYSTEM, site["held"], 100)
    assert clock.run(volume_actions.extend(SYSTEM, site["free"], 100)).state == "succeeded"


def test_rackspace_cannot_extend_and_its_cap_on_snapshots_is_not_waited_for(simulated_rackspace, store_cloud, clock):
    site = Site(simulated_rackspace, store_cloud)
    with pytest.raises(Conflict, match="restore that to a larger one"):
        volume_actions.extend(SYSTEM, site["free"], 100)
    refusal = json_reply({"overLimit": {"code": 429, "message": "Snapshot quota exceeded for this volume"}}, 429)
    site.simulated.http.faults.append(Fault(WRITES, reply=refusal))
    assert clock.run(actions.take(SYSTEM, site["free"], "new"), turns=1).state == Operation.State.FAILED
