"""What a cloud's quotas leave room for, as last read by a sync or an operation."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from django.db.models import Sum

from console.models.clouds import Cloud
from providers.rackspace.client import RackspaceClient

Demand = Mapping[str, int]
"""How much more of each quota something takes, by Cinder's name for the quota."""

_PER_VOLUME = "per_volume_gigabytes"
_LABELS = {"volumes": "Volumes", "snapshots": "Snapshots", "gigabytes": "Storage"}


@dataclass(frozen=True)
class Usage:
    """One quota, and what a request would add to it."""

    name: str
    limit: int | None
    used: int
    more: int = 0

    @property
    def label(self) -> str:
        if self.name == _PER_VOLUME:
            return "Size of one volume"
        what, _, volume_type = self.name.partition("_")
        return f"{_LABELS[what]} of type {volume_type}" if volume_type else _LABELS[what]

    @property
    def unit(self) -> str:
        return " GB" if self.name.startswith(("gigabytes", _PER_VOLUME)) else ""

    @property
    def adds_up(self) -> bool:
        return self.name != _PER_VOLUME

    @property
    def after(self) -> int:
        return self.used + self.more

    @property
    def left(self) -> int | None:
        return None if self.limit is None else max(self.limit - self.used, 0)

    @property
    def exceeded(self) -> bool:
        return self.left is not None and self.more > self.left

    @property
    def shortfall(self) -> str:
        limit, unit = f"{self.limit:,}{self.unit}", self.unit
        if not self.adds_up:
            return f"a volume may have at most {limit}"
        what = self.label[0].lower() + self.label[1:]
        return f"{what}: {self.used:,} of {limit} used, and this needs {self.more:,}{unit} more"


def usage(cloud: Cloud, demand: Demand | None = None) -> list[Usage]:
    """The quotas that a demand draws on or, with none, all that are known. The general ones come first."""
    order = {name: place for place, name in enumerate(_LABELS)}
    more = {name.lower(): amount for name, amount in (demand or {}).items()}
    found = [Usage(name, each["limit"], each["used"], more.get(name.lower(), 0)) for name, each in cloud.quotas.items()]
    found.sort(key=lambda each: (order.get(each.name, len(order)), each.name))
    return [each for each in found if each.more or demand is None]


def on_volumes(cloud: Cloud) -> list[Usage]:
    """The quotas that a new volume of some type may run into."""
    return [each for each in usage(cloud) if not each.name.startswith("snapshots")]


def why_no_room(cloud: Cloud, demand: Demand) -> str:
    """Which quotas rule a demand out, or blank. One that is not known rules nothing out."""
    short = [each.shortfall for each in usage(cloud, demand) if each.exceeded]
    if not short:
        return ""
    return (
        f"The quota of {cloud} rules this out ({'; '.join(short)}). "
        "Free some, or have the quota raised, and then sync the cloud."
    )


def for_volume(cloud: Cloud, size: int, volume_type: str = "") -> Demand:
    volume_type = volume_type or ("SATA" if cloud.dialect == RackspaceClient.dialect else "")
    return _of_type(volume_type, volumes=1, gigabytes=size) | {_PER_VOLUME: size}


def for_extension(size: int, new_size: int, volume_type: str) -> Demand:
    return _of_type(volume_type, gigabytes=new_size - size) | {_PER_VOLUME: new_size} if new_size > size else {}


def for_snapshots(cloud: Cloud, volumes: Iterable[tuple[int, str]]) -> Demand:
    """For one snapshot of each volume, given as its size and type."""
    demand: Counter[str] = Counter()
    use_space = _snapshots_use_space(cloud)
    for size, volume_type in volumes:
        demand.update(_of_type(volume_type, snapshots=1, gigabytes=size if use_space else 0))
    return demand


def _of_type(volume_type: str, **amounts: int) -> dict[str, int]:
    return amounts | {f"{name}_{volume_type}": amount for name, amount in amounts.items() if volume_type}


def _snapshots_use_space(cloud: Cloud) -> bool:
    """Whether snapshots count as storage. Cinder does not publish that setting, but its sum gives it away."""
    if cloud.dialect == RackspaceClient.dialect or "gigabytes" not in cloud.quotas:
        return False
    if not cloud.snapshots.filter(gone_at=None, status="available").exists():
        return True
    in_volumes = cloud.volumes.filter(gone_at=None).aggregate(size=Sum("size"))["size"] or 0
    return bool(cloud.quotas["gigabytes"]["used"] > in_volumes)
