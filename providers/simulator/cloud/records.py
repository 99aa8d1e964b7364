"""What the simulated cloud holds. The records are plain data: change a field, and the next reply shows it."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

Dialect = Literal["openstack", "rackspace"]
Step = Literal[
    "attach", "detach", "create", "delete", "snapshot", "delete_snapshot", "extend", "stop", "start", "reboot"
]
Outcome = Literal["succeed", "fail", "stick"]


def now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class Flavor:
    id: str
    name: str
    vcpus: int
    ram: int
    disk: int


@dataclass
class Action:
    """An entry of Nova's action log for one server."""

    name: str
    request_id: str
    started: datetime = field(default_factory=now)
    result: Literal["Success", "Error"] | None = None


@dataclass
class SimulatedServer:
    id: str
    name: str
    addresses: dict[str, list[str]]
    """Addresses by network name."""
    status: str = "ACTIVE"
    flavor: str = "medium"
    zone: str = "nova"
    access_address: str = ""
    locked: bool = False
    boots_from_volume: bool = False
    task_state: str | None = None
    compute_down: bool = False
    """The nova-compute on its host is dead. Set it through `stop_compute` and `start_compute`."""
    metadata: dict[str, str] = field(default_factory=dict)
    devices: dict[str, str] = field(default_factory=dict)
    """Nova's view of what is attached: devices by volume id."""
    actions: list[Action] = field(default_factory=list)
    created: datetime = field(default_factory=now)
    delete_on_termination: set[str] = field(default_factory=set)
    """The ids of the volumes that Nova deletes with the server, and when they are detached while it is offloaded."""
    cell_down: bool = False
    """Nova cannot reach its cell, though it can reach others."""
    reported_down: bool = False
    """Nova has noticed that its host is down, which takes it a minute or so, and refuses a detach at once."""
    boots: int = 0
    """How often it has been started or rebooted, each time losing all that ran on it."""
    console: str = ""
    """What it has written to its serial console."""

    @property
    def is_running(self) -> bool:
        """Whether its guest runs. A reboot takes it down only once nova-compute has begun."""
        return self.status == "ACTIVE" or self.task_state in ("rebooting", "rebooting_hard")

    def boot(self) -> None:
        self.status, self.boots = "ACTIVE", self.boots + 1
        self.console += self.boot_messages

    @property
    def boot_messages(self) -> str:
        return (
            f"[    0.000000] Booting {self.name}\n"
            "[    1.204311] EXT4-fs (sda1): mounted filesystem with ordered data mode\n"
            "[  OK  ] Reached target Network is Online.\n"
            "[  OK  ] Reached target Multi-User System.\n"
            f"\n{self.name} login: \n"
        )


@dataclass
class SimulatedVolume:
    id: str
    name: str | None
    size: int
    status: str = "available"
    volume_type: str = "SATA"
    zone: str = "nova"
    bootable: bool = False
    multiattach: bool = False
    has_snapshot: bool = False
    description: str | None = None
    metadata: dict[str, str] = field(default_factory=dict)
    attachments: dict[str, str] = field(default_factory=dict)
    """Cinder's view of where it is attached: devices by server id."""
    messages: list[str] = field(default_factory=list)
    created: datetime = field(default_factory=now)
    updated: datetime = field(default_factory=now)
    hosts: list[str] = field(default_factory=list)
    """Holders that are no server. A blank one is a name that a member is not shown."""
    snapshot_id: str | None = None
    """The snapshot that it was restored from."""

    def become(self, status: str) -> None:
        self.status, self.updated = status, now()


@dataclass
class SimulatedSnapshot:
    id: str
    name: str | None
    volume_id: str
    size: int
    volume_type: str = "SATA"
    status: str = "available"
    description: str | None = None
    messages: list[str] = field(default_factory=list)
    created: datetime = field(default_factory=now)
    updated: datetime = field(default_factory=now)

    def become(self, status: str) -> None:
        self.status, self.updated = status, now()


@dataclass(frozen=True)
class LogEntry:
    """Something that the cloud really did, whatever its replies said and whether or not they arrived."""

    step: Step
    stage: Literal["accepted", "refused", "done", "failed"]
    volume_id: str | None
    server_id: str | None
    request_id: str
    at: datetime = field(default_factory=now)


@dataclass
class Misbehaviour:
    step: Step
    outcome: Outcome
    times: int | None
    target: str | None
