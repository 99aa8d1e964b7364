"""Reads how far one workload has got, and asks for another count or a restart.

Each write names the uid and the version that were read. So it overwrites nobody's change, and cannot land late.
"""

from dataclasses import dataclass
from urllib.parse import quote

import msgspec

from providers.kubernetes.client import MERGE_PATCH, KubernetesClient
from providers.kubernetes.errors import Uncertain
from providers.text import clean

PLURALS = {"Deployment": "deployments", "StatefulSet": "statefulsets", "DaemonSet": "daemonsets"}
_RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"


@dataclass(frozen=True)
class Progress:
    kind: str
    path: str
    uid: str
    version: str
    generation: int
    is_observed: bool
    """Whether its controller has seen this generation. Until then the counts tell of an earlier one."""
    is_deleted: bool
    wanted: int
    pods: int
    updated: int
    available: int
    has_one_revision: bool
    paused: bool
    strategy: str
    partition: int
    deletes_claims: bool
    """Whether the claims of the pods that a scaling removes are deleted with them."""
    restarted_at: str
    gave_up_at: str
    """When a Deployment passed its progress deadline, if that is its present condition."""
    trouble: str
    """Why its pods cannot be created, such as a quota."""

    @property
    def to_update(self) -> int:
        """How many of its pods its controller will bring to the newest template by itself."""
        return 0 if self.paused or self.strategy == "OnDelete" else max(self.wanted - self.partition, 0)

    @property
    def is_done(self) -> bool:
        is_updated = self.updated >= self.to_update and (self.has_one_revision or self.to_update < self.wanted)
        return self.is_observed and self.pods == self.available == self.wanted and (is_updated or not self.wanted)


class _Metadata(msgspec.Struct, rename="camel"):
    uid: str
    resource_version: str
    generation: int = 0
    deletion_timestamp: str | None = None


class _Annotations(msgspec.Struct):
    restarted_at: str = msgspec.field(default="", name=_RESTARTED_AT)


class _TemplateMetadata(msgspec.Struct):
    annotations: _Annotations | None = None


class _Template(msgspec.Struct):
    metadata: _TemplateMetadata = msgspec.field(default_factory=_TemplateMetadata)


class _Rolling(msgspec.Struct):
    partition: int = 0


class _Strategy(msgspec.Struct, rename="camel"):
    type: str = "RollingUpdate"
    rolling_update: _Rolling | None = None


class _Retention(msgspec.Struct, rename="camel"):
    when_scaled: str = ""


class _Spec(msgspec.Struct, rename="camel"):
    template: _Template
    replicas: int = 1
    paused: bool = False
    strategy: _Strategy | None = None
    update_strategy: _Strategy | None = None
    volume_claim_templates: list[msgspec.Raw] | None = None
    persistent_volume_claim_retention_policy: _Retention | None = None


class _Condition(msgspec.Struct, rename="camel"):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_update_time: str | None = None


class _Status(msgspec.Struct, rename="camel"):
    observed_generation: int = 0
    replicas: int = 0
    updated_replicas: int = 0
    available_replicas: int = 0
    current_revision: str = ""
    update_revision: str = ""
    desired_number_scheduled: int = 0
    current_number_scheduled: int = 0
    updated_number_scheduled: int = 0
    number_available: int = 0
    conditions: list[_Condition] | None = None


class _Workload(msgspec.Struct):
    metadata: _Metadata
    spec: _Spec
    status: _Status = msgspec.field(default_factory=_Status)


def read_progress(client: KubernetesClient, kind: str, namespace: str, name: str) -> Progress:
    path = f"/apis/apps/v1/namespaces/{quote(namespace, safe='')}/{PLURALS[kind]}/{quote(name, safe='')}"
    return parse_progress(client.request("GET", path), kind, path)


def parse_progress(body: bytes, kind: str, path: str = "") -> Progress:
    try:
        found = msgspec.json.decode(body, type=_Workload)
    except (ValueError, RecursionError):
        raise Uncertain(f"the API server's reply is not a {kind}") from None
    meta, spec, status, is_daemon = found.metadata, found.spec, found.status, kind == "DaemonSet"
    strategy, conditions = spec.strategy or spec.update_strategy or _Strategy(), status.conditions or []
    retention = spec.persistent_volume_claim_retention_policy or _Retention()
    late = (each.last_update_time or "once" for each in conditions if each.reason == "ProgressDeadlineExceeded")
    failures = (each.message for each in conditions if (each.type, each.status) == ("ReplicaFailure", "True"))
    return Progress(
        kind=kind,
        path=path,
        uid=meta.uid,
        version=meta.resource_version,
        generation=meta.generation,
        is_observed=status.observed_generation >= meta.generation,
        is_deleted=meta.deletion_timestamp is not None,
        wanted=status.desired_number_scheduled if is_daemon else spec.replicas,
        pods=status.current_number_scheduled if is_daemon else status.replicas,
        updated=status.updated_number_scheduled if is_daemon else status.updated_replicas,
        available=status.number_available if is_daemon else status.available_replicas,
        has_one_revision=status.current_revision == status.update_revision,
        paused=spec.paused,
        strategy=clean(strategy.type, 32),
        partition=(strategy.rolling_update or _Rolling()).partition,
        deletes_claims=bool(spec.volume_claim_templates) and retention.when_scaled == "Delete",
        restarted_at=clean((spec.template.metadata.annotations or _Annotations()).restarted_at),
        gave_up_at=clean(next(late, "")),
        trouble=" ".join(clean(next(failures, ""), 500).split()).rstrip("."),
    )


def scale(client: KubernetesClient, seen: Progress, count: int) -> None:
    """Raises `Conflict` if the workload has changed in any way since it was seen."""
    _patch(client, f"{seen.path}/scale", seen, {"replicas": count})


def restart(client: KubernetesClient, seen: Progress, stamp: str) -> None:
    """The same stamp twice is one restart. It raises as `scale` does."""
    _patch(client, seen.path, seen, {"template": {"metadata": {"annotations": {_RESTARTED_AT: stamp}}}})


def _patch(client: KubernetesClient, path: str, seen: Progress, spec: object) -> None:
    body = {"metadata": {"uid": seen.uid, "resourceVersion": seen.version}, "spec": spec}
    client.request("PATCH", path, body=body, content_type=MERGE_PATCH)
