"""The hook of a rollout."""

from collections.abc import Callable

from console.models.clusters import Cluster
from console.models.operations import Step
from console.operations.turns import Failed, RemoteChange, Turn


def has_hook(cluster: Cluster) -> bool:
    return False


class CallHook(RemoteChange):
    key, label = "hook", "Call the hook"

    def __init__(self, turn: Turn, guard: Callable[[Step], None] | None = None) -> None:
        pass

    def prepare(self, step: Step) -> str:
        raise Failed("The cluster has no hook.")
