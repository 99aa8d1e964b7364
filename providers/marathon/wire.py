"""The fields that we read of Marathon's JSON. An app's environment, command and secrets have no place in them."""

from typing import Annotated

import msgspec
from msgspec import Meta

from providers.mesos.tolerant import Amount, Id, LongText, Text
from providers.mesos.volumes import Parameter

Count = Annotated[int, Meta(ge=0, le=2**31 - 1)]


class _Wire(msgspec.Struct, frozen=True, rename="camel", gc=False):
    pass


class Named(_Wire, frozen=True):
    id: Id = ""


class _DriverOptions(_Wire, frozen=True):
    dvdi: Text = msgspec.field(default="", name="dvdi/driver")
    plugin_name: Text = ""


class External(_Wire, frozen=True):
    name: Text = ""
    provider: Text = ""
    options: _DriverOptions = _DriverOptions()


class _Volume(_Wire, frozen=True):
    external: External | None = None
    persistent: Named | None = None


class _Docker(_Wire, frozen=True):
    parameters: list[Parameter] | None = None


class Container(_Wire, frozen=True):
    volumes: list[_Volume] | None = None
    docker: _Docker | None = None


class Upgrade(_Wire, frozen=True):
    minimum_health_capacity: Amount = 1.0


class Unreachable(_Wire, frozen=True):
    inactive_after_seconds: Amount = 0.0


class _Versions(_Wire, frozen=True):
    last_config_change_at: Text = ""


class Failure(_Wire, frozen=True):
    task_id: Id = ""
    message: LongText = ""
    timestamp: Text = ""


class _Task(_Wire, frozen=True):
    id: Id = ""
    state: Text = ""
    version: Text = ""


class _Check(_Wire, frozen=True):
    protocol: Text | None = None


class App(_Wire, frozen=True):
    id: Id = ""
    instances: Count | None = None
    version: Text = ""
    version_info: _Versions | None = None
    cpus: Amount = 0.0
    mem: Amount = 0.0
    constraints: list[list[Text]] | None = None
    labels: dict[Text, LongText] | None = None
    container: Container | None = None
    upgrade_strategy: Upgrade | None = None
    unreachable_strategy: Unreachable | Text = ""
    deployments: list[Named] | None = None
    last_task_failure: Failure | None = None
    tasks: list[_Task] | None = None
    health_checks: list[_Check] | None = None
    tasks_healthy: Count | None = None
    tasks_unhealthy: Count = 0


class _Resources(_Wire, frozen=True):
    cpus: Amount = 0.0
    mem: Amount = 0.0


class _PodContainer(_Wire, frozen=True):
    resources: _Resources = _Resources()


class _Constraint(_Wire, frozen=True):
    field_name: Text = ""
    operator: Text = ""
    value: Text | None = None


class _Placement(_Wire, frozen=True):
    constraints: list[_Constraint] = []


class _Scheduling(_Wire, frozen=True):
    placement: _Placement = _Placement()
    upgrade: Upgrade = Upgrade()
    unreachable_strategy: Unreachable | Text = ""


class _Scaling(_Wire, frozen=True):
    instances: Count | None = None


class Pod(_Wire, frozen=True):
    id: Id = ""
    version: Text = ""
    scaling: _Scaling = _Scaling()
    scheduling: _Scheduling = _Scheduling()
    labels: dict[Text, LongText] = {}
    volumes: list[_Volume] = []
    containers: list[_PodContainer] = []
    executor_resources: _Resources = _Resources()


class _ContainerStatus(_Wire, frozen=True):
    container_id: Id = ""
    status: Text = ""


class _PodInstance(_Wire, frozen=True):
    spec_reference: LongText = ""
    containers: list[_ContainerStatus] = []


class PodStatus(_Wire, frozen=True):
    instances: list[_PodInstance] = []


class Deployment(_Wire, frozen=True):
    id: Id = ""
    version: Text = ""
    affected_apps: list[Id] = []
    affected_pods: list[Id] = []


class _Delay(_Wire, frozen=True):
    time_left_seconds: Amount = 0.0


class _Step(_Wire, frozen=True):
    reason: Text = ""
    processed: Count = 0
    declined: Count = 0


class _Offers(_Wire, frozen=True):
    reject_summary_last_offers: list[_Step] = []


class Queued(_Wire, frozen=True):
    app: Named | None = None
    pod: Named | None = None
    count: Count = 0
    delay: _Delay = _Delay()
    processed_offers_summary: _Offers = _Offers()


class Info(_Wire, frozen=True):
    version: Text = ""
    framework_id: Id | None = None
    leader: Text | None = None
    marathon_config: Named | None = msgspec.field(default=None, name="marathon_config")


class Accepted(_Wire, frozen=True):
    deployment_id: Id = ""
    version: Text = ""


class _Detail(_Wire, frozen=True):
    path: Text = ""
    errors: list[Text] = []


class Complaint(_Wire, frozen=True):
    """The body of a refusal."""

    message: Text = ""
    deployments: list[Named] = []
    details: list[_Detail] = []
