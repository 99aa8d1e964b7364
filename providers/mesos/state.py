"""Reads a master's `/state`, from Mesos 0.19 to 1.11.

Tasks are nearly all of it, so they are only split out and digested. The caller decodes those that it has not seen.
"""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Raw

from providers.errors import ProviderError
from providers.mesos import records, wire
from providers.mesos.tolerant import Amount, Id, LongText, Reader, Text, Timestamp, mend_tokens
from providers.mesos.values import host_and_port, port_ranges, split_pid
from providers.mesos.wire import Named, Wire
from providers.net.hostnames import as_address

TaskList = Literal["live", "unreachable", "completed"]
"""Which of the master's lists a task is in."""


class _Resources(Wire, frozen=True):
    cpus: Amount = 0.0
    mem: Amount = 0.0
    disk: Amount = 0.0
    gpus: Amount = 0.0
    ports: LongText = ""


class _Task(wire.Task, frozen=True):
    id: Id = ""
    framework_id: Id = ""
    slave_id: Id = ""
    executor_id: Id = ""
    role: Text = ""
    resources: _Resources = _Resources()


class _FaultDomain(Wire, frozen=True):
    region: Named = Named()
    zone: Named = Named()


class _Domain(Wire, frozen=True):
    fault_domain: _FaultDomain = _FaultDomain()


class _Drain(Wire, frozen=True):
    state: Text = ""


class _Agent(Wire, frozen=True):
    id: Id = ""
    hostname: Text = ""
    pid: Text = ""
    port: Annotated[int, Meta(ge=1, le=65_535)] = 5051
    active: bool = True
    deactivated: bool = False
    drain_info: _Drain | None = None
    version: Text = ""
    domain: _Domain = _Domain()
    attributes: dict[Text, Annotated[float, Meta(ge=-1e300, le=1e300)] | Text] = {}
    resources: _Resources = _Resources()
    used_resources: _Resources = _Resources()
    reserved_resources: dict[Text, _Resources] = {}
    registered_time: Timestamp = 0.0
    reregistered_time: Timestamp = 0.0


class _Framework(Wire, frozen=True):
    id: Id = ""
    name: Text = ""
    user: Text = ""
    hostname: Text = ""
    role: Text = ""
    roles: list[Text] = []
    webui_url: Text = ""
    active: bool = True
    connected: bool = True
    recovered: bool = False
    registered_time: Timestamp = 0.0
    executors: list[wire.Executor] = []
    tasks: list[Raw] | None = None
    unreachable_tasks: list[Raw] = []
    completed_tasks: list[Raw] = []


class _State(Wire, frozen=True):
    id: Id = ""
    pid: Text = ""
    leader: Text = ""
    version: Text = ""
    cluster: Text | None = None
    elected_time: Timestamp | None = None
    unreachable_slaves: Annotated[float, Meta(ge=0, le=1e9)] | None = None
    slaves: list[Raw] | None = None
    recovered_slaves: list[Raw] | None = None
    frameworks: list[Raw] | None = None
    completed_frameworks: list[Raw] = []
    orphan_tasks: list[Raw] = []


_TASKS, _AGENTS = Reader(_Task), Reader(_Agent)
_FRAMEWORKS, _STATES = Reader(_Framework, holds_raw=True), Reader(_State, holds_raw=True)
_EXECUTOR_ID = re.compile(rb'"executor_id"\s*:\s*"([^"]*)"')

_Executors = Mapping[tuple[str, str], wire.Executor]
"""A framework's executors, by agent id and executor id."""


