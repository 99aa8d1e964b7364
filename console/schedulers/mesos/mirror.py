"""Polls Mesos, and follows its event stream."""

import queue
from collections.abc import Sequence
from typing import Any

from console.history import changes
from console.mirror import mesos
from console.mirror.hosts import node_names
from console.mirror.kubernetes import lists
from console.mirror.mesos.departures import drop_marked_gone
from console.mirror.mesos.events import store_events
from console.mirror.mesos.follower import Follower, News
from console.mirror.mesos.times import moment
from console.mirror.run import Run
from console.models.clusters import Cluster
from console.nodes.node_plan import CONNECTED, AgentFacts, NodePlan
from console.schedulers.follow import Follow
from console.schedulers.mirror import NEWEST
from providers.mesos.events import Subscribed
from providers.text import clean


def mirror(cluster: Cluster, run: Run) -> None:
    """It serves a cluster with no scheduler too, where nothing is known to run."""
    lists.forget(cluster, run)
    mesos.mirror(cluster, run)


def look(picture: NodePlan) -> None:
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


class _Follower(Follower):
    def __init__(self, cluster: Cluster, inbox: "queue.Queue[Any]") -> None:
        super().__init__(cluster.pk, cluster.client(), inbox)

    def store(self, cluster: Cluster, some: Sequence[News]) -> bool:
        poll_wanted = store_events(cluster, [news.event for news in some if news.event])
        if turns := [news for news in some if news.error or isinstance(news.event, Subscribed)]:
            changes.update(cluster, stream_error=clean(turns[-1].error, 2000))
        return poll_wanted

    def tend(self, cluster: Cluster) -> None:
        """Its thread reconnects by itself."""


def _settings(cluster: Cluster) -> object:
    """The Mesos version is included, since an upgrade can bring a stream where there was none."""
    login = cluster.username, cluster.credentials, cluster.token_file
    limits = cluster.timeout, cluster.detection_timeout
    return cluster.endpoint, cluster.tls, cluster.ca_certificate, login, limits, cluster.mesos_version


FOLLOW = Follow(_Follower, _settings)
