"""The records of /state. Agents and tasks keep their bytes until they change, so a large state is cheap to repeat."""

from collections.abc import Collection, Iterable

from msgspec import Raw
from msgspec.json import encode

from providers.simulator.mesos import reservations, shapes
from providers.simulator.mesos.model import PORTS, Agent, Executor, Framework, Json, Task

NOTHING = {"disk": 0.0, "mem": 0.0, "gpus": 0.0, "cpus": 0.0}
ALL_PORTS = f"[{PORTS[0]}-{PORTS[-1]}]"


def used_by(tasks: Collection[Task]) -> Json:
    used: Json = {
        **NOTHING,
        "mem": float(sum(t.mem for t in tasks)),
        "cpus": round(sum((t.cpus for t in tasks), 0.0), 3),
    }
    if spans := shapes.spans(port for t in tasks for port in t.ports):
        used["ports"] = "[" + ", ".join(f"{first}-{last}" for first, last in spans) + "]"
    return used


def recovered_agent(agent: Agent) -> Json:
    return {"id": agent.id, "hostname": agent.hostname, "port": agent.port, "attributes": agent.attributes}


def agent_record(agent: Agent) -> Raw:
    agent.rendered = agent.rendered or encode(_agent(agent))
    return Raw(agent.rendered)


def full_agent_record(agent: Agent) -> Json:
    return _agent(agent) | reservations.in_full(agent)


def task_records(tasks: Iterable[Task]) -> list[Raw]:
    records = []
    for task in tasks:
        task.rendered = task.rendered or encode(_task(task))
        records.append(Raw(task.rendered))
    return records


def framework_record(framework: Framework) -> Json:
    live = framework.tasks.values()
    used = used_by(live)
    return {
        "id": framework.id,
        **shapes.framework_basics(framework),
        **shapes.framework_link(framework),
        "capabilities": shapes.framework_capabilities(framework),
        "webui_url": framework.webui_url,
        "registered_time": 0.0 if framework.recovered else framework.registered_at,
        "unregistered_time": 0.0,
        "used_resources": used,
        "offered_resources": NOTHING,
        "resources": used,
        "tasks": task_records(live),
        "unreachable_tasks": task_records(framework.unreachable.values()),
        "completed_tasks": task_records(framework.completed),
        "offers": [],
        "executors": [_executor(*each) for each in shapes.executors(live)],
        "offer_constraints": {},
    }


def _agent(agent: Agent) -> Json:
    unreserved = {
        name: total - sum(held.get(name, 0) for held in agent.reserved.values())
        for name, total in agent.resources.items()
    }
    record = {
        **recovered_agent(agent),
        "pid": agent.pid,
        "registered_time": agent.registered_at,
        "resources": {**NOTHING, **agent.resources, "ports": ALL_PORTS},
        "used_resources": used_by(agent.tasks),
        "offered_resources": NOTHING,
        "reserved_resources": {role: {**NOTHING, **held} for role, held in agent.reserved.items()},
        "unreserved_resources": {**NOTHING, **unreserved, "ports": ALL_PORTS},
        "active": agent.active,
        "deactivated": agent.deactivated,
        "version": shapes.VERSION,
        "capabilities": shapes.AGENT_CAPABILITIES,
    }
    if agent.reregistered_at:
        record["reregistered_time"] = agent.reregistered_at
    if agent.drain:
        record["drain_info"] = agent.drain
    if agent.drain and agent.drain_started_at:
        record["estimated_drain_start_time_seconds"] = agent.drain_started_at
    return record


def _task(task: Task) -> Json:
    record = {
        "id": task.id,
        "name": task.name,
        "framework_id": task.framework.id,
        "executor_id": task.executor_id,
        "slave_id": task.agent.id,
        "state": task.state,
        "resources": used_by([task]),
        "role": task.role,
        "statuses": [shapes.status(task, status) for status in task.statuses],
        **shapes.task_options(task),
    }
    if task.labels:
        record["labels"] = shapes.labels(task)
    return record


def _executor(executor: Executor, task: Task) -> Json:
    return {
        "executor_id": task.executor_id,
        "name": executor.name,
        **({"type": executor.type} if executor.type else {}),
        **({"container": executor.container} if executor.container else {}),
        **({"labels": shapes.labels(executor)} if executor.labels else {}),
        "framework_id": task.framework.id,
        "command": {"value": "./executor", "argv": [], "uris": []},
        "resources": NOTHING,
        "slave_id": task.agent.id,
    }
