"""What Marathon says, without any app's environment, command or secrets."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Self


def mesos_name(app_id: str) -> str:
    """What Mesos calls an app's tasks: `web.shop.prod` for `/prod/shop/web`. `/shop.prod/web` has that name too."""
    return ".".join(reversed(app_id.strip("/").split("/")))


@dataclass(frozen=True)
class Info:
    url: str
    """The one that answered."""
    version: str
    framework_id: str
    """Blank until it has registered with Mesos."""
    leader: str


@dataclass(frozen=True)
class Failure:
    task_id: str
    message: str
    at: datetime | None


@dataclass(frozen=True)
class Task:
    task_id: str
    state: str
    """Such as `TASK_RUNNING`. Old versions do not say."""
    version: str
    """The version of the app that it runs."""


@dataclass(frozen=True)
class Definition:
    """An app or a pod."""

    id: str
    instances: int
    is_pod: bool = False
    version: str = ""
    """Changes with each edit, scaling and restart."""
    config_version: str = ""
    """The version of its last edit or restart. Old versions, and pods, do not say."""
    cpus: float = 0
    mem: float = 0
    constraints: tuple[tuple[str, str, str], ...] = ()
    """Field, operator and value."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """Only those that begin `moorage.`."""
    volumes: tuple[tuple[str, str], ...] = ()
    """Its external volumes' names and drivers."""
    resident: bool = False
    minimum_health_capacity: float = 1
    """The share of its instances that a restart keeps running."""
    healthy: int | None = None
    """How many tasks pass its checks. None unless Marathon runs one itself, of which Mesos knows nothing."""
    unhealthy: int = 0
    """How many fail them, on the same terms."""
    deployment_ids: tuple[str, ...] = ()
    failure: Failure | None = None
    tasks: tuple[Task, ...] = ()
    """Only when it was read alone."""
    replaced_after: float = 0
    """Seconds until an unreachable task is replaced. Infinite if that waits for its agent to be marked gone."""

    @property
    def name(self) -> str:
        return mesos_name(self.id)

    def held_by(self, deployments: Iterable["Deployment"]) -> Self:
        return replace(self, deployment_ids=tuple(each.id for each in deployments if self.id in each.affected))


@dataclass(frozen=True)
class Deployment:
    id: str
    version: str
    affected: tuple[str, ...]
    """The ids of the apps and pods that it holds."""
    age: float | None
    """Seconds since it began, by Marathon's own clock."""


@dataclass(frozen=True)
class Step:
    """One of the tests that each agent's last offer went through, in order."""

    reason: str
    processed: int
    declined: int


@dataclass(frozen=True)
class Waiting:
    """An entry of the launch queue."""

    id: str
    count: int
    backing_off: bool
    funnel: tuple[Step, ...] = ()


@dataclass(frozen=True)
class Accepted:
    """Marathon's answer to a scaling or a restart."""

    deployment_id: str
    version: str
