"""Calls that change or inspect one agent, and the maintenance schedule.

A refusal raises `MesosRefused`, with Mesos's reason. A change whose answer is lost raises `Unconfirmed`: look before
sending it again.
"""

from urllib.parse import quote

from providers.mesos import records
from providers.mesos.client import OPERATOR_API, Contact, MesosClient, MesosRefused, Unconfirmed, require_success
from providers.mesos.state import read_agents
from providers.mesos.tolerant import Amount, Reader
from providers.mesos.wire import Wire

__all__ = [
    "MesosRefused",
    "Unconfirmed",
    "count_disconnected",
    "deactivate",
    "drain",
    "list_agents",
    "mark_gone",
    "reactivate",
    "read_agent",
]

_LARGEST_METRICS = 64 * 2**20


class _Metrics(Wire, frozen=True, rename={"elected": "master/elected", "disconnected": "master/slaves_disconnected"}):
    elected: Amount = 0.0
    disconnected: Amount | None = None


_METRICS = Reader(_Metrics)


def deactivate(client: MesosClient, agent_id: str) -> None:
    """Stop offering the agent's resources. Its tasks keep running. Needs Mesos 1.9."""
    _change(client, "DEACTIVATE_AGENT", agent_id)


def drain(client: MesosClient, agent_id: str, *, max_grace_period: float | None = None) -> None:
    """Deactivate the agent and kill its tasks. This cannot be cancelled. Needs Mesos 1.9."""
    options = {} if max_grace_period is None else {"max_grace_period": {"seconds": round(max_grace_period)}}
    _change(client, "DRAIN_AGENT", agent_id, **options)


def reactivate(client: MesosClient, agent_id: str) -> None:
    """Offer the agent's resources again. Refused if it is still draining, or not deactivated. Needs Mesos 1.9."""
    _change(client, "REACTIVATE_AGENT", agent_id)


def mark_gone(client: MesosClient, agent_id: str) -> None:
    """Remove the agent for good. Safe to repeat; an unknown agent is refused with status 404. Needs Mesos 1.5."""
    _change(client, "MARK_AGENT_GONE", agent_id)


def read_agent(client: MesosClient, agent_id: str) -> records.Agent | None:
    """The agent as the leader has it now, or None if it is not listed: unreachable, gone or unknown."""
    return _read_agents(client, f"?slave_id={quote(agent_id, safe='')}").get(agent_id)


def list_agents(client: MesosClient) -> list[records.Agent]:
    """Every agent that the leader lists now, the awaited ones too."""
    return list(_read_agents(client).values())


def _read_agents(client: MesosClient, query: str = "") -> dict[str, records.Agent]:
    def ask(master: Contact) -> dict[str, records.Agent]:
        # First, since a leader that is still recovering lists no agents and answers 200 all the same.
        with master.open(OPERATOR_API, {"type": "GET_HEALTH"}) as reply:
            require_success(reply)
        with master.open(f"/master/slaves{query}") as reply:
            require_success(reply)
            return read_agents(reply.body(master.connection.body_limit))

    with client.deadline() as deadline:
        return client.on_leader(ask, deadline)


def count_disconnected(client: MesosClient) -> int | None:
    """How many listed agents the leader has lost contact with, or None if it will not say.

    A deactivated agent's own record looks the same whether or not it is connected.
    """

    def ask(master: Contact) -> int | None:
        with master.open("/metrics/snapshot?timeout=5secs") as reply:
            metrics, _ = _METRICS.read(reply.body(_LARGEST_METRICS)) if reply.status == 200 else (None, False)
        # Every master answers this, and one that does not lead counts nothing.
        return int(metrics.disconnected) if metrics and metrics.elected and metrics.disconnected is not None else None

    with client.deadline() as deadline:
        return client.on_leader(ask, deadline)


def _change(client: MesosClient, call: str, agent_id: str, **options: object) -> None:
    body = {"type": call, call.lower(): {"agent_id": {"value": agent_id}, **options}}

    def send(master: Contact) -> None:
        with master.open(OPERATOR_API, body, changes=True) as reply:
            if reply.status in (500, 502, 504):
                raise Unconfirmed(f"{master.url.address}: {reply.explanation()}")
            require_success(reply)

    with client.deadline() as deadline:
        client.on_leader(send, deadline)
