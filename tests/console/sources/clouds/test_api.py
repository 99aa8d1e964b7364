import json

import pytest

from console.models.clouds import Cloud
from console.refresh.runner import sync_now

CLOUDS = "/api/v1/clouds/"


@pytest.mark.slow
def test_a_clouds_life(api, simulated_rackspace):
    remote = simulated_rackspace
    remote.populate(servers=3, volumes=1)
    body = {"name": "rax", "config": remote.cloud_conf() + "colour = red", "interval": 90}
    tried = api.post(f"{CLOUDS}-/test-settings/", body).json()
    assert (tried["ok"], len(tried["warnings"]), Cloud.objects.count()) == (True, 1, 0)

    created = api.post(CLOUDS, body)
    assert (created.status_code, created.json()["interval"]) == (201, 90)
    assert json.loads(created["Moorage-Warnings"]) == tried["warnings"]
    assert remote.api_key not in created.text
    assert api.post(CLOUDS, body).status_code == 409

    assert api.patch(f"{CLOUDS}rax/", {"api_key": "wrong"}).status_code == 200
    assert api.post(f"{CLOUDS}rax/test/").json()["ok"] is False
    api.patch(f"{CLOUDS}rax/", {"password": remote.password})
    assert api.post(f"{CLOUDS}rax/test/").json()["message"] == "Logged in, and found 3 servers and 1 volume in ORD."

    sync_now(Cloud.objects.get())
    assert api.post(f"{CLOUDS}rax/confirm-disappearance/").status_code == 409
    remote.servers.clear()
    sync_now(Cloud.objects.get())
    assert api.get(f"{CLOUDS}rax/").json()["held"] == {"servers": {"missing": 3, "of": 3}}
    assert api.post(f"{CLOUDS}rax/confirm-disappearance/").json()["held"] == {}

    assert api.delete(f"{CLOUDS}rax/?confirm=no").status_code == 400
    assert api.delete(f"{CLOUDS}rax/?confirm=rax").status_code == 204
    assert not Cloud.objects.exists()


@pytest.mark.parametrize(
    "change", [{"auth_url": "ftp://a"}, {"config": "nonsense"}, {"timeout": "nan"}, {"monitor_delay": "inf"}], ids=str
)
def test_bad_settings_are_refused(api, change):
    body = {"name": "a", "auth_url": "https://identity.example.test/v3", "username": "u", "password": "p"}
    assert api.post(CLOUDS, body | change).status_code == 400


def test_files_that_belong_together(api, simulated_openstack):
    right = simulated_openstack.clouds_yaml()
    files = {"secure.yaml": right, "notes": ""}
    body = {"name": "lab", "config": right.replace(simulated_openstack.password, "old"), "files": files}
    created = api.post(CLOUDS, body)
    assert json.loads(created["Moorage-Warnings"]) == ["notes is not used"]
    assert Cloud.objects.get().settings().password == simulated_openstack.password
    for bad in ({"a": ["x"]}, dict.fromkeys(map(str, range(21)), ""), "text", {"a\0": "nonsense"}):
        assert api.post(CLOUDS, {"name": "other", "files": bad}).status_code == 400
