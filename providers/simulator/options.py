"""The simulator's command line, which MOORAGE_DEMO_OPTIONS also reaches."""

import argparse
import re
from collections.abc import Sequence
from typing import NoReturn

from providers.errors import ConfigError
from providers.simulator.demo.hosts import FEWEST_NODES
from providers.simulator.demo.world import Plan
from providers.simulator.server import Fault, Reply

PROGRAM = "python -m providers.simulator"
FAULT_FORMAT = "PATTERN,delay=SECONDS,status=CODE,skip=N,times=N"
SERVICES = ("mesos", "marathon", "cloud", "kubernetes")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ConfigError(message)


def _fault(text: str) -> Fault:
    pattern, *options = text.split(",")
    try:
        re.compile(pattern)
        values = dict(option.split("=") for option in options)
        found = Fault(
            pattern,
            delay=float(values.pop("delay", 0)),
            reply=Reply(int(values.pop("status"))) if "status" in values else None,
            skip=int(values.pop("skip", 0)),
            times=int(values.pop("times")) if "times" in values else None,
        )
    except (ValueError, re.error) as error:
        raise argparse.ArgumentTypeError(f"expected {FAULT_FORMAT}: {error}") from error
    if values:
        raise argparse.ArgumentTypeError(f"expected {FAULT_FORMAT}, not {', '.join(values)}")
    return found


def read_options(words: Sequence[str], *, alone: bool = True) -> argparse.Namespace:
    """Parse the simulator's options, or raise ConfigError. Only when it runs `alone` can they choose its ports."""
    summary = "Runs the demo's simulated Mesos cluster, Marathon, Kubernetes cluster and cloud until stopped."
    parser = _Parser(PROGRAM, description=summary, add_help=alone, allow_abbrev=False)
    ports = [(f"{service}-port", 0, "0 picks a free one") for service in SERVICES if alone]
    for name, default, meaning in (
        *ports,
        ("seed", 0, "the same seed gives the same ids"),
        ("nodes", Plan.nodes, f"at least {FEWEST_NODES}"),
        ("tasks", Plan.tasks, "roughly, and no more than fit"),
        ("volumes", Plan.volumes, "at least 7 are made"),
        ("host-dies-after", Plan.host_dies_after, "seconds; 0 for never"),
        ("failover-every", Plan.failover_every, "seconds; 0 for never"),
    ):
        parser.add_argument(f"--{name}", type=int, default=default, metavar="N", help=f"{meaning} (default {default})")
    for service in SERVICES:
        parser.add_argument(
            f"--{service}-fault",
            type=_fault,
            action="append",
            default=[],
            metavar="FAULT",
            help=f"{FAULT_FORMAT}, for requests whose 'METHOD /path' matches PATTERN",
        )
    parser.add_argument("--cell-down", action="store_true", help="Nova lists no servers")
    parser.add_argument("--failure-rate", type=float, default=0, metavar="SHARE", help="of changes to volumes")
    arguments = parser.parse_args(words)
    if arguments.nodes < FEWEST_NODES:
        parser.error(f"--nodes must be at least {FEWEST_NODES}")
    if 0 < arguments.failover_every < 30:
        parser.error("--failover-every must be at least 30, since a failover takes about that long")
    return arguments
