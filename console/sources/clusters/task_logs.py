"""Reads a task's log through its scheduler, for those who may, and audits that."""

from contextlib import ExitStack

from django.http import StreamingHttpResponse

from console.history.audit_access import log_was_read
from console.models.history import DOWNLOAD_LOG, READ_LOG
from console.models.mesos import Task
from console.needs import require_right
from console.rights import Actor
from console.schedulers.logs import Tail, Wanted
from console.schedulers.registry import scheduler_of
from console.sources.clusters.sandboxes import attachment


def tail(task: Task, wanted: Wanted, actor: Actor) -> Tail:
    require_right(actor, "log", task)
    found = scheduler_of(task.cluster).logs.tail(task, wanted)
    log_was_read(actor, READ_LOG, task, found.container + ", previous run" * wanted.previous)
    return found


def download(task: Task, wanted: Wanted, actor: Actor) -> StreamingHttpResponse:
    require_right(actor, "log", task)
    with ExitStack() as stack:
        container, length, chunks = stack.enter_context(scheduler_of(task.cluster).logs.whole(task, wanted))
        log_was_read(actor, DOWNLOAD_LOG, task, container + ", previous run" * wanted.previous)
        name = f"{task.task_id.replace('/', '_')}_{container}{'_previous' * wanted.previous}.log"
        return attachment(name, length, chunks, stack.pop_all())
