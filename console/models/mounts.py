"""Which app mounts which of the cloud's volumes."""

from django.db import models

from console.models.apps import App
from console.models.clouds import Volume

VOLUME_LABEL = "moorage.volume"
MOST_VOLUMES = 100
"""For one task. No server takes as many."""


def names_in_label(value: str) -> list[str]:
    """Commas alone part them, since a volume's name may hold spaces."""
    return [name[:255] for name in map(str.strip, value.split(",", MOST_VOLUMES)[:MOST_VOLUMES]) if name]


class Mount(models.Model):
    """An app mounts a volume, or last did. `console.workloads.mounting` keeps these rows.

    A name has several rows where each instance holds its own volume of that name, and a volume has several where an
    app knows it in more than one way.
    """

    class Origin(models.TextChoices):
        CONTAINER = "container", "named in the app's container"
        LABEL = "label", "named by the label moorage.volume"
        CLAIM = "claim", "bound to a claim of the app's pods"
        OPERATOR = "operator", "given by an operator"

    app = models.ForeignKey(App, models.CASCADE, related_name="mounts", db_index=False)
    origin = models.CharField(max_length=16, choices=Origin)
    # As the task or label has it: a volume's name or its id. An operator's word is kept as the id.
    name = models.CharField(max_length=255)
    # The PersistentVolumeClaim that leads to it, within the app's namespace.
    claim = models.CharField(max_length=255, blank=True)
    # The driver that attaches it. Blank where people do.
    driver = models.CharField(max_length=255, blank=True)
    # Null while the name fits no volume, or several. It may be one that has been deleted since.
    volume = models.ForeignKey(Volume, models.SET_NULL, null=True, related_name="mounts")
    # How many of the cloud's volumes the name fits now.
    fits = models.PositiveIntegerField(default=0)
    # Whether an open task, the app's definition or an operator names it now. If not, the app last mounted it.
    current = models.BooleanField(default=True)
    # Whether every task runs by a definition that names it. In a deployment, some may run by an older one.
    deployed = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["app", "origin", "name", "volume"], name="one_row_per_mount")]
        indexes = [models.Index(fields=["name"], name="mount_name")]

    def __str__(self) -> str:
        return str(self.volume or self.name)

    @property
    def is_a_tasks_own(self) -> bool:
        """Whether only the tasks that name it need it. A label or an operator names the volumes of all instances."""
        return self.origin in (Mount.Origin.CONTAINER, Mount.Origin.CLAIM)

    @property
    def is_claimed(self) -> bool:
        return self.origin == Mount.Origin.CLAIM

    @property
    def can_be_taken_back(self) -> bool:
        """What a task or a definition still names would only come back."""
        return self.origin == Mount.Origin.OPERATOR or not self.current

    @property
    def is_ambiguous(self) -> bool:
        return self.volume_id is None and self.fits > 1
