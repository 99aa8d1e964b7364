"""Feeds a parser damaged samples, under a cap on memory and on processor time."""

import contextlib
import random
import resource
import signal
import traceback
from collections.abc import Callable
from typing import NamedTuple

import psutil

from tests.fuzz.mutating import intact, mutate

MORE_MEMORY = 512 * 2**20
SECONDS_FOR_ONE = 5


class Parser(NamedTuple):
    read: Callable
    error: type | tuple
    """All that it may raise."""
    samples: list
    cost: int = 1
    """It is given this many times fewer inputs."""


class TooSlow(BaseException):
    """Not an Exception, so that no parser takes it for bad input."""


@contextlib.contextmanager
def capped(seconds):
    def interrupt(*_):
        raise TooSlow

    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + MORE_MEMORY, limits[1]))
    signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        resource.setrlimit(resource.RLIMIT_AS, limits)


def where(error):
    """Its kind, and the last line of ours that it came through."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = [each for each in frames if "site-packages" not in each.filename and "/tests/" not in each.filename]
    frame = next((each for each in reversed(ours) if "/lib/python" not in each.filename), frames[-1])
    return f"{type(error).__name__} at {frame.filename}:{frame.lineno}"


def faults_of(parser, count, seed=1):
    """The shortest input for each way in which it broke down."""
    dice, faults = random.Random(seed), {}
    for sample in parser.samples:
        parser.read(intact(sample))  # or its damaged forms might never get past the first check
    for _ in range(count // parser.cost):
        given = mutate(dice, dice.choice(parser.samples))
        try:
            with capped(SECONDS_FOR_ONE), contextlib.suppress(parser.error):
                parser.read(given)
        except (Exception, TooSlow) as error:
            faults[where(error)] = min(faults.get(where(error), given), given, key=len)
    return [f"{place}, for {len(given)} characters: {given[:400]!r}" for place, given in faults.items()]
