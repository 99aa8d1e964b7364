"""Lists in pages, and watches."""

import json
from collections.abc import Callable, Iterator, Mapping

from providers.simulator.kubernetes.kinds import Kind, Object, merged
from providers.simulator.kubernetes.matching import query_selects
from providers.simulator.kubernetes.refusals import Refusal
from providers.simulator.kubernetes.store import Change, Store

BOOKMARK_SECONDS = 60
_LOOK_SECONDS = 0.2
_REMEMBERED_LISTS = 50


class Reading:
    def __init__(self, store: Store, advance: Callable[[], None]) -> None:
        self.store, self._advance = store, advance
        self.page_size = 0
        """If set, no page is longer, whatever limit was asked for."""
        self.watches = 0
        """How many are open."""
        self._lists: dict[int, tuple[int, list[Object]]] = {}
        self._lists_made = self._forgotten = self._breaks = self._ends = self._bookmarks = 0

    def forget_history(self) -> None:
        """From now on a watch from an earlier version gets an ERROR event, and the rest of a list a 410."""
        with self.store.lock:
            self.store.version += 1
            self._forgotten = self.store.version
            self._lists.clear()

    def end_watches(self, abruptly: bool = False) -> None:
        """End those that are open, as their time limit does, or as a crash does."""
        with self.store.lock:
            self._ends += 1
            self._breaks += abruptly
            self.store.lock.notify_all()

    def send_bookmarks(self) -> None:
        with self.store.lock:
            self._bookmarks += 1
            self.store.lock.notify_all()

    def page(self, kind: Kind, namespace: str, query: Mapping[str, str]) -> Object:
        if token := query.get("continue"):
            number, _, offset = token.partition("-")
            if not (number.isdecimal() and offset.isdecimal()):
                raise Refusal(400, "invalid continue token: continue key is not valid")
            if int(number) not in self._lists:
                raise Refusal(410, "The provided continue parameter is too old to display a consistent list result.")
            key, start = int(number), int(offset)
            version, found = self._lists[key]
        else:
            key = self._lists_made = self._lists_made + 1
            start, version, found = 0, self.store.version, self._selected(kind, namespace, query)
        limit = 0 if query.get("resourceVersion") == "0" else int(query.get("limit") or 0)
        end = start + (min(limit, self.page_size or limit) or len(found))
        metadata: Object = {"resourceVersion": str(version)}
        if end < len(found):
            self._lists = dict(list(self._lists.items())[-_REMEMBERED_LISTS:]) | {key: (version, found)}
            metadata |= {"continue": f"{key}-{end}", "remainingItemCount": len(found) - end}
        items = [merged(each, {"kind": None, "apiVersion": None}) for each in found[start:end]]
        return {"kind": f"{kind.name}List", "apiVersion": kind.api_version, "metadata": metadata, "items": items}

    def watch(self, kind: Kind, namespace: str, query: Mapping[str, str]) -> Iterator[bytes]:
        store, since = self.store, int(query.get("resourceVersion") or 0)
        first = b"" if since else b"".join(_line("ADDED", each) for each in self._selected(kind, namespace, query))
        if since and since < self._forgotten:
            return iter([_too_old(since, self._forgotten)])
        ends, breaks, bookmarks = self._ends, self._breaks, self._bookmarks
        deadline = store.now() + int(query.get("timeoutSeconds") or 1800)

        def follow(seen: int, bookmarks: int) -> Iterator[bytes]:
            bookmarked = store.now()
            yield first
            while True:
                with store.lock:
                    if seen >= store.version and (ends, bookmarks) == (self._ends, self._bookmarks):
                        store.lock.wait(_LOOK_SECONDS)
                    if breaks != self._breaks:
                        raise ConnectionAbortedError
                    if ends != self._ends:
                        return
                    self._advance()
                    if len(store.history) == store.history.maxlen and seen < store.history[0].version - 1:
                        break
                    changes = [each for each in store.history if each.version > seen] if seen < store.version else []
                    lines = [_event(each, namespace, query) for each in changes if each.plural == kind.plural]
                    seen = max(seen, store.version)
                    if bookmarks != self._bookmarks or store.now() - bookmarked >= BOOKMARK_SECONDS:
                        bookmarks, bookmarked = self._bookmarks, store.now()
                        lines += [_bookmark(kind, seen)] * (query.get("allowWatchBookmarks") in ("true", "1"))
                yield b"".join(lines)
                if store.now() >= deadline:
                    return
            yield _too_old(seen, store.history[0].version)

        return self._counted(follow(since or store.version, bookmarks))

    def _counted(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        with self.store.lock:
            self.watches += 1
        try:
            yield from chunks
        finally:
            with self.store.lock:
                self.watches -= 1

    def _selected(self, kind: Kind, namespace: str, query: Mapping[str, str]) -> list[Object]:
        return [each for each in self.store.every(kind.plural, namespace) if query_selects(query, each)]


def _event(change: Change, namespace: str, query: Mapping[str, str]) -> bytes:
    was, now = (
        each and namespace in ("", each["metadata"].get("namespace")) and query_selects(query, each)
        for each in (change.old, change.new)
    )
    if not (was or now):
        return b""
    return _line("MODIFIED" if was and now else "ADDED" if now else "DELETED", change.new or change.old)


def _bookmark(kind: Kind, version: int) -> bytes:
    marked = {"kind": kind.name, "apiVersion": kind.api_version, "metadata": {"resourceVersion": str(version)}}
    return _line("BOOKMARK", marked)


def _too_old(asked: int, oldest: int) -> bytes:
    return _line("ERROR", Refusal(410, f"too old resource version: {asked} ({oldest})").status)


def _line(kind: str, each: object) -> bytes:
    return json.dumps({"type": kind, "object": each}, separators=(",", ":")).encode() + b"\n"
