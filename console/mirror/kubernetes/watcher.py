"""Watches one kind in a thread, until that fails. It never touches the database."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from providers.errors import ProviderError
from providers.kubernetes.client import KubernetesClient
from providers.kubernetes.listing import Change, Resource, read_change, watch

log = logging.getLogger(__name__)

FIRST_WAIT, LONGEST_WAIT = 0.25, 5.0
STEADY_SECONDS = 10

Tell = Callable[["Watcher", int, Change[Any] | ProviderError], None]
"""Takes the version that was reached before, and what came next. A watch that is accepted begins with a bookmark."""


class Watcher:
    def __init__(
        self, client: KubernetesClient, resource: Resource[Any], version: int, tell: Tell, before: "Watcher | None"
    ) -> None:
        """`before` is the one that it replaces. It waits first, and the longer the more often they have failed."""
        self.kind, self._client, self._resource, self._version, self._tell = (
            resource.name,
            client,
            resource,
            version,
            tell,
        )
        self.stopped = threading.Event()
        self._stream = watch(client, resource, version)
        self._began = time.monotonic()
        self._wait: float = 0
        if before and self._began - before._began < before._wait + STEADY_SECONDS:
            self._wait = min(max(2 * before._wait, FIRST_WAIT), LONGEST_WAIT)
        threading.Thread(target=self._run, name=f"watch-{self.kind}", daemon=True).start()

    def stop(self) -> None:
        self.stopped.set()
        self._stream.stop()

    def _run(self) -> None:
        try:
            pause = self._wait
            while not self.stopped.wait(pause):
                began = time.monotonic()
                self._read()
                self._stream = watch(self._client, self._resource, self._version)
                # A server that ends each watch at once is not asked again at once.
                pause = 0 if time.monotonic() - began > 1 else FIRST_WAIT
        except ProviderError as error:
            self._tell(self, self._version, error)
        except Exception as error:
            log.exception("Watching %s broke down.", self.kind)
            message = f"it broke down with {type(error).__name__}; the log has the details"
            self._tell(self, self._version, ProviderError(message))
        finally:
            self.stopped.set()

    def _read(self) -> None:
        for lines in self._stream.batches():
            for change in (read_change(self._resource, line) for line in lines) if lines else [Change(self._version)]:
                self._tell(self, self._version, change)
                self._version = max(self._version, change.version)
