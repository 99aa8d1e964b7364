"""Asks for volume operations. Pages, the API, admin actions and commands all come through here.

Quotas and snapshots aside, only what cannot have changed since the last sync is refused here. The operation checks
everything against the cloud.
"""

from collections.abc import Callable
from typing import Any

from django.core.exceptions import ObjectDoesNotExist

from console.errors import Conflict, Refused
from console.history import audit, changes
from console.models.base import Tracked
from console.models.clouds import Cloud, Server, Volume
from console.models.history import AuditEntry
from console.models.locations import locate
from console.models.nodes import Node
from console.models.operations import Operation
from console.models.users import Role
from console.needs import require_right
from console.operations import claims, lifecycle
from console.operations.registry import all_procedures
from console.rights import Actor, require
from console.volumes import managed, previews, quotas
from providers.text import clean

Kind = Operation.Kind
MAX_NAME = 255
MAX_SIZE = 1_000_000


def attach(actor: Actor, volume: Volume, target: Server, *, reason: str = "", key: str = "") -> Operation:
    require_right(actor, Kind.ATTACH, volume)
    managed.require_by_hand(volume, "attach")
    draft = _draft(Kind.ATTACH, f"Attach {volume} to {target}", volume, reason, target=target)
    return lifecycle.submit(actor, draft, key)


def detach(actor: Actor, volume: Volume, source: Server | None = None, *, reason: str = "", key: str = "") -> Operation:
    """Submit an operation that detaches the volume.

    With a `source`, a volume that another server holds by then is left alone.
    """
    require_right(actor, Kind.DETACH, volume)
    return lifecycle.submit(actor, draft_detach(volume, source, reason), key)


def draft_detach(volume: Volume, source: Server | None, reason: str) -> Operation:
    managed.require_by_hand(volume, "detach")
    _require_detachable(volume, source)
    title = f"Detach {volume}" + (f" from {source}" if source else "")
    return _draft(Kind.DETACH, title, volume, reason, source=source)


def move(
    actor: Actor, volume: Volume, target: Server, source: Server | None = None, *, reason: str = "", key: str = ""
) -> Operation:
    require_right(actor, Kind.MOVE, volume)
    return lifecycle.submit(actor, draft_move(volume, target, source, reason), key)


def draft_move(volume: Volume, target: Server, source: Server | None, reason: str) -> Operation:
    managed.require_by_hand(volume, "move")
    _require_detachable(volume, source, target)
    title = f"Move {volume}" + (f" from {source}" if source else "") + f" to {target}"
    return _draft(Kind.MOVE, title, volume, reason, source=source, target=target)


def create(
    actor: Actor,
    cloud: Cloud,
    name: str,
    size: int,
    *,
    volume_type: str = "",
    zone: str = "",
    reason: str = "",
    key: str = "",
) -> Operation:
    require_right(actor, Kind.CREATE, cloud)
    name, size, volume_type = valid_name(name), valid_size(size), clean(volume_type).strip()
    params = {"name": name, "size": size, "volume_type": volume_type, "zone": clean(zone).strip()}
    draft = Operation(kind=Kind.CREATE, title=f"Create {name} ({size} GB)", cloud=cloud, reason=reason, params=params)

    def obstacle() -> str:
        if cloud.volumes.filter(name__iexact=name, gone_at=None).exists():  # a repeat, which makes nothing
            return ""
        return quotas.why_no_room(cloud, quotas.for_volume(cloud, size, volume_type))

    return submit_unless(obstacle, actor, draft, key)


def extend(actor: Actor, volume: Volume, size: int, *, reason: str = "", key: str = "") -> Operation:
    """Submit an operation that grows the volume to `size` GB. It succeeds if the volume has that size already."""
    require_right(actor, Kind.EXTEND, volume)
    draft = _draft(Kind.EXTEND, f"Extend {volume} to {valid_size(size):,} GB", volume, reason, size=size)

    def obstacle() -> str:
        demand = quotas.for_extension(volume.size, size, volume.volume_type)
        return previews.why_not_extend(volume, size) or quotas.why_no_room(volume.cloud, demand)

    return submit_unless(obstacle, actor, draft, key)


def delete(actor: Actor, volume: Volume, confirm: str, *, reason: str = "", key: str = "") -> Operation:
    """Submit an operation that deletes the volume. `confirm` must be the volume's name, or its id if it has none."""
    require_right(actor, Kind.DELETE, volume)
    if confirm.strip() != str(volume).strip():
        raise Refused(f"To delete this volume, confirm with its {'name' if volume.name else 'id'}: {volume}")
    draft = _draft(Kind.DELETE, f"Delete {volume}", volume, reason, confirmed_name=str(volume))
    return submit_unless(lambda: "" if volume.gone_at else previews.why_kept(volume), actor, draft, key)


