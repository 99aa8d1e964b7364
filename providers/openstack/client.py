"""Servers, volumes and snapshots on Nova and Cinder. Every method may raise a CloudError; no write is ever repeated."""

import contextlib
import json
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote

from providers.openstack import catalog, parse
from providers.openstack.errors import CloudRefused, LoginRefused, NotFound, OutcomeUnknown, Unreachable
from providers.openstack.records import Accepted, Attachment, Flavor, InstanceAction, Quota, Server, Snapshot, Volume

if TYPE_CHECKING:
    from providers.openstack.session import Reply, Session

PAGE_SIZE = 1000
MAX_ITEMS = 200_000
LISTING_ATTEMPTS = 3
# The first Nova API that answers for a server in a down cell. It includes multiattach and action events.
NOVA_MINOR_VERSION = 69
# The first Cinder API that extends a volume while it is attached.
_ONLINE_EXTEND_MINOR_VERSION = 42


def segment(identifier: str) -> str:
    """Quote an id for use as one step of a URL's path. An empty one, or one of dots alone, is refused."""
    if not identifier.strip("."):
        raise CloudRefused("an id cannot be empty")
    return quote(identifier, safe="")


def _links_onward(reply: "Reply", key: str) -> bool:
    return any(link.get("rel") == "next" for link in parse.mappings(reply.body.get(f"{key}_links")))


def _promises_more(reply: "Reply", key: str) -> bool:
    """Whether a page that only repeats itself may hide more. Some of Rackspace's lists are not paged, and whole."""
    return key == "servers" or _links_onward(reply, key) or len(reply.many(key)) >= PAGE_SIZE


