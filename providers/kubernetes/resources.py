"""What a node offers, and what a pod asks for."""

from typing import NamedTuple

from msgspec import field

from providers.kubernetes.quantities import amount
from providers.kubernetes.wire import Wire

MEBIBYTE = 2**20


class ResourceList(Wire, frozen=True):
    cpu: str = ""
    memory: str = ""
    disk: str = field(default="", name="ephemeral-storage")
    nvidia_gpus: str = field(default="", name="nvidia.com/gpu")
    amd_gpus: str = field(default="", name="amd.com/gpu")


class Amounts(NamedTuple):
    """Thousandths of a CPU, bytes, bytes and devices."""

    cpu: int = 0
    memory: int = 0
    disk: int = 0
    gpus: int = 0

    def plus(self, other: "Amounts") -> "Amounts":
        return Amounts._make(map(sum, zip(self, other, strict=True)))

    def at_least(self, other: "Amounts") -> "Amounts":
        return Amounts._make(map(max, self, other))

    def in_units(self) -> tuple[float, float, float, float]:
        """CPUs, MiB, MiB and devices."""
        return self.cpu / 1000, self.memory / MEBIBYTE, self.disk / MEBIBYTE, float(self.gpus)


def amounts(listed: ResourceList | None) -> Amounts:
    if listed is None:
        return Amounts()
    gpus = amount(listed.nvidia_gpus) + amount(listed.amd_gpus)
    return Amounts(amount(listed.cpu, 1000), amount(listed.memory), amount(listed.disk), gpus)
