"""Keeps a job that waits for an outside system from holding a process of the worker's pool.

There are few of those, since a large sync needs much memory and a whole core. A wait needs neither.
"""

import contextvars
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.db import connection

log = logging.getLogger(__name__)

STEP_ASIDE_SECONDS = 2
MOST_ASIDE = 16
"""In each process. Beyond that a job keeps its place, as if it were working."""


class _Job(threading.Thread):
    waiting_since: float | None = None

    def __init__(self, work: Callable[[], object]) -> None:
        super().__init__()
        self._work, self._log_tags = work, contextvars.copy_context()

    def run(self) -> None:
        self._log_tags.run(self._work_and_log)

    def _work_and_log(self) -> None:
        try:
            self._work()
        except Exception:
            log.exception("The job broke down.")
        finally:
            connection.close()


_in_pool = threading.Event()


def enter_pool() -> None:
    """Say that this process takes jobs one at a time. Elsewhere `run` simply calls the work."""
    _in_pool.set()


def in_pool() -> bool:
    return _in_pool.is_set()


def run(work: Callable[[], object]) -> None:
    """Do the work, and return when it is done, or when it has waited in `outside` for a while and goes on aside."""
    if not _in_pool.is_set():
        work()
        return
    job = _Job(work)
    job.start()
    while job.is_alive():
        job.join(0.1)
        since = job.waiting_since
        if since and time.monotonic() - since > STEP_ASIDE_SECONDS and len(_jobs()) <= MOST_ASIDE:
            return


@contextmanager
def outside() -> Iterator[None]:
    """Marks a wait for an outside system, which must have a timeout of its own."""
    job = threading.current_thread()
    if not isinstance(job, _Job):
        yield
        return
    job.waiting_since = time.monotonic()
    try:
        yield
    finally:
        job.waiting_since = None


def finish_all() -> None:
    """Wait for the jobs that have stepped aside, before the process ends."""
    for job in _jobs():
        job.join()


def _jobs() -> list[_Job]:
    return [thread for thread in threading.enumerate() if isinstance(thread, _Job)]
