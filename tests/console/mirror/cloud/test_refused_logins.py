from datetime import timedelta

import pytest
from django.utils import timezone

from console.history.audit import SYSTEM
from console.mirror.schedule import request_sync
from console.models.clouds import Cloud
from console.refresh.runner import sync_if_due, sync_now
from console.sources.clouds.setup import edit_cloud, try_cloud
from providers.openstack.errors import LoginRefused
from providers.simulator.server import Fault, Reply


def logins(simulated):
    return sum(request.method == "POST" and request.path.endswith("tokens") for request in simulated.http.requests)


def poll(cloud):
    """An automatic sync. Returns its error."""
    Cloud.objects.update(next_sync_at=timezone.now())
    return sync_if_due(cloud).error


@pytest.mark.slow
def test_a_refused_login_is_tried_rarely_by_all_who_share_it(simulated_cloud, store_cloud, bind_balancer, time_machine):
    clouds = [store_cloud(simulated_cloud, name) for name in ("east", "west")]
    binding = bind_balancer(clouds[0], 1)
    simulated_cloud.http.faults.append(Fault("POST .*tokens", reply=Reply(401), times=3))
    for minutes, tries in ((0, 1), (4, 1), (2, 2), (29, 2), (2, 3)):
        time_machine.move_to(timezone.now() + timedelta(minutes=minutes))
        assert all("So as not to lock the account" in poll(cloud) for cloud in clouds)
        assert (binding.round(), logins(simulated_cloud)) == ("failing", tries)
    time_machine.move_to(timezone.now() + timedelta(hours=3))
    assert [poll(cloud) for cloud in clouds] == ["", ""]
    assert not Cloud.objects.exclude(login_refusals=0)


def test_a_person_may_try_at_once_and_the_console_may_not(simulated_openstack, store_cloud):
    cloud = store_cloud(simulated_openstack, password="old")
    other_password = store_cloud(simulated_openstack, "other")
    poll(cloud), request_sync(cloud), poll(cloud)
    assert logins(simulated_openstack) == 1
    request_sync(cloud, SYSTEM), poll(cloud), poll(cloud), sync_now(cloud)
    with pytest.raises(LoginRefused, match=r"requires authentication\.$"):
        try_cloud(cloud)
    assert (logins(simulated_openstack), poll(other_password)) == (4, "")
    edit_cloud(cloud, {"password": simulated_openstack.password}, SYSTEM)
    assert poll(cloud) == ""


@pytest.mark.parametrize("status", [404, 503])
def test_an_outage_of_the_identity_service_is_no_refusal(simulated_openstack, store_cloud, status):
    cloud = store_cloud(simulated_openstack)
    simulated_openstack.http.faults.append(Fault("POST .*tokens", reply=Reply(status), times=1))
    assert (bool(poll(cloud)), poll(cloud)) == (True, "")
