"""The shop's agents, servers and volumes as they are at the start, oddities included."""

import contextlib
import itertools
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from providers.simulator.cloud import SimulatedCloud, SimulatedServer
from providers.simulator.cloud.records import Action
from providers.simulator.mesos import Agent, MesosSimulator

ZONES = ("zone-a", "zone-b", "zone-c")
FEWEST_NODES = 15
MOST_SANDBOX_SERVERS = 200
SYSTEM_MEMORY = 2048


@dataclass(frozen=True)
class Host:
    agent: Agent
    server: SimulatedServer


def add_hosts(mesos: MesosSimulator, cloud: SimulatedCloud, nodes: int) -> dict[str, Host]:
    """Add this many agents. Returns, by server name, all but the two that have no clear server."""
    kinds: tuple[tuple[str, int, str, dict[str, dict[str, float]]], ...] = (
        ("edge", 3, "medium", {"edge": {"cpus": 4, "mem": 8192}}),
        ("data", 6, "large", {"storage": {"cpus": 10, "mem": 49152}}),
        ("worker", nodes - 11, "medium", {}),
    )
    hosts = {}
    for kind, count, flavor, reserved in kinds:
        size = cloud.flavors[flavor]
        for index in range(count):
            name, zone = f"{kind}-{index + 1:02}", ZONES[index % len(ZONES)]
            agent = mesos.add_agent(
                f"{name}.shop.internal",
                cpus=size.vcpus,
                mem=size.ram - SYSTEM_MEMORY,
                disk=size.disk * 1000,
                attributes={"zone": zone, "rack": f"{zone[-1]}{index // len(ZONES) % 4 + 1}"},
                reserved=reserved,
            )
            public = f"127.200.0.{index + 1}" if kind == "edge" else None
            server = cloud.add_server(name, agent.address, public, flavor=flavor, zone=zone, created=_ago(days=200))
            server.console = server.boot_messages
            hosts[name] = Host(agent, server)
    _add_misfits(mesos, cloud, spare=f"worker-{nodes - 10:02}")
    for agent in mesos.agents[:MOST_SANDBOX_SERVERS]:
        with contextlib.suppress(OSError):  # macOS has only 127.0.0.1, so there the demo has no sandboxes
            mesos.serve_sandboxes(agent)
    return hosts


def _add_misfits(mesos: MesosSimulator, cloud: SimulatedCloud, spare: str) -> None:
    mesos.add_agent("metal-01.shop.internal", cpus=16, mem=63488, attributes={"zone": ZONES[0], "rack": "basement"})
    mesos.add_agent("build-01.shop.internal", cpus=8, mem=30720, attributes={"zone": ZONES[1], "rack": "b1"})
    names = ["build-01", "build-01", "old-reports", spare, "master-1", "master-2", "master-3"]
    for index, name in enumerate(names):
        server = cloud.add_server(name, f"127.100.0.{index + 1}", zone=ZONES[index % len(ZONES)], created=_ago(days=90))
        if name == "old-reports":
            server.metadata = {"team": "finance", "purpose": "quarterly reports", "db_password": "not-a-real-one"}


def add_volumes(cloud: SimulatedCloud, hosts: dict[str, Host], count: int) -> None:
    def add(name: str, size: int, holder: SimulatedServer | None, *, days: int = 120, status: str | None = None) -> str:
        volume = cloud.add_volume(name, size, holder, status=status, volume_type="SSD" if size <= 500 else "SATA")
        volume.zone = holder.zone if holder else ZONES[len(cloud.volumes) % len(ZONES)]
        volume.created, volume.updated = _ago(days=days + 30), _ago(days=days)
        return volume.id

    add("orders-db-data", 500, hosts["data-01"].server)
    add("grafana-data", 75, hosts["data-03"].server)

    stuck_on = hosts["data-05"].server
    cloud.volumes[add("kafka-spill", 250, stuck_on, status="detaching")].updated = _ago(minutes=40)
    stuck_on.actions.append(Action("detach_volume", f"req-{cloud.new_id()}", _ago(minutes=40)))

    stopped = cloud.add_server("search-trial", "127.100.0.20", status="SHUTOFF", zone=ZONES[2], created=_ago(days=150))
    add("search-trial-data", 1000, stopped)

    for name, size, days in (("orders-db-before-upgrade", 500, 75), ("import-scratch", 100, 41), ("spare", 75, 1)):
        cloud.volumes[add(name, size, None, days=days)].metadata = {"team": name.partition("-")[0]} if days > 1 else {}

    holders = [host.server for name, host in hosts.items() if not name.startswith("edge") and name != "data-01"]
    room = holders * (cloud.max_volumes_per_server // 2)
    for number, holder in zip(
        range(1, count - len(cloud.volumes) + 1), itertools.chain(room, itertools.repeat(None)), strict=False
    ):
        kind, size = ("kafka-log", 750) if holder and holder.name.startswith("data") else ("image-cache", 100)
        add(f"{kind}-{number:02}", size, holder)
    _add_snapshots_and_quotas(cloud)


def _add_snapshots_and_quotas(cloud: SimulatedCloud) -> None:
    named = {volume.name: volume for volume in cloud.volumes.values()}
    for name, volume, days in (
        ("orders-db-monthly", "orders-db-data", 23),
        ("grafana-before-upgrade", "grafana-data", 9),
        ("orders-db-weekly", "orders-db-data", 2),
    ):
        cloud.add_snapshot(name, named[volume], created=_ago(days=days), updated=_ago(days=days))
    cloud.volume_quota, cloud.snapshot_quota = len(cloud.volumes) + 20, 25
    cloud.gigabyte_quota = round(sum(volume.size for volume in cloud.volumes.values()), -3) + 8000


def _ago(**how_long: float) -> datetime:
    return datetime.now(UTC) - timedelta(**how_long)
