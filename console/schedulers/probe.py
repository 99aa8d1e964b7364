"""The `probe` part of a scheduler: a quick look at the servers that answer for it, for the status page."""

from typing import Protocol

from console.models.clusters import Cluster


class Prober(Protocol):
    def ask(self, cluster: Cluster, seconds: float) -> dict[str, str]:
        """Why each server cannot be used, or "" if it can, by `host:port`. Raises if they cannot even be listed."""

    def forgets_the_dead(self, cluster: Cluster) -> bool:
        """Whether a server that `ask` no longer lists has died, and was not merely taken out of the settings."""


class NothingToProbe:
    def ask(self, cluster: Cluster, seconds: float) -> dict[str, str]:
        return {}

    def forgets_the_dead(self, cluster: Cluster) -> bool:
        return False
