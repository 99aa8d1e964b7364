"""What limits and sets a workload's count: PodDisruptionBudgets and HorizontalPodAutoscalers."""

from msgspec import Struct

from providers.kubernetes.listing import Resource
from providers.kubernetes.selectors import Selector
from providers.kubernetes.wire import Count, Object, Wire


class _BudgetSpec(Wire, frozen=True):
    selector: Selector | None = None
    min_available: int | str = ""
    max_unavailable: int | str = ""
    unhealthy_pod_eviction_policy: str = ""


class _BudgetStatus(Wire, frozen=True):
    observed_generation: int = 0
    disruptions_allowed: Count = 0
    current_healthy: Count = 0
    desired_healthy: Count = 0
    expected_pods: Count = 0


class Budget(Object, frozen=True):
    spec: _BudgetSpec = _BudgetSpec()
    status: _BudgetStatus = _BudgetStatus()

    @property
    def allowed(self) -> int:
        """Kubernetes evicts nothing under a budget that its controller has not looked at since it changed."""
        is_current = self.status.observed_generation >= self.metadata.generation
        return max(self.status.disruptions_allowed, 0) if is_current else 0


class Scaling(Struct, frozen=True):
    name: str
    kind: str
    """Of the workload that it scales."""
    least: int
    most: int


class _Target(Wire, frozen=True):
    kind: str = ""
    name: str = ""


class _AutoscalerSpec(Wire, frozen=True):
    scale_target_ref: _Target = _Target()
    min_replicas: Count = 1
    max_replicas: Count = 0


class Autoscaler(Object, frozen=True):
    spec: _AutoscalerSpec = _AutoscalerSpec()

    def scaling(self) -> Scaling:
        spec = self.spec
        return Scaling(self.metadata.name, spec.scale_target_ref.kind, spec.min_replicas, spec.max_replicas)


BUDGETS = Resource("/apis/policy/v1/poddisruptionbudgets", Budget)
AUTOSCALERS = Resource("/apis/autoscaling/v2/horizontalpodautoscalers", Autoscaler)


def pods_kept(min_available: str, max_unavailable: str, expected: int) -> int:
    """How many of its pods a budget keeps ready. A percentage rounds up, whichever of the two it is."""
    limit = min_available or max_unavailable
    if not (digits := limit.removesuffix("%")).isdecimal() or len(digits) > 18:
        return 0
    count = -(-int(digits) * expected // 100) if limit.endswith("%") else int(digits)
    return count if min_available else max(expected - count, 0)
