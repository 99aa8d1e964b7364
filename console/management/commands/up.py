import fcntl
import os
import secrets
import socket
import sys
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.core.management import CommandParser
from django.db import connection
from django.utils import timezone

from console.api import switches
from console.backups import database
from console.config import environment
from console.db import clock
from console.errors import Refused
from console.history import audit, journal
from console.management.base import MoorageCommand
from console.mirror.schedule import all_sources
from console.models.heartbeats import Heartbeat
from console.models.users import Role, User
from console.processes.demo import forget_last_run, simulator
from console.processes.supervisor import Child, say, supervise
from console.queue import broker
from console.web.pulse import COMPONENTS

# -P keeps the working folder off the import path.
PYTHON = (sys.executable, "-P", "-m")
# Each worker would print seven lines about running as root. We say it once.
CELERY = (
    sys.executable,
    "-P",
    "-W",
    "ignore:You're running the worker",
    "-m",
    "celery",
    "--quiet",
    "--app",
    "console.celery",
)
WORKER = (*CELERY, "worker", "--without-gossip", "--without-mingle", "--without-heartbeat")
LONGEST_START = timedelta(seconds=45)
EVERY_INTERFACE = ("0.0.0.0", "::")


class Command(MoorageCommand):
    help = "Run the console: web server, workers, beat and the event stream."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--demo", action="store_true", help="use a simulated cluster and cloud, and a separate home"
        )
        parser.add_argument("--bind", default="127.0.0.1:8000", metavar="HOST:PORT", help="default: %(default)s")

    def handle(self, *, demo: bool, bind: str, **_: Any) -> None:
        if demo and not settings.DEMO:  # console.cli, which gives the demo its own home, was bypassed
            raise Refused(f"The demo would wipe {settings.HOME}. Start it as `moorage up --demo`.")
        switches.check()
        # The socket is ours, so requests wait rather than fail while the web server restarts.
        with _listen(bind) as listener, (settings.HOME / "up.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Refused(f"Moorage is already running from {settings.HOME}.") from None
            if demo:
                forget_last_run()
            database.prepare()
            children = [*([simulator()] if demo else []), *_children(listener)]
            host, port = listener.getsockname()[:2]
            _allow_host(host, bind)
            local = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
            url = f"http://[{local}]:{port}/" if ":" in local else f"http://{local}:{port}/"
            os.environ["MOORAGE_LISTENING_URL"] = url.rstrip("/")

            started_at = timezone.now()

            def announce() -> bool:
                settled = _settled(started_at, demo) or not clock.is_within(started_at, LONGEST_START)
                if not (settled and _answers(local, port)):
                    return False
                say(f"Moorage is running at {url}\n{_first_login()}", sys.stdout)
                kept = "The demo starts afresh each time, in" if demo else "Its data is in"
                say(f"{kept} {settings.HOME}. Ctrl-C stops it.", sys.stdout)
                connection.close()
                return True

            if os.geteuid() == 0:
                say("Warning: running as root. Moorage needs no privileges.", sys.stderr)
            connection.close()
            supervise(children, announce)


def _listen(bind: str) -> socket.socket:
    host, _, port = bind.rpartition(":")
    host = host.strip("[]")
    if not (host and port.isascii() and port.isdecimal() and int(port) < 65536):
        raise Refused(f"--bind takes HOST:PORT, such as 127.0.0.1:8000, not {bind!r}.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, int(port)), family=family, backlog=1024)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0].lower()
        raise Refused(f"Cannot listen on {bind}: {cause}. Choose another address with --bind.") from None


def _allow_host(address: str, bind: str) -> None:
    if not environment.text("MOORAGE_ALLOWED_HOSTS"):
        reached_as = "*" if address in EVERY_INTERFACE else bind.rpartition(":")[0]
        os.environ["MOORAGE_ALLOWED_HOSTS"] = " ".join([*settings.ALLOWED_HOSTS, reached_as])


def _children(listener: socket.socket) -> list[Child]:
    def worker(queue: str, pool: str, size: int) -> Child:
        options = (f"--queues={queue}", f"--hostname={queue}@%h", f"--pool={pool}", f"--concurrency={size}")
        return Child(f"The {queue} worker", (*WORKER, *options))

    web = (*PYTHON, "gunicorn", "--config=python:console.processes.gunicorn", f"--bind=fd://{listener.fileno()}")
    return [
        Child("The web server", web, pass_fds=[listener.fileno()]),
        worker(broker.SYNC_QUEUE, "prefork", settings.SYNC_WORKERS),
        worker(broker.OPERATIONS_QUEUE, "threads", settings.OPERATION_WORKERS),
        Child("Beat", (*CELERY, "beat")),
        Child("The event stream", (*PYTHON, "console", "stream")),
    ]


def _settled(started_at: datetime, demo: bool) -> bool:
    """Whether the first page will be a fair one: no part is missing, and the demo has its data."""
    alive = [one.component for one in Heartbeat.objects.filter(seen_at__gte=started_at) if one.alive]
    synced = not demo or all(source.last_success and not source.syncing for source in all_sources())
    return synced and COMPONENTS.keys() <= set(alive)


def _answers(host: str, port: int) -> bool:
    try:
        with socket.create_connection((host, port), timeout=1) as probe:
            probe.sendall(b"HEAD /static/moorage/icon.svg HTTP/1.0\r\n\r\n")
            return bool(probe.recv(1))
    except OSError:
        return False


def _first_login() -> str:
    """Make an admin if nobody could sign in otherwise. The password is shown here and kept nowhere."""
    if User.objects.exists():
        return "To set a new password, run `moorage user password NAME`."
    password = secrets.token_urlsafe(12)
    with audit.acting(audit.SYSTEM):
        journal.note_added(admin := User.objects.create_user("admin", password, role=Role.ADMIN))
        audit.record(audit.SYSTEM, "add user", admin)
    return f"  User:     admin\n  Password: {password}\nThe password is shown only this once."
