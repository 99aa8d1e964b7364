"""What Mesos reports: agents, frameworks, tasks and the maintenance schedule."""

import json
from urllib.parse import quote

from django.db import models
from django.db.models import Q

from console.links import row_url
from console.models.base import JSONText, Tracked
from console.models.clusters import Cluster
from console.models.nodes import Node
from console.tones import PodStatus
from providers.mesos.records import ENDED_STATES, LIVE_STATES
from providers.mesos.values import host_and_port

FAILED_STATES = ("TASK_FAILED", "TASK_ERROR", "TASK_LOST", "TASK_DROPPED", "TASK_GONE", "TASK_GONE_BY_OPERATOR")
RESTARTED = Q(restarts__gt=0, ended_at=None, gone_at=None)
"""The open tasks that have been restarted in place."""


def label_text(label: str) -> str:
    """How `key=value`, or any value of `key`, is spelt inside the stored JSON."""
    key, equals, value = map(str.strip, label.partition("="))
    return json.dumps([key, value], ensure_ascii=False).removesuffix("" if equals else '"]')


def app_url(cluster: str, app: str) -> str:
    # In the query, since an app's name may hold slashes and dots.
    return f"{row_url('apps', cluster)}?app={quote(app, safe='')}"


class Agent(Tracked):
    """One Mesos agent id. A host can have several, and gets a new one when it is wiped."""

    KIND = "agents"
    QUIET = frozenset({"digest", "overhead", "used_cpus", "used_mem", "used_disk", "used_gpus"})

    class State(models.TextChoices):
        ACTIVE = "active"
        AWAITED = "awaited"
        DISCONNECTED = "disconnected"
        DEACTIVATED = "deactivated"
        DRAINING = "draining"
        DRAINED = "drained"
        UNREACHABLE = "unreachable"
        GONE = "gone"

    class GoneReason(models.TextChoices):
        MARKED_GONE = "marked_gone", "An operator marked it gone"
        REPLACED = "replaced", "Its host came back under a new agent id"
        REMOVED = "removed", "Mesos neither lists it nor counts it as unreachable"
        DELETED = "deleted", "Its node was deleted from Kubernetes"

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="agents", db_index=False)
    node = models.ForeignKey(Node, models.SET_NULL, null=True, related_name="agents")
    agent_id = models.CharField(max_length=255)
    hostname = models.CharField(max_length=255, blank=True)
    # From its pid, or else from DNS.
    address = models.CharField(max_length=45, blank=True)
    port = models.PositiveIntegerField(null=True)
    state = models.CharField(max_length=16, choices=State)
    state_since = models.DateTimeField(null=True)
    # What a Kubernetes node's Ready condition says, while that does not hold.
    state_reason = models.CharField(max_length=255, blank=True)
    version = models.CharField(max_length=255, blank=True)
    region = models.CharField(max_length=255, blank=True)
    zone = models.CharField(max_length=255, blank=True)
    cpus = models.FloatField(default=0)
    mem = models.FloatField(default=0)
    disk = models.FloatField(default=0)
    gpus = models.FloatField(default=0)
    ports = models.TextField(blank=True)
    # What Mesos has allocated, not what is consumed: its live tasks and `overhead`. It follows the stream.
    used_cpus = models.FloatField(default=0)
    used_mem = models.FloatField(default=0)
    used_disk = models.FloatField(default=0)
    used_gpus = models.FloatField(default=0)
    # What the last poll had allocated beyond the tasks, as to executors: {"cpus": ..., "mem": ...}
    overhead = models.JSONField(default=dict)
    # {role: {"cpus": ..., "mem": ..., "disk": ..., "gpus": ...}}
    reserved = models.JSONField(default=dict)
    attributes = models.JSONField(default=dict)
    # A Kubernetes node's `providerID`, such as openstack:///UUID.
    provider_id = models.CharField(max_length=255, blank=True)
    # Whether Kubernetes places no new pod there. Unlike Mesos's deactivation, that holds while it is unreachable too.
    cordoned = models.BooleanField(default=False)
    # [[key, value, effect], ...]
    taints = models.JSONField(default=list)
    has_kubelet = models.BooleanField(default=False)
    registered_at = models.DateTimeField(null=True)
    digest = models.BigIntegerField(null=True)
    gone_at = models.DateTimeField(null=True)
    gone_reason = models.CharField(max_length=16, choices=GoneReason, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "agent_id"], name="one_row_per_agent")]

    def __str__(self) -> str:
        return self.hostname or self.agent_id

    @property
    def reports_use(self) -> bool:
        """Whether the agent's used resources are current, and not just as last seen."""
        return self.state not in (Agent.State.AWAITED, Agent.State.UNREACHABLE, Agent.State.GONE)

    @property
    def location(self) -> str:
        return host_and_port(self.address, self.port or 0) if self.address else ""