class TaskEntry(Wire, frozen=True):
    """A task as the master listed it, not yet decoded. It can hold secrets."""

    shelf: TaskList
    framework_id: str
    raw: Raw
    executors: _Executors | None = None

    def __repr__(self) -> str:
        return f"<{self.shelf} task of {self.framework_id}>"

    def decode(self) -> records.Task | None:
        """The task as a record, or None if it lacks a usable id or a framework."""
        task, cleaned = _TASKS.read(self.raw)
        if task is None or not task.id or not (self.framework_id or task.framework_id):
            return None
        return wire.build_task(
            task,
            framework_id=self.framework_id or task.framework_id,
            task_id=task.id,
            agent_id=task.slave_id,
            executor_id=task.executor_id,
            role=task.role,
            resources=_resources(task.resources),
            odd=cleaned,
            executor=self.executors.get((task.slave_id, task.executor_id)) if self.executors else None,
        )


@dataclass(repr=False)
class State:
    master: records.Master
    from_leader: bool
    names_awaited_agents: bool
    """From Mesos 1.2, a new leader lists the agents that it still expects."""
    agents: dict[str, records.Agent] = field(default_factory=dict)
    frameworks: dict[str, records.Framework] = field(default_factory=dict)
    executors: set[records.Executor] = field(default_factory=set)
    tasks: dict[int, TaskEntry] = field(default_factory=dict)
    """By a digest of their bytes, framework and shelf: a signed 64-bit number."""
    unread_frameworks: set[str] = field(default_factory=set)
    """Their task lists were unreadable, so a task's absence from them says nothing."""
    cleaned: int = 0
    """Odd agents and frameworks that were kept. Tasks tell when they are decoded."""
    skipped: int = 0
    """Agents and frameworks with no usable id."""

    @property
    def is_empty(self) -> bool:
        """Whether it shows no agents and no frameworks, as every new leader's first answer does."""
        return not (self.agents or self.frameworks or self.master.unreachable_agents)


def read_state(body: bytes | bytearray) -> State:
    """Read the body of `/state`, or raise ProviderError if it is not whole. The result refers to `body`, uncopied."""
    top = _top_level(body)
    host, port = split_pid(top.leader)
    unreachable = None if top.unreachable_slaves is None else int(top.unreachable_slaves)
    address = host_and_port(host, port) if host else ""
    state = State(
        records.Master(top.id, address, top.version, top.cluster or "", top.elected_time or None, unreachable),
        from_leader=bool(top.leader) and top.pid in (top.leader, ""),
        names_awaited_agents=top.recovered_slaves is not None,
    )
    _add_agents(state, top.slaves or (), awaited=False)
    _add_agents(state, top.recovered_slaves or (), awaited=True)
    for raw in top.frameworks or ():
        _add_framework(state, raw, completed=False)
    _add_tasks(state, top.orphan_tasks, "live", "")
    for raw in top.completed_frameworks:
        _add_framework(state, raw, completed=True)
    return state


def read_agents(body: bytes | bytearray) -> dict[str, records.Agent]:
    """Read the reply of `/slaves`, by agent id."""
    top, _ = _STATES.read(body)
    if top is None or top.slaves is None:
        raise ProviderError("the reply is not a Mesos master's list of agents")
    state = State(records.Master("", ""), from_leader=True, names_awaited_agents=True)
    _add_agents(state, top.slaves, awaited=False)
    _add_agents(state, top.recovered_slaves or (), awaited=True)
    return state.agents


def _top_level(body: bytes | bytearray) -> _State:
    if not re.match(rb"\s*[{\[]", body):
        raise ProviderError("the reply is not JSON" if body else "the reply is empty")
    top, _ = _STATES.read(body)
    if top is None:
        body = mend_tokens(body)
        try:
            msgspec.json.decode(body, type=Raw)
        except RecursionError:
            raise ProviderError("the reply is nested too deeply to be a Mesos state") from None
        except msgspec.DecodeError as error:
            raise ProviderError(f"the reply is cut off or is not valid JSON ({error})") from None
        top, _ = _STATES.read(body)
    if top is None or top.slaves is None or top.frameworks is None:
        raise ProviderError("the reply is JSON, but not the state of a Mesos master")
    return top


