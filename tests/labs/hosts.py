"""Joins the two labs: agent N runs on server N. The hypervisor is pretend, so this does what a real one would."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.labs.mesos.lab import HOST_FOLDER

BOOT_SECONDS = 3


def has_disk(volume_id):
    """A shell command for a task, which succeeds only where Nova has attached this volume."""
    return f"grep -q {volume_id} {HOST_FOLDER}/disks"


class ActionLog:
    """What Nova's own log says was asked of a server since this object was made, oldest first."""

    def __init__(self, openstack, server_id):
        self._api, self._path = openstack.api, f"nova/servers/{server_id}/os-instance-actions"
        self._earlier = set()
        self._earlier = {action["request_id"] for action in self.new()}

    def actions(self):
        """Each with its events."""
        return [self.with_events(action) for action in self.new()]

    def new(self):
        log = self._api("GET", self._path)["instanceActions"]
        return [action for action in reversed(log) if action["request_id"] not in self._earlier]

    def with_events(self, action):
        return self._api("GET", f"{self._path}/{action['request_id']}")["instanceAction"]


class Hosts:
    """While it is entered, each stop, start and reboot that Nova carries out also happens to that server's agent.

    Its tasks can also see which volumes are attached: see `has_disk`.
    """

    def __init__(self, mesos, openstack):
        self.mesos, self.openstack = mesos, openstack
        self.servers = {n: openstack.servers[f"server-{n:03}"] for n in range(1, mesos.agent_count + 1)}
        self._logs = {number: ActionLog(openstack, server_id) for number, server_id in self.servers.items()}
        self._leaving = threading.Event()

    def __enter__(self):
        for number in self.servers:
            self._show_disks(number)
        self._pool = ThreadPoolExecutor(len(self.servers))
        self._followers = [self._pool.submit(self._follow, number) for number in self.servers]
        return self

    def __exit__(self, *_):
        self._leaving.set()
        self._pool.shutdown()
        for follower in self._followers:
            follower.result()

    def actions(self, number):
        return self._logs[number].actions()

    def _follow(self, number):
        followed = set()
        while not self._leaving.wait(0.5):
            for action in self._logs[number].new():
                if action["request_id"] in followed:
                    continue
                results = {event["result"] for event in self._logs[number].with_events(action)["events"]}
                if not results or None in results:
                    break
                followed.add(action["request_id"])
                if results == {"Success"}:
                    self._carry_out(number, action["action"])

    def _carry_out(self, number, action):
        if action in ("attach_volume", "detach_volume"):
            self._show_disks(number)
        if action in ("stop", "reboot"):
            self.mesos.power_off(number)
        if action in ("start", "reboot"):
            time.sleep(BOOT_SECONDS)
            self.mesos.power_on(number)

    def _show_disks(self, number):
        attached = self.openstack.nova_attachments(self.servers[number])
        (self.mesos.host_folder(number) / "disks").write_text("\n".join(attached))
