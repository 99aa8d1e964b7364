"""How a kind of object is declared. `registry.py` names those that are mirrored."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple

from console.models.clusters import Cluster
from providers.kubernetes.listing import Resource, W


class Gone(NamedTuple, Generic[W]):
    """An object that was deleted: a watch said so, a whole list left it out, or another has its name."""

    key: str
    """NAMESPACE/NAME, or only the name."""
    uid: str
    last: W | None = None
    """As it was at its end. Only a watch tells that."""

    @property
    def namespace(self) -> str:
        return self.key.rpartition("/")[0]

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]


@dataclass(frozen=True)
class Kind(Generic[W]):
    resource: Resource[W]
    store: Callable[[Cluster, Sequence[W], Sequence[Gone[W]]], Counter[str] | None]
    """Writes the objects that are new or have changed, and those that have gone, and may count what it did.

    Lists and watches both call it, inside `changes.writing`, with at most a page of objects and never an older version
    than before. A name can be in both arguments, so deal with those that have gone first. Kinds arrive in any order.
    """

    @property
    def name(self) -> str:
        """Its plural name in the API, which is its key in `Cluster.unread_kinds`."""
        return self.resource.name