def _add_agents(state: State, raws: Iterable[Raw], *, awaited: bool) -> None:
    for raw in raws:
        agent, cleaned = _AGENTS.read(raw)
        if agent is None or not agent.id:
            state.skipped += 1
            continue
        host, port = split_pid(agent.pid)
        state.cleaned += cleaned or not agent.hostname or not (host or awaited)
        record = records.Agent(
            agent_id=agent.id,
            hostname=agent.hostname,
            address=as_address(host),
            port=port or agent.port,
            state="awaited" if awaited else _agent_state(agent),
            version=agent.version,
            region=agent.domain.fault_domain.region.name,
            zone=agent.domain.fault_domain.zone.name,
            attributes={k: v if isinstance(v, str) else f"{v:.15g}" for k, v in agent.attributes.items()},
            total=_resources(agent.resources),
            used=_resources(agent.used_resources),
            reserved={role: _resources(held) for role, held in agent.reserved_resources.items()},
            registered_at=agent.registered_time or None,
            reregistered_at=agent.reregistered_time or None,
        )
        state.agents.setdefault(agent.id, record)


def _agent_state(agent: _Agent) -> records.AgentState:
    if agent.drain_info:
        return "drained" if agent.drain_info.state == "DRAINED" else "draining"
    if agent.deactivated:
        return "deactivated"
    return "active" if agent.active else "disconnected"


def _add_framework(state: State, raw: Raw, *, completed: bool) -> None:
    framework, cleaned = _FRAMEWORKS.read(raw)
    if framework is None:
        state.skipped += 1
        return
    if framework.id:
        state.cleaned += cleaned
        record = records.Framework(
            framework_id=framework.id,
            name=framework.name,
            state="completed"
            if completed
            else framework_state(framework.active, framework.connected, framework.recovered),
            user=framework.user,
            hostname=framework.hostname,
            roles=tuple(framework.roles or filter(None, [framework.role])),
            webui_url=web_url(framework.webui_url),
            registered_at=framework.registered_time or None,
        )
        state.frameworks.setdefault(framework.id, record)
    else:
        state.skipped += 1
    if not completed:
        state.executors.update(records.Executor(e.name, e.slave_id) for e in framework.executors)
        if framework.tasks is None:
            state.unread_frameworks.add(framework.id)
    executors = {(each.slave_id, each.executor_id): each for each in framework.executors if each.executor_id}
    _add_tasks(state, framework.tasks or (), "completed" if completed else "live", framework.id, executors)
    _add_tasks(state, framework.unreachable_tasks, "completed" if completed else "unreachable", framework.id)
    _add_tasks(state, framework.completed_tasks, "completed", framework.id)


def framework_state(active: bool, connected: bool, recovered: bool) -> records.FrameworkState:
    if recovered:
        return "awaited"
    if not connected:
        return "disconnected"
    return "active" if active else "inactive"


def web_url(text: str) -> str:
    return text if re.fullmatch(r"https?://[^\s/@]+(/\S*)?", text) else ""


def _add_tasks(
    state: State, raws: Iterable[Raw], shelf: TaskList, framework_id: str, executors: _Executors | None = None
) -> None:
    seed, tasks = hashlib.sha256(f"{shelf} {framework_id} ".encode()), state.tasks
    pods = {
        each.executor_id.encode(): msgspec.json.encode(each)
        for each in (executors or {}).values()
        if each.type == wire.POD_EXECUTOR
    }
    for raw in raws:
        digest = seed.copy()
        digest.update(raw)
        # A pod's executor is part of what each of its tasks says.
        if pods and (found := _EXECUTOR_ID.search(raw)):
            digest.update(pods.get(bytes(found[1]), b""))
        tasks[int.from_bytes(digest.digest()[:8], signed=True)] = TaskEntry(shelf, framework_id, raw, executors)


def _resources(held: _Resources) -> records.Resources:
    return records.Resources(held.cpus, held.mem, held.disk, held.gpus, port_ranges(held.ports))
