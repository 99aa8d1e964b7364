"""Worker processes that take one job at a time, and the clock that they share with the simulators."""

import contextlib
import logging
import multiprocessing
import time

import time_machine
from django import db

from console.celery import app

log = logging.getLogger(__name__)
_forking = multiprocessing.get_context("fork")


@contextlib.contextmanager
def shared_clock():
    """Stops the clock, here and in workers to come, but for a microsecond at each reading. Yields `pass_seconds`."""
    now = _forking.RawValue("q", time.time_ns())

    def read():
        now.value += 1000
        return now.value

    def pass_seconds(seconds):
        now.value += int(seconds * 1e9)

    with time_machine.travel(time.time(), tick=False) as traveller:
        traveller.time_ns = read
        yield pass_seconds


def catch_messages(into):
    """Have this process's messages go to a list, in place of the broker."""
    app.send_task = lambda job, arguments, **_: into.append((job, tuple(arguments)))


class Worker:
    def __init__(self):
        self._process = self._pipe = None

    def start(self):
        """Start it, unless it is alive."""
        if self._process and self._process.is_alive():
            return
        db.connections.close_all()
        self._pipe, theirs = _forking.Pipe()
        self._process = _forking.Process(target=_serve, args=(theirs, self._pipe), daemon=True)
        self._process.start()
        theirs.close()

    def do(self, job, arguments):
        """Run a job to its end, and return the messages that it sent. Those of one that is killed are lost."""
        self._pipe.send((job, arguments))
        try:
            return self._pipe.recv()
        except (EOFError, ConnectionResetError):
            self._process.join()
            return []

    def kill(self):
        if self._process:
            self._process.kill()


def _serve(pipe, other_end):
    other_end.close()  # or it would outlive a parent that is killed
    for job, arguments in iter(pipe.recv, None):
        catch_messages(sent := [])
        try:
            app.tasks[job].run(*arguments)
        except Exception:
            log.exception("The job %s broke down.", job)
        pipe.send(sent)
