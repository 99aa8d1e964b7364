import json
import re
from dataclasses import replace
from datetime import datetime
from typing import Any

from django.db.models import Q

from console.kinds.base import VERSION, Field, Kind, MenuEntry, Search
from console.kinds.filters import Filter, contains, lists, parse_flag, time_range
from console.kinds.task_index import ADDRESS_COLUMNS, blocks_with, narrowed_to
from console.models.clusters import Cluster
from console.models.held_tasks import HELD, is_held
from console.models.mesos import FAILED_STATES, Agent, Framework, Task, label_text
from console.models.node_settings import NODE_SETTINGS
from providers.mesos.records import LIVE_STATES, TASK_STATES

_PYTHON_TYPES = {
    "CharField": str,
    "TextField": str,
    "FloatField": float,
    "PositiveIntegerField": int,
    "BooleanField": bool,
}

CLUSTERS = Kind(
    "clusters",
    Cluster,
    fields=[
        Field("name"),
        Field("endpoint", null=True),
        Field("cloud", path="cloud__name", null=True),
        Field("leader", null=True),
        Field("last_success", datetime, null=True),
        Field("last_error", null=True),
        Field("paused", bool),
        Field("agents_awaited", int),
        Field("id", int),
        Field("recovering", bool),
        Field("brake_since", datetime, null=True),
        Field("mesos_name", null=True),
        Field("mesos_version", null=True),
        Field("elected_at", datetime, null=True),
        Field("interval", int),
        Field("timeout", float),
        Field("detection_timeout", float),
        Field("cache_ttl", float),
        Field("streaming", bool),
        Field("username", null=True),
        Field("token_file", null=True),
        Field("tls", bool),
        Field("login_to_agents", bool),
        Field("marathon_urls", null=True),
        Field("marathon_username", null=True),
        Field("marathon_token_file", null=True),
        Field("marathon_version", null=True),
        Field("marathon_framework_id", null=True),
        Field("marathon_read_at", datetime, null=True),
        Field("marathon_error", null=True),
        Field("scheduler", get=lambda cluster: cluster.scheduler),
        Field("kubernetes_url", null=True),
        Field("kubernetes_server_name", null=True),
        Field("kubernetes_version", null=True),
        Field("hook_origin", null=True),
        Field("hook_minutes", int),
        Field("hook_console_url", null=True),
        Field("domain"),
        Field("exposed_by_default", bool),
        Field("groups_as_subdomains", bool),
        Field("ip_sources", list),
        Field("unread_kinds", dict),
        *(Field(name, _PYTHON_TYPES[Cluster._meta.get_field(name).get_internal_type()]) for name in NODE_SETTINGS),
        VERSION,
    ],
    filters=[contains("q", "name", "endpoint", "kubernetes_url", "mesos_name", "leader")],
    order=["name"],
    search=Search(
        ("name", "mesos_name", "leader", "endpoint", "kubernetes_url"),
        lambda cluster: (cluster.freshness, cluster.scheduler_address),
        also=lambda host, _: Q(leader__istartswith=f"{host}:") | Q(leader__istartswith=f"[{host}]:"),
        rank=80,
    ),
    menu=MenuEntry("Set-up", "Clusters", 10),
)


def _records(rows: list[list[Any]] | None, *names: str) -> list[dict[str, Any]]:
    return [dict(zip(names, row, strict=True)) for row in rows or ()]


def _attribute_text(text: str) -> str:
    """How the start of `key=value`, or of `key:value` as Mesos writes it, is spelt inside the stored JSON."""
    key, *value = (part.strip() for part in re.split("[=:]", text, maxsplit=1))
    return json.dumps({key: value[0]}, ensure_ascii=False)[1:-2] if value else key


AGENTS = Kind(
    "agents",
    Agent,
    fields=[
        Field("cluster", path="cluster__name"),
        Field("agent_id"),
        Field("hostname"),
        Field("node", path="node__name", null=True),
        Field("state"),
        Field("address", null=True),
        Field("cpus", float),
        Field("mem", float),
        Field("id", int),
        Field("port", int, null=True),
        Field("state_since", datetime, null=True),
        Field("disk", float),
        Field("gpus", float),
        Field("used_cpus", float),
        Field("used_mem", float),
        Field("used_disk", float),
        Field("reserved", dict),
        Field("attributes", dict),
        Field("region", null=True),
        Field("zone", null=True),
        Field("version", null=True),
        Field("has_kubelet", bool),
        Field("registered_at", datetime, null=True),
        Field("gone_at", datetime, null=True),
        Field("gone_reason", null=True),
        Field("state_reason", null=True),
        Field("provider_id", null=True),
        Field("cordoned", bool),
        Field("taints", list, get=lambda agent: _records(agent.taints, "key", "value", "effect")),
    ],
    filters=[
        contains("q", "hostname", "agent_id", "address"),
        Filter(
            "mentions",
            lambda text: Q(attributes__fast_icontains=text),
            lambda agent, text: text.lower() in json.dumps(agent.attributes, ensure_ascii=False).lower(),
            _attribute_text,
            "Part of an attribute; or `key=` and the start of its value.",
        ),
    ],
    order=["hostname"],
    search=Search(
        ("hostname", "agent_id"),
        lambda agent: (agent.cluster.words.state(agent.state), agent.agent_id),
        addresses=("address",),
        source="cluster",
        rank=50,
    ),
    menu=MenuEntry("Machines", "Agents", 20),
)

