"""Reads a task's sandbox from its agent, so that the browser never has to reach one."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import ExitStack

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from console.errors import NotFound
from console.history.audit import SYSTEM
from console.history.audit_access import log_was_read
from console.models.history import DOWNLOAD_FILE, READ_FILE
from console.models.mesos import Task
from console.needs import require_right
from console.rights import Actor
from console.schedulers.registry import scheduler_of
from console.words import sentence
from providers.mesos.sandbox import LARGEST_READ, Chunk, Entry, NotInSandbox, Sandbox, check_path


def browse(task: Task, path: str, actor: Actor = SYSTEM) -> list[Entry]:
    require_right(actor, "sandbox", task)
    try:
        return _sandbox(task, path).browse(path)
    except NotInSandbox as error:
        raise _not_found(error) from None


def read(
    task: Task, path: str, offset: int | None = None, length: int = LARGEST_READ, actor: Actor = SYSTEM, after: str = ""
) -> Chunk:
    """Read part of a file, from `offset` or else at its end. `after` is the mark of the chunk that ended there."""
    require_right(actor, "sandbox", task)
    try:
        chunk = _sandbox(task, path).read(path, offset, length, after)
    except NotInSandbox as error:
        raise _not_found(error) from None
    log_was_read(actor, READ_FILE, task, check_path(path))
    return chunk


def download(task: Task, path: str, actor: Actor) -> StreamingHttpResponse:
    """A whole file, passed on as it arrives."""
    require_right(actor, "sandbox", task)
    with ExitStack() as stack:
        try:
            length, chunks = stack.enter_context(_sandbox(task, path).download(path))
        except NotInSandbox as error:
            raise _not_found(error) from None
        log_was_read(actor, DOWNLOAD_FILE, task, check_path(path))
        return attachment(posixpath.basename(check_path(path)), length, chunks, stack.pop_all())


def attachment(name: str, length: int | None, chunks: Iterator[bytes], connection: ExitStack) -> StreamingHttpResponse:
    """Never shown in the browser, so that a task's HTML never runs as ours."""
    response = StreamingHttpResponse(_Download(chunks, connection), content_type="application/octet-stream")
    name = re.sub(r"[\x00-\x1f\x7f]", "_", name)
    response["Content-Disposition"] = content_disposition_header(True, name) or "attachment"
    if length is not None:
        response["Content-Length"] = length
    return response


class _Download:
    """Django closes it with the response, even if nothing was read."""

    def __init__(self, chunks: Iterator[bytes], connection: ExitStack) -> None:
        self._chunks, self.close = chunks, connection.close

    def __iter__(self) -> Iterator[bytes]:
        return self._chunks


def _sandbox(task: Task, path: str) -> Sandbox:
    check_path(path)
    return scheduler_of(task.cluster).logs.sandbox(task)


def _not_found(error: NotInSandbox) -> NotFound:
    return NotFound(sentence(error))
