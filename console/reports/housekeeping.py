"""What is paid for and not used, and which hosts match no server: the open findings, with their subjects' facts."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.utils import timezone

from console.kinds.base import Kind
from console.kinds.clouds import SERVERS, VOLUMES
from console.kinds.findings import FINDINGS
from console.models.clouds import Server, Volume
from console.models.findings import Finding

_OF_VOLUMES = ("volume_idle", "orphan_volume")
_OF_SERVERS = ("stray_server",)
_OF_HOSTS = ("agent_without_server", "ambiguous_match", "doubtful_match", "shared_host_name")


@dataclass(frozen=True)
class Leftover:
    """One volume, server or host. A value that the cloud does not give is None."""

    type: str
    subject: str
    findings: list[Finding]
    id: int
    cluster: str | None = None
    cloud: str | None = None
    cloud_id: str | None = None
    """The cloud's own id for it."""
    size: int | None = None
    """In GB: a volume's size, or the disk of a server's flavor."""
    flavor: str | None = None
    """A volume's type, or a server's flavor."""
    cpus: int | None = None
    mem: int | None = None
    created_at: datetime | None = None
    idle_since: datetime | None = None
    metadata: dict[str, str] | None = None
    as_last_seen: bool = False
    apps: list[str] = field(default_factory=list)

    @property
    def age_days(self) -> int | None:
        return _days_since(self.created_at)

    @property
    def idle_days(self) -> int | None:
        return _days_since(self.idle_since)

    @property
    def problems(self) -> list[str]:
        return [finding.kind for finding in self.findings]

    @property
    def state(self) -> str:
        """Open, unless somebody has set all its findings aside."""
        states = [finding.state for finding in self.findings]
        return Finding.State.OPEN.value if Finding.State.OPEN in states else states[0]

    @property
    def message(self) -> str:
        return " ".join(finding.message for finding in self.findings)

    @property
    def note(self) -> str:
        return " ".join(finding.note for finding in self.findings if finding.note)


@dataclass(frozen=True)
class Sum:
    known: int | None
    """Over those that give a value. None if there are some, and none does."""
    unknown: int
    """How many give none."""


@dataclass(frozen=True)
class Totals:
    count: int
    size: Sum
    cpus: Sum | None = None
    mem: Sum | None = None


@dataclass(frozen=True)
class Housekeeping:
    volumes: list[Leftover]
    servers: list[Leftover]
    hosts: list[Leftover]

    @property
    def totals(self) -> dict[str, Totals]:
        return {
            "volumes": Totals(len(self.volumes), _sum(self.volumes, "size")),
            "servers": Totals(len(self.servers), *(_sum(self.servers, name) for name in ("size", "cpus", "mem"))),
        }


def housekeeping(clusters: Sequence[str] = ()) -> Housekeeping:
    """For these clusters, with what is on their clouds and belongs to none, or for all. The largest come first."""
    of_hosts = FINDINGS.select({"cluster": clusters}).filter(kind__in=_OF_HOSTS).order_by("subject", "pk")
    hosts = [
        Leftover("host", each.subject, [each], each.subject_id, each.cluster.name if each.cluster else None)
        for each in of_hosts.select_related("cluster")
    ]
    return Housekeeping(_leftovers(VOLUMES, _OF_VOLUMES, clusters), _leftovers(SERVERS, _OF_SERVERS, clusters), hosts)


def _leftovers(kind: Kind, problems: Sequence[str], clusters: Sequence[str]) -> list[Leftover]:
    findings = Finding.objects.filter(kind__in=problems, gone_at=None)
    about: dict[int, list[Finding]] = defaultdict(list)
    for finding in findings.defer("clues", "links").order_by("kind"):
        about[finding.subject_id].append(finding)
    chosen = kind.select({"cluster": clusters}).filter(pk__in=findings.values("subject_id")).values("pk")
    rows: Iterable[Any] = kind.model._default_manager.filter(pk__in=chosen).prefetch_related("cloud")
    # A finding may have opened between the queries.
    made = [_leftover(row, about[row.pk]) for row in rows if row.pk in about]
    return sorted(made, key=lambda each: (-(each.mem or 0), -(each.size or 0), each.subject, each.id))


def _leftover(row: Server | Volume, findings: list[Finding]) -> Leftover:
    shared: dict[str, Any] = {
        "cloud": row.cloud.name,
        "created_at": row.created_at,
        "metadata": row.metadata,
        "as_last_seen": bool(row.missing_since) or row.cloud.stale,
    }
    if isinstance(row, Server):
        own = {"flavor": row.flavor or None, "size": row.disk, "cpus": row.cpus, "mem": row.mem}
        return Leftover("server", str(row), findings, row.pk, cloud_id=row.server_id, **shared | own)
    # No volume has a size of 0: that is what is stored when the cloud gives none.
    shared |= {"flavor": row.volume_type or None, "size": row.size or None, "apps": row.apps}
    idle_since = row.status_since if row.status == "available" else None
    return Leftover("volume", str(row), findings, row.pk, cloud_id=row.volume_id, idle_since=idle_since, **shared)


def _sum(leftovers: Sequence[Leftover], name: str) -> Sum:
    known = [value for each in leftovers if (value := getattr(each, name)) is not None]
    return Sum(sum(known) if known or not leftovers else None, len(leftovers) - len(known))


def _days_since(moment: datetime | None) -> int | None:
    return None if moment is None else max(0, (timezone.now() - moment).days)