class CloudClient:
    dialect = "openstack"
    compute = catalog.Service("Nova", ("compute",), "v2.1", ("compute", "2"))
    storage = catalog.Service(
        "Cinder", ("block-storage", "volumev3", "volumev2", "volume"), "v3", ("block_storage", "3")
    )
    balancing = catalog.Service("Octavia", ("load-balancer",), "v2", ("load_balancer", "2"))
    max_volumes_per_server = 25
    """Besides the root disk. Nova does not publish its limit; 26 disks is a common one."""
    name_key = "name"

    def __init__(self, session: "Session") -> None:
        self.session = session
        self._urls: dict[catalog.Service, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.session.close()

    @cached_property
    def region(self) -> str:
        """The region in use, as the catalog spells it."""
        wanted = self.session.settings.region
        return catalog.choose_region(self.session.endpoints(), self.compute, wanted, self._default_region())

    @property
    def project_id(self) -> str:
        access = self.session.access()
        return parse.text(access.project_id) if access.project_scoped else ""

    def list_servers(self) -> list[Server]:
        """All servers, whatever their status. One that is missing is not gone until `get_server` says so."""
        listed = self.listing(self.compute, "/servers/detail", "servers", **self._server_paging())
        servers = {server.server_id: server for server in map(parse.server, listed)}
        if any(server.stub for server in servers.values()):
            # Stubs make a page longer than Nova's cap, and it then leaves out the link to the next one.
            paged = map(parse.server, self.listing(self.compute, "/servers/detail", "servers"))
            servers |= {server.server_id: server for server in paged}
        return list(servers.values())

    def _server_paging(self) -> dict[str, object]:
        """Any parameter, `limit` too, makes Nova skip a down cell's servers silently, rather than send stubs."""
        return {"limit": None} if self._nova_version() == f"2.{NOVA_MINOR_VERSION}" else {}

    def get_server(self, server_id: str) -> Server | None:
        """The server with this id. None only if Nova itself says that there is none, or that it is deleted."""
        raw = self.find(self.compute, f"/servers/{segment(server_id)}", "server")
        server = None if raw is None else parse.server(raw)
        return server if server and server.status != "DELETED" else None

    def list_flavors(self) -> list[Flavor]:
        return [parse.flavor(raw) for raw in self.listing(self.compute, "/flavors/detail", "flavors")]

    def with_flavors(self, servers: list[Server]) -> list[Server]:
        """Fill in name and size where the server has only its flavor's id, as before Nova 2.47."""
        wanted = {server.flavor.flavor_id for server in servers if server.flavor.cpus is None} - {""}
        known = self._flavors if wanted else {}
        for flavor_id in wanted - known.keys():  # a retired flavor is not listed, but may still answer
            with contextlib.suppress(CloudRefused):
                reply = self.call(self.compute, "GET", f"/flavors/{segment(flavor_id)}")
                known[flavor_id] = parse.flavor(reply.one("flavor"))
        return [replace(server, flavor=known.get(server.flavor.flavor_id, server.flavor)) for server in servers]

    @cached_property
    def _flavors(self) -> dict[str, Flavor]:
        try:
            return {flavor.flavor_id: flavor for flavor in self.list_flavors()}
        except CloudRefused:  # servers are worth having without
            return {}

    def stop_server(self, server_id: str) -> Accepted:
        reply = self.call(self.compute, "POST", f"/servers/{segment(server_id)}/action", json={"os-stop": None})
        return Accepted(reply.request_id)

    def list_attachments(self, server_id: str) -> list[Attachment]:
        """A server's attachments as Nova has them, even those only just asked for. NotFound if the server is gone."""
        reply = self.call(self.compute, "GET", f"/servers/{segment(server_id)}/os-volume_attachments")
        return [parse.attachment(raw, server_id) for raw in reply.many("volumeAttachments")]

    def attach(self, server_id: str, volume_id: str) -> Accepted:
        path, body = f"/servers/{segment(server_id)}/os-volume_attachments", {"volumeId": volume_id}
        reply = self.call(self.compute, "POST", path, json={"volumeAttachment": body})
        return Accepted(reply.request_id, parse.text(parse.mapping(reply.body.get("volumeAttachment")).get("device")))

    def detach(self, server_id: str, volume_id: str) -> Accepted:
        path = f"/servers/{segment(server_id)}/os-volume_attachments/{segment(volume_id)}"
        return Accepted(self.call(self.compute, "DELETE", path).request_id)

    def get_action(self, server_id: str, request_id: str) -> InstanceAction | None:
        """Nova's log entry for a request, which says what came of it. None if there is none that we may see."""
        try:
            path = f"/servers/{segment(server_id)}/os-instance-actions/{segment(request_id)}"
            return parse.instance_action(self.call(self.compute, "GET", path).one("instanceAction"))
        except CloudRefused:
            return None

    def list_actions(self, server_id: str) -> list[InstanceAction]:
        """A server's action log, newest first and without events. It holds the request id of a reply that was lost."""
        try:
            reply = self.call(self.compute, "GET", f"/servers/{segment(server_id)}/os-instance-actions")
        except CloudRefused:
            return []
        return [parse.instance_action(raw) for raw in reply.many("instanceActions")]

    def list_volumes(self) -> list[Volume]:
        return [parse.volume(raw) for raw in self.listing(self.storage, "/volumes/detail", "volumes")]

    def get_volume(self, volume_id: str) -> Volume | None:
        """The volume with this id. None only if Cinder itself says that there is no such volume."""
        raw = self.find(self.storage, f"/volumes/{segment(volume_id)}", "volume")
        return None if raw is None else parse.volume(raw)

    def find_volumes(self, key: str, value: str) -> list[Volume]:
        """The volumes with this metadata: the way to learn whether a create whose reply was lost took place."""
        found = self._narrowed_volumes(metadata=json.dumps({key: value}))
        return [volume for volume in found if (key, value) in volume.metadata]

    def volumes_named(self, name: str) -> list[Volume]:
        """The volumes with this name, ignoring upper and lower case unless Cinder's own database tells them apart."""
        return [volume for volume in self._narrowed_volumes(name=name) if volume.name.lower() == name.lower()]

    def _narrowed_volumes(self, **filters: str) -> list[Volume]:
        """List volumes with these filters. Check the result, since Cinder silently drops a filter it does not know."""
        if self._has_cinder_v1():
            return self.list_volumes()
        return [parse.volume(raw) for raw in self.listing(self.storage, "/volumes/detail", "volumes", **filters)]

    def list_volume_types(self) -> list[str]:
        listed = self.call(self.storage, "GET", "/types").many("volume_types")
        return sorted({parse.text(raw.get("name")) for raw in listed} - {""})

    def list_volume_zones(self) -> list[str]:
        """The zones in which Cinder can make a volume. They need not be Nova's."""
        listed = self.call(self.storage, "GET", "/os-availability-zone").many("availabilityZoneInfo")
        usable = [raw for raw in listed if parse.mapping(raw.get("zoneState")).get("available") is not False]
        return sorted({parse.text(raw.get("zoneName")) for raw in usable} - {""})

    def create_volume(
        self,
        name: str,
        size: int,
        *,
        volume_type: str = "",
        zone: str = "",
        metadata: Mapping[str, str] | None = None,
        snapshot_id: str = "",
    ) -> Volume:
        optional = {
            "volume_type": volume_type,
            "availability_zone": zone,
            "metadata": dict(metadata or {}),
            "snapshot_id": snapshot_id,
        }
        name_key = "display_name" if self._has_cinder_v1() else self.name_key
        body = {name_key: name, "size": size} | {key: value for key, value in optional.items() if value}
        return parse.volume(self.call(self.storage, "POST", "/volumes", json={"volume": body}).one("volume"))

    def delete_volume(self, volume_id: str) -> Accepted:
        return Accepted(self.call(self.storage, "DELETE", f"/volumes/{segment(volume_id)}").request_id)

    def extend_volume(self, volume_id: str, size: int, *, attached: bool = False) -> Accepted:
        """Ask for a new size in GB. Cinder refuses unless `attached` is as the volume is."""
        path, body = f"/volumes/{segment(volume_id)}/action", {"os-extend": {"new_size": size}}
        version = f"3.{_ONLINE_EXTEND_MINOR_VERSION}" if attached else None
        return Accepted(self.call(self.storage, "POST", path, json=body, microversion=version).request_id)

    def extends_attached_volumes(self) -> bool | None:
        """Whether Cinder's API is new enough for that, or None if it does not say. Its policy may still forbid it."""
        root = catalog.version_root(self.url(self.storage))
        if root.endswith(("/v1", "/v2")):
            return False
        for raw in self.session.call(self.storage, "GET", f"{root}/").many("versions"):
            if newest := re.fullmatch(r"3\.(\d+)", parse.text(raw.get("version"))):
                return int(newest[1]) >= _ONLINE_EXTEND_MINOR_VERSION
        return None

    def list_snapshots(self, volume_id: str = "") -> list[Snapshot]:
        """All snapshots, or those of one volume."""
        listed = self.listing(self.storage, "/snapshots/detail", "snapshots", volume_id=volume_id or None)
        return [snapshot for snapshot in map(parse.snapshot, listed) if volume_id in ("", snapshot.volume_id)]

    def get_snapshot(self, snapshot_id: str) -> Snapshot | None:
        """The snapshot with this id. None only if Cinder itself says that there is no such snapshot."""
        raw = self.find(self.storage, f"/snapshots/{segment(snapshot_id)}", "snapshot")
        return None if raw is None else parse.snapshot(raw)

    def create_snapshot(self, volume_id: str, name: str, description: str = "") -> Snapshot:
        """Take a snapshot, whether or not the volume is attached."""
        prefix = "display_" if self._has_cinder_v1() else ""
        body = {"volume_id": volume_id, f"{prefix}name": name, f"{prefix}description": description, "force": True}
        return parse.snapshot(self.call(self.storage, "POST", "/snapshots", json={"snapshot": body}).one("snapshot"))

    def delete_snapshot(self, snapshot_id: str) -> Accepted:
        return Accepted(self.call(self.storage, "DELETE", f"/snapshots/{segment(snapshot_id)}").request_id)

    def list_quotas(self) -> list[Quota]:
        """The project's quotas on volumes and snapshots. Where those are denied, its limits, which know no types."""
        # A Rackspace token may name no project, but the service's URL ends in it.
        project = self.project_id or self.url(self.storage).rpartition("/")[2]
        try:
            reply = self.call(self.storage, "GET", f"/os-quota-sets/{segment(project)}", params={"usage": "True"})
            if found := parse.quota_set(reply.one("quota_set")):
                return found
        except LoginRefused:
            raise
        except CloudRefused:
            pass
        limits = self.call(self.storage, "GET", "/limits").one("limits")
        return parse.absolute_limits(parse.mapping(limits.get("absolute")))

    def volume_messages(self, volume_id: str) -> list[str]:
        """Cinder's reasons for a volume's or a snapshot's failures, the newest first. Empty where it keeps none."""
        try:
            reply = self.call(self.storage, "GET", "/messages", params={"resource_uuid": volume_id}, microversion="3.5")
        except CloudRefused:
            return []
        ours = [raw for raw in reply.many("messages") if raw.get("resource_uuid") == volume_id]
        ours.sort(key=lambda raw: parse.text(raw.get("created_at")), reverse=True)
        return [parse.text(raw.get("user_message"), 1000) for raw in ours]

    def servers_concerned(self, volume_id: str) -> list[str]:
        """The ids of the servers that have the volume or are being given it. Empty before Cinder 3.27.

        The volume's own record leaves out an attachment that is still under way.
        """
        try:
            reply = self.call(self.storage, "GET", "/attachments", params={"volume_id": volume_id}, microversion="3.27")
        except CloudRefused:
            return []
        ours = [raw for raw in reply.many("attachments") if raw.get("volume_id") == volume_id]
        return [server_id for raw in ours if (server_id := parse.text(raw.get("instance")))]

    def url(self, service: catalog.Service) -> str:
        if service not in self._urls:
            self._urls[service] = catalog.choose_url(self.session.endpoints(), service, self.region)
        return self._urls[service]

    def call(self, service: catalog.Service, method: str, path: str, **options: Any) -> "Reply":
        url = self.url(service) + path
        if service is self.compute:
            options["microversion"] = self._nova_version() or None
        return self.session.call(service, method, url, **options)

    def find(self, service: catalog.Service, path: str, key: str) -> parse.Json | None:
        try:
            return self.call(service, "GET", path).one(key)
        except NotFound:
            return None

    def listing(self, service: catalog.Service, path: str, key: str, **filters: object) -> list[parse.Json]:
        """Every item of a list, from all its pages. It raises an error rather than return only some."""
        for _ in range(LISTING_ATTEMPTS):
            items: dict[str, parse.Json] = {}
            page: dict[str, object] | None = {}
            try:
                while page is not None:
                    params = {"limit": PAGE_SIZE, **filters, **page}
                    sent = {name: value for name, value in params.items() if value is not None}
                    reply = self.call(service, "GET", path, params=sent)
                    before, listed = len(items), [raw for raw in reply.many(key) if parse.text(raw.get("id"))]
                    items |= {parse.text(raw["id"]): raw for raw in listed}
                    if len(items) > MAX_ITEMS:
                        raise OutcomeUnknown(f"{service.title} lists more than {MAX_ITEMS:,} {key}")
                    if listed and len(items) == before and _promises_more(reply, key):
                        raise OutcomeUnknown(
                            f"{service.title} sends the same {key} again when asked for the next page, so there may "
                            f"be more than these {len(items):,}. A proxy in front of it may drop the query"
                        )
                    page = self._next_page(service, reply, key, page) if len(items) > before else None
                return list(items.values())
            except CloudRefused as error:
                # The item that marked our place was deleted between two pages.
                if not (page and error.status in (400, 404)):
                    raise
        raise OutcomeUnknown(f"{service.title} kept losing our place in the list of {key}")

    def _next_page(
        self, service: catalog.Service, reply: "Reply", key: str, page: dict[str, object]
    ) -> dict[str, object] | None:
        listed = reply.many(key)
        if service is self.storage and self._has_cinder_v1():  # it caps a page silently, and links none
            return {"offset": (parse.number(page.get("offset")) or 0) + len(listed)}
        # The link itself is built from the Host header, so behind a proxy it leads elsewhere.
        return {"marker": listed[-1].get("id")} if _links_onward(reply, key) else None

    def _has_cinder_v1(self) -> bool:
        return catalog.version_root(self.url(self.storage)).endswith("/v1")

    def _default_region(self) -> str:
        return ""

    def _nova_version(self) -> str:
        return self.session.remember("compute", self._ask_nova_version)

    def _ask_nova_version(self) -> str:
        root = catalog.version_root(self.url(self.compute))
        try:
            reply = self.session.call(self.compute, "GET", f"{root}/")
        except LoginRefused:
            raise
        except CloudRefused:
            return ""
        except OutcomeUnknown as error:
            raise Unreachable(str(error), error.status, error.request_id) from None
        newest = re.fullmatch(r"2\.(\d+)", parse.text(parse.mapping(reply.body.get("version")).get("version")))
        return f"2.{min(int(newest[1]), NOVA_MINOR_VERSION)}" if newest else ""
