"""What a recovery was asked to do, as its operation's `params` keep it."""

from datetime import datetime
from typing import Any

import msgspec

from console.models.operations import Operation


class VolumeOrder(msgspec.Struct):
    pk: int
    name: str
    leaves: bool = False
    target_pk: int | None = None
    """The server that it goes to. One that leaves with none is only released."""
    target: str = ""
    driver: str = ""
    needed_by: list[int] = []
    """The rows of the apps that cannot do without it."""
    why_left: str = ""
    handle: str = ""
    """What the scheduler calls a volume that it moves by itself. The recovery then only follows it, in the rest."""
    has_left: bool = False
    arrived_at: str = ""
    """The node of the task that has it now, as the cloud confirms."""
    news: str = ""
    """Why it has not left, or not arrived."""


class AppOrder(msgspec.Struct):
    pk: int
    name: str
    had: int
    """How many instances it had before the trouble."""
    awaited: bool = True
    """False for one that was unwell already."""
    has_local_data: bool = False
    nowhere: str = ""
    """Why no other node could run it, or blank."""


class Attestation(msgspec.Struct):
    by: str
    at: datetime
    note: str


class Outage(msgspec.Struct):
    down: float = 0
    """Seconds with no instance available."""
    short: float = 0
    """Seconds with too few, which include those."""
    is_over: bool = True


class Orders(msgspec.Struct):
    server_id: str
    """Blank if the node has no server, or its match is in doubt."""
    was_off: bool
    dead_agents: list[str]
    lost_at: datetime
    snapshot: bool
    accept_data_loss: bool
    local_volumes: list[int]
    """Those that `accept_data_loss` was said of."""
    volumes: list[VolumeOrder]
    apps: list[AppOrder]
    routes: list[int]
    lost_tasks: list[int] = []
    """The rows of the tasks that `accept_data_loss` was said of."""
    attestation: Attestation | None = None
    outages: dict[int, Outage] | None = None
    """By an app's row. Set when the recovery ends, since the events that tell them expire."""

    @property
    def leaving(self) -> list[VolumeOrder]:
        return [volume for volume in self.volumes if volume.leaves]

    @property
    def followed(self) -> list[VolumeOrder]:
        return [volume for volume in self.leaving if volume.handle]

    @property
    def freed(self) -> list[VolumeOrder]:
        """Those that the recovery itself takes from the server."""
        return [volume for volume in self.leaving if not volume.handle]

    def as_params(self) -> dict[str, Any]:
        return msgspec.json.decode(msgspec.json.encode(self), type=dict)


def orders_of(operation: Operation) -> Orders:
    return msgspec.convert(operation.params, Orders, str_keys=True)
