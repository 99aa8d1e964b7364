"""Lists a kind of object in pages, and then watches it."""

import functools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
from msgspec import Raw, field

from providers.kubernetes.client import KubernetesClient, Stream
from providers.kubernetes.errors import Uncertain, error_of
from providers.kubernetes.wire import Identity, Object, Wire
from providers.text import clean

W = TypeVar("W", bound=Object)
T = TypeVar("T")

PAGE_SIZE = 500
WATCH_SECONDS = 30
"""The server ends each watch after this long, so one that has died in silence is soon noticed."""
SILENCE_SECONDS = WATCH_SECONDS + 15
_MALFORMED = (ValueError, RecursionError)


@dataclass(frozen=True)
class Resource(Generic[W]):
    path: str
    """Of its list across all namespaces, such as /apis/apps/v1/deployments."""
    wire: type[W]

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class Page(NamedTuple, Generic[W]):
    version: int
    """The resource version of the whole list."""
    items: list[W]
    unreadable: list[str]
    """The keys of the objects that exist, but do not fit the struct."""


class Change(NamedTuple, Generic[W]):
    version: int
    item: W | None = None
    """None for a bookmark, which only says that nothing else has changed up to this version."""
    deleted: bool = False


class _ListMeta(Wire, frozen=True):
    resource_version: str
    next_page: str = field(default="", name="continue")


class _List(Wire, Generic[T], frozen=True):
    metadata: _ListMeta
    items: list[T] | None


class _Named(Wire, frozen=True):
    metadata: Identity


class _Event(Wire, frozen=True):
    type: str
    object: Raw


class _Version(Wire, frozen=True):
    git_version: str


def server_version(client: KubernetesClient) -> str:
    try:
        return clean(msgspec.json.decode(client.request("GET", "/version"), type=_Version).git_version)
    except _MALFORMED:
        raise Uncertain("the reply names no version; is this a Kubernetes API server?") from None


def pages(client: KubernetesClient, resource: Resource[W]) -> Iterator[Page[W]]:
    """One consistent list. `Expired` means that it took too long, and must be begun again."""
    token, body = "", client.request("GET", resource.path, query={"limit": PAGE_SIZE})
    with ThreadPoolExecutor(1) as ahead:
        while True:
            page, following = read_page(resource, body)
            if not following:
                yield page
                return
            if following == token:
                raise Uncertain(f"the API server gave the same page of {resource.name} twice")
            # The next page is fetched while the caller stores this one.
            token = following
            coming = ahead.submit(client.request, "GET", resource.path, query={"limit": PAGE_SIZE, "continue": token})
            yield page
            body = coming.result()


def read_page(resource: Resource[W], body: bytes) -> tuple[Page[W], str]:
    """A page, and the token of the next."""
    unreadable: list[str] = []
    try:
        try:
            found = _list_decoder(resource.wire).decode(body)
            items = found.items or []
        except msgspec.ValidationError:
            found, items = _list_decoder(Raw).decode(body), []
            for raw in found.items or ():
                try:
                    items.append(msgspec.json.decode(raw, type=resource.wire))
                except msgspec.ValidationError:
                    unreadable.append(clean(msgspec.json.decode(raw, type=_Named).metadata.key, 511))
    except _MALFORMED:
        raise Uncertain(f"the reply is not a list of {resource.name}; is this a Kubernetes API server?") from None
    return Page(version_number(found.metadata.resource_version), items, unreadable), found.metadata.next_page


def watch(client: KubernetesClient, resource: Resource[Any], version: int) -> Stream:
    """The changes after a version. Give each of its lines to `read_change`."""
    query = {"watch": "true", "resourceVersion": str(version), "allowWatchBookmarks": "true"}
    return client.stream(resource.path, query={**query, "timeoutSeconds": WATCH_SECONDS}, read_timeout=SILENCE_SECONDS)


def read_change(resource: Resource[W], line: bytes) -> Change[W]:
    """Raises the error that an ERROR event stands for: `Expired` if the version is too old."""
    try:
        event = msgspec.json.decode(line, type=_Event)
        if event.type == "ERROR":
            raise error_of(bytes(event.object))
        if event.type == "BOOKMARK":
            return Change(version_number(msgspec.json.decode(event.object, type=_Named).metadata.resource_version))
        item = msgspec.json.decode(event.object, type=resource.wire)
    except _MALFORMED:
        raise Uncertain(f"a change to the {resource.name} could not be read") from None
    return Change(version_number(item.metadata.resource_version), item, event.type == "DELETED")


def version_number(text: str) -> int:
    """Within one kind, a later change has a higher number."""
    if not (text.isdecimal() and len(text) < 19):
        raise Uncertain("the API server gave a resource version that is not a number")
    return int(text)


@functools.cache
def _list_decoder(item: Any) -> "msgspec.json.Decoder[_List[Any]]":
    return msgspec.json.Decoder(_List[item])
