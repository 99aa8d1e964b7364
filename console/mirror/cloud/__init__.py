"""Mirrors a cloud's servers, volumes, snapshots and quotas."""

from console.mirror.cloud.poll import has_moved, mirror
from console.mirror.cloud.quotas import read_quotas
from console.mirror.cloud.single import store_server, store_snapshot, store_volume

__all__ = ["has_moved", "mirror", "read_quotas", "store_server", "store_snapshot", "store_volume"]
