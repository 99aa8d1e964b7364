"""What every page says about itself: how old its data is, and whether the console's own parts are alive."""

from collections.abc import Sequence
from typing import Any

from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from console.db import failures
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.heartbeats import Heartbeat
from console.models.restores import RestoreHold
from console.models.sources import Source

NAMED_SOURCES = 4
COMPONENTS = {
    "beat": "nothing is polled",
    "sync worker": "data is not refreshed",
    "operations worker": "operations wait",
}


def pulse_parts(sources: Sequence[Source] | None = None) -> dict[str, SafeString]:
    """The HTML of the top bar's ages and of the banners, for some sources or for all."""
    context = _context(brief_sources() if sources is None else sources)
    return {name: render_to_string(f"parts/{name}.html", context) for name in ("freshness", "banners")}


def brief_sources() -> list[Source]:
    """Every source, with only the columns that the top bar needs, since every page pays for them."""
    shared = ("name", "paused", "interval", "timeout", "last_success", "last_error")
    failover = ("recovering", "leader", "elected_at", "agents_awaited")
    scheduler = ("endpoint", "kubernetes_url", "unread_kinds")
    clouds = Cloud.objects.only(*shared)
    clusters = Cluster.objects.only(*shared, "cloud", "cache_ttl", *failover, *scheduler)
    return [*clouds.order_by("name"), *clusters.order_by("name")]


def _context(shown: Sequence[Source]) -> dict[str, Any]:
    # The worst come first, since only a few fit.
    sources = sorted(shown, key=lambda source: (source.freshness == "fresh", source.KIND != "clusters"))
    alive = {heartbeat.component for heartbeat in Heartbeat.objects.all() if heartbeat.alive}
    return {
        "disk_full": failures.DISK_FULL if failures.sqlite_disk_is_full() else "",
        "hold": RestoreHold.objects.first(),
        "sources": sources[:NAMED_SOURCES],
        "more_sources": sources[NAMED_SOURCES:],
        "failing": [source for source in sources if source.last_error and not source.paused][:3],
        "recovering": [source for source in sources if getattr(source, "recovering", False)][:3],
        "partly_read": [source for source in sources if getattr(source, "unread_kinds", None)][:3],
        "dead": {name: effect for name, effect in COMPONENTS.items() if name not in alive},
    }
