"""Finds the one volume, snapshot or server that a person means, or refuses and lists the candidates."""

import difflib
from collections.abc import Callable, Sequence
from typing import TypeVar

from django.db.models import F, Q, QuerySet

from console.errors import NotFound, Refused
from console.kinds.belonging import sources_by_row, sources_of
from console.models.base import Tracked
from console.models.clouds import Cloud, Server, Volume
from console.models.clusters import Cluster
from console.models.nodes import DELETED_STATUSES, Node
from console.models.snapshots import Snapshot
from console.words import some_of
from providers.net.hostnames import as_address
from providers.text import clean

Row = TypeVar("Row", Server, Volume, Snapshot)
LISTED = 10
SHORTEST_ID_PART = 4
"""Fewer characters would match some id by chance, and a slip of the finger must not pick a disk."""


def find_cloud(name: str = "") -> Cloud:
    """The cloud of that name, or the only one."""
    clouds = list(Cloud.objects.order_by("name"))
    known = ", ".join(cloud.name for cloud in clouds)
    if not clouds:
        raise NotFound("There is no cloud yet. Add one with `moorage cloud add`.")
    if not name.strip() and len(clouds) > 1:
        raise Refused(f"Name the cloud: {known}.")
    for cloud in clouds:
        if name.strip().lower() in ("", cloud.name.lower()):
            return cloud
    raise NotFound(f"There is no cloud {clean(name, 80)!r}. Known: {known}.")


def find_volume(text: str, cloud: Cloud | None = None) -> Volume:
    """Find the one volume that a text names: by id, else by name, else by a part of an id."""
    text = clean(text).strip()
    volumes = Volume.objects.filter(gone_at=None).select_related("cloud")
    if cloud:
        volumes = volumes.filter(cloud=cloud)
    ways = [Q(volume_id__iexact=text), Q(name=text), Q(name__iexact=text)]
    if len(text) >= SHORTEST_ID_PART:
        ways.append(Q(volume_id__icontains=text))
    return _only("volume", text, volumes, ways, lambda one: f"{one} ({one.volume_id}, {one.cloud})", "volume_id")


def find_snapshot(
    text: str, cloud: Cloud | None = None, volume: Volume | None = None, *, or_gone: bool = False
) -> Snapshot:
    """Find the one snapshot that a text names, as `find_volume` does a volume.

    With `or_gone`, one that is gone will do, by its whole id or name, so that a delete can be repeated.
    """
    text = clean(text).strip()
    snapshots = Snapshot.objects.filter(Q(cloud=cloud) if cloud else Q(), Q(volume=volume) if volume else Q())
    snapshots = snapshots.select_related("cloud", "volume")
    if text and or_gone:
        named = snapshots.filter(Q(snapshot_id__iexact=text) | Q(name=text))
        if (newest := named.order_by(F("gone_at").desc(nulls_first=True)).first()) and newest.gone_at:
            return newest
    ways = [Q(snapshot_id__iexact=text), Q(name=text), Q(name__iexact=text)]
    if len(text) >= SHORTEST_ID_PART:
        ways.append(Q(snapshot_id__icontains=text))

    def describe(one: Snapshot) -> str:
        return f"{one} ({one.snapshot_id}, of {one.volume or one.volume_ref}, {one.cloud})"

    return _only("snapshot", text, snapshots.filter(gone_at=None), ways, describe, "snapshot_id")


def find_target(text: str, volume: Volume) -> Server:
    """As `find_server`, for where an evacuated volume goes. Another cluster's node yields to a namesake in its own."""
    return find_server(text, volume.cloud, sources_of(Volume, [volume.pk]).clusters)


