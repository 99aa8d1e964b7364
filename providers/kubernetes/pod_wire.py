"""The parts of a pod that are read. Its environment, command, arguments and termination messages are not among them."""

from datetime import datetime

from msgspec import field

from providers.kubernetes.listing import Resource
from providers.kubernetes.resources import ResourceList
from providers.kubernetes.wire import Condition, Count, Object, Wire, require_usable_time


class Requirements(Wire, frozen=True):
    requests: ResourceList | None = None


class Container(Wire, frozen=True):
    name: str = ""
    image: str = ""
    resources: Requirements = Requirements()
    restart_policy: str = ""
    """`Always` makes an init container a sidecar."""


class Present(Wire, frozen=True):
    """A part of which it only matters that it is there."""


class ClaimSource(Wire, frozen=True):
    claim_name: str = ""


class Volume(Wire, frozen=True):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: Present | None = None
    empty_dir: Present | None = None


class PodSpec(Wire, frozen=True):
    node_name: str = ""
    containers: tuple[Container, ...] | None = None
    init_containers: tuple[Container, ...] | None = None
    volumes: tuple[Volume, ...] | None = None
    overhead: ResourceList | None = None
    resources: Requirements | None = None


class Waiting(Wire, frozen=True):
    reason: str = ""
    message: str = ""


class Terminated(Wire, frozen=True):
    exit_code: int = 0
    signal: int = 0
    reason: str = ""
    finished_at: datetime | None = None

    def __post_init__(self) -> None:
        require_usable_time(self.finished_at)


class ContainerState(Wire, frozen=True):
    waiting: Waiting | None = None
    running: Present | None = None
    terminated: Terminated | None = None


class ContainerStatus(Wire, frozen=True):
    name: str = ""
    ready: bool = False
    started: bool | None = None
    restart_count: Count = 0
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()
    resources: Requirements | None = None
    """What it really has, which differs from its spec during a resize."""


class PodAddress(Wire, frozen=True):
    ip: str = ""


class PodStatus(Wire, frozen=True):
    phase: str = ""
    reason: str = ""
    message: str = ""
    start_time: datetime | None = None
    pod_ip: str = field(default="", name="podIP")
    pod_ips: tuple[PodAddress, ...] | None = field(default=None, name="podIPs")
    conditions: tuple[Condition, ...] | None = None
    container_statuses: tuple[ContainerStatus, ...] | None = None
    init_container_statuses: tuple[ContainerStatus, ...] | None = None

    def __post_init__(self) -> None:
        require_usable_time(self.start_time)


class Pod(Object, frozen=True):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()


PODS = Resource("/api/v1/pods", Pod)
