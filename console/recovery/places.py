"""Where the app of a dead node runs now, or may run."""

from collections.abc import Collection, Sequence
from functools import cached_property

from console.models.apps import App, AppDefinition
from console.models.mesos import Agent, Task
from console.models.nodes import Node
from console.reports.capacity import ANY_ROLE, AgentCapacity, Amount, agent_capacities
from console.schedulers.nodes import Fields, PlacementRule
from console.schedulers.registry import scheduler_of
from console.workloads.instances import AppKey


class Places:
    """The active agents of a dead node's cluster, read once."""

    def __init__(self, dead: Node) -> None:
        self._dead, self._steps = dead, scheduler_of(dead.cluster).nodes

    @cached_property
    def _agents(self) -> list[tuple[int | None, Fields]]:
        others = self._dead.cluster.agents.filter(state=Agent.State.ACTIVE, gone_at=None).exclude(node=self._dead)
        rows = others.values_list("node_id", "hostname", "region", "zone", "attributes", "taints", named=True)
        return [(each.node_id, self._steps.fields_of(each)) for each in rows]

    @cached_property
    def _rooms(self) -> list[AgentCapacity]:
        return agent_capacities(self._dead.cluster)

    def _allowed(self, rules: Sequence[PlacementRule]) -> set[int | None]:
        known = [rule for rule in rules if rule.is_understood]
        return {node for node, fields in self._agents if all(rule.allows(fields) for rule in known)}

    def nowhere(self, definitions: Collection[AppDefinition]) -> dict[AppKey, str]:
        """A sentence for each app whose constraints rule out every other node, whatever becomes free."""
        keys = [(each.framework_id, each.name) for each in definitions if each.constraints]
        if not (keys and self._agents):
            return {}
        rules = self._steps.placement_rules(self._dead.cluster, keys, lambda apps: dict.fromkeys(apps, ()))
        return {
            key: f"Its constraints ({', '.join(map(str, own))}) allow no other active node."
            for key, own in rules.items()
            if not self._allowed(own)
        }

    def with_room(self, app: App, definition: AppDefinition | None, peers: Collection[int | None]) -> set[int | None]:
        """The nodes that its rules allow, and that have room for it. `peers` are those of its other instances."""
        key, placed = (app.framework_id, app.name), [fields for node, fields in self._agents if node in peers]
        rules = self._steps.placement_rules(self._dead.cluster, [key], lambda apps: dict.fromkeys(apps, placed))
        last = app.tasks().only("role", "cpus", "mem").order_by("pk").last() or Task()
        size = Amount(definition.cpus, definition.mem) if definition else Amount(last.cpus, last.mem)
        role = last.role or ANY_ROLE
        roomy = {room.node_id for room in self._rooms if not any(size) or room.free_for(role).copies_of(size)}
        return self._allowed(rules.get(key, ())) & roomy
