"""What a cloud reports, the same in every dialect."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

AddressKind = Literal["private", "public", "access"]
SHELVED = ("SHELVED", "SHELVED_OFFLOADED")
OFF = ("SHUTOFF", "SUSPENDED", "SOFT_DELETED", *SHELVED)


@dataclass(frozen=True)
class Address:
    ip: str
    kind: AddressKind
    network: str = ""


@dataclass(frozen=True)
class Flavor:
    flavor_id: str = ""
    name: str = ""
    cpus: int | None = None
    mem: int | None = None
    """In MB."""
    disk: int | None = None
    """In GB."""


@dataclass(frozen=True)
class Server:
    server_id: str
    name: str
    status: str
    """Upper-case: ACTIVE, SHUTOFF, BUILD, ERROR and so on."""
    stub: bool = False
    """Nova cannot reach the server's cell. It exists, and nothing else here is known."""
    addresses: tuple[Address, ...] = ()
    """The best first: IPv4 before IPv6, then private, public, access."""
    zone: str = ""
    flavor: Flavor = Flavor()
    task_state: str = ""
    locked: bool = False
    boots_from_volume: bool = False
    fault: str = ""
    created_at: datetime | None = None
    volumes: tuple[tuple[str, bool | None], ...] = ()
    """The id of each volume that Nova lists, and its `delete_on_termination`, which is None before Nova 2.3."""
    lists_volumes: bool = True
    """False where Nova leaves that list out, as legacy Rackspace does. An empty one then says nothing."""
    metadata: tuple[tuple[str, str], ...] = ()

    @property
    def address(self) -> str:
        return self.addresses[0].ip if self.addresses else ""


@dataclass(frozen=True)
class Attachment:
    volume_id: str
    server_id: str
    device: str = ""
    shelved: bool = False
    """Only Nova lists it, since its server is shelved and offloaded."""


@dataclass(frozen=True)
class Volume:
    volume_id: str
    name: str
    status: str
    """Lower-case: available, reserved, attaching, in-use, detaching, error and so on."""
    size: int = 0
    """In GB."""
    volume_type: str = ""
    zone: str = ""
    description: str = ""
    bootable: bool = False
    multiattach: bool = False
    encrypted: bool = False
    attachments: tuple[Attachment, ...] = ()
    """Cinder's view, which fills in only when an attach is complete."""
    metadata: tuple[tuple[str, str], ...] = ()
    created_at: datetime | None = None
    updated_at: datetime | None = None
    hosts: tuple[str, ...] = ()
    """Holders that are no server, such as bare metal or Glance. Cinder names them only to an admin, so most are ""."""
    snapshot_id: str = ""
    """The snapshot that it was restored from."""


@dataclass(frozen=True)
class Snapshot:
    snapshot_id: str
    name: str
    status: str
    """Lower-case: creating, available, deleting, error, error_deleting and so on."""
    volume_id: str = ""
    size: int = 0
    """In GB: that of its volume when it was taken."""
    description: str = ""
    created_at: datetime | None = None
    updated_at: datetime | None = None


@dataclass(frozen=True)
class Quota:
    name: str
    """Cinder's: volumes, snapshots, gigabytes, one of those for a type as in gigabytes_SSD, or per_volume_gigabytes."""
    limit: int | None
    """None if there is none."""
    used: int
    """With what is reserved for changes under way."""


@dataclass(frozen=True)
class Accepted:
    """The cloud's answer that it has begun a change. The change may still fail."""

    request_id: str
    device: str = ""


@dataclass(frozen=True)
class InstanceAction:
    """An entry in Nova's log of a server, the only place where a failed attach or detach shows."""

    request_id: str
    action: str
    result: Literal["success", "error", "unknown"]
    """Unknown while it runs, and where Nova does not show its events."""
    reason: str = ""
    started_at: datetime | None = None


@dataclass(frozen=True)
class Member:
    address: str
    port: int
    member_id: str = ""
    status: str = ""
    """What the balancer's health checks say, lower-case."""
    broken: bool = False
    """The cloud failed to set it up."""
    idle: bool = False
    """The balancer sends it no new traffic: it is disabled, draining or failing its checks."""

    @property
    def serving(self) -> bool:
        return not (self.broken or self.idle)


@dataclass(frozen=True)
class Monitor:
    """A TCP health check. Times are in seconds."""

    delay: int
    timeout: int
    max_retries: int
    """How many checks in a row must fail before a member is taken out of service."""


@dataclass(frozen=True)
class Balancer:
    """A Rackspace Cloud Load Balancer or an Octavia pool."""

    balancer_id: str
    name: str
    status: str
    members: tuple[Member, ...] = ()
    """Empty in a listing."""

    @property
    def busy(self) -> bool:
        return self.status == "BUILD" or self.status.startswith("PENDING")
