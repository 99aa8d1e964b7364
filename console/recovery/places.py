"""Where the app of a dead node runs now, or may run."""

from collections.abc import Collection
from functools import cached_property

from console.maintenance.placement_rules import AGENT_COLUMNS, Fields, Rule, fields_of
from console.models.apps import App, AppDefinition
from console.models.mesos import Agent, Task
from console.models.nodes import Node
from console.reports.capacity import ANY_ROLE, AgentCapacity, Amount, agent_capacities


class Places:
    """The active agents of a dead node's cluster, read once."""

    def __init__(self, dead: Node) -> None:
        self._dead = dead

    @cached_property
    def _agents(self) -> list[tuple[int | None, Fields]]:
        others = self._dead.cluster.agents.filter(state=Agent.State.ACTIVE, gone_at=None).exclude(node=self._dead)
        return [(each.node_id, fields_of(each)) for each in others.values_list("node_id", *AGENT_COLUMNS, named=True)]

    @cached_property
    def _rooms(self) -> list[AgentCapacity]:
        return agent_capacities(self._dead.cluster)

    def allowed(self, definition: AppDefinition | None, peers: Collection[int | None] = ()) -> set[int | None]:
        """The nodes that an app's constraints allow. `peers` are those of its other instances."""
        placed = [fields for node, fields in self._agents if node in peers]
        rules = [Rule(constraint, placed) for constraint in (definition.constraints if definition else ())]
        known = [rule for rule in rules if rule.is_understood]
        return {node for node, fields in self._agents if all(rule.allows(fields) for rule in known)}

    def why_nowhere(self, definition: AppDefinition | None) -> str:
        """A sentence, if an app's constraints rule out every other node whatever becomes free."""
        if definition is None or not definition.constraints or not self._agents or self.allowed(definition):
            return ""
        listed = ", ".join(str(Rule(constraint, ())) for constraint in definition.constraints)
        return f"Its constraints ({listed}) allow no other active node."

    def with_room(self, app: App, definition: AppDefinition | None, peers: Collection[int | None]) -> set[int | None]:
        """The allowed nodes that have room for one more of its tasks."""
        last = app.tasks().only("role", "cpus", "mem").order_by("pk").last() or Task()
        size = Amount(definition.cpus, definition.mem) if definition else Amount(last.cpus, last.mem)
        role = last.role or ANY_ROLE
        roomy = {room.node_id for room in self._rooms if not any(size) or room.free_for(role).copies_of(size)}
        return self.allowed(definition, peers) & roomy
