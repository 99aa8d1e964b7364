"""The simulated cloud's contents, its faults, and the clock that carries changes forward."""

import ipaddress
import random
import string
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from providers.simulator.cloud.records import (
    Dialect,
    Flavor,
    LogEntry,
    Misbehaviour,
    Outcome,
    SimulatedServer,
    SimulatedSnapshot,
    SimulatedVolume,
    Step,
)

REMEMBERED_LOG_ENTRIES = 100_000
OFFLOADED = "SHELVED_OFFLOADED"
FLAVORS = (
    Flavor("2", "small", 2, 4096, 40),
    Flavor("3", "medium", 8, 32768, 160),
    Flavor("4", "large", 16, 65536, 320),
    Flavor("5", "xlarge", 32, 131072, 640),
)
DEVICE_LETTERS = [*string.ascii_lowercase[1:], *(f"a{letter}" for letter in string.ascii_lowercase)]

Stages = Iterator[Callable[[], bool]]
"""A change under way. Between stages it yields a test for whether the service that does the next one is alive."""


@dataclass
class _Change:
    stages: Stages
    can_continue: Callable[[], bool]
    last_moved: float
    on_host_of: SimulatedServer | None


class World:
    def __init__(self, dialect: Dialect, seed: int, step_seconds: float) -> None:
        self.dialect = dialect
        self.lock = threading.RLock()
        """Held while a request is answered. Hold it to make several changes appear at once."""
        self.servers: dict[str, SimulatedServer] = {}
        self.volumes: dict[str, SimulatedVolume] = {}
        self.snapshots: dict[str, SimulatedSnapshot] = {}
        self.deleted_servers: dict[str, SimulatedServer] = {}
        self.flavors = {flavor.name: flavor for flavor in FLAVORS}
        self.log: deque[LogEntry] = deque(maxlen=REMEMBERED_LOG_ENTRIES)

        self.step_seconds = step_seconds
        """How long each stage of a change takes. With `math.inf`, changes move only on `step` or `settle`."""
        self.page_size = 1000
        self.cell_down = False
        self.volume_service_down = False
        self.rpc_timeout = 0.0
        """How long an attach hangs before its 500 when nova-compute is dead. The real one takes 60 s."""
        self.failure_rate = 0.0
        """The share of changes that fail without being told to."""
        self.max_volumes_per_server = 14 if dialect == "rackspace" else 26
        """As Nova's `max_disk_devices_to_attach`, it counts the root disk too. Rackspace's does not."""
        self.cross_az_attach = False
        """Stricter than Nova's default, as the real lab is."""
        self.volume_quota: int | None = None
        self.gigabyte_quota: int | None = None
        self.snapshot_quota: int | None = None
        self.other_quotas: dict[str, int] = {}
        """By Cinder's names, such as `gigabytes_SSD` and `per_volume_gigabytes`."""
        self.snapshots_use_gigabytes = dialect == "openstack"
        """The opposite of Cinder's `no_snapshot_gb_quota`."""

        self._random = random.Random(seed)
        self._changes: list[_Change] = []
        self._misbehaviours: list[Misbehaviour] = []

    def new_id(self) -> str:
        return str(uuid.UUID(int=self._random.getrandbits(128), version=4))

    def add_server(
        self, name: str, address: str | None = None, public_address: str | None = None, **fields: Any
    ) -> SimulatedServer:
        """Add a server. `fields` are those of `SimulatedServer`."""
        networks = {"public": public_address, "private": address}
        with self.lock:
            fields["id"] = fields.get("id") or self.new_id()
            fields.setdefault("addresses", {network: [each] for network, each in networks.items() if each})
            server = self.servers[fields["id"]] = SimulatedServer(name=name, **fields)
        return server

    def add_volume(
        self,
        name: str | None,
        size: int = 75,
        attached_to: SimulatedServer | None = None,
        root: bool = False,
        status: str | None = None,
        **fields: Any,
    ) -> SimulatedVolume:
        """Add a volume. `fields` are those of `SimulatedVolume`; a `status` such as "detaching" stays for good."""
        with self.lock:
            fields["id"] = fields.get("id") or self.new_id()
            if attached_to:
                fields.setdefault("zone", attached_to.zone)
            volume = self.volumes[fields["id"]] = SimulatedVolume(name=name, size=size, **fields)
            if attached_to:
                self.connect(volume, attached_to, root)
            volume.status = status or volume.status
        return volume

    def add_snapshot(self, name: str | None, volume: SimulatedVolume, **fields: Any) -> SimulatedSnapshot:
        """Add a snapshot of a volume. `fields` are those of `SimulatedSnapshot`."""
        with self.lock:
            snapshot = SimulatedSnapshot(self.new_id(), name, volume.id, volume.size, volume.volume_type, **fields)
            self.snapshots[snapshot.id] = snapshot
        return snapshot

    def has_snapshots(self, volume: SimulatedVolume) -> bool:
        return volume.has_snapshot or any(each.volume_id == volume.id for each in self.snapshots.values())

    def connect(self, volume: SimulatedVolume, server: SimulatedServer, root: bool = False) -> None:
        """Attach at once, as if somebody else had."""
        with self.lock:
            device = self.device("a") if root else self.free_device(server)
            server.devices[volume.id] = volume.attachments[server.id] = device
            if root:
                server.boots_from_volume = volume.bootable = True
            volume.become("in-use")

    def disconnect(self, volume: SimulatedVolume, server: SimulatedServer) -> None:
        """Detach at once, as if somebody else had."""
        with self.lock:
            server.devices.pop(volume.id, None)
            server.delete_on_termination.discard(volume.id)
            volume.attachments.pop(server.id, None)
            reserved = any(volume.id in each.devices for each in self.servers.values() if each.status == OFFLOADED)
            volume.become("in-use" if volume.attachments else "reserved" if reserved else "available")

    def release(self, volume: SimulatedVolume, server: SimulatedServer) -> None:
        """Detach as Nova does for a server that it deletes or has offloaded, which may delete the volume."""
        with self.lock:
            doomed = volume.id in server.delete_on_termination
            self.disconnect(volume, server)
            if doomed and volume.status == "available":
                del self.volumes[volume.id]

    def shelve(self, server: SimulatedServer) -> None:
        """Shelve and offload at once. It is then in no zone, and only Nova lists its volumes, now `reserved`."""
        with self.lock:
            server.status, server.zone = OFFLOADED, ""
            for volume_id in server.devices:
                volume = self.volumes[volume_id]
                volume.attachments.pop(server.id, None)
                volume.become("in-use" if volume.attachments else "reserved")

    def remove_server(self, server: SimulatedServer) -> None:
        with self.lock:
            for volume_id in server.devices.keys() & self.volumes.keys():
                self.release(self.volumes[volume_id], server)
            self.deleted_servers[server.id] = self.servers.pop(server.id)

    def remove_volume(self, volume: SimulatedVolume) -> None:
        with self.lock:
            for server_id in volume.attachments.keys() & self.servers.keys():
                self.disconnect(volume, self.servers[server_id])
            self.snapshots = {key: each for key, each in self.snapshots.items() if each.volume_id != volume.id}
            del self.volumes[volume.id]

    def populate(self, servers: int, volumes: int, attached: float = 0.5) -> None:
        """Add numbered servers, from 127.0.1.1 up, and numbered volumes, of which a share is attached."""
        first = ipaddress.ip_address("127.0.1.0")
        numbers = range(len(self.servers) + 1, len(self.servers) + servers + 1)
        added = [self.add_server(f"server-{number:03}", str(first + number)) for number in numbers]
        held = min(round(volumes * attached), len(added) * self.max_volumes_per_server)
        for index in range(volumes):
            holder = added[index % len(added)] if index < held else None
            self.add_volume(f"volume-{len(self.volumes) + 1:03}", self._random.choice((75, 100, 500)), holder)

    def device(self, letter: str) -> str:
        return ("/dev/xvd" if self.dialect == "rackspace" else "/dev/sd") + letter

    def free_device(self, server: SimulatedServer) -> str:
        return next(path for path in map(self.device, DEVICE_LETTERS) if path not in server.devices.values())

    def misbehave(
        self,
        step: Step,
        outcome: Outcome = "fail",
        times: int | None = 1,
        target: SimulatedServer | SimulatedVolume | None = None,
    ) -> None:
        """Make the next changes of one kind fail, or stick half way for good. `times=None` means all of them."""
        self._misbehaviours.append(Misbehaviour(step, outcome, times, target.id if target else None))

    def outcome_of(self, step: Step, *ids: str) -> Outcome:
        for planned in self._misbehaviours:
            if planned.step == step and planned.times != 0 and planned.target in (None, *ids):
                if planned.times is not None:
                    planned.times -= 1
                return planned.outcome
        return "fail" if self.failure_rate and self._random.random() < self.failure_rate else "succeed"

    def stop_compute(self, server: SimulatedServer | None = None) -> None:
        """Kill nova-compute on one server's host, or on all. What it was in the middle of stays stuck."""
        with self.lock:
            self.advance()
            for each in [server] if server else self.servers.values():
                each.compute_down = True
            self._changes = [
                change for change in self._changes if not (change.on_host_of and change.on_host_of.compute_down)
            ]

    def start_compute(self, server: SimulatedServer | None = None) -> None:
        """Bring nova-compute back. It then carries out whatever it was sent meanwhile."""
        with self.lock:
            for each in [server] if server else self.servers.values():
                each.compute_down = False

    def begin(self, stages: Stages, server: SimulatedServer | None = None) -> None:
        """Run a change's first stage now, and the others as time passes."""
        on_host_of = server if server and not server.compute_down else None
        if can_continue := next(stages, None):
            self._changes.append(_Change(stages, can_continue, time.monotonic(), on_host_of))

    def advance(self) -> None:
        """Run the stages whose time has come. Every request does this first."""
        with self.lock:
            while self._move(self.step_seconds):
                pass

    def step(self) -> bool:
        """Move every change on by one stage, whatever the time. False if none could move."""
        with self.lock:
            return self._move(0)

    def settle(self) -> None:
        """Finish every change that can finish."""
        while self.step():
            pass

    def _move(self, after_seconds: float) -> bool:
        moved = False
        for change in list(self._changes):
            if not change.can_continue():
                change.last_moved = time.monotonic()
            elif change.last_moved + after_seconds <= time.monotonic():
                moved = True
                change.last_moved += after_seconds
                if can_continue := next(change.stages, None):
                    change.can_continue = can_continue
                else:
                    self._changes.remove(change)
        return moved
