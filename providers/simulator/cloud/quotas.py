"""Cinder's quotas: what is used, what they refuse, and the two ways to read them."""

from collections import Counter

from providers.simulator.cloud.calls import Call, Refusal
from providers.simulator.cloud.world import World
from providers.simulator.server import Reply, json_reply

_COUNTED = ("volumes", "snapshots", "gigabytes")


def require_room(world: World, volume_type: str, size: int, **more: int) -> None:
    """Refuse as Cinder does, unless there is room for `more` volumes, snapshots or gigabytes, in one of this size."""
    limits, used = _limits(world), _used(world)
    if size > (most := limits.get("per_volume_gigabytes", size)):
        raise _over(
            f"VolumeSizeExceedsLimit: Requested volume size {size}G is larger than maximum allowed limit {most}G."
        )
    for what, amount in more.items():
        for name in (what, f"{what}_{volume_type}"):
            if not amount or name not in limits or used[name] + amount <= limits[name]:
                continue
            allowed = f"Maximum number of {what} allowed ({limits[name]}) exceeded"
            if what == "volumes":
                raise _over(f"VolumeLimitExceeded: {allowed} for quota '{name}'.")
            if what == "snapshots":
                raise _over(f"SnapshotLimitExceeded: {allowed}")
            raise _over(
                f"VolumeSizeExceedsAvailableQuota: Requested volume or snapshot exceeds allowed {name} quota. "
                f"Requested {amount}G, quota is {limits[name]}G and {used[name]}G has been consumed."
            )


def get_quota_set(world: World, call: Call) -> Reply:
    limits, used = _limits(world), _used(world)
    with_usage = call.request.query.get("usage", "").lower() == "true"
    shown = {
        name: {"limit": limits.get(name, -1), "in_use": used[name], "reserved": 0}
        if with_usage
        else limits.get(name, -1)
        for name in (*_COUNTED, *used, *limits)
    }
    return json_reply({"quota_set": shown | {"id": call.parts[0]}})


def get_limits(world: World, call: Call) -> Reply:
    limits, used = _limits(world), _used(world)
    absolute = {
        "maxTotalVolumes": limits.get("volumes", -1),
        "maxTotalSnapshots": limits.get("snapshots", -1),
        "maxTotalVolumeGigabytes": limits.get("gigabytes", -1),
        "totalVolumesUsed": used["volumes"],
        "totalSnapshotsUsed": used["snapshots"],
        "totalGigabytesUsed": used["gigabytes"],
    }
    return json_reply({"limits": {"rate": [], "absolute": absolute}})


def _limits(world: World) -> dict[str, int]:
    usual = {"volumes": world.volume_quota, "snapshots": world.snapshot_quota, "gigabytes": world.gigabyte_quota}
    return {name: limit for name, limit in usual.items() if limit is not None} | world.other_quotas


def _used(world: World) -> Counter[str]:
    used: Counter[str] = Counter()
    things = [("volumes", each.volume_type, each.size) for each in world.volumes.values()]
    things += [
        ("snapshots", each.volume_type, each.size if world.snapshots_use_gigabytes else 0)
        for each in world.snapshots.values()
    ]
    for what, volume_type, size in things:
        for suffix in ("", f"_{volume_type}"):
            used[what + suffix] += 1
            used["gigabytes" + suffix] += size
    return used


def _over(message: str) -> Refusal:
    return Refusal(413, message, retryAfter="0")