def find_server(text: str, cloud: Cloud, clusters: Sequence[str] = ()) -> Server:
    """Find the one server that a text names: by id, else by the name or address of the server or of its node.

    The nodes of other `clusters` count only if nothing else has the name.
    """
    text = clean(text).strip()
    servers = Server.objects.filter(cloud=cloud, gone_at=None)
    of_node = Q(node__gone_at=None, node__match_doubt="") & (Q(node__name=text.lower()) | Q(node__address=text))
    known_as = Q(name__iexact=text) | of_node | Q(pk__in=_with_address(servers, text))
    living = Q(not_found=False) & ~Q(status__in=DELETED_STATUSES)
    near = Q(node=None) | Q(node__cluster__name__in=clusters) if clusters else Q()
    ways = [Q(server_id__iexact=text), known_as & living & near, known_as & living, known_as]
    if text and not servers.filter(ways[0] | known_as).exists():
        node = Node.objects.filter(name=text.lower(), gone_at=None).select_related("server__cloud").first()
        if node and node.server and node.match_doubt:
            raise Refused(
                f"Node {node} may not be the server {node.server}. {node.match_doubt} Name the server instead."
            )
        if node and node.server and node.server.cloud != cloud:
            raise Refused(f"Node {node} is in cloud {node.server.cloud}, and the volume in {cloud}.")
        if node:
            raise Refused(f"Node {node} is not matched to a server in cloud {cloud}. Name the server instead.")
    return _only("server or node", text, servers, ways, lambda one: f"{one} ({one.server_id})", "server_id")


def find_holder(text: str, cloud: Cloud) -> Server:
    """As `find_server`, for a server to take a volume from. One that is gone will do if no living one matches."""
    try:
        return find_server(text, cloud)
    except Refused:
        text = clean(text).strip()
        known_as = Q(server_id__iexact=text) | Q(name__iexact=text) | Q(node__name=text.lower()) | Q(address=text)
        newest = cloud.servers.filter(known_as).order_by(F("gone_at").desc(nulls_first=True)).first()
        if text and newest and newest.gone_at:
            return newest
        raise


def find_volume_to_delete(text: str, cloud: Cloud | None = None) -> Volume:
    """As `find_volume`, but one that is gone will do, by its whole id or name, so that a delete can be repeated."""
    text = clean(text).strip()
    volumes = Volume.objects.filter(Q(volume_id__iexact=text) | Q(name=text), Q(cloud=cloud) if cloud else Q())
    newest = volumes.order_by(F("gone_at").desc(nulls_first=True)).first()
    return newest if text and newest and newest.gone_at else find_volume(text, cloud)


def _with_address(servers: QuerySet[Server], text: str) -> list[int]:
    if not (address := as_address(text)):
        return []
    return [pk for pk, addresses in servers.values_list("pk", "addresses") if address in addresses]


def _places(rows: Sequence[Tracked]) -> list[str]:
    """Such as " in west" for each row, where there are several clusters."""
    if not rows or Cluster.objects.count() < 2:
        return [""] * len(rows)
    sources = sources_by_row(type(rows[0]), [row.pk for row in rows])
    return [f" in {some_of(names)}" if (names := sources[row.pk].clusters) else "" for row in rows]


def _only(
    what: str, text: str, rows: QuerySet[Row], ways: Sequence[Q], describe: Callable[[Row], str], id_column: str
) -> Row:
    def listing(found: QuerySet[Row]) -> str:
        more = found.count() - LISTED
        listed: list[Row] = list(found.order_by("name", id_column)[:LISTED])
        shown = "; ".join(describe(row) + place for row, place in zip(listed, _places(listed), strict=True))
        return f"{shown}; and {more:,} more" if more > 0 else shown

    if not text:
        raise Refused(f"The {what}'s name is empty. Candidates: {listing(rows) or 'none'}.")
    for way in ways:
        found = list(rows.filter(way)[:2])
        if len(found) == 1:
            return found[0]
        if found:
            raise Refused(f"{text!r} matches more than one {what}: {listing(rows.filter(way))}. Use the id.")
    if not rows.exists():
        raise NotFound(f"No {what} matches {text!r}: the last sync found none at all. `moorage sync` looks again.")
    similar = difflib.get_close_matches(text, set(rows.values_list("name", flat=True)), LISTED)
    near = rows.filter(Q(name__in=similar) | Q(name__icontains=text) | Q(**{f"{id_column}__istartswith": text}))
    raise NotFound(f"No {what} matches {text!r}. Candidates: {listing(near) or listing(rows)}.")
