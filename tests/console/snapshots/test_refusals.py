"""What quotas, snapshots and protection rule out, before anything is sent."""

import pytest

from console.errors import Conflict, Refused
from console.history.audit import SYSTEM
from console.models.history import AuditEntry
from console.models.operations import Operation
from console.models.snapshots import Snapshot
from console.snapshots import actions
from console.volumes import volume_actions
from providers.simulator.server import Fault

REQUESTS = {
    "create": lambda site: volume_actions.create(SYSTEM, site.cloud, "new", 75, volume_type="SATA"),
    "take": lambda site: actions.take(SYSTEM, site["held"], "new"),
    "restore": lambda site: actions.restore(SYSTEM, Snapshot.objects.get(), "new"),
    "extend": lambda site: volume_actions.extend(SYSTEM, site["held"], 150),
}


@pytest.fixture
def site(site):
    """With two volumes and a snapshot, of 75 GB each."""
    site.simulated.add_snapshot("old", site.free)
    site.sync()
    return site


@pytest.mark.slow
@pytest.mark.parametrize(
    ("asked", "quota", "enough", "words"),
    [
        ("create", "volumes", 3, "volumes: 2 of 2 used, and this needs 1 more"),
        ("create", "gigabytes_SATA", 300, "storage of type SATA: 225 of 299 GB used, and this needs 75 GB more"),
        ("take", "snapshots", 2, "snapshots: 1 of 1 used"),
        ("take", "gigabytes", 300, "storage: 225 of 299 GB used"),
        ("restore", "volumes_SATA", 3, "volumes of type SATA: 2 of 2 used"),
        ("extend", "gigabytes", 300, "needs 75 GB more"),
        ("extend", "per_volume_gigabytes", 150, "a volume may have at most 149 GB"),
    ],
)
def test_a_quota_refuses_exactly_what_the_cloud_would(site, clock, asked, quota, enough, words):
    site.simulated.other_quotas[quota] = enough - 1
    assert words in clock.run(REQUESTS[asked](site)).error  # lowered since the sync
    with pytest.raises(Conflict, match=words):
        REQUESTS[asked](site)
    assert (site.sent(), Operation.objects.count()) == ([], 1)
    site.simulated.other_quotas[quota] = enough
    site.sync()
    assert clock.run(REQUESTS[asked](site)).state == "succeeded"


@pytest.mark.slow
def test_a_full_quota_stops_no_repeat_and_a_delete_makes_room_at_once(site, clock):
    site.simulated.volume_quota = 3
    for _ in range(2):
        assert clock.run(REQUESTS["create"](site)).state == "succeeded"
    clock.run(volume_actions.delete(SYSTEM, site["new"], "new"))
    assert clock.run(volume_actions.create(SYSTEM, site.cloud, "another", 1)).state == "succeeded"


def test_several_snapshots_must_fit_together_and_take_no_space_where_the_cloud_counts_none(site):
    site.simulated.gigabyte_quota = 300
    site.sync()
    assert actions.why_no_snapshot([site["held"]]) == actions.why_no_snapshot([]) == ""
    assert "needs 150 GB more" in actions.why_no_snapshot([site["held"], site["free"]])
    site.simulated.snapshots_use_gigabytes, site.simulated.gigabyte_quota = False, 150
    site.sync()
    assert actions.why_no_snapshot([site["held"], site["free"]]) == ""


def test_bad_requests(site):
    old = Snapshot.objects.get()
    site.held.status = "detaching"
    site.sync()
    for ask, words in (
        (lambda: actions.take(SYSTEM, site["free"], " "), "snapshot's name must be"),
        (lambda: actions.take(SYSTEM, site["held"], "new"), "held is detaching"),
        (lambda: actions.restore(SYSTEM, old, "a\nb"), "volume's name must be"),
        (lambda: actions.restore(SYSTEM, old, "new", 74), "cannot be smaller"),
        (lambda: actions.delete(SYSTEM, old, "Old"), "confirm with its name: old"),
        (lambda: volume_actions.extend(SYSTEM, site["free"], 10**30), "size must be"),
        (lambda: volume_actions.delete(SYSTEM, site["free"], "free"), r"has 1 snapshot \(old\)"),
    ):
        with pytest.raises(Refused, match=words):
            ask()
    assert not Operation.objects.exists()


@pytest.fixture
def spare(site):
    simulated = site.simulated.add_volume("spare")
    site.sync()
    return simulated


@pytest.mark.slow
def test_a_snapshot_that_no_sync_has_seen_also_keeps_its_volume(site, spare, clock):
    operation = volume_actions.delete(SYSTEM, site["spare"], "spare")
    site.simulated.add_snapshot("fresh", spare)
    assert ("(fresh)" in clock.run(operation).error, site.sent()) == (True, [])


def test_protection_is_audited_outlasts_syncs_and_cancels_a_queued_delete(site, spare, clock):
    stale_copy = site["spare"]
    queued = volume_actions.delete(SYSTEM, stale_copy, "spare")
    assert "is cancelled" in volume_actions.protect(SYSTEM, site["spare"], reason="Legal hold")
    assert "already" in volume_actions.protect(SYSTEM, site["spare"])
    spare.size = 80
    site.sync()
    with pytest.raises(Conflict, match="is protected"):
        volume_actions.delete(SYSTEM, stale_copy, "spare")
    assert (clock.run(queued).state, site.sent()) == ("cancelled", [])

    volume_actions.unprotect(SYSTEM, site["spare"])
    assert clock.run(volume_actions.delete(SYSTEM, site["spare"], "spare")).state == "succeeded"
    entries = AuditEntry.objects.filter(action__endswith="protect volume").order_by("pk")
    assert [(each.action, each.detail) for each in entries] == [
        ("protect volume", "Legal hold"),
        ("unprotect volume", ""),
    ]


@pytest.mark.slow
def test_protection_is_not_promised_once_the_delete_was_sent(site, spare, clock):
    site.simulated.http.faults.append(Fault("DELETE /volume", lose_request=True, times=1))
    clock.run(volume_actions.delete(SYSTEM, site["spare"], "spare"), turns=1)
    with pytest.raises(Conflict, match="too late"):
        volume_actions.protect(SYSTEM, site["spare"])
    assert not site["spare"].protected
