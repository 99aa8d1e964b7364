"""Stores Ingresses, Services and EndpointSlices. `console.routes.ingresses` makes routes of them."""

from collections.abc import Callable, Sequence
from typing import Any

from console.mirror.kubernetes import listed
from console.mirror.kubernetes.kind import Gone, Kind
from console.models.clusters import Cluster
from console.models.kubernetes_objects import Outdated
from providers.kubernetes import ingresses
from providers.kubernetes.listing import Resource, W


def _kind(resource: Resource[W], what: Outdated.What, read: Callable[[W], tuple[str, object]]) -> Kind[W]:
    def store(cluster: Cluster, items: Sequence[W], gone: Sequence[Gone[Any]]) -> None:
        found = [(item, *read(item)) for item in items]
        listed.note_outdated(cluster, what, listed.write_ingredients(cluster, resource.name, found, gone))

    return Kind(resource, store)


INGRESSES = _kind(ingresses.INGRESSES, Outdated.What.INGRESS, lambda item: (item.metadata.name, item.rules()))
SERVICES = _kind(ingresses.SERVICES, Outdated.What.SERVICE, lambda item: (item.metadata.name, item.ports()))
SLICES = _kind(ingresses.SLICES, Outdated.What.SERVICE, lambda item: (item.service, item.listed()))
