"""Debian's PostgreSQL, PgBouncer, Redis and RabbitMQ, each started for a test on a free port, with data of its own."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psycopg

from tests.labs.tools import apt_install
from tests.waiting import free_port, until


class _Server:
    package = ""
    services = ()
    stop_signal = signal.SIGTERM
    password = "planted-server-password"

    def __init__(self):
        apt_install(self.package, services=self.services)
        self.folder = Path(tempfile.mkdtemp(prefix=f"moorage-{self.package}-"))
        self.port = free_port()
        self.process = None
        self.run_as = {}

    def __enter__(self):
        self.prepare()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def prepare(self):
        pass

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                self.command(), stdout=log, stderr=log, cwd=self.folder, start_new_session=True, **self.run_as
            )
        until(lambda: self.process.poll() is not None or self.answers(), 180, self.package, 0.1)
        assert self.process.poll() is None, (self.folder / "log").read_text()

    def stop(self):
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, self.stop_signal)
            self.process.wait(60)
            self.process = None

    def answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), timeout=1):
            return True
        return False


class Postgres(_Server):
    """`stop` is a crash: no connection is told, and the next start recovers from the log."""

    package = "postgresql"
    stop_signal = signal.SIGQUIT

    def __init__(self, fsync="off"):
        super().__init__()
        self.fsync = fsync

    def prepare(self):
        self.programs = max(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: float(path.parent.name))
        self.numbers = itertools.count()
        (self.folder / "password").write_text(self.password)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, "postgres")
            self.run_as = {"user": "postgres"}
        options = ["--username=moorage", "--pwfile=password", "--auth=password", "--locale=C.UTF-8", "--no-sync"]
        initdb = [self.programs / "initdb", *options, "data"]
        subprocess.run(initdb, cwd=self.folder, check=True, capture_output=True, **self.run_as)

    def command(self):
        options = ["-c", f"fsync={self.fsync}", "-c", "unix_socket_directories="]
        return [self.programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), *options]

    def url(self, database="postgres"):
        return f"postgresql://moorage:{self.password}@127.0.0.1:{self.port}/{database}"

    def answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url()):
            return True
        return False

    def new_database(self):
        name = f"moorage_{next(self.numbers)}"
        sql(self.url(), f"CREATE DATABASE {name}")
        return self.url(name)


def sql(url, statement, *values):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else None


class PgBouncer(_Server):
    """In transaction mode. Each transaction gets the connection that has rested longest, and so rarely the last one."""

    package = "pgbouncer"

    def __init__(self, postgres):
        super().__init__()
        self.postgres = postgres

    def prepare(self):
        (self.folder / "users").write_text(f'"moorage" "{self.password}"\n')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = plain\nauth_file = users\npool_mode = transaction\n"
            "default_pool_size = 3\nmin_pool_size = 3\nserver_round_robin = 1\n"
        )
        if os.geteuid() == 0:  # it refuses to run as root
            shutil.chown(self.folder, "postgres")
            self.run_as = {"user": "postgres"}

    def command(self):
        return ["/usr/sbin/pgbouncer", "pgbouncer.ini"]

    def in_front_of(self, url):
        return url.replace(f":{self.postgres.port}/", f":{self.port}/")


class Redis(_Server):
    """It keeps nothing, so a restart loses every message."""

    package = "redis-server"

    @property
    def url(self):
        return f"redis://:{self.password}@127.0.0.1:{self.port}/0"

    def command(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--requirepass", self.password]
        return ["redis-server", *options]


class RabbitMQ(_Server):
    """With a port mapper of its own, so that it never meets another RabbitMQ on the machine."""

    package = "rabbitmq-server"
    stop_signal = signal.SIGKILL

    @property
    def url(self):
        return f"amqp://moorage:{self.password}@127.0.0.1:{self.port}//"

    def prepare(self):
        self.mapper_port = str(free_port())
        self.mapper = subprocess.Popen(["epmd", "-address", "127.0.0.1", "-port", self.mapper_port])
        (self.folder / "rabbitmq.conf").write_text(
            f"listeners.tcp.1 = 127.0.0.1:{self.port}\ndefault_user = moorage\ndefault_pass = {self.password}\n"
            "distribution.listener.interface = 127.0.0.1\n"
        )

    def command(self):
        environment = {
            "HOME": self.folder,
            "ERL_EPMD_PORT": self.mapper_port,
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "-start_epmd false +S 1 +sbwt none",
            "RABBITMQ_NODENAME": f"moorage{self.port}@localhost",
            "RABBITMQ_DIST_PORT": free_port(),
            "RABBITMQ_CONF_ENV_FILE": self.folder / "none",
            "RABBITMQ_CONFIG_FILE": self.folder / "rabbitmq.conf",
            "RABBITMQ_ENABLED_PLUGINS_FILE": self.folder / "plugins",
            "RABBITMQ_MNESIA_BASE": self.folder / "data",
            "RABBITMQ_LOG_BASE": self.folder,
        }
        settings = [f"{name}={value}" for name, value in environment.items()]
        return ["env", *settings, "/usr/lib/rabbitmq/bin/rabbitmq-server"]

    def __exit__(self, *_):
        super().__exit__()
        self.mapper.kill()
        self.mapper.wait()