class Framework(Tracked):
    KIND = "frameworks"
    QUIET = frozenset({"stream_write"})

    class State(models.TextChoices):
        ACTIVE = "active"
        INACTIVE = "inactive"
        DISCONNECTED = "disconnected"
        AWAITED = "awaited"
        COMPLETED = "completed"

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="frameworks", db_index=False)
    framework_id = models.CharField(max_length=255)
    name = models.CharField(max_length=255, blank=True)
    state = models.CharField(max_length=16, choices=State, default=State.ACTIVE)
    user = models.CharField(max_length=255, blank=True)
    hostname = models.CharField(max_length=255, blank=True)
    roles = models.JSONField(default=list)
    webui_url = models.CharField(max_length=255, blank=True)
    registered_at = models.DateTimeField(null=True)
    gone_at = models.DateTimeField(null=True)
    stream_write = models.BigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "framework_id"], name="one_row_per_framework")]

    def __str__(self) -> str:
        return self.name or self.framework_id

    @property
    def has_ended(self) -> bool:
        return self.gone_at is not None or self.state == Framework.State.COMPLETED


class Task(Tracked):
    """One run. A reused task id gets a new row."""

    KIND = "tasks"
    QUIET = frozenset({"digest", "stream_write", "odd", "container_id", "parent_container_id", "named_volumes"})
    OPAQUE = frozenset({"secret_labels", "statuses", "port_traits"})

    STREAMED = 0
    """The digest of a row that the stream has changed since the last poll."""

    # The database checks the framework alone, which implies the cluster. PostgreSQL checks links row by row, at a tenth
    # of a first sync's time for the other three; they are read, written and cleared under the write lock.
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="tasks", db_index=False, db_constraint=False)
    framework = models.ForeignKey(Framework, models.CASCADE, related_name="tasks")
    agent = models.ForeignKey(Agent, models.SET_NULL, null=True, related_name="tasks", db_constraint=False)
    node = models.ForeignKey(Node, models.SET_NULL, null=True, related_name="tasks", db_constraint=False)
    task_id = models.CharField(max_length=255)
    # Ended tasks often name agents that we never saw.
    mesos_agent_id = models.CharField(max_length=255, blank=True)
    executor_id = models.CharField(max_length=255, blank=True)
    container_id = models.CharField(max_length=255, blank=True)
    # Its executor's container, if its own is nested in that.
    parent_container_id = models.CharField(max_length=255, blank=True)
    # As `providers.mesos.records.PodLabels`.
    pod_labels = models.CharField(max_length=8, blank=True)
    name = models.CharField(max_length=255, blank=True)
    discovery_name = models.CharField(max_length=255, blank=True)
    # The discovery name, or else the task's name.
    app = models.CharField(max_length=255, blank=True)
    role = models.CharField(max_length=255, blank=True)
    image = models.CharField(max_length=255, blank=True)
    state = models.CharField(max_length=32)
    has_health_check = models.BooleanField(default=False)
    healthy = models.BooleanField(null=True)
    # Of its present state. Only the stream has them.
    reason = models.CharField(max_length=255, blank=True)
    message = models.TextField(blank=True)
    # The first address from each IP source. `address` is the network's (netinfo).
    address = models.CharField(max_length=45, blank=True)
    # The network's others, one on each line.
    more_addresses = models.TextField(blank=True)
    docker_address = models.CharField(max_length=45, blank=True)
    mesos_address = models.CharField(max_length=45, blank=True)
    bridged = models.BooleanField(default=False)
    # Discovery ports, as [[number, name, protocol], ...].
    ports = JSONText(default=list)
    # What else each port says of itself, as [[scope, visibility, [label key, ...]], ...]. Empty if none says more.
    port_traits = JSONText(default=list)
    # [[host port, container port], ...]
    port_mappings = JSONText(default=list)
    host_ports = models.TextField(blank=True)
    cpus = models.FloatField(default=0)
    mem = models.FloatField(default=0)
    disk = models.FloatField(default=0)
    gpus = models.FloatField(default=0)
    # [[key, value], ...] with secrets masked, so safe to show and to search.
    labels = JSONText(default=list)
    # All the labels as Mesos has them, if any was masked; otherwise empty. For routes alone.
    secret_labels = JSONText(default=list)
    # [[state, timestamp, healthy, reason, message], ...], oldest first.
    statuses = JSONText(default=list)
    # The cloud volumes that its container and labels name, as [[name or id, driver], ...]. A label has no driver.
    # Null for none, so that an index can leave those out.
    named_volumes = JSONText(null=True)
    # The names of the volumes that it mounts: the above with ids resolved, and those that an operator gave its app.
    volumes = JSONText(default=list)
    # A pod's. One of a StatefulSet returns under its old name, with a new uid.
    uid = models.CharField(max_length=64, blank=True)
    # A pod's status as kubectl words it, such as CrashLoopBackOff. Blank for a task of Mesos.
    status = models.CharField(max_length=64, blank=True)
    # How often its containers have been restarted in place.
    restarts = models.PositiveIntegerField(default=0)
    # A pod's containers, init containers first, as [[name, ready, restarts, state or reason], ...].
    containers = JSONText(null=True)
    # The kind of a pod's workload, such as Deployment. Node for a static pod, and blank if nothing would replace it.
    controller = models.CharField(max_length=64, blank=True)
    # The names of a pod's persistent volume claims, and of the emptyDir volumes that end with it. Null for none.
    claims = JSONText(null=True)
    empty_dirs = JSONText(null=True)
    not_routed = models.CharField(max_length=32, blank=True)
    odd = models.BooleanField(default=False)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    gone_at = models.DateTimeField(null=True)
    # Of its bytes in the master's state. Null once the master no longer lists it.
    digest = models.BigIntegerField(null=True)
    # `Cluster.stream_writes` when the stream last changed it.
    stream_write = models.BigIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["task_id", "framework", "mesos_agent_id"],
                condition=Q(ended_at=None, gone_at=None),
                name="one_open_run_per_agent",
            )
        ]
        indexes = [
            models.Index(fields=["task_id"], name="task_id"),
            models.Index(fields=["cluster", "app", "ended_at"], name="task_app"),
            models.Index(fields=["cluster", "id", "digest"], condition=Q(digest__isnull=False), name="task_listed"),
            models.Index(fields=["state", "gone_at", "cluster"], name="task_state"),
            models.Index(fields=["started_at"], name="task_started"),
            models.Index(fields=["ended_at"], condition=Q(ended_at__isnull=False), name="task_ended"),
            models.Index(fields=["gone_at"], condition=Q(gone_at__isnull=False), name="task_gone"),
            models.Index(fields=["cluster"], condition=Q(odd=True), name="task_odd"),
            models.Index(fields=["cluster"], condition=RESTARTED, name="task_restarted"),
            models.Index(
                fields=["cluster", "app", "ended_at"], condition=Q(named_volumes__isnull=False), name="task_mounting"
            ),
        ]

    def __str__(self) -> str:
        return self.task_id

    @property
    def raw_labels(self) -> list[list[str]]:
        """The task's labels with secrets unmasked. Never show these."""
        return list(self.secret_labels or self.labels)

    @property
    def addresses(self) -> list[str]:
        """All of its container's addresses, from every IP source."""
        found = (self.address, *self.more_addresses.split(), self.docker_address, self.mesos_address)
        return list(dict.fromkeys(filter(None, found)))

    @property
    def shown_state(self) -> str:
        """Its state in its scheduler's own word."""
        return PodStatus(self.status) if self.status else self.state

    @property
    def has_vanished(self) -> bool:
        """Whether it went with no word of how. A deleted pod has gone too, but its status says so."""
        return self.gone_at is not None and not self.status

    @property
    def seems_to_run(self) -> bool:
        """Whether its shown state says only that it runs. A pod in CrashLoopBackOff is TASK_RUNNING too."""
        return self.shown_state in ("TASK_RUNNING", "Running")

    @property
    def is_live(self) -> bool:
        return self.state in LIVE_STATES and self.gone_at is None

    @property
    def has_ended(self) -> bool:
        return self.state in ENDED_STATES


class PrunedTask(models.Model):
    """The digest of a task that was pruned while the master still listed it, so that it is not inserted again."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+")
    digest = models.BigIntegerField()

    def __str__(self) -> str:
        return str(self.digest)


class MaintenanceWindow(models.Model):
    """One machine's place in the master's maintenance schedule."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="maintenance_windows")
    # Lower-cased, like a node's name.
    hostname = models.CharField(max_length=255, blank=True)
    address = models.CharField(max_length=255, blank=True)
    starts_at = models.DateTimeField(null=True)
    ends_at = models.DateTimeField(null=True)
    down = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.hostname or self.address