FRAMEWORKS = Kind(
    "frameworks",
    Framework,
    fields=[
        Field("cluster", path="cluster__name"),
        Field("framework_id"),
        Field("name"),
        Field("state"),
        Field("user", null=True),
        Field("hostname", null=True),
        Field("roles", list),
        Field("registered_at", datetime, null=True),
        Field("id", int),
        Field("webui_url", null=True),
        Field("gone_at", datetime, null=True),
    ],
    filters=[contains("q", "name", "framework_id")],
    order=["name"],
    search=Search(
        ("name", "framework_id"), lambda framework: (framework.state, framework.framework_id), source="cluster", rank=60
    ),
    menu=MenuEntry("Workload", "Frameworks", 40),
)


def _statuses(task: Task) -> list[dict[str, Any]]:
    return _records(task.statuses, "state", "timestamp", "healthy", "reason", "message")


def _in_states(name: str, states: tuple[str, ...], help_text: str) -> Filter:
    return Filter(
        name,
        lambda wanted: Q(state__in=states, _negated=not wanted),
        lambda task, wanted: (task.state in states) == wanted,
        parse_flag,
        help_text,
    )


_ID_OR_NAME = contains("q", "task_id", "name", *ADDRESS_COLUMNS, "more_addresses")
_IN_LABEL_OR_IMAGE = contains("mentions", "labels", "name", "image")


def container_id_in(text: str) -> str:
    """The text as part of a container id or a pod's uid, or blank if it cannot be one. Docker puts `mesos-` in front.

    Those ids are in no index, so only such text is worth reading every task for.
    """
    found = re.fullmatch(r"(?:mesos-)?([0-9a-f][0-9a-f-]{7,35})", text.lower())
    return found[1] if found else ""


def with_id(part: str) -> Q:
    return Q(container_id__fast_icontains=part) | Q(uid__fast_icontains=part)


def _mentioned(text: str) -> str:
    return label_text(text).removesuffix('"]') if "=" in text else text.strip()


def _mentioning(text: str) -> Q:
    query = narrowed_to(blocks_with(text, labels=True)) & _IN_LABEL_OR_IMAGE.query(text)
    return query | with_id(container) if (container := container_id_in(text)) else query


def _mentions(task: Task, text: str) -> bool:
    texts, container = (json.dumps(task.labels, ensure_ascii=False), task.name, task.image), container_id_in(text)
    return any(text.lower() in each.lower() for each in texts) or bool(
        container and container in f"{task.container_id} {task.uid}"
    )


TASKS = Kind(
    "tasks",
    Task,
    fields=[
        Field("cluster", path="cluster__name"),
        Field("task_id"),
        Field("name"),
        Field("state", choices=lambda: sorted(TASK_STATES)),
        Field("healthy", bool, null=True),
        Field("node", path="node__name", null=True),
        Field("started_at", datetime, null=True),
        Field("not_routed", null=True),
        Field("id", int),
        Field("app"),
        Field("framework", path="framework__name"),
        Field("framework_id", path="framework__framework_id"),
        Field("agent_id", path="mesos_agent_id", null=True),
        Field("reason", null=True),
        Field("message", null=True),
        Field("address", null=True),
        Field("addresses", list, get=lambda task: task.addresses),
        Field("ports", list, get=lambda task: _records(task.ports, "number", "name", "protocol")),
        Field("labels", list, get=lambda task: [{"key": key, "value": value} for key, value in task.labels]),
        Field("statuses", list, get=_statuses),
        Field("image", null=True),
        Field("role", null=True),
        Field("cpus", float),
        Field("mem", float),
        Field("disk", float),
        Field("gpus", float),
        Field("ended_at", datetime, null=True),
        Field("gone_at", datetime, null=True),
        Field("volumes", list),
        Field("status", null=True),
        Field("restarts", int),
        Field("uid", null=True),
        Field("controller", null=True),
        Field("containers", list, get=lambda task: _records(task.containers, "name", "ready", "restarts", "state")),
        Field("claims", list, get=lambda task: task.claims or []),
        Field("empty_dirs", list, get=lambda task: task.empty_dirs or []),
    ],
    filters=[
        replace(_ID_OR_NAME, query=lambda text: narrowed_to(blocks_with(text)) & _ID_OR_NAME.query(text)),
        Filter(
            "agent_id",
            lambda agent_id: Q(agent__agent_id=agent_id) | Q(agent=None, mesos_agent_id=agent_id),
            lambda task, agent_id: task.mesos_agent_id == agent_id,
        ),
        Filter(
            "label",
            lambda text: narrowed_to(blocks_with(text, labels=True)) & Q(labels__fast_icontains=text),
            lambda task, text: text.lower() in json.dumps(task.labels, ensure_ascii=False).lower(),
            label_text,
            "`key=value`, or `key` for any value.",
        ),
        Filter(
            "mentions",
            _mentioning,
            _mentions,
            _mentioned,
            "Part of a label, name, image or container id; or `key=` and the start of its value.",
        ),
        Filter(
            "healthy",
            lambda wanted: Q(healthy=wanted, state="TASK_RUNNING", gone_at=None),
            lambda task, wanted: (task.healthy, task.state, task.gone_at) == (wanted, "TASK_RUNNING", None),
            parse_flag,
            "Running, and passing or failing its health check.",
        ),
        Filter(
            "held",
            lambda wanted: HELD if wanted else ~Q(pk__in=Task.objects.filter(HELD)),
            lambda task, wanted: is_held(task) == wanted,
            parse_flag,
            "On its node now, or when that was lost. Add `gone=true` for those that Mesos has forgotten since.",
        ),
        lists("volume", "volumes", "The name of a volume that it mounts."),
        _in_states("live", tuple(sorted(LIVE_STATES)), "Staging, starting, running or being killed."),
        _in_states("failed", FAILED_STATES, "Ended other than by finishing or being killed."),
        *time_range("ended_after", "ended_before", "ended_at"),
    ],
    order=["-pk"],
    menu=MenuEntry("Workload", "Tasks", 30),
)
