"""Snapshots and quotas in a cloud's sync."""

from datetime import timedelta

import pytest
from django.conf import settings
from django.db import connection
from django.test.utils import CaptureQueriesContext

from console.errors import Conflict
from console.history.audit import SYSTEM
from console.history.expiry import expire_all
from console.models.history import Event
from console.models.snapshots import Snapshot
from console.refresh.runner import sync_now
from console.snapshots import actions
from console.sources.clouds.setup import confirm_disappearance
from console.sources.removal import remove_source
from console.volumes import volume_actions
from providers.simulator.server import Fault, json_reply

pytestmark = pytest.mark.slow


def refusal(status):
    return json_reply({"forbidden": {"code": status, "message": "Policy does not allow it."}}, status)


def living():
    return sorted(Snapshot.objects.filter(gone_at=None).values_list("name", flat=True))


def test_every_page_is_read_and_cost_follows_change(either_site):
    site, counts = either_site, []
    site.simulated.page_size = 7
    for more in (2, 20):
        for number in range(more):
            site.simulated.add_snapshot(f"{more}-{number}", site.held if number % 2 else site.free)
        with CaptureQueriesContext(connection) as queries:
            site.sync()
        counts.append(len(queries))
    assert (site["held"].snapshots.count(), site["free"].snapshots.count(), counts[0]) == (11, 11, counts[1])
    before = Event.objects.count()
    assert (sync_now(site.cloud).counts, Event.objects.count()) == ({}, before)


def test_only_a_404_makes_one_gone_and_a_rotation_needs_no_admin(site, clock):
    for name in "abcd":
        site.simulated.add_snapshot(name, site.free)
    site.sync()
    site.simulated.http.faults.append(Fault("snapshots/detail", reply=json_reply({"snapshots": []}), times=1))
    site.sync()
    assert living() == list("abcd")
    site.simulated.snapshots.clear()
    site.sync()
    assert (living(), Snapshot.objects.count()) == ([], 4)
    clock.pass_seconds((settings.GONE_RETENTION + timedelta(days=1)).total_seconds())
    expire_all()
    assert not Snapshot.objects.exists()


def test_those_that_vanish_with_all_volumes_wait_for_an_admin(site):
    site.simulated.add_snapshot("kept", site.simulated.add_volume("third"))
    site.sync()
    site.simulated.volumes.clear()
    site.simulated.snapshots.clear()
    site.sync()
    assert living() == ["kept"]
    confirm_disappearance(site.cloud, SYSTEM)
    site.sync()
    assert living() == []


def test_one_that_is_seen_before_its_volume_is_linked_later(site):
    volume = site.simulated.add_volume("late")
    site.simulated.add_snapshot("early", volume)
    del site.simulated.volumes[volume.id]
    site.sync()
    assert Snapshot.objects.get().volume is None
    site.simulated.volumes[volume.id] = volume
    site.sync()
    assert Snapshot.objects.get().volume == site["late"]


@pytest.mark.parametrize("status", [403, 404, 503])
def test_a_cloud_without_snapshots_or_quotas_still_syncs_and_says_so(site, clock, viewer, status):
    site.simulated.add_snapshot("old", site.held)
    site.simulated.volume_quota = 2
    site.sync()
    site.simulated.volume_quota = None
    site.simulated.http.faults.append(Fault("/snapshots|/limits|/os-quota-sets", reply=refusal(status)))
    run = sync_now(site.cloud)
    assert (run.error, len(run.warnings), living()) == ("", 2, ["old"])
    page = viewer.get(site.cloud.get_absolute_url()).text
    assert ("snapshots of cloud could not be listed" in page, "quotas of cloud are not known" in page) == (True, True)
    assert ("Policy does not allow it" in actions.why_no_snapshot([site["held"]])) == (status != 503)
    assert clock.run(volume_actions.create(SYSTEM, site.cloud, "new", 1)).state == "succeeded"
    assert clock.run(volume_actions.delete(SYSTEM, site["new"], "new")).state == "succeeded"

    site.simulated.http.faults.clear()
    assert (sync_now(site.cloud).warnings, actions.why_no_snapshot([site["held"]])) == ([], "")


def test_limits_stand_in_for_quotas_that_are_denied(site):
    site.simulated.snapshot_quota = 0
    site.simulated.http.faults.append(Fault("/os-quota-sets", reply=refusal(403)))
    site.sync()
    with pytest.raises(Conflict, match="snapshots: 0 of 0 used"):
        actions.take(SYSTEM, site["held"], "new")


def test_they_go_with_their_cloud(site):
    site.simulated.add_snapshot("old", site.free)
    site.sync()
    remove_source(site.cloud, "cloud", SYSTEM)
    assert not Snapshot._base_manager.exists()
    assert Event.objects.filter(kind="snapshots", type=Event.Type.DELETED).count() == 1
