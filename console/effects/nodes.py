"""Says what other settings would do to a cluster's nodes, and so to its balancers."""

from collections import defaultdict

from console.effects.base import Effect, listed
from console.effects.members import effects_on_members
from console.maintenance.node_preview import preview_nodes
from console.models.clusters import Cluster
from console.models.node_settings import NODE_SETTINGS
from console.models.nodes import Node
from console.nodes.addresses import look_ahead
from console.nodes.node_plan import NodePlan
from console.nodes.planning import work_out


def effects_on_nodes(stored: Cluster, wanted: Cluster) -> list[Effect]:
    same = all(getattr(stored, name) == getattr(wanted, name) for name in (*NODE_SETTINGS, "cloud_id"))
    if same and (wanted.has_scheduler or not stored.has_scheduler):
        return []
    anyway = {(change.action, change.node) for change in preview_nodes(stored)}
    by_action = defaultdict(list)
    for change in preview_nodes(wanted):
        if (change.action, change.node) not in anyway:
            by_action[change.action].append(f"{change.node}: {change.reason}")
    found = [
        effect
        for action, items in by_action.items()
        for effect in listed("nodes", action, f"It would {action} {{}}.", "node", items, action not in ("add", "link"))
    ]
    if wanted.mark_retired_gone and not stored.mark_retired_gone:
        retiring = [node for action, node in anyway if action == "retire"]
        found += listed("nodes", "mark gone", "Mesos would be told that {} went for good.", "node", retiring)
    planned = work_out(NodePlan(wanted, look_ahead(wanted)))
    return found + effects_on_members(stored, list(planned.nodes.values()))


def all_agents_lost(cluster: Cluster) -> list[Effect]:
    names = cluster.nodes.filter(gone_at=None, ready=Node.Ready.TRUE).exclude(agent_state="")
    summary = "The agents of {} count as gone. Only heartbeats can keep such a node ready, and in its balancers."
    return listed(
        "nodes", "lose agents", cluster.words.say(summary), "ready node", names.values_list("name", flat=True)
    )
