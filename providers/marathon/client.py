"""Calls one Marathon, at whichever of its URLs answers. Any instance passes a call on to the leader.

No call forces a deployment, wipes a volume or can create an app.
"""

import math
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import NamedTuple
from urllib.parse import quote

from providers.errors import ConfigError
from providers.marathon import records, replies
from providers.marathon.connection import Connection
from providers.marathon.errors import Locked, MarathonError, Missing, Rejected, Unavailable, Uncertain
from providers.net.deadline import Deadline, race
from providers.net.http import HttpError, NotSent, exchange
from providers.net.tls import trust

HEAD_START = 1.0
"""Seconds that each URL has to answer before the next is asked as well."""
INFO_SECONDS = 5
"""For the first call, which is small. An instance with no leader takes half of that to say so."""
_SMALL_BODY = 2**20
_NO_LEADER = (b"Could not determine the current leader", b"Leader Currently not available")
_POD_INSTANCE = re.compile(r".+\.(instance|marathon)-[0-9a-f]{8}[0-9a-f-]*(?=\.|$)")
_EMBEDS = ("counts", "deployments", "lastTaskFailure")

POD_CANNOT_SCALE = "Marathon scales a pod only by replacing its whole definition, which Moorage never does"
POD_CANNOT_RESTART = "Marathon has no call that restarts a pod; kill its instances one by one"


class _Answer(NamedTuple):
    body: bytearray
    sent_at: datetime | None


