"""Ingresses, the Services that they name, and the EndpointSlices that list those Services' pods."""

from collections.abc import Iterable

from msgspec import Struct

from providers.kubernetes.listing import Resource
from providers.kubernetes.wire import Identity, Object, Wire
from providers.text import clean

DEFAULT = "Default"
"""The `path_type` of an Ingress's default backend."""


class Rule(Struct, frozen=True, omit_defaults=True):
    """One host and path of an Ingress, and where it leads."""

    host: str = ""
    path: str = ""
    path_type: str = DEFAULT
    service: str = ""
    """Blank where it leads to some other resource."""
    port: int | str = ""
    """The Service's port, by number or by name."""

    def __str__(self) -> str:
        return "any other request" if self.path_type == DEFAULT else f"{self.host or '*'}{self.path}"

    @property
    def rank(self) -> int:
        """Of the rules that match a request, the highest takes it: by host, then by the path's length, then Exact."""
        if self.path_type == DEFAULT:
            return 0
        host = 1 if not self.host else 2 if self.host.startswith("*.") else 3
        return host * 100_000 + 2 * len(self.path.rstrip("/")) + (self.path_type == "Exact")

    def takes_host(self, host: str) -> bool:
        """A wildcard stands for exactly one label."""
        return self.host in ("", host, f"*.{host.partition('.')[2]}")

    def takes_path(self, path: str) -> bool:
        """What ImplementationSpecific means is up to the controller. Most take it as a plain prefix."""
        if self.path_type == "Exact":
            return path == self.path
        if self.path_type == "Prefix":
            return f"{path}/".startswith(f"{self.path.rstrip('/')}/")
        return path.startswith(self.path)


class Rules(Struct, frozen=True):
    ingress_class: str
    rules: tuple[Rule, ...]


class Ports(Struct, frozen=True):
    """Of a Service."""

    ports: tuple[tuple[str, int], ...]
    selector: dict[str, str]
    external_name: str


class Endpoint(Struct, frozen=True, array_like=True):
    address: str
    ready: bool
    terminating: bool
    pod: str
    """NAMESPACE/NAME. Blank for an address that is no pod's."""
    uid: str


class Endpoints(Struct, frozen=True):
    """Of one slice."""

    ports: dict[str, int]
    """The pods' ports, by the name of the Service's."""
    endpoints: tuple[Endpoint, ...]


class _Port(Wire, frozen=True):
    name: str = ""
    number: int = 0
    port: int | None = None


class _ServicePort(Wire, frozen=True):
    name: str = ""
    port: _Port = _Port()


class _Backend(Wire, frozen=True):
    service: _ServicePort = _ServicePort()

    def rule(self, host: str = "", path: str = "", path_type: str = DEFAULT) -> Rule:
        port = self.service.port
        return Rule(host, clean(path, 2000), path_type, self.service.name, port.name or port.number)


class _Path(Wire, frozen=True):
    path: str = ""
    path_type: str = "ImplementationSpecific"
    backend: _Backend = _Backend()


class _Http(Wire, frozen=True):
    paths: tuple[_Path, ...] | None = None


class _Host(Wire, frozen=True):
    host: str = ""
    http: _Http = _Http()


class _IngressSpec(Wire, frozen=True):
    ingress_class_name: str = ""
    default_backend: _Backend | None = None
    rules: tuple[_Host, ...] | None = None


class Ingress(Object, frozen=True):
    spec: _IngressSpec = _IngressSpec()

    def rules(self) -> Rules:
        spec = self.spec
        rules = [
            each.backend.rule(host.host, each.path or "/", each.path_type)
            for host in spec.rules or ()
            for each in host.http.paths or ()
        ]
        return Rules(
            spec.ingress_class_name, (*rules, *([spec.default_backend.rule()] if spec.default_backend else ()))
        )


class _ServiceSpec(Wire, frozen=True):
    ports: tuple[_Port, ...] | None = None
    selector: dict[str, str] | None = None
    external_name: str = ""


class Service(Object, frozen=True):
    spec: _ServiceSpec = _ServiceSpec()

    def ports(self) -> Ports:
        ports = tuple((each.name, each.port or 0) for each in self.spec.ports or ())
        return Ports(ports, self.spec.selector or {}, self.spec.external_name)


class _Conditions(Wire, frozen=True):
    ready: bool | None = None
    terminating: bool | None = None


class _Reference(Identity, frozen=True):
    kind: str = ""


class _Endpoint(Wire, frozen=True):
    addresses: tuple[str, ...] | None = None
    conditions: _Conditions = _Conditions()
    target_ref: _Reference = _Reference()


class Slice(Object, frozen=True):
    ports: tuple[_Port, ...] | None = None
    endpoints: tuple[_Endpoint, ...] | None = None

    @property
    def service(self) -> str:
        return (self.metadata.labels or {}).get("kubernetes.io/service-name", "")

    def listed(self) -> Endpoints:
        endpoints = [
            Endpoint(
                each.addresses[0],
                each.conditions.ready is not False,  # one that does not say counts as ready
                bool(each.conditions.terminating),
                each.target_ref.key if each.target_ref.kind == "Pod" else "",
                each.target_ref.uid,
            )
            for each in self.endpoints or ()
            if each.addresses
        ]
        return Endpoints({each.name: each.port for each in self.ports or () if each.port}, tuple(endpoints))


INGRESSES = Resource("/apis/networking.k8s.io/v1/ingresses", Ingress)
SERVICES = Resource("/api/v1/services", Service)
SLICES = Resource("/apis/discovery.k8s.io/v1/endpointslices", Slice)


def behind(port_name: str, slices: Iterable[Endpoints]) -> list[tuple[Endpoint, int]]:
    """What one port of a Service leads to, with the port there. Slices can repeat a pod, as for its two addresses."""
    found: dict[object, tuple[Endpoint, int]] = {}
    listed = [(each, part.ports[port_name]) for part in slices if port_name in part.ports for each in part.endpoints]
    for endpoint, port in sorted(listed, key=lambda pair: (not pair[0].ready, ":" in pair[0].address)):
        found.setdefault(endpoint.pod or endpoint.address, (endpoint, port))
    return sorted(found.values(), key=lambda pair: (pair[0].pod, pair[0].address))
