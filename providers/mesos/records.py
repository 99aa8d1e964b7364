"""What Mesos knows, in one shape for every version and for both of its APIs.

Text is safe to store, times are seconds since the epoch, and memory and disk are in MB.
"""

from typing import Literal

from msgspec import Struct

LIVE_STATES = frozenset({"TASK_STAGING", "TASK_STARTING", "TASK_RUNNING", "TASK_KILLING"})
UNCERTAIN_STATES = frozenset({"TASK_UNREACHABLE", "TASK_UNKNOWN"})
ENDED_STATES = frozenset(
    {
        "TASK_FINISHED",
        "TASK_FAILED",
        "TASK_KILLED",
        "TASK_ERROR",
        "TASK_DROPPED",
        "TASK_GONE",
        "TASK_GONE_BY_OPERATOR",
        "TASK_LOST",
    }
)
TASK_STATES = LIVE_STATES | UNCERTAIN_STATES | ENDED_STATES

AgentState = Literal["active", "disconnected", "deactivated", "draining", "drained", "awaited"]
"""What a master can say of an agent that it lists. `awaited`: known before a failover, and not back yet."""

FrameworkState = Literal["active", "inactive", "disconnected", "awaited", "completed"]

PodLabels = Literal["", "read", "unread"]
"""Whether a task's labels include those of its pod, which are on its executor. Empty for a task in no pod."""


class Resources(Struct, frozen=True, gc=False):
    cpus: float = 0
    mem: float = 0
    disk: float = 0
    gpus: float = 0
    ports: str = ""
    """Inclusive ranges, such as "31000-31005, 31010"."""


class Port(Struct, frozen=True, gc=False):
    number: int
    name: str = ""
    protocol: str = ""
    scope: str = ""
    """Whose port it is: "host", "container", or empty if nothing tells."""
    visibility: str = ""
    """Its own, if it has one: FRAMEWORK, CLUSTER or EXTERNAL."""
    routing_labels: tuple[str, ...] = ()
    """The keys of its `traefik.*` labels, less an `enable` that is true."""


class PortMapping(Struct, frozen=True, gc=False):
    host_port: int
    container_port: int


class Addresses(Struct, frozen=True, gc=False):
    """Where a task's container is, by IP source. Every value is a valid IP address."""

    netinfo: tuple[str, ...] = ()
    docker: str = ""
    mesos: str = ""


class Status(Struct, frozen=True, gc=False):
    state: str
    timestamp: float | None = None
    healthy: bool | None = None
    reason: str = ""
    """Like `message`, only the event stream has it."""
    message: str = ""


class Task(Struct, frozen=True, gc=False):
    framework_id: str
    task_id: str
    name: str = ""
    state: str = "TASK_UNKNOWN"
    agent_id: str = ""
    executor_id: str = ""
    container_id: str = ""
    role: str = ""
    image: str = ""
    resources: Resources = Resources()
    labels: tuple[tuple[str, str], ...] = ()
    """In Mesos's order. Keys can repeat, a missing value is empty, and values can be secret."""
    discovery_name: str = ""
    ports: tuple[Port, ...] = ()
    """The discovery ports, in Mesos's order. One that cannot be read keeps its place, with the number 0."""
    port_mappings: tuple[PortMapping, ...] = ()
    bridged: bool = False
    """On a Docker or Mesos bridge, so its container address is private to the host."""
    has_health_check: bool = False
    healthy: bool | None = None
    """From the newest running status, like `addresses`. None means no verdict."""
    addresses: Addresses = Addresses()
    statuses: tuple[Status, ...] = ()
    """Oldest first."""
    odd: bool = False
    """Something in it was missing or had to be cleaned."""
    parent_container_id: str = ""
    """Its executor's container, if its own is nested in that, as in a pod."""
    pod_labels: PodLabels = ""
    volumes: tuple[tuple[str, str], ...] = ()
    """The named volumes in its container and its executor's, each with its driver. One may be listed twice."""


class Agent(Struct, frozen=True, gc=False):
    agent_id: str
    hostname: str = ""
    """As Mesos gives it: maybe empty, not lower-cased, and not always a real host name."""
    address: str = ""
    """The IP address in the agent's pid, or empty."""
    port: int = 5051
    state: AgentState = "active"
    version: str = ""
    region: str = ""
    zone: str = ""
    attributes: dict[str, str] = {}
    total: Resources = Resources()
    used: Resources = Resources()
    reserved: dict[str, Resources] = {}
    """By role. Reservations are part of `total`."""
    registered_at: float | None = None
    reregistered_at: float | None = None
    """When it last came back, as after a restart or a failover. Nothing else shows that of a drained agent."""


class Framework(Struct, frozen=True, gc=False):
    framework_id: str
    name: str = ""
    state: FrameworkState = "active"
    user: str = ""
    hostname: str = ""
    roles: tuple[str, ...] = ()
    webui_url: str = ""
    """Empty unless it is an http or https URL."""
    registered_at: float | None = None


class Executor(Struct, frozen=True, gc=False):
    """A process that runs tasks on an agent. Its command and environment hold secrets, and are never read."""

    name: str
    agent_id: str


class Master(Struct, frozen=True, gc=False):
    master_id: str
    address: str
    """The leader's host:port, as it names itself."""
    version: str = ""
    cluster_name: str = ""
    elected_at: float | None = None
    unreachable_agents: int | None = None
    """None where the master does not count them."""


class MaintenanceWindow(Struct, frozen=True, gc=False):
    hostname: str
    address: str
    start: float | None = None
    duration: float | None = None
    """None means no end."""
    down: bool = False