class MarathonClient:
    """Every method raises a `MarathonError`: `Unavailable`, `Rejected` or `Uncertain`.

    With a `framework_id`, it uses only a URL whose `/v2/info` has given it that id, and asks again before each write.
    """

    def __init__(self, connection: Connection, framework_id: str = "") -> None:
        self.connection, self._framework_id = connection, framework_id
        self._answering = connection.urls[0] if len(connection.urls) == 1 and not framework_id else ""
        self._expires: float | None = None

    @contextmanager
    def one_deadline(self) -> Iterator[None]:
        """Make the calls inside share one timeout."""
        self._expires = time.monotonic() + self.connection.timeout
        try:
            yield
        finally:
            self._expires = None

    def info(self) -> records.Info:
        """Also picks the URL for the calls that follow: the first that answers."""
        urls, settled = self.connection.urls, threading.Event()
        failed = {url: threading.Event() for url in urls}

        def ask(place: int) -> records.Info:
            if place:
                failed[urls[place - 1]].wait(place * HEAD_START)
            if settled.is_set():
                raise Unavailable("it was not asked")
            try:
                return self.info_at(urls[place])
            except MarathonError:
                failed[urls[place]].set()
                raise

        errors: dict[int, MarathonError] = {}
        try:
            for place, result in race(
                ask, range(len(urls)), min(self._seconds(), INFO_SECONDS) + len(urls) * HEAD_START
            ):
                if isinstance(result, records.Info):
                    self._answering = result.url
                    return result
                if not isinstance(result, MarathonError):
                    raise result
                errors[place] = result
        finally:
            settled.set()
        raise _together({url: errors.get(n) or Uncertain("no answer in time") for n, url in enumerate(urls)})

    def info_at(self, url: str) -> records.Info:
        try:
            info = replies.read_info(self._call(url, "GET", "/v2/info", limit=_SMALL_BODY, most=INFO_SECONDS).body, url)
        except Rejected as error:
            if error.status != 404:
                raise
            raise Rejected("there is no Marathon at this path; behind DC/OS it is /service/marathon", 404) from None
        if self._framework_id in ("", info.framework_id):
            return info
        if not info.framework_id:
            raise Unavailable("it has not registered with Mesos, so it may be another Marathon")
        raise Unavailable(f"it is another Marathon, with the framework id {info.framework_id}")

    def apps(self) -> dict[int, replies.Entry]:
        """Every app that this login may see, by digest."""
        query = "&".join(f"embed=apps.{name}" for name in _EMBEDS)
        return replies.read_entries(self._read(f"/v2/apps?{query}").body, pods=False)

    def pods(self) -> dict[int, replies.Entry]:
        """Every pod, by digest. Versions before 1.4 have none."""
        try:
            return replies.read_entries(self._read("/v2/pods").body, pods=True)
        except Rejected as error:
            if error.status != 404:
                raise
            return {}

    def definition(self, app_id: str, *, is_pod: bool = False) -> records.Definition:
        """One app or pod, with its deployments and tasks. Raises `Missing` if Marathon says that it has none."""
        if is_pod:
            pod = replies.read_pod_status(self._read(f"/v2/pods{_path(app_id)}::status").body)
            return pod.held_by(self.deployments())
        query = "&".join(f"embed=app.{name}" for name in (*_EMBEDS, "tasks"))
        return replies.read_app(self._read(f"/v2/apps{_path(app_id)}?{query}").body)

    def deployments(self) -> list[records.Deployment]:
        return replies.read_deployments(*self._read("/v2/deployments"))

    def queue(self) -> list[records.Waiting]:
        return replies.read_queue(self._read("/v2/queue").body)

    def scale(self, app_id: str, instances: int, *, is_pod: bool = False) -> records.Accepted:
        if is_pod:
            raise Rejected(POD_CANNOT_SCALE)
        try:
            return replies.read_accepted(self._write("PATCH", f"/v2/apps{_path(app_id)}", {"instances": instances}))
        except Rejected as error:
            if error.status not in (405, 501):
                raise
            why = "this Marathon, or a proxy before it, takes no PATCH, and a PUT could create the app"
            raise Rejected(f"{why}; scale it in Marathon", error.status) from None

    def restart(self, app_id: str, *, is_pod: bool = False) -> records.Accepted:
        """Each call is a restart of its own. Settle an `Uncertain` one by the app's version."""
        if is_pod:
            raise Rejected(POD_CANNOT_RESTART)
        return replies.read_accepted(self._write("POST", f"/v2/apps{_path(app_id)}/restart", {}))

    def kill(self, app_id: str, task_id: str, *, is_pod: bool = False) -> None:
        """Kill one task, which Marathon then replaces. In a pod, every container of the task's instance ends."""
        if not is_pod:
            self._write("DELETE", f"/v2/apps{_path(app_id)}/tasks/{_segment(task_id)}")
        elif instance := _POD_INSTANCE.match(task_id):
            self._write("DELETE", f"/v2/pods{_path(app_id)}::instances/{_segment(instance[0])}")
        else:
            raise Rejected("the task's id names no instance of a pod")

    def reset_delay(self, app_id: str) -> None:
        """End the back-off of an app or pod whose tasks have failed. Harmless to repeat."""
        try:
            self._write("DELETE", f"/v2/queue{_path(app_id)}/delay")
        except Rejected as error:
            if error.status != 404:  # it has left the queue
                raise

    def _read(self, path: str) -> _Answer:
        url = self._answering or self.info().url
        try:
            return self._call(url, "GET", path, limit=self.connection.body_limit)
        except (Unavailable, Uncertain) as error:
            if len(self.connection.urls) == 1:
                raise
            self._answering = ""
            if isinstance(error, Uncertain):
                raise _together({url: error}, named=True) from None
        return self._call(self.info().url, "GET", path, limit=self.connection.body_limit)

    def _write(self, method: str, path: str, body: object = None) -> bytearray:
        """Goes on to another URL only when the last certainly had no effect."""
        errors: dict[str, MarathonError] = {}
        for url in sorted(self.connection.urls, key=lambda url: url != self._answering):
            try:
                if self._framework_id:
                    self.info_at(url)
            except MarathonError as error:
                # However the question failed, the write has not been sent.
                errors[url] = Unavailable(str(error))
                continue
            try:
                return self._call(url, method, path, body, limit=16 * _SMALL_BODY).body
            except Unavailable as error:
                errors[url] = error
        raise _together(errors)

    def _seconds(self) -> float:
        return self.connection.timeout if self._expires is None else max(self._expires - time.monotonic(), 0)

    def _call(
        self, url: str, method: str, path: str, body: object = None, *, limit: int, most: float = math.inf
    ) -> _Answer:
        connection = self.connection
        tls = trust(connection.ca_certificate) if connection.ca_certificate else None
        try:
            headers = {"Accept": "application/json", **connection.authorization()}
        except ConfigError as error:
            raise Unavailable(f"its token file cannot be used: {error}") from None
        if not self._seconds():
            raise Unavailable(f"no answer within {connection.timeout:g} s")
        try:
            with Deadline(min(self._seconds(), most)) as deadline:
                # Messages name the whole timeout, and not what was left of it.
                deadline.seconds = min(connection.timeout, most)
                with exchange(url + path, deadline, headers=headers, tls=tls, json=body, method=method) as reply:
                    if 200 <= reply.status < 300:
                        return _Answer(reply.body(limit), _date(reply.headers.get("Date", "")))
                    raise _refusal(reply.status, reply.body(_SMALL_BODY), has_login="Authorization" in headers)
        except NotSent as error:
            raise Unavailable(str(error)) from None
        except HttpError as error:
            raise Uncertain(str(error)) from None


