"""Lays what the scheduler and the cloud say at this moment over a picture, for a preview. Nothing is stored."""

import itertools

from console.mirror.hosts import node_names
from console.mirror.kubernetes.nodes import columns_of
from console.mirror.mesos.departures import drop_marked_gone
from console.mirror.mesos.times import moment
from console.models.clouds import Cloud
from console.models.mesos import Agent
from console.nodes.node_plan import CONNECTED, AgentFacts, NodePlan, ServerFacts
from providers.kubernetes.listing import pages
from providers.kubernetes.node_wire import NODES
from providers.net.hostnames import node_name

MOST_SERVERS_ASKED = 20
NEWEST = 2**63


def ask_sources(picture: NodePlan) -> None:
    """Update the plan with what the scheduler and the cloud say at this moment.

    Raises ProviderError if a source does not answer.
    """
    if ask := {"mesos": _ask_mesos, "kubernetes": _ask_kubernetes}.get(picture.cluster.scheduler):
        ask(picture)
    if picture.cluster.cloud:
        _ask_cloud(picture, picture.cluster.cloud)


def _ask_mesos(picture: NodePlan) -> None:
    state = picture.cluster.client().snapshot().state
    if state.is_empty:
        return
    drop_marked_gone(picture.cluster, state)
    for name, agents in picture.agents.items():
        picture.agents[name] = [a._replace(state="unreachable") if a.state in CONNECTED else a for a in agents]
    names = node_names(picture.cluster, state.agents.values())
    registered = dict(picture.cluster.agents.values_list("agent_id", "registered_at"))
    for agent in sorted(state.agents.values(), key=lambda agent: agent.state in CONNECTED):
        name = names[agent.agent_id]
        node = picture.find(name) or picture.add(name)
        facts = AgentFacts(NEWEST, node.pk, agent.state, None, "", agent.address or node.address, agent.zone)
        since = registered.get(agent.agent_id) or moment(agent.registered_at)
        picture.agents.setdefault(name, []).insert(0, facts._replace(registered_at=since))


def _ask_kubernetes(picture: NodePlan) -> None:
    listed = [columns_of(node) for page in pages(picture.cluster.kubernetes_client(), NODES) for node in page.items]
    if not listed:
        return
    deleted = Agent.GoneReason.DELETED
    for name, agents in picture.agents.items():
        picture.agents[name] = [a if a.gone_reason else a._replace(state="gone", gone_reason=deleted) for a in agents]
    homes = dict(picture.cluster.agents.exclude(node=None).values_list("agent_id", "node__name"))
    for found in listed:
        name = homes.get(found["hostname"]) or node_name(found["hostname"])
        node = picture.find(name) or picture.add(name)
        told = {column: found[column] for column in AgentFacts._fields if column in found}
        facts = AgentFacts(pk=NEWEST, node_id=node.pk, state_since=None, any_zone=found["zone"], **told)
        picture.agents.setdefault(name, []).insert(0, facts)


def _ask_cloud(picture: NodePlan, cloud: Cloud) -> None:
    unlisted = {server.server_id: server for server in picture.servers.values() if not server.gone_at}
    unstored_keys = itertools.count(-1, -1)
    with cloud.client(total_timeout=cloud.timeout) as client:
        for server in client.list_servers():
            known = unlisted.pop(server.server_id, None)
            if not server.stub:
                pk = known.pk if known else next(unstored_keys)
                networks = {address.ip: address.network for address in server.addresses}
                facts = ServerFacts(pk, server.server_id, server.name, server.status, list(networks))
                picture.servers[pk] = facts._replace(networks=networks, created_at=server.created_at)
        for missing in itertools.islice(unlisted.values(), MOST_SERVERS_ASKED):
            if client.get_server(missing.server_id) is None:
                picture.servers[missing.pk] = missing._replace(gone_at=picture.now)
