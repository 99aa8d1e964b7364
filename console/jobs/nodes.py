import logging
from collections.abc import Callable, Iterable
from typing import TypeVar

from console.findings import engine
from console.findings.handling import prune_closed, wake_snoozed
from console.findings.silencing import prune_ended
from console.jobs import job
from console.mirror.schedule import all_sources
from console.models.clusters import Cluster
from console.models.sources import Source
from console.nodes import timers
from console.refresh import node_controller

log = logging.getLogger(__name__)

AnySource = TypeVar("AnySource", bound=Source)


@job("moorage.monitor_nodes", every=timers.MONITOR_EVERY)
def monitor_nodes() -> None:
    _for_each(Cluster.objects.select_related("cloud"), node_controller.monitor_nodes)


@job("moorage.review_findings", every=15)
def review_findings() -> None:
    wake_snoozed()
    _for_each(all_sources(), engine.review_findings)


@job("moorage.prune_findings", every=3600)
def prune_findings() -> None:
    prune_closed()
    prune_ended()


def _for_each(sources: Iterable[AnySource], act: Callable[[AnySource], None]) -> None:
    for source in sources:
        try:
            act(source)
        except Exception:
            log.exception("%s broke down on %s. The others carry on.", act.__name__, source.name)
