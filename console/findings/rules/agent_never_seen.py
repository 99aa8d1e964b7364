from collections.abc import Iterator

from console.kinds.finding_rule import Link, Problem, link_to, rule
from console.links import list_url, row_url
from console.models.clusters import Cluster
from console.models.findings import Severity
from console.nodes.early_losses import unseen_agents
from console.words import counted, some_of


@rule(
    "agent_never_seen",
    Cluster,
    title="Host lost before the first sync",
    explanation="Mesos has unreachable tasks on an agent that it no longer lists, and does not say which host that "
    "was. A name pattern that selects the host's server makes it a node, which can then be recovered.",
)
def agent_never_seen(cluster: Cluster) -> Iterator[Problem]:
    for agent in unseen_agents(cluster):
        node = getattr(agent.server, "node", None)
        if node and not node.gone_at:
            continue  # its node's own finding tells of it
        apps = sorted({task.name or task.task_id for task in agent.tasks})
        message = f"Mesos cannot reach the agent. It had {counted(len(agent.tasks), 'task')}: {some_of(apps)}."
        tasks = list_url("tasks", cluster=cluster.name, agent_id=agent.agent_id, state="TASK_UNREACHABLE")
        links = [Link("Its tasks", tasks)]
        if agent.server:
            message += f" The server {agent.server} has their address."
            links.append(link_to(agent.server))
        action = (
            Link("Node settings", row_url("clusters", cluster.name, "nodes/settings")) if cluster.cloud_id else None
        )
        yield Problem(cluster, Severity.HIGH, message, action, links, name=f"Agent {agent.agent_id}")
