"""Deployments, StatefulSets, DaemonSets, Jobs and CronJobs, each read into one `Workload`."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from providers.kubernetes.listing import Resource
from providers.kubernetes.templates import Placement, Template, placement_of
from providers.kubernetes.wire import Count, Meta, Object, Wire, require_usable_time
from providers.text import clean

MINIMUM = "moorage.minimum"


class Workload(Struct, frozen=True, omit_defaults=True):
    kind: str
    wanted: int = 0
    is_job: bool = False
    paused: bool = False
    strategy: str = ""
    partition: int = 0
    deletes_claims: bool = False
    """Whether the claims of the pods that a scaling removes are deleted with them."""
    minimum: str | None = None
    """As its label or annotation has it."""
    cpus: float = 0
    mem: float = 0
    """In MiB, for one pod."""
    pod_labels: dict[str, str] = {}
    claims: tuple[str, ...] = ()
    """Those that its pods would mount. A final `*` stands for the number of a StatefulSet's pod."""
    placement: Placement = Placement()
    rolling: str = ""
    """While pods are being replaced: a name for that change."""
    progressed_at: datetime | None = None
    """When that last got further, where Kubernetes says."""
    incomplete_since: datetime | None = None
    """When it was created, if it lacks pods and only we can tell a first start from a fault."""
    stalled: str = ""
    """Why Kubernetes has given the change up."""
    refusal: str = ""
    """Why its pods cannot be created."""


class _Rolling(Wire, frozen=True):
    partition: Count = 0


class _Strategy(Wire, frozen=True):
    type: str = "RollingUpdate"
    rolling_update: _Rolling | None = None


class _Retention(Wire, frozen=True):
    when_scaled: str = ""


class _ClaimTemplate(Wire, frozen=True):
    metadata: Meta = Meta()


class _Spec(Wire, frozen=True):
    replicas: Count = 1
    paused: bool = False
    suspend: bool = False
    strategy: _Strategy = _Strategy()
    update_strategy: _Strategy = _Strategy()
    volume_claim_templates: tuple[_ClaimTemplate, ...] | None = None
    persistent_volume_claim_retention_policy: _Retention = _Retention()
    template: Template = Template()


