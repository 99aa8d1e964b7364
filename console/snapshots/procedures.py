"""The snapshot operations. Each returns the sentence that ends it."""

from console.operations import claims
from console.operations.registry import procedure
from console.operations.turns import Turn
from console.snapshots.steps import Delete, Restore, Take
from console.volumes.procedures import name_in_cloud


@procedure(
    holds=lambda operation: claims.exclusive(operation.volume),
    effect="The cloud keeps the volume's data as it is now. The volume stays where it is.",
)
def snapshot(turn: Turn) -> str:
    return turn.perform(Take(turn))


@procedure(
    holds=lambda operation: name_in_cloud(operation) + claims.shared(operation.snapshot),
    effect="The cloud makes a new volume with the snapshot's data. The volume that it was taken of is not touched.",
)
def restore(turn: Turn) -> str:
    return turn.perform(Restore(turn))


@procedure(
    holds=lambda operation: claims.exclusive(operation.snapshot),
    effect="The cloud destroys the snapshot. This cannot be undone.",
)
def delete_snapshot(turn: Turn) -> str:
    return turn.perform(Delete(turn))
