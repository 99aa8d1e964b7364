"""An attach or detach that seemed lost, and that the cloud runs after its repeat."""

from datetime import timedelta

import pytest

from console.history import expiry
from console.history.audit import SYSTEM
from console.models.findings import Finding
from console.operations import lifecycle
from console.volumes.volume_actions import attach, detach, move
from providers.simulator.server import Fault

pytestmark = pytest.mark.slow


def hold(site, method):
    site.simulated.http.faults.append(Fault(f"{method} .*os-volume_attachments", hold_request=True, times=1))


def do(clock, action, *arguments):
    operation = clock.run(action(SYSTEM, *arguments))
    assert operation.state == "succeeded", operation.latest
    return operation


def found(site):
    site.sync()
    return list(Finding.objects.filter(kind="volume_changed_late", gone_at=None))


def test_a_late_attach_is_a_finding_until_the_volume_is_detached_again(either_site, clock):
    site = either_site
    hold(site, "POST")
    first = do(clock, attach, site["free"], site["b"])
    assert (first.steps[-1].sends, found(site)) == (2, [])
    do(clock, detach, site["free"])
    assert found(site) == []

    site.simulated.http.deliver_held()
    [finding] = found(site)
    assert finding.message.startswith("free was found attached to b at ")
    assert (finding.severity, finding.links[0]["url"]) == ("high", first.get_absolute_url())

    clock.pass_seconds(timedelta(days=8))
    expiry.expire_all()
    assert found(site) == [finding]
    do(clock, detach, site["free"])
    assert found(site) == []


def test_a_late_detach_takes_a_volume_that_was_moved_back(site, clock):
    hold(site, "DELETE")
    do(clock, move, site["held"], site["b"])
    do(clock, move, site["held"], site["a"])
    assert found(site) == []
    site.simulated.http.deliver_held()
    assert [finding.message[:30] for finding in found(site)] == ["held was found detached from a"]
    assert do(clock, detach, site["held"], site["a"]).result == "Already detached."
    assert found(site) == []


def test_so_is_one_that_a_person_gave_up_on(site, clock):
    hold(site, "POST")
    operation = attach(SYSTEM, site["free"], site["b"])
    clock.turn()
    clock.pass_seconds(601)
    site.simulated.http.faults.append(Fault("GET", lose_request=True))
    lifecycle.resolve(SYSTEM, clock.run(operation), "No answer.")
    site.simulated.http.faults.clear()
    assert found(site) == []
    site.simulated.http.deliver_held()
    assert len(found(site)) == 1


def test_nothing_is_said_of_a_refused_one_or_of_changes_that_it_cannot_explain(site, clock):
    hold(site, "POST")
    do(clock, attach, site["free"], site["b"])
    site.simulated.http.deliver_held()
    assert (site.simulated.log[-1].stage, found(site)) == ("refused", [])
    for action, *server in [(detach,), (attach, site["b"]), (detach,)]:
        do(clock, action, site["free"], *server)
        assert found(site) == []
    site.simulated.connect(site.free, site.c)
    site.simulated.disconnect(site.held, site.a)
    assert found(site) == []
    site.simulated.disconnect(site.free, site.c)
    clock.pass_seconds(timedelta(hours=25))
    site.simulated.connect(site.free, site.b)
    assert found(site) == []
