"""Lists Kubernetes's objects, and watches them."""

from console.mirror import mesos
from console.mirror.kubernetes import lists
from console.mirror.kubernetes.follower import Follower
from console.mirror.kubernetes.nodes import columns_of
from console.mirror.run import Run
from console.models.clusters import Cluster
from console.models.mesos import Agent
from console.nodes.node_plan import AgentFacts, NodePlan
from console.schedulers.follow import Follow
from console.schedulers.mirror import NEWEST
from providers.kubernetes.listing import pages
from providers.kubernetes.node_wire import NODES
from providers.net.hostnames import node_name


def mirror(cluster: Cluster, run: Run) -> None:
    if cluster.master_id:
        # It had Mesos until now. With no endpoint, this retires what came from there.
        mesos.mirror(cluster, run)
    lists.mirror(cluster, run)


def look(picture: NodePlan) -> None:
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


def _settings(cluster: Cluster) -> object:
    server = cluster.kubernetes_url, cluster.kubernetes_server_name, cluster.ca_certificate
    return server, cluster.kubernetes_credentials, cluster.token_file, cluster.timeout


FOLLOW = Follow(Follower, _settings)