class _Condition(Wire, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_update_time: datetime | None = None

    def __post_init__(self) -> None:
        require_usable_time(self.last_update_time)


class _Status(Wire, frozen=True):
    """The counts of all kinds. Kubernetes leaves out one that is 0."""

    observed_generation: int = 0
    replicas: Count = 0
    updated_replicas: Count = 0
    available_replicas: Count = 0
    current_revision: str = ""
    update_revision: str = ""
    desired_number_scheduled: Count = 0
    current_number_scheduled: Count = 0
    updated_number_scheduled: Count = 0
    number_available: Count = 0
    conditions: tuple[_Condition, ...] | None = None

    def condition(self, kind: str) -> _Condition:
        return next((each for each in self.conditions or () if each.type == kind), _Condition())


class Deployment(Object, frozen=True):
    spec: _Spec = _Spec()
    status: _Status = _Status()

    def workload(self) -> Workload:
        spec, status = self.spec, self.status
        progress, failure = status.condition("Progressing"), status.condition("ReplicaFailure")
        stalled = progress.reason == "ProgressDeadlineExceeded"
        # Once a rollout is done its condition stays, so a pod that is lost later is no deployment.
        begun = progress.reason not in ("", "NewReplicaSetAvailable") or not status.observed_generation
        rolling = (begun or status.replicas > status.updated_replicas) and not (stalled or spec.paused)
        return _workload(
            "Deployment",
            self.metadata,
            spec.template,
            wanted=spec.replicas,
            paused=spec.paused,
            strategy=spec.strategy.type,
            rolling="rollout" if rolling else "",
            progressed_at=progress.last_update_time if rolling and begun else None,
            stalled=clean(progress.message or progress.reason, 500) if stalled and not spec.paused else "",
            refusal=clean(failure.message, 500) if failure.status == "True" else "",
        )


class StatefulSet(Object, frozen=True):
    spec: _Spec = _Spec()
    status: _Status = _Status()

    def workload(self) -> Workload:
        spec, status, strategy = self.spec, self.status, self.spec.update_strategy
        held_back = strategy.rolling_update.partition if strategy.rolling_update else 0
        retention = spec.persistent_volume_claim_retention_policy
        # With a partition the two revisions differ for good.
        unfinished = not held_back or status.updated_replicas < spec.replicas - held_back
        rolling = strategy.type == "RollingUpdate" and status.current_revision != status.update_revision and unfinished
        return _workload(
            "StatefulSet",
            self.metadata,
            spec.template,
            wanted=spec.replicas,
            strategy=strategy.type,
            claims=tuple(f"{each.metadata.name}-{self.metadata.name}-*" for each in spec.volume_claim_templates or ()),
            partition=held_back,
            deletes_claims=bool(spec.volume_claim_templates) and retention.when_scaled == "Delete",
            rolling=f"{clean(status.update_revision, 200)}, {status.updated_replicas} updated" if rolling else "",
            incomplete_since=self.metadata.creation_timestamp if status.available_replicas < spec.replicas else None,
        )


class DaemonSet(Object, frozen=True):
    spec: _Spec = _Spec()
    status: _Status = _Status()

    def workload(self) -> Workload:
        status, strategy = self.status, self.spec.update_strategy.type
        rolling = strategy == "RollingUpdate" and status.updated_number_scheduled < status.current_number_scheduled
        lacking = not status.observed_generation or status.number_available < status.desired_number_scheduled
        return _workload(
            "DaemonSet",
            self.metadata,
            self.spec.template,
            wanted=status.desired_number_scheduled,
            strategy=strategy,
            rolling=f"generation {self.metadata.generation}, {status.updated_number_scheduled} updated" * rolling,
            incomplete_since=self.metadata.creation_timestamp if lacking else None,
        )


class Job(Object, frozen=True):
    spec: _Spec = _Spec()

    def workload(self) -> Workload | None:
        """None for a CronJob's, which is only one of its runs."""
        if (owner := self.metadata.controller) and owner.kind == "CronJob":
            return None
        return _workload("Job", self.metadata, self.spec.template, is_job=True, paused=self.spec.suspend)


class _JobTemplate(Wire, frozen=True):
    spec: _Spec = _Spec()


class _CronSpec(Wire, frozen=True):
    suspend: bool = False
    job_template: _JobTemplate = _JobTemplate()


class CronJob(Object, frozen=True):
    spec: _CronSpec = _CronSpec()

    def workload(self) -> Workload:
        template = self.spec.job_template.spec.template
        return _workload("CronJob", self.metadata, template, is_job=True, paused=self.spec.suspend)


DEPLOYMENTS = Resource("/apis/apps/v1/deployments", Deployment)
STATEFULSETS = Resource("/apis/apps/v1/statefulsets", StatefulSet)
DAEMONSETS = Resource("/apis/apps/v1/daemonsets", DaemonSet)
JOBS = Resource("/apis/batch/v1/jobs", Job)
CRONJOBS = Resource("/apis/batch/v1/cronjobs", CronJob)


def _workload(kind: str, own: Meta, template: Template, claims: tuple[str, ...] = (), **values: Any) -> Workload:
    labels = template.metadata.labels or {}
    cpus, mem = template.spec.requests()
    placement = placement_of(template.spec, labels)
    minimum = next((clean(each) for each in (*_minimums(own), *_minimums(template.metadata)) if each is not None), None)
    values["claims"] = tuple(clean(name) for name in (*template.spec.claim_names(), *claims))
    return Workload(kind, minimum=minimum, cpus=cpus, mem=mem, pod_labels=labels, placement=placement, **values)


def _minimums(meta: Meta) -> tuple[str | None, str | None]:
    return (meta.labels or {}).get(MINIMUM), meta.annotations.minimum if meta.annotations else None
