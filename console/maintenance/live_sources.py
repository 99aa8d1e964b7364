"""Lays what the scheduler and the cloud say at this moment over a picture, for a preview. Nothing is stored."""

import itertools

from console.models.clouds import Cloud
from console.nodes.node_plan import NodePlan, ServerFacts
from console.schedulers.registry import scheduler_of

MOST_SERVERS_ASKED = 20


def ask_sources(picture: NodePlan) -> None:
    """Update the plan with what the scheduler and the cloud say at this moment.

    Raises ProviderError if a source does not answer.
    """
    if look := scheduler_of(picture.cluster).look:
        look(picture)
    if picture.cluster.cloud:
        _ask_cloud(picture, picture.cluster.cloud)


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
