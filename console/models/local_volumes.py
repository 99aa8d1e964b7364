"""Mesos's local persistent volumes: data on an agent's own disk, which cannot follow its app to another host."""

from django.db import models

from console.models.apps import App
from console.models.base import Tracked
from console.models.clusters import Cluster
from console.models.mesos import Agent
from console.models.nodes import Node
from console.tones import tone_of

_IN_SERVICE = (Agent.State.ACTIVE, Agent.State.AWAITED)
"""The states of an agent whose volumes are offered again when their tasks end, or will be once it has returned."""


class LocalVolume(Tracked):
    """It stays while its agent is away or gone. `gone_at` means that a listed agent no longer has it."""

    KIND = "local-volumes"

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="local_volumes")
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="local_volumes")
    node = models.ForeignKey(Node, models.SET_NULL, null=True, related_name="local_volumes")
    # The app that uses it, or last did.
    app = models.ForeignKey(App, models.SET_NULL, null=True, related_name="local_volumes")
    persistence_id = models.CharField(max_length=255)
    role = models.CharField(max_length=255, blank=True)
    # Mesos's id of the framework that reserved it, if the reservation's labels say.
    reserved_by = models.CharField(max_length=255, blank=True)
    container_path = models.CharField(max_length=255, blank=True)
    # Where the agent has its disk mounted. Blank for the disk of the agent's work folder.
    disk_root = models.CharField(max_length=255, blank=True)
    # In MB.
    size = models.FloatField(default=0)
    # Whether a task or an executor had it, when its agent was last listed.
    in_use = models.BooleanField(default=False)
    gone_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        """Marathon's id with its UUID cut short, or else the whole id."""
        app_and_path, _, uuid = self.persistence_id.rpartition("#")
        return f"{app_and_path}#{uuid[:8]}" if "#" in app_and_path else self.persistence_id

    @property
    def named_app(self) -> str:
        """The app that Marathon's `prod_shop_db#PATH#UUID` names, which is `db.shop.prod`. Blank for another id."""
        path, *rest = self.persistence_id.split("#")
        return ".".join(reversed(path.split("_"))) if len(rest) == 2 else ""

    @property
    def state(self) -> str:
        """ "in-use", "idle", "stranded", "lost" or "destroyed". Load `agent` with the row."""
        if self.gone_at:
            return "destroyed"
        if self.agent.state == Agent.State.GONE:
            return "lost"
        if self.in_use and self.agent.state in (*_IN_SERVICE, Agent.State.DEACTIVATED, Agent.State.DRAINING):
            return "in-use"
        return "idle" if self.agent.state in _IN_SERVICE else "stranded"

    @property
    def tone(self) -> str:
        return tone_of(self.state)
