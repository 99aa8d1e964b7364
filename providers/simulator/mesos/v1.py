"""The records of the operator API, /api/v1."""

from collections.abc import Iterable, Mapping

from providers.simulator.mesos import shapes
from providers.simulator.mesos.model import PORTS, Agent, Executor, Framework, Json, Status, Task


def message(kind: str, body: Json) -> Json:
    return {"type": kind, kind.lower(): body}


def agent_list(agents: Iterable[Agent]) -> Json:
    agents = list(agents)
    return {
        "agents": [agent_record(agent) for agent in agents if agent.listed],
        "recovered_agents": [_agent_info(agent) for agent in agents if agent.presence == "awaited"],
    }


def state(agents: Iterable[Agent], frameworks: list[Framework], completed: list[Framework]) -> Json:
    live = [task for framework in frameworks for task in framework.tasks.values()]
    return {
        "get_tasks": {
            "tasks": [task_record(task) for task in live],
            "unreachable_tasks": [task_record(task) for each in frameworks for task in each.unreachable.values()],
            "completed_tasks": [task_record(task) for each in frameworks + completed for task in each.completed],
        },
        "get_executors": {"executors": [_executor(*each) for each in shapes.executors(live)]},
        "get_frameworks": {
            "frameworks": [framework_record(framework) for framework in frameworks],
            "completed_frameworks": [framework_record(framework) for framework in completed],
        },
        "get_agents": agent_list(agents),
    }


def agent_record(agent: Agent) -> Json:
    record = {
        "agent_info": _agent_info(agent),
        "active": agent.active,
        "deactivated": agent.deactivated,
        "version": shapes.VERSION,
        "pid": agent.pid,
        "registered_time": _time(agent.registered_at),
        "total_resources": [{"role": "*", **resource} for resource in _agent_resources(agent)],
        "capabilities": [{"type": name} for name in shapes.AGENT_CAPABILITIES],
    }
    if agent.tasks:
        record["allocated_resources"] = [resource for task in agent.tasks for resource in _task_resources(task)]
    if agent.reregistered_at:
        record["reregistered_time"] = _time(agent.reregistered_at)
    if agent.drain:
        record["drain_info"] = agent.drain
    if agent.drain and agent.drain_started_at:
        record["estimated_drain_start_time"] = _time(agent.drain_started_at)
    return record


def framework_info(framework: Framework) -> Json:
    capabilities = [{"type": name} for name in shapes.framework_capabilities(framework)]
    info = {"id": {"value": framework.id}, **shapes.framework_basics(framework), "capabilities": capabilities}
    if info.get("role") == "*":
        del info["role"]
    if framework.webui_url:
        info["webui_url"] = framework.webui_url
    return info


def framework_record(framework: Framework) -> Json:
    return {
        "framework_info": framework_info(framework),
        **shapes.framework_link(framework),
        "registered_time": _time(0 if framework.recovered else framework.registered_at),
    }


def task_record(task: Task) -> Json:
    record = {
        "name": task.name,
        "task_id": {"value": task.id},
        "framework_id": {"value": task.framework.id},
        "agent_id": {"value": task.agent.id},
        "state": task.state,
        "resources": _task_resources(task),
        **shapes.task_options(task),
    }
    if task.executor:
        record["executor_id"] = {"value": task.executor_id}
    if task.statuses:
        record["statuses"] = [status_record(task, status) for status in task.statuses]
    if task.labels:
        record["labels"] = {"labels": shapes.labels(task)}
    return record


def status_record(task: Task, status: Status) -> Json:
    return {
        "task_id": {"value": task.id},
        "agent_id": {"value": task.agent.id},
        "source": "SOURCE_MASTER" if status.from_master else "SOURCE_EXECUTOR",
        **shapes.status(task, status),
        **{key: text for key, text in (("reason", status.reason), ("message", status.message)) if text},
    }


def _agent_info(agent: Agent) -> Json:
    attributes = [
        {"name": name, "type": "TEXT", "text": {"value": value}} if isinstance(value, str) else _scalar(name, value)
        for name, value in agent.attributes.items()
    ]
    return {
        "id": {"value": agent.id},
        "hostname": agent.hostname,
        "port": agent.port,
        "resources": _agent_resources(agent),
        "checkpoint": True,
        **({"attributes": attributes} if attributes else {}),
    }


def _agent_resources(agent: Agent) -> list[Json]:
    left = dict(agent.resources)
    reserved = []
    for role, held in agent.reserved.items():
        for name, value in held.items():
            left[name] -= value
            reserved.append({**_scalar(name, value), "role": role, "reservations": [{"type": "STATIC", "role": role}]})
    return [*_scalars(left), *reserved, _ports([(PORTS[0], PORTS[-1])])]


def _task_resources(task: Task) -> list[Json]:
    resources = _scalars({"cpus": task.cpus, "mem": task.mem})
    if task.ports:
        resources.append(_ports(shapes.spans(task.ports)))
    return [{**resource, "allocation_info": {"role": task.role}} for resource in resources]


def _executor(executor: Executor, task: Task) -> Json:
    info: Json = {"executor_id": {"value": executor.id}, "framework_id": {"value": task.framework.id}}
    if executor.type:
        info["type"] = executor.type
    if executor.container:
        info["container"] = executor.container
    if executor.labels:
        info["labels"] = {"labels": shapes.labels(executor)}
    return {"executor_info": {**info, "name": executor.name}, "agent_id": {"value": task.agent.id}}


def _scalars(values: Mapping[str, float]) -> list[Json]:
    return [_scalar(name, value) for name, value in values.items() if value]


def _scalar(name: str, value: float) -> Json:
    return {"name": name, "type": "SCALAR", "scalar": {"value": float(value)}}


def _ports(spans: list[tuple[int, int]]) -> Json:
    ranges = [{"begin": first, "end": last} for first, last in spans]
    return {"name": "ports", "type": "RANGES", "ranges": {"range": ranges}}


def _time(seconds: float) -> Json:
    return {"nanoseconds": int(seconds * 1e9)}
