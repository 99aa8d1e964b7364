"""Takes a recovery's mark off a node whose host is brought back: by a start, a reboot or a reactivation."""

from collections.abc import Callable, Sequence

from console.models.nodes import Node
from console.models.operations import Step
from console.operations.turns import Failed, RemoteChange, Turn, WaitForSync
from console.operations.watching import ask_for_sync, cluster_of
from console.schedulers.fencing import Mark
from console.schedulers.registry import scheduler_of
from console.words import sentence, some_of


def marked(nodes: Sequence[Node]) -> dict[Node, Mark]:
    """Those that have a mark which says that their host is off, as of the mirror."""
    found: dict[Node, Mark] = {}
    for cluster in {node.cluster for node in nodes}:
        if mark := scheduler_of(cluster).fencing.mark:
            bearers = set(mark.bearers(cluster).values_list("node", flat=True))
            found |= {node: mark for node in nodes if node.pk in bearers}
    return found


def what_happens(nodes: Sequence[Node]) -> list[str]:
    """For a preview, a sentence or two for each marked node."""
    then = "This removes it, once the node's tasks have gone and its volumes have left."
    return [f"{node} has the {mark.name}. {node.cluster.words.say(then)}" for node, mark in marked(nodes).items()]


def bring_back(turn: Turn, work: Callable[[], str]) -> str:
    """Do the work. If the node is marked, that waits until the mark has done its own, and the mark is removed after."""
    node = turn.operation.node
    if turn.steps:
        mark = scheduler_of(cluster_of(turn)).fencing.mark if turn.has_begun(_Empty.key) else None
    else:
        mark = marked([node]).get(node) if node else None
    if node is None or mark is None:
        return work()
    turn.perform(_Empty(turn, node, mark))
    done = work()
    if turn.operation.source and node.match_doubt:
        return f"{done} It may not be the node {node}, which keeps its {mark.name}."
    try:
        return f"{done} {turn.perform(mark.remove(turn, node))}"
    except Failed as failure:
        raise Failed(f"{done} But {node} keeps its {mark.name}. {failure}") from None


class _Empty(RemoteChange):
    """The scheduler takes a marked node's volumes without asking it, so its host must not run while it has any."""

    key, label = "empty", "Check that nothing is still leaving it"

    def __init__(self, turn: Turn, node: Node, mark: Mark) -> None:
        self._turn, self._node, self._mark = turn, node, mark

    def prepare(self, step: Step) -> str:
        cluster, remains = cluster_of(self._turn), self._mark.remains(self._turn, self._node)
        if not remains:
            return cluster.words.say("Its tasks have gone, and its volumes have left.")
        ask_for_sync(cluster, step)
        things = some_of([*remains.tasks, *(f"the volume {handle}" for handle in remains.volumes)])
        complaints = [f"The driver says: {sentence(why)}" for why in remains.volumes.values() if why]
        raise WaitForSync(
            " ".join(
                [
                    f"{self._node} has the {self._mark.name}, and {cluster.words.scheduler} has yet to take from it: "
                    f"{things}.",
                    *complaints[:1],
                    f"Let that end. To bring it back as it is, first run `{self._mark.by_hand(self._node)}`.",
                ]
            )
        )