def protect(actor: Actor, volume: Volume, *, reason: str = "") -> str:
    """Keep a volume from being deleted through Moorage, and say so. A delete that has sent nothing yet is cancelled."""
    require(actor, Role.OPERATOR, volume)
    with audit.acting(actor):
        said = _set_protection(actor, volume, True, reason)
        # Ending it takes its lease, without which it cannot record a request, and so sends none.
        for doomed in lifecycle.unfinished().filter(volume=volume, kind=Kind.DELETE):
            if not doomed.cancellable:
                raise Conflict(f"It is too late: operation {doomed.pk} has already asked the cloud to delete {volume}.")
            result = f"Cancelled, since {actor.name} protected the volume. Nothing was changed."
            lifecycle.finish(doomed, Operation.State.CANCELLED, result=result)
            audit.record(actor, "cancel operation", doomed, result)
            said += f" Operation {doomed.pk}, which was to delete it, is cancelled."
    return said


def unprotect(actor: Actor, volume: Volume, *, reason: str = "") -> str:
    require(actor, Role.OPERATOR, volume)
    with audit.acting(actor):
        return _set_protection(actor, volume, False, reason)


def protection_entry(volume: Volume) -> AuditEntry | None:
    """Who protected a volume, when and why. None if it is not protected."""
    entries = AuditEntry.objects.filter(kind=volume.KIND, object_id=volume.pk, action="protect volume")
    return entries.order_by("pk").last() if volume.protected else None


def submit_unless(obstacle: Callable[[], str], actor: Actor, draft: Operation, key: str) -> Operation:
    """Submit a request, or refuse it with what `obstacle` says of its rows as they are now.

    A repeat of an earlier request is not judged again, since the first may be what now stands in its way.
    """
    procedure = all_procedures()[draft.kind]
    require(actor, procedure.role, draft)
    with audit.acting(actor):
        if not (lifecycle.replayed(actor, key) or claims.rival(procedure.holds(draft))):
            for row in filter(None, (draft.volume, draft.snapshot, draft.cloud)):
                _reload(row)
            if reason := obstacle():
                raise Conflict(reason)
        return lifecycle.submit(actor, draft, key)


def valid_name(name: str, noun: str = "volume") -> str:
    name = name.strip()
    if not name or len(name) > MAX_NAME or not name.isprintable():
        raise Refused(f"A {noun}'s name must be 1 to {MAX_NAME} printable characters.")
    return name


def valid_size(size: int) -> int:
    if not 1 <= size <= MAX_SIZE:
        raise Refused(f"A volume's size must be from 1 to {MAX_SIZE:,} GB.")
    return size


def _set_protection(actor: Actor, volume: Volume, protected: bool, reason: str) -> str:
    _reload(volume)
    if volume.gone_at:
        raise Conflict(f"{volume} no longer exists.")
    if not changes.update(volume, protected=protected):
        return f"{volume} {'is protected already' if protected else 'was not protected'}."
    detail = clean(reason.strip(), lifecycle.MAX_TEXT)
    audit.record(actor, "protect volume" if protected else "unprotect volume", volume, detail)
    return (
        f"{volume} is protected: it cannot be deleted through Moorage."
        if protected
        else f"{volume} is no longer protected."
    )


def _reload(row: Tracked) -> None:
    try:
        row.refresh_from_db()
    except ObjectDoesNotExist:
        raise Conflict(f"{row} has just been removed.") from None


def _require_detachable(volume: Volume, source: Server | None, target: Server | None = None) -> None:
    location = locate(volume)
    if volume.multiattach and location.places and source is None:
        raise Refused(f"{volume} is a multiattach volume, so name the server to take it from: {location.names}.")
    for place in location.places:
        if place.root and place.server != target and source in (None, place.server):
            raise Conflict(f"{volume} is the root disk of {place.name}, and cannot be detached.")


def _draft(
    kind: str,
    title: str,
    volume: Volume,
    reason: str,
    source: Server | None = None,
    target: Server | None = None,
    **params: Any,
) -> Operation:
    for server in filter(None, (source, target)):
        if server.cloud_id != volume.cloud_id:
            raise Refused(f"{server} is in cloud {server.cloud}, and {volume} in {volume.cloud}.")
    params |= {
        "volume_id": volume.volume_id,
        "source_id": source.server_id if source else "",
        "target_id": target.server_id if target else "",
    }
    concerned = source or target
    return Operation(
        kind=kind,
        title=title,
        reason=reason,
        params=params,
        cloud_id=volume.cloud_id,
        volume=volume,
        source=source,
        target=target,
        node=Node.objects.filter(server=concerned).first() if concerned else None,
    )
