"""Reads a task's sandbox from its agent, so that the browser never has to reach one."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import ExitStack

from django.core.cache import cache
from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from console.errors import Conflict, NotFound
from console.history.audit import SYSTEM
from console.history.audit_access import log_was_read
from console.models.history import DOWNLOAD_FILE, READ_FILE
from console.models.mesos import Task
from console.needs import require_right
from console.rights import Actor
from console.words import sentence
from providers.mesos.sandbox import LARGEST_READ, Chunk, Entry, NotInSandbox, Run, Sandbox, check_path

# A tail asks every few seconds, and finding the folder costs the agent its whole state.
REMEMBER_FOLDER_SECONDS = 300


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
    """A whole file, passed on as it arrives. It is always an attachment, so that a task's HTML never runs as ours."""
    require_right(actor, "sandbox", task)
    with ExitStack() as stack:
        try:
            length, chunks = stack.enter_context(_sandbox(task, path).download(path))
        except NotInSandbox as error:
            raise _not_found(error) from None
        log_was_read(actor, DOWNLOAD_FILE, task, check_path(path))
        response = StreamingHttpResponse(_Download(chunks, stack.pop_all()), content_type="application/octet-stream")
    name = re.sub(r"[\x00-\x1f\x7f]", "_", posixpath.basename(check_path(path)))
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


def why_unavailable(task: Task) -> str:
    if task.agent is None:
        return "Mesos no longer lists this task's agent, so its sandbox cannot be reached."
    if task.agent.gone_at:
        return "This task's agent has gone, and its sandbox with it."
    return "" if task.agent.address else "This task's agent has no known address."


def _sandbox(task: Task, path: str) -> Sandbox:
    check_path(path)
    if (reason := why_unavailable(task)) or task.agent is None:
        raise Conflict(reason)
    run = Run(
        agent_id=task.agent.agent_id,
        address=task.agent.address,
        port=task.agent.port or 0,
        framework_id=task.framework.framework_id,
        task_id=task.task_id,
        executor_id=task.executor_id,
        container_id=task.container_id,
        parent_container_id=task.parent_container_id,
    )
    key = f"sandbox-{task.pk}"
    known_run, directory = cache.get(key, (None, ""))
    sandbox = Sandbox(task.cluster.client().connection, run, directory if known_run == run else "")
    if known_run != run:
        cache.set(key, (run, sandbox.locate()), REMEMBER_FOLDER_SECONDS)
    return sandbox


def _not_found(error: NotInSandbox) -> NotFound:
    return NotFound(sentence(error))
