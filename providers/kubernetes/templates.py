"""A workload's pod template: what one pod asks for, and where it may run."""

from collections.abc import Mapping

from msgspec import Struct, field

from providers.kubernetes.pod_status import requests_of
from providers.kubernetes.pod_wire import Container, Pod, PodSpec
from providers.kubernetes.selectors import NODE_NAME, NodeSelector, Requirement, Selector, equalities, matches
from providers.kubernetes.wire import Meta, Wire

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class Placement(Struct, frozen=True, omit_defaults=True):
    """The rules that bind the scheduler. Mere preferences are left out."""

    node_terms: tuple[tuple[Requirement, ...], ...] = ()
    """A node must meet any one of them, if there are any."""
    tolerations: tuple[tuple[str, str, str, str], ...] = ()
    apart_by: tuple[str, ...] = ()
    """The node labels of which no two of its pods may share a value."""
    other_rules: tuple[str, ...] = ()


class _NodeAffinity(Wire, frozen=True):
    required: NodeSelector | None = field(default=None, name=_REQUIRED)


class _PodTerm(Wire, frozen=True):
    topology_key: str = ""
    label_selector: Selector | None = None
    namespaces: tuple[str, ...] | None = None
    namespace_selector: Selector | None = None


class _PodAffinity(Wire, frozen=True):
    required: tuple[_PodTerm, ...] | None = field(default=None, name=_REQUIRED)


class _Affinity(Wire, frozen=True):
    node_affinity: _NodeAffinity = _NodeAffinity()
    pod_affinity: _PodAffinity = _PodAffinity()
    pod_anti_affinity: _PodAffinity = _PodAffinity()


class _Toleration(Wire, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""


class _Spread(Wire, frozen=True):
    topology_key: str = ""
    when_unsatisfiable: str = ""


class _Port(Wire, frozen=True):
    host_port: int = 0


class _Container(Container, frozen=True):
    ports: tuple[_Port, ...] | None = None


class TemplateSpec(PodSpec, frozen=True):
    containers: tuple[_Container, ...] | None = None
    host_network: bool = False
    node_selector: dict[str, str] | None = None
    affinity: _Affinity = _Affinity()
    tolerations: tuple[_Toleration, ...] | None = None
    topology_spread_constraints: tuple[_Spread, ...] | None = None

    def requests(self) -> tuple[float, float]:
        """CPUs and MiB."""
        return requests_of(Pod(Meta(), self)).in_units()[:2]

    def claim_names(self) -> list[str]:
        return [claim.claim_name for volume in self.volumes or () if (claim := volume.persistent_volume_claim)]


class Template(Wire, frozen=True):
    metadata: Meta = Meta()
    spec: TemplateSpec = TemplateSpec()


def placement_of(spec: TemplateSpec, labels: Mapping[str, str]) -> Placement:
    affinity = spec.affinity
    always = equalities((spec.node_selector or {}) | ({NODE_NAME: spec.node_name} if spec.node_name else {}))
    choices = affinity.node_affinity.required.terms() if affinity.node_affinity.required else ()
    apart = [term for term in affinity.pod_anti_affinity.required or () if _is_about_itself(term, labels)]
    shunned = [term for term in affinity.pod_anti_affinity.required or () if term not in apart]
    spread = [each for each in spec.topology_spread_constraints or () if each.when_unsatisfiable == "DoNotSchedule"]
    ports = [port for container in spec.containers or () for port in container.ports or ()]
    return Placement(
        node_terms=tuple(always + term for term in choices) or ((always,) if always else ()),
        tolerations=tuple((each.key, each.operator, each.value, each.effect) for each in spec.tolerations or ()),
        apart_by=tuple(term.topology_key for term in apart),
        other_rules=(
            *(f"pod affinity by {term.topology_key}" for term in affinity.pod_affinity.required or ()),
            *(f"pod anti-affinity by {term.topology_key}" for term in shunned),
            *(f"an even spread by {each.topology_key}" for each in spread),
            *["the host ports"] * any(port.host_port or spec.host_network for port in ports),
        ),
    )


def _is_about_itself(term: _PodTerm, labels: Mapping[str, str]) -> bool:
    if term.label_selector is None or term.namespaces or term.namespace_selector is not None:
        return False
    return matches(term.label_selector.requirements(), labels)
