"""Which processes make up a lab. Master N is 127.0.0.N:P, agent N is 127.0.1.N:P+1, ZooKeeper is 127.0.0.1:P+2."""

import contextlib
import random
import shlex
import socket

from tests.labs.mesos.install import ZOOKEEPER_JAR

PORTS_PER_LAB = 200


def reserve_ports():
    """The first of a block of ports, and a socket whose life keeps other labs out of that block."""
    blocks = list(range(15000, 30000, PORTS_PER_LAB))  # below the range that the kernel hands out
    for first in random.SystemRandom().sample(blocks, len(blocks)):
        with contextlib.suppress(OSError):
            for offset in range(3):
                socket.create_server(("127.0.1.1" if offset == 1 else "127.0.0.1", first + offset)).close()
            return first, socket.create_server(("127.0.0.1", first + 3))
    raise AssertionError("no block of ports is free for a Mesos lab")


def zookeeper_command(run, port):
    (run.path / "zoo.cfg").write_text(
        f"tickTime=1000\ndataDir={run.path}/zk\nclientPortAddress=127.0.0.1\n"
        f"clientPort={port + 2}\nadmin.enableServer=false\n"
    )
    return ["java", "-Xmx128m", "-cp", ZOOKEEPER_JAR, "org.apache.zookeeper.server.ZooKeeperServerMain", "zoo.cfg"]


def master_commands(run, port, count, zk_url, login, missed_pings):
    extra = [f"--zk={zk_url}", f"--quorum={count // 2 + 1}", "--zk_session_timeout=4secs"] if zk_url else []
    if login:
        run.save("credentials", {"credentials": [{"principal": login[0], "secret": login[1]}]})
        extra += [
            f"--credentials={run.path}/credentials",
            "--authenticate_http_readonly=true",
            "--authenticate_http_readwrite=true",
        ]
    return {
        f"master-{n}": run.child(
            "master",
            f"--ip=127.0.0.{n}",
            f"--port={port}",
            f"--hostname=127.0.0.{n}",
            "--cluster=lab",
            f"--work_dir={run.path}/master-{n}",
            "--allocation_interval=200ms",
            "--agent_ping_timeout=3secs",
            f"--max_agent_ping_timeouts={missed_pings}",
            *extra,
        )
        for n in range(1, count + 1)
    }


def agent_commands(run, port, count, master, hostname, resources):
    programs = run.path / "libexec"
    programs.mkdir()
    for role in ("containerizer", "executor"):
        (programs / f"mesos-{role}").write_text(f"#!/bin/sh\nexec {shlex.join(run.child(role))}\n")
        (programs / f"mesos-{role}").chmod(0o755)
    return {
        f"agent-{n}": run.child(
            "agent",
            f"--ip=127.0.1.{n}",
            f"--port={port + 1}",
            f"--hostname={hostname.format(n=n)}",
            f"--master={master}",
            f"--work_dir={run.path}/agent-{n}/work",
            f"--runtime_dir={run.path}/agent-{n}/run",
            f"--fetcher_cache_dir={run.path}/agent-{n}/fetch",
            f"--launcher_dir={programs}",
            "--launcher=posix",
            "--isolation=posix/cpu,posix/mem",
            "--switch_user=false",
            "--http_command_executor=true",
            "--registration_backoff_factor=200ms",
            f"--attributes=rack:r{n % 2 + 1};level:{n}",
            f"--resources={resources};disk:20480;ports:[{port + 100}-{port + PORTS_PER_LAB - 1}]",
        )
        for n in range(1, count + 1)
    }