def _segment(text: str) -> str:
    # Without its last part, or with a `*`, a path means every task or a whole group.
    if text in ("", ".", "..") or "/" in text or "*" in text:
        raise Rejected("that is not an id that Marathon gives")
    return quote(text, safe="")


def _path(app_id: str) -> str:
    return "".join(f"/{_segment(part)}" for part in app_id.removeprefix("/").split("/"))


def _date(header: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(header)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC)


def _refusal(status: int, body: bytearray, *, has_login: bool) -> MarathonError:
    # Marathon also answers 503 when its own store is slow, and then the change may still be made.
    if status == 503 and any(words in body for words in _NO_LEADER):
        return Unavailable("it has no leader (HTTP 503)")
    if (status >= 500 and status != 501) or status in (408, 499):
        return Uncertain(f"it, or a proxy before it, failed with HTTP {status}")
    complaint = replies.read_complaint(body)
    # A proxy's 404 says nothing about an app.
    if status == 404 and re.search("not exist|unknown", complaint.message, re.IGNORECASE):
        return Missing("it has no such app or task (HTTP 404)", status)
    if status == 409:
        ids = tuple(each.id for each in complaint.deployments if each.id)
        return Locked("a deployment holds the app (HTTP 409)", ids)
    if status in (400, 422):
        # Only what it says of the count is repeated: the rest could quote a variable.
        said = [text for each in complaint.details if each.path == "/instances" for text in each.errors]
        why = f"the count of instances: {said[0]}" if said else "the app's definition, as it would then be"
        return Rejected(f"it does not accept {why} (HTTP {status})", status)
    reasons = {
        401: "it refused the login" if has_login else "it asks for a login",
        403: "the login lacks the right to do this" if has_login else "it forbids this without a login",
    }
    usual = "it redirects elsewhere, and redirects are not followed" if status < 400 else "it refused the request"
    return Rejected(f"{reasons.get(status, usual)} (HTTP {status})", status)


def _together(errors: dict[str, MarathonError], *, named: bool = False) -> MarathonError:
    """One error for several URLs, of the most telling kind among them."""
    if len(errors) == 1 and not named:
        return next(iter(errors.values()))
    text = "; ".join(f"{url}: {error}" for url, error in errors.items())
    if len(errors) > 1 and len(reasons := set(map(str, errors.values()))) == 1:
        text = f"{reasons.pop()}, at each of its {len(errors)} URLs"
    if rejected := next((error for error in errors.values() if isinstance(error, Rejected)), None):
        return Rejected(text, rejected.status)
    return Unavailable(text) if all(isinstance(error, Unavailable) for error in errors.values()) else Uncertain(text)
