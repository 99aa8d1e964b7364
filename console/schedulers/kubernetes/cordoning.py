"""The steps that cordon and uncordon a node. Neither needs its kubelet."""

from console.models.operations import Step
from console.operations.turns import Failed, RemoteChange, Turn
from console.schedulers.kubernetes.app_calls import reading, sending
from console.schedulers.nodes import DEACTIVATE
from providers.kubernetes.draining import LiveNode, read_node, set_cordoned


def require_node(turn: Turn, name: str) -> LiveNode:
    with reading(turn) as client:
        node = read_node(client, name)
    if node is None:
        raise Failed(f"Kubernetes no longer has the node {name}.")
    return node


class Cordon(RemoteChange):
    label, shows_at_once = "Cordon it", True
    wanted, done = True, "Kubernetes has it as cordoned, and places no new pod there."

    def __init__(self, turn: Turn, name: str, stoppable: bool = False) -> None:
        self._turn, self._name, self._stoppable = turn, name, stoppable
        self.key = f"{DEACTIVATE if self.wanted else 'uncordon'} {name}"

    def prepare(self, step: Step) -> str | None:
        step.stoppable = self._stoppable
        if require_node(self._turn, self._name).cordoned != self.wanted:
            return None
        return self.done if step.sent_at else f"It was {'cordoned' if self.wanted else 'uncordoned'} already."

    def send(self, step: Step) -> None:
        with sending(self._turn) as client:
            set_cordoned(client, self._name, self.wanted)

    def confirm(self, step: Step) -> str | None:
        return self.prepare(step)


class Uncordon(Cordon):
    label = "Uncordon it"
    wanted, done = False, "Kubernetes has it as uncordoned."
