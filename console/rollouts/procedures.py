"""A rollout is one operation that drives it, and a child operation for each node whose turn has come."""

from console.models.operations import Claim, Operation
from console.models.rollouts import Rollout
from console.operations import claims
from console.operations.registry import procedure
from console.operations.turns import Turn
from console.rollouts import members
from console.rollouts.driving import drive
from console.rollouts.node_work import work_on_node


def _same_work(operation: Operation) -> list[Claim]:
    """Rollouts may overlap, so this keeps out only a second one of the same action on the very same nodes."""
    return claims.exclusive(operation.cluster, f"{operation.params['action']} {operation.params['nodes']}")


def _node_and_server(operation: Operation) -> list[Claim]:
    is_drain = operation.params["action"] == Rollout.Action.DRAIN
    return claims.exclusive(operation.node) + (claims.shared if is_drain else claims.exclusive)(operation.source)


@procedure(
    holds=_same_work,
    effect="Each node in turn is drained, worked on and put back, once its apps can spare it, one zone at a time.",
    ended=members.rollout_ended,
    brisk=True,
)
def rollout(turn: Turn) -> str:
    return turn.step("nodes", "Take the nodes in turn", lambda step: drive(turn, step))


@procedure(
    holds=_node_and_server,
    effect="The node is drained, worked on and put back. Its turn ends when its apps are well.",
    ended=members.node_ended,
    brisk=True,
)
def rollout_node(turn: Turn) -> str:
    return work_on_node(turn)
