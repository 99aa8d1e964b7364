"""The cluster's objects, their history, and the clock that its controllers wait by."""

import random
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from providers.simulator.kubernetes import defaults
from providers.simulator.kubernetes.kinds import (
    KINDS,
    Object,
    controller_of,
    has_ended,
    is_leaving,
    merged,
    name_of,
    timestamp,
)

REMEMBERED_CHANGES = 5_000
_WITH_GENERATION = (
    *("pods", "deployments", "replicasets", "statefulsets", "daemonsets", "jobs", "cronjobs"),
    *("poddisruptionbudgets", "ingresses", "endpointslices"),
)


@dataclass(frozen=True)
class Change:
    version: int
    plural: str
    old: Object | None
    new: Object | None


class Store:
    """An object is never altered, only replaced, so that lists and the history can share it."""

    def __init__(self, seed: int) -> None:
        self.lock = threading.Condition()
        """Held while a request is answered, and notified of every change."""
        self.version = 100
        self.history: deque[Change] = deque(maxlen=REMEMBERED_CHANGES)
        self.on_change: Callable[[Change], object] | None = None
        """Is told of each change as it is made, such as to check that something holds at every moment."""
        self.skipped_seconds = 0.0
        self._objects: dict[str, dict[str, Object]] = {plural: {} for plural in KINDS}
        self._random = random.Random(seed)
        self._waits: dict[Hashable, float] = {}
        self._still_waiting: set[Hashable] = set()

    def find(self, plural: str, name: str) -> Object | None:
        return self._objects[plural].get(name)

    def every(self, plural: str, namespace: str = "") -> list[Object]:
        """In order of name."""
        found = self._objects[plural]
        return [found[name] for name in sorted(found) if not namespace or name.startswith(f"{namespace}/")]

    def owned(self, plural: str, owner: Object) -> list[Object]:
        within = self.every(plural, owner["metadata"]["namespace"])
        return [each for each in within if controller_of(each).get("uid") == owner["metadata"]["uid"]]

    def new_id(self) -> str:
        return str(uuid.UUID(int=self._random.getrandbits(128), version=4))

    def create(self, plural: str, given: Object, owner: Object | None = None) -> Object:
        kind, metadata = KINDS[plural], dict(given["metadata"])
        if "name" not in metadata:
            suffix = "".join(self._random.choices("bcdfghjklmnpqrstvwxz2456789", k=5))
            metadata["name"] = metadata["generateName"] + suffix
        if owner:
            named = {key: owner["metadata"][key] for key in ("name", "uid")}
            reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], **named, "controller": True}
            metadata["namespace"] = owner["metadata"]["namespace"]
            metadata["ownerReferences"] = [reference | {"blockOwnerDeletion": True}]
        metadata |= {"uid": self.new_id(), "creationTimestamp": timestamp()}
        metadata |= {"generation": 1} if plural in _WITH_GENERATION else {}
        made = given | {"kind": kind.name, "apiVersion": kind.api_version, "metadata": metadata}
        return self._write(plural, None, defaults.complete(plural, made))

    def update(self, plural: str, each: Object, change: Object) -> Object:
        """Merge a change into the newest version of an object."""
        current = self.find(plural, name_of(each))
        return self.replace(plural, merged(current, change)) if current else each

    def replace(self, plural: str, new: Object) -> Object:
        old = self._objects[plural][name_of(new)]
        if new == old:
            return old
        if is_leaving(new) and not new["metadata"].get("finalizers") and not _grace(new):
            return self._write(plural, new, None)
        if "generation" in old["metadata"] and (new.get("spec"), is_leaving(new)) != (old.get("spec"), is_leaving(old)):
            new = merged(new, {"metadata": {"generation": old["metadata"]["generation"] + 1}})
        return self._write(plural, old, new)

    def remove(self, plural: str, each: Object, force: bool = False) -> None:
        """A running pod stays until its kubelet has ended it, and anything stays while it has a finalizer."""
        if not (current := self.find(plural, name_of(each))) or (is_leaving(current) and not force):
            return
        runs = plural == "pods" and current["spec"].get("nodeName") and not has_ended(current)
        grace = current["spec"]["terminationGracePeriodSeconds"] if runs and not force else 0
        deadline = current["metadata"].get("deletionTimestamp") or timestamp(grace)
        self.update(plural, current, {"metadata": {"deletionTimestamp": deadline, "deletionGracePeriodSeconds": grace}})

    def now(self) -> float:
        return time.monotonic() + self.skipped_seconds

    def waited(self, seconds: float, *what: Hashable) -> bool:
        """Whether this has been asked in every round for so long."""
        self._still_waiting.add(what)
        since = self._waits.setdefault(what, self.now())
        return self.now() - since >= seconds

    def end_round(self) -> None:
        self._waits = {what: self._waits[what] for what in self._still_waiting}
        self._still_waiting = set()

    def _write(self, plural: str, old: Object | None, new: Object | None) -> Object:
        with self.lock:
            self.version += 1
            written: Object = merged(new or old, {"metadata": {"resourceVersion": str(self.version)}})
            if new:
                self._objects[plural][name_of(written)] = written
            else:
                del self._objects[plural][name_of(written)]
            self.history.append(Change(self.version, plural, old if new else written, new and written))
            if self.on_change:
                self.on_change(self.history[-1])
            self.lock.notify_all()
        return written


def _grace(each: Object) -> int:
    return int(each["metadata"].get("deletionGracePeriodSeconds", 0))
