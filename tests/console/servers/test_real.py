"""Start, stop, reboot and the console log on real Nova."""

import pytest

from console.errors import Conflict
from console.history.audit import SYSTEM
from console.maintenance.server_actions import ask
from console.models.operations import Operation
from console.operations import engine
from console.servers import console_log
from tests.console.operations.test_real import Lab, drive

pytestmark = pytest.mark.real


def test_each_ends_as_nova_itself_says(openstack_lab, store_cloud):
    lab = Lab(openstack_lab, store_cloud)
    server, path = lab.one, f"nova/servers/{lab.one.server_id}"

    def logged():
        listed = openstack_lab.api("GET", f"{path}/os-instance-actions")["instanceActions"]
        return [(each["action"], each["request_id"]) for each in listed]

    for action, hard, status in [
        ("stop", False, "SHUTOFF"),
        ("start", False, "ACTIVE"),
        ("reboot", False, "ACTIVE"),
        ("reboot", True, "ACTIVE"),
    ]:
        before = logged()
        operation = drive(ask(SYSTEM, action, server, hard=hard))
        shown = openstack_lab.api("GET", path)["server"]
        assert (operation.state, shown["status"], shown["OS-EXT-STS:task_state"]) == ("succeeded", status, None)
        assert logged() == [(action, operation.request_id), *before]

    # As after a killed worker: the intent is stored, and the reply is not.
    before, operation = logged(), ask(SYSTEM, "reboot", server)
    engine.advance(operation.pk)
    operation.refresh_from_db()
    kept = ("key", "label", "started_at", "sent_at", "sends", "reference")
    intent = [{key: operation.progress[0][key] for key in kept}]
    Operation.objects.filter(pk=operation.pk).update(
        progress=intent, state="running", request_id="", next_step_at=operation.created_at
    )
    assert (drive(operation).state, logged()) == ("succeeded", [("reboot", operation.request_id), *before])

    assert console_log.read(SYSTEM, server, 2) == console_log.ConsoleLog("ANOTHER\nLAST LINE", cut=True)
    openstack_lab.act(server.server_id, "pause", then="PAUSED")
    assert "It is not off" in drive(ask(SYSTEM, "stop", server)).error
    with pytest.raises(Conflict, match="Only a hard reboot"):
        ask(SYSTEM, "reboot", server)
    assert (drive(ask(SYSTEM, "reboot", server, hard=True)).state, lab.cloud.servers.get(pk=server.pk).status) == (
        "succeeded",
        "ACTIVE",
    )
