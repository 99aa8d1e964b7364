"""Reads Marathon's replies. Apps are only split out and digested, and the caller decodes those that it has not seen."""

import hashlib
import json
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec
from msgspec import Raw

from providers.marathon import records, wire
from providers.marathon.errors import Uncertain
from providers.marathon.masking import mask
from providers.mesos.tolerant import Reader, mend_tokens
from providers.mesos.volumes import in_container, usable

T = TypeVar("T")
Body = bytes | bytearray

LABEL_PREFIX = "moorage."
MOST_ITEMS = 100
"""Of one app's constraints, labels and volumes."""
# The health checks that Marathon runs itself. It hands the others to Mesos.
_OWN_PROTOCOLS = ("HTTP", "HTTPS", "TCP")


_APPS, _PODS, _POD_STATUS = Reader(wire.App), Reader(wire.Pod), Reader(wire.PodStatus)
_DEPLOYMENTS, _QUEUED, _IDS = Reader(wire.Deployment), Reader(wire.Queued), Reader(wire.Named)
_INFO, _ACCEPTED, _COMPLAINTS = Reader(wire.Info), Reader(wire.Accepted), Reader(wire.Complaint)


@dataclass(frozen=True, repr=False, slots=True)
class Entry:
    """An app or pod as Marathon listed it, not yet decoded. It can hold secrets."""

    raw: Raw
    is_pod: bool

    def id(self) -> str:
        """Often readable when the rest is not."""
        named, _ = _IDS.read(self.raw)
        return _absolute(named.id) if named else ""

    def decode(self) -> records.Definition | None:
        """None if it lacks a usable id or count."""
        return _pod(self.raw) if self.is_pod else _app(self.raw)


def read_info(body: Body, url: str) -> records.Info:
    info, _ = _INFO.read(body)
    if info is None or not (info.framework_id or (info.version and info.marathon_config is not None)):
        raise Uncertain("the reply is not Marathon's; check the URL")
    return records.Info(url, info.version, info.framework_id or "", info.leader or "")


def read_entries(body: Body, *, pods: bool) -> dict[int, Entry]:
    """By a digest of their bytes: a signed 64-bit number."""
    raws = _parse(body, list[Raw], "a list of pods") if pods else _list_under("apps", body, "a list of apps")
    return {int.from_bytes(hashlib.sha256(raw).digest()[:8], signed=True): Entry(raw, pods) for raw in raws}


def read_app(body: Body) -> records.Definition:
    raw = _parse(body, dict[str, Raw], "an app").get("app")
    if raw is None or (app := _app(raw)) is None:
        raise Uncertain("the reply is not an app")
    return app


def read_pod_status(body: Body) -> records.Definition:
    raw = _parse(body, dict[str, Raw], "a pod's status").get("spec")
    status, _ = _POD_STATUS.read(body)
    if raw is None or status is None or (pod := _pod(raw)) is None:
        raise Uncertain("the reply is not a pod's status")
    tasks = tuple(
        records.Task(container.container_id, container.status, instance.spec_reference.partition("::versions/")[2])
        for instance in status.instances
        for container in instance.containers
    )
    return replace(pod, tasks=tasks)


def read_deployments(body: Body, sent_at: datetime | None) -> list[records.Deployment]:
    """`sent_at` is the reply's date. A deployment's version is when it began, by the same clock."""
    found = []
    for each in _each(_DEPLOYMENTS, _parse(body, list[Raw], "a list of deployments")):
        began = _moment(each.version)
        age = max((sent_at - began).total_seconds(), 0) if sent_at and began else None
        affected = tuple(map(_absolute, (*each.affected_apps, *each.affected_pods)))
        found.append(records.Deployment(each.id, each.version, affected, age))
    return [deployment for deployment in found if deployment.id]


def read_queue(body: Body) -> list[records.Waiting]:
    return [
        records.Waiting(
            _absolute(named.id),
            each.count,
            backing_off=each.delay.time_left_seconds > 0,
            funnel=tuple(
                records.Step(step.reason, step.processed, step.declined)
                for step in each.processed_offers_summary.reject_summary_last_offers
            ),
        )
        for each in _each(_QUEUED, _list_under("queue", body, "a launch queue"))
        if (named := each.app or each.pod)
    ]


def read_accepted(body: Body) -> records.Accepted:
    accepted, _ = _ACCEPTED.read(body)
    if accepted is None or not accepted.deployment_id:
        raise Uncertain("the reply names no deployment")
    return records.Accepted(accepted.deployment_id, accepted.version)


def read_complaint(body: Body) -> wire.Complaint:
    return _COMPLAINTS.read(body)[0] or wire.Complaint()


