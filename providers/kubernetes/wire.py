"""What every object has on the wire.

A struct names only the fields that we use, and the decoder steps over the rest. So an environment, a command or an
unknown annotation never becomes a Python value.
"""

from datetime import MAXYEAR, MINYEAR, datetime
from typing import Annotated

import msgspec
from msgspec import Struct, field

Count = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
"""As the API defines its counts. No column could hold another number, so an object that has one is unreadable."""


class Wire(Struct, frozen=True, gc=False, rename="camel"):
    """The base of the structs that replies are decoded into. Free text in them needs `clean` before it is stored."""


def require_usable_time(moment: datetime | None) -> None:
    """Make an object unreadable if a time of its has no zone, or would overflow when it is given in another."""
    if moment and not (moment.tzinfo and MINYEAR < moment.year < MAXYEAR):
        raise ValueError("the time cannot be used")


class Annotations(Wire, frozen=True):
    """The only ones that are read. Others, such as `last-applied-configuration`, can repeat a secret."""

    mirror: str | None = field(default=None, name="kubernetes.io/config.mirror")
    minimum: str | None = field(default=None, name="moorage.minimum")


class Owner(Wire, frozen=True):
    kind: str = ""
    name: str = ""
    controller: bool | None = None


class Identity(Wire, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""

    @property
    def key(self) -> str:
        """NAMESPACE/NAME, or only the name of what belongs to the whole cluster."""
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


class Meta(Identity, frozen=True):
    generation: int = 0
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    deletion_grace_period_seconds: int = 0
    labels: dict[str, str] | None = None
    annotations: Annotations | None = None
    owner_references: tuple[Owner, ...] | None = None

    def __post_init__(self) -> None:
        name, namespace, uid = self.name, self.namespace, self.uid
        if len(name) > 255 or len(namespace) > 255 or len(uid) > 64 or "\0" in name + namespace + uid:
            raise ValueError("no row could be found again by this identity")
        require_usable_time(self.creation_timestamp)
        require_usable_time(self.deletion_timestamp)

    @property
    def controller(self) -> Owner | None:
        for owner in self.owner_references or ():
            if owner.controller:
                return owner
        return None


class Object(Wire, frozen=True):
    """Each kind's struct adds its `spec` and `status` to this."""

    metadata: Meta


class Condition(Wire, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None

    def __post_init__(self) -> None:
        require_usable_time(self.last_transition_time)


def condition(conditions: tuple[Condition, ...] | None, name: str) -> Condition | None:
    for each in conditions or ():
        if each.type == name:
            return each
    return None


def holds(conditions: tuple[Condition, ...] | None, name: str) -> bool:
    found = condition(conditions, name)
    return found is not None and found.status == "True"
