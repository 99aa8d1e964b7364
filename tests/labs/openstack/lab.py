"""What a test sees of the running lab."""

import time
import uuid

from tests.labs.openstack import processes
from tests.labs.openstack.api import Api
from tests.labs.openstack.layout import PASSWORD, REGION, STATE, URL, wait_for

WAKING = {"SHUTOFF": "os-start", "SHELVED_OFFLOADED": "unshelve", "PAUSED": "unpause", "SUSPENDED": "resume"}


class OpenStackLab:
    """Servers server-001 to server-004 are at 127.0.1.1 to 127.0.1.4. Tests that change volumes make their own."""

    clouds_yaml = STATE / "clouds.yaml"
    entry = "lab"
    auth_url, username, password, project_name, region = URL["keystone"] + "/v3", "demo", PASSWORD, "demo", REGION

    fault = staticmethod(processes.fault)
    stop = staticmethod(processes.stop)
    start = staticmethod(processes.revive)

    def __init__(self):
        self.api, self.admin = Api("demo"), Api("admin")
        self.api.headers["X-OpenStack-Nova-API-Version"] = "2.79"
        self.servers = {server["name"]: server["id"] for server in self.api.all("nova/servers", "servers")}
        self._volumes_before = {volume["id"] for volume in self.volumes()}

    def volumes(self):
        return self.api.all("cinder/volumes/detail", "volumes")

    def volume(self, volume_id):
        """Cinder's own view."""
        return self.api("GET", f"cinder/volumes/{volume_id}")["volume"]

    def holders(self, volume_id):
        """The ids of the servers that Cinder says hold a volume."""
        return [attachment["server_id"] for attachment in self.volume(volume_id)["attachments"]]

    def nova_attachments(self, server_id):
        """Nova's own view: devices by volume id."""
        listed = self.api("GET", f"nova/servers/{server_id}/os-volume_attachments")["volumeAttachments"]
        return {attachment["volumeId"]: attachment["device"] for attachment in listed}

    def add_volume(self, name=None, attached_to=None, delete_on_termination=False, **fields):
        """Create a volume, attach it to the server of that name, and return its id."""
        wanted = {"name": name or f"test-{uuid.uuid4().hex[:8]}", "size": 1, **fields}
        volume_id = self.api("POST", "cinder/volumes", {"volume": wanted})["volume"]["id"]
        self.api.wait_status(f"cinder/volumes/{volume_id}", "available")
        if attached_to:
            path = f"nova/servers/{self.servers[attached_to]}/os-volume_attachments"
            wanted = {"volumeId": volume_id, "delete_on_termination": delete_on_termination}
            self.api("POST", path, {"volumeAttachment": wanted})
            self.api.wait_status(f"cinder/volumes/{volume_id}", "in-use")
        return volume_id

    def act(self, server_id, action, then=None):
        """Ask for an action on a server, such as `shelve`, and wait for the status `then`."""
        self.api("POST", f"nova/servers/{server_id}/action", {action: None})
        if then:
            self.api.wait_status(f"nova/servers/{server_id}", then)

    def report_compute(self, down):
        """Make Nova hold nova-compute to be down, as it does by itself two minutes after it dies."""
        for service in self.admin("GET", "nova/os-services?binary=nova-compute")["services"]:
            self.admin("PUT", f"nova/os-services/{service['id']}", {"forced_down": down})

    def restore(self):
        """Mend every fault, start what was stopped, and delete the volumes made since this object was."""
        processes.clear_faults()
        for name in processes.SERVICES:
            if not processes.pid_of(name):
                self.start(name)
        self.report_compute(down=False)
        added = {volume["id"] for volume in self.volumes()} - self._volumes_before
        for server in self.api.all("nova/servers/detail", "servers"):
            if action := WAKING.get(server["status"]):
                self.act(server["id"], action, then="ACTIVE")
            for held in server["os-extended-volumes:volumes_attached"]:
                if held["id"] in added:
                    self._force_detach(held["id"], server["id"])
        self._delete_snapshots(added)
        for volume_id in added:
            if self._settled_status(volume_id):
                self.admin("POST", f"cinder/volumes/{volume_id}/action", {"os-force_delete": {}})
        wait_for("volumes to be deleted", lambda: not added & {volume["id"] for volume in self.volumes()}, 120)

    def _delete_snapshots(self, volume_ids):
        def left():
            listed = self.api.all("cinder/snapshots/detail", "snapshots")
            return [snapshot["id"] for snapshot in listed if snapshot["volume_id"] in volume_ids]

        for snapshot_id in left():
            self.admin("POST", f"cinder/snapshots/{snapshot_id}/action", {"os-force_delete": {}})
        wait_for("snapshots to be deleted", lambda: not left(), 120)

    def _force_detach(self, volume_id, server_id):
        status = self._settled_status(volume_id)
        if volume_id not in self.nova_attachments(server_id):
            return
        if status != "in-use":
            reset = {"os-reset_status": {"status": "in-use", "attach_status": "attached"}}
            self.admin("POST", f"cinder/volumes/{volume_id}/action", reset)
        self.api("DELETE", f"nova/servers/{server_id}/os-volume_attachments/{volume_id}")
        wait_for("a detach", lambda: volume_id not in self.nova_attachments(server_id), 120)

    def _settled_status(self, volume_id, seconds=20):
        """Its status once a change under way has had time to finish, or None if it has gone."""
        deadline = time.monotonic() + seconds
        while True:
            status = next((volume["status"] for volume in self.volumes() if volume["id"] == volume_id), None)
            if status in (None, "available", "in-use", "error", "error_deleting") or time.monotonic() > deadline:
                return status
            time.sleep(0.5)