def _parse(body: Body | Raw, shape: type[T], what: str) -> T:
    for mend in (False, True):
        try:
            return msgspec.json.decode(mend_tokens(bytes(body)) if mend else body, type=shape)
        except (msgspec.ValidationError, RecursionError):
            break
        except (msgspec.DecodeError, UnicodeDecodeError):
            continue
    raise Uncertain(f"the reply is cut off, or is not {what}")


def _list_under(key: str, body: Body, what: str) -> list[Raw]:
    return _parse(_parse(body, dict[str, Raw], what).get(key, b""), list[Raw], what)


def _each(reader: Reader[T], raws: Iterable[Raw]) -> list[T]:
    return [record for raw in raws if (record := reader.read(raw)[0]) is not None]


def _absolute(app_id: str) -> str:
    return f"/{path}"[:255] if (path := app_id.strip("/")) else ""


def _moment(text: str) -> datetime | None:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC) if 1970 < moment.year < 9000 else None


def _app(raw: Raw) -> records.Definition | None:
    app, _ = _APPS.read(raw)
    if app is None or not _absolute(app.id) or app.instances is None:
        return None
    container = app.container or wire.Container()
    checks_itself = any((check.protocol or "HTTP") in _OWN_PROTOCOLS for check in app.health_checks or ())
    return records.Definition(
        id=_absolute(app.id),
        instances=app.instances,
        version=app.version[:64],
        config_version=app.version_info.last_config_change_at if app.version_info else "",
        cpus=app.cpus,
        mem=app.mem,
        constraints=tuple(
            (each[0], each[1], "".join(each[2:3])) for each in (app.constraints or ())[:MOST_ITEMS] if len(each) > 1
        ),
        labels=_own_labels(app.labels or {}),
        volumes=_named_volumes(container),
        resident=any(volume.persistent is not None for volume in container.volumes or ()),
        minimum_health_capacity=(app.upgrade_strategy or wire.Upgrade()).minimum_health_capacity,
        replaced_after=_replaced_after(app.unreachable_strategy),
        healthy=app.tasks_healthy if checks_itself else None,
        unhealthy=app.tasks_unhealthy if checks_itself else 0,
        deployment_ids=tuple(each.id for each in app.deployments or () if each.id),
        failure=_failure(app.last_task_failure, raw) if app.last_task_failure else None,
        tasks=tuple(records.Task(task.id, task.state, task.version) for task in app.tasks or ()),
    )


def _pod(raw: Raw) -> records.Definition | None:
    pod, cleaned = _PODS.read(raw)
    # A pod that says nothing of scaling has one instance.
    if pod is None or not _absolute(pod.id) or (cleaned and pod.scaling.instances is None):
        return None
    parts = [pod.executor_resources, *(container.resources for container in pod.containers)]
    constraints = pod.scheduling.placement.constraints[:MOST_ITEMS]
    return records.Definition(
        id=_absolute(pod.id),
        instances=1 if pod.scaling.instances is None else pod.scaling.instances,
        is_pod=True,
        version=pod.version[:64],
        cpus=round(sum(part.cpus for part in parts), 3),
        mem=round(sum(part.mem for part in parts), 3),
        constraints=tuple((each.field_name, each.operator, each.value or "") for each in constraints if each.operator),
        labels=_own_labels(pod.labels),
        volumes=_named_volumes(wire.Container(pod.volumes)),
        resident=any(volume.persistent is not None for volume in pod.volumes),
        minimum_health_capacity=pod.scheduling.upgrade.minimum_health_capacity,
        replaced_after=_replaced_after(pod.scheduling.unreachable_strategy),
    )


def _replaced_after(strategy: wire.Unreachable | str) -> float:
    if isinstance(strategy, wire.Unreachable):
        return strategy.inactive_after_seconds
    return math.inf if strategy == "disabled" else 0


def _own_labels(labels: dict[str, str]) -> dict[str, str]:
    own = sorted(key for key in labels if key.startswith(LABEL_PREFIX))
    return {key: labels[key][:1000] for key in own[:MOST_ITEMS]}


def _named_volumes(container: wire.Container) -> tuple[tuple[str, str], ...]:
    """External volumes, and those that Docker's parameters get from a driver.

    A relative `hostPath` is none: Marathon passes it on as it is, and Mesos puts it in the sandbox in spite of a
    `volume-driver` parameter.
    """
    found = [(each.external.name, _driver(each.external)) for each in container.volumes or () if each.external]
    found += in_container((), (container.docker and container.docker.parameters) or (), "")
    return tuple(dict.fromkeys(usable(found)))[:MOST_ITEMS]


def _driver(external: wire.External) -> str:
    return external.options.dvdi or external.options.plugin_name or external.provider


def _failure(failure: wire.Failure, raw: Raw) -> records.Failure:
    try:
        whole: Any = json.loads(str(raw, errors="replace"), strict=False)
        message = mask(failure.message, whole)
    except (ValueError, RecursionError):
        message = ""
    return records.Failure(failure.task_id, message, _moment(failure.timestamp))
