"""What the simulated Marathon holds. Change definitions through `Catalogue`, which gives each change a version."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from providers.simulator.mesos.model import Agent, LocalVolume, Task

Action = Literal["Start", "Scale", "Restart", "Stop"]


@dataclass(frozen=True)
class ExternalVolume:
    name: str
    driver: str = "rexray"
    path: str = "/var/lib/data"


@dataclass(frozen=True)
class Spec:
    """One version of an app or a pod."""

    id: str
    instances: int = 1
    cpus: float = 0.1
    """Of each container, like `mem`."""
    mem: float = 32
    role: str = "*"
    constraints: Sequence[Sequence[str]] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    image: str = ""
    cmd: str = "./serve"
    env: Mapping[str, str] = field(default_factory=dict)
    secrets: Mapping[str, str] = field(default_factory=dict)
    """Where each comes from, by the variable that it fills."""
    health_check: bool = False
    marathon_check: bool = False
    """Whether an app has an HTTP check, which Marathon runs itself and Mesos knows nothing of."""
    containers: Sequence[str] = ()
    """Only a pod has these."""
    external: ExternalVolume | None = None
    persistent: int = 0
    """The size in MiB of each instance's local volume. An app that has one is resident."""
    minimum_health_capacity: float = 1
    maximum_over_capacity: float = 1
    backoff_seconds: float = 1
    backoff_factor: float = 1.15
    max_launch_delay: float = 300
    replaces_unreachable: bool = True
    """False is the unreachable strategy "disabled", which a resident app always has."""
    version: str = ""
    configured_at: str = ""
    """The last version that did more than scale it."""

    @property
    def name(self) -> str:
        """What Mesos calls it: /prod/shop/web is web.shop.prod."""
        return ".".join(reversed(self.id.strip("/").split("/")))

    @property
    def prefix(self) -> str:
        """How its tasks' ids begin: prod_shop_web."""
        return self.id.strip("/").replace("/", "_")


@dataclass(eq=False, slots=True)
class Instance:
    """One copy of an app or pod. A resident one outlives its tasks, and keeps its agent."""

    uuid: str
    spec: Spec = field(repr=False)
    agent: Agent
    tasks: list[Task] = field(default_factory=list)
    incarnation: int = 0
    staged_at: float = 0
    started_second: int | None = None
    volume: LocalVolume | None = None
    alive: bool | None = None
    """What Marathon's own check last said. It is safe to change directly, and a failing instance is not killed."""
    doomed: bool = False
    """Marathon kills it as soon as its agent can hear."""

    @property
    def id(self) -> str:
        return f"{self.spec.prefix}.instance-{self.uuid}"

    @property
    def healthy(self) -> bool | None:
        """What the checks of an app's running task say, whoever runs them."""
        by_mesos = self.tasks[0].statuses[-1].healthy
        return self.alive if self.spec.marathon_check and by_mesos is not False else by_mesos

    @property
    def ready(self) -> bool:
        if self.spec.marathon_check and not self.alive:
            return False
        return bool(self.tasks) and all(
            task.state == "TASK_RUNNING" and (not task.health_checked or task.statuses[-1].healthy)
            for task in self.tasks
        )


@dataclass(frozen=True)
class Deployment:
    id: str
    version: str
    action: Action
    before: Spec | None
    """What a rollback returns to."""


@dataclass(frozen=True)
class Failure:
    task: Task
    version: str
    state: str
    message: str
    at: float


@dataclass
class Waiting:
    """An app's entry in the launch queue."""

    since: float
    count: int = 0
    last_offers: dict[Agent, str] = field(default_factory=dict)
    """Why each agent's last offer was declined."""
    declined: dict[str, int] = field(default_factory=dict)
    used: int = 0


@dataclass(eq=False)
class App:
    """An app or a pod. `healthy` and `crash` say how its program behaves, and are safe to change directly."""

    spec: Spec
    healthy: bool | None = True
    """What the health checks of new tasks say. With None they have not answered yet."""
    crash: str = ""
    """If set, new tasks write this to stderr and fail."""
    versions: dict[str, Spec] = field(default_factory=dict, repr=False)
    instances: list[Instance] = field(default_factory=list, repr=False)
    deployment: Deployment | None = None
    waiting: Waiting | None = None
    last_failure: Failure | None = None
    launches: int = 0
    delay: float = 0
    not_before: float = 0
    """The second until which it backs off."""

    @property
    def id(self) -> str:
        return self.spec.id

    @property
    def tasks(self) -> list[Task]:
        return [task for instance in self.instances for task in instance.tasks]


class Refusal(Exception):
    """What Marathon answers to a request that it will not carry out."""

    def __init__(self, status: int, message: str, **more: object) -> None:
        super().__init__(message)
        self.status, self.body = status, {"message": message, **more}
