"""The definitions of apps and pods as JSON, written and read."""

from typing import Any

from providers.simulator.marathon.lifecycle import LOCAL_PATH
from providers.simulator.marathon.model import Refusal, Spec
from providers.simulator.mesos.model import Json

_CHECK = {"gracePeriodSeconds": 10, "intervalSeconds": 10, "maxConsecutiveFailures": 3, "timeoutSeconds": 20}
_NUMBER = (int, float)
# What a request may change: its key, the field of `Spec`, and its type.
_WRITABLE: tuple[tuple[str, str, type | tuple[type, ...]], ...] = (
    ("instances", "instances", int),
    ("cpus", "cpus", _NUMBER),
    ("mem", "mem", _NUMBER),
    ("cmd", "cmd", str),
    ("labels", "labels", dict),
    ("constraints", "constraints", list),
    ("backoffSeconds", "backoff_seconds", _NUMBER),
    ("backoffFactor", "backoff_factor", _NUMBER),
    ("maxLaunchDelaySeconds", "max_launch_delay", _NUMBER),
)


def app_definition(spec: Spec) -> Json:
    check = {**_CHECK, "delaySeconds": 15, "protocol": "COMMAND", "command": {"value": "./healthy"}}
    own = {**_CHECK, "maxConsecutiveFailures": 0, "protocol": "HTTP", "path": "/health", "portIndex": 0}
    definition = {
        "id": spec.id,
        **{key: getattr(spec, name) for key, name, _ in _WRITABLE},
        "disk": 0,
        "gpus": 0,
        "executor": "",
        "role": spec.role,
        "acceptedResourceRoles": [spec.role],
        "env": _environment(spec),
        "secrets": _secrets(spec),
        "healthChecks": [check] * spec.health_check + [own] * spec.marathon_check,
        "networks": [{"mode": "host"}],
        "portDefinitions": [{"port": 0, "name": "port0", "protocol": "tcp"}],
        "requirePorts": False,
        "upgradeStrategy": _upgrade(spec),
        **_when_lost(spec),
        "version": spec.version,
        "versionInfo": {"lastScalingAt": spec.version, "lastConfigChangeAt": spec.configured_at},
    }
    if spec.image or spec.external or spec.persistent:
        docker = {"docker": {"image": spec.image, "forcePullImage": False, "privileged": False, "parameters": []}}
        kind = {"type": "DOCKER", **docker} if spec.image else {"type": "MESOS"}
        definition["container"] = {**kind, "volumes": _volumes(spec)}
    if spec.persistent:
        definition["residency"] = {"relaunchEscalationTimeoutSeconds": 3600, "taskLostBehavior": "WAIT_FOREVER"}
    return definition


def pod_definition(spec: Spec) -> Json:
    constraints = [dict(zip(("fieldName", "operator", "value"), each, strict=False)) for each in spec.constraints]
    backoff = {
        "backoff": spec.backoff_seconds,
        "backoffFactor": spec.backoff_factor,
        "maxLaunchDelay": spec.max_launch_delay,
    }
    return {
        "id": spec.id,
        "version": spec.version,
        "role": spec.role,
        "labels": spec.labels,
        "environment": _environment(spec),
        "secrets": _secrets(spec),
        "containers": [_pod_container(spec, name) for name in spec.containers],
        "volumes": [{"name": LOCAL_PATH, "persistent": _persistent(spec)}] if spec.persistent else [],
        "networks": [{"mode": "host"}],
        "scaling": {"kind": "fixed", "instances": spec.instances},
        "scheduling": {
            "backoff": backoff,
            "upgrade": _upgrade(spec),
            "placement": {"constraints": constraints, "acceptedResourceRoles": [spec.role]},
            **_when_lost(spec),
        },
        "executorResources": {"cpus": 0.1, "mem": 32, "disk": 10},
    }


def read_fields(body: Json) -> dict[str, Any]:
    """The fields of `Spec` that an app's JSON sets. The simulator ignores the rest."""
    fields = {}
    for key, name, kind in _WRITABLE:
        if (value := body.get(key)) is None:
            continue
        if isinstance(value, bool) or not isinstance(value, kind):
            raise Refusal(400, "Invalid JSON", details=[{"path": f"/{key}", "errors": ["error.expected"]}])
        fields[name] = value
    return fields


def _pod_container(spec: Spec, name: str) -> Json:
    container: Json = {
        "name": name,
        "exec": {"command": {"shell": spec.cmd}},
        "resources": {"cpus": spec.cpus, "mem": spec.mem, "disk": 0, "gpus": 0},
        "endpoints": [{"name": f"{name}-port0", "hostPort": 0, "protocol": ["tcp"]}],
    }
    if spec.image:
        container["image"] = {"kind": "DOCKER", "id": spec.image}
    if spec.health_check:
        container["healthCheck"] = {**_CHECK, "delaySeconds": 15, "exec": {"command": {"shell": "./healthy"}}}
    if spec.persistent:
        container["volumeMounts"] = [{"name": LOCAL_PATH, "mountPath": LOCAL_PATH}]
    return container


def _volumes(spec: Spec) -> list[Json]:
    volumes: list[Json] = []
    if volume := spec.external:
        external = {"name": volume.name, "provider": "dvdi", "options": {"dvdi/driver": volume.driver}}
        volumes.append({"containerPath": volume.path, "mode": "RW", "external": external})
    if spec.persistent:
        volumes.append({"containerPath": LOCAL_PATH, "mode": "RW", "persistent": _persistent(spec)})
    return volumes


def _persistent(spec: Spec) -> Json:
    return {"type": "root", "size": spec.persistent, "constraints": []}


def _environment(spec: Spec) -> Json:
    return {**spec.env, **{name: {"secret": name.lower()} for name in spec.secrets}}


def _secrets(spec: Spec) -> Json:
    return {name.lower(): {"source": source} for name, source in spec.secrets.items()}


def _upgrade(spec: Spec) -> Json:
    return {"minimumHealthCapacity": spec.minimum_health_capacity, "maximumOverCapacity": spec.maximum_over_capacity}


def _when_lost(spec: Spec) -> Json:
    waits = spec.persistent or not spec.replaces_unreachable
    strategy = "disabled" if waits else {"inactiveAfterSeconds": 0, "expungeAfterSeconds": 0}
    return {"killSelection": "YOUNGEST_FIRST", "unreachableStrategy": strategy}
