"""A task's logs are two files in its sandbox, which its agent serves."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.core.cache import cache

from console.errors import Conflict, NotFound, Refused
from console.models.mesos import Task
from console.schedulers.logs import Tail, Wanted, Whole
from console.words import sentence
from providers.mesos.sandbox import LARGEST_READ, NotInSandbox, Run, Sandbox

# A tail asks every few seconds, and finding the folder costs the agent its whole state.
REMEMBER_FOLDER_SECONDS = 300
_FILES = ("stdout", "stderr")


class SandboxLogs:
    has_sandboxes = True

    def sandbox(self, task: Task) -> Sandbox:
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

    def containers(self, task: Task) -> Sequence[str]:
        return _FILES

    def crashed(self, task: Task) -> str:
        return ""  # each run is a task of its own

    def tail(self, task: Task, wanted: Wanted) -> Tail:
        with _file(wanted) as name:
            chunk = self.sandbox(task).read(name, None, LARGEST_READ)
        lines = chunk.text.removesuffix("\n").split("\n")
        note = "Only the file's last 64 kB are read." if chunk.start and len(lines) <= wanted.lines else ""
        text = "\n".join(lines[-wanted.lines :]) + "\n" * chunk.text.endswith("\n")
        return Tail(name, text, not (task.ended_at or task.gone_at), note)

    @contextmanager
    def whole(self, task: Task, wanted: Wanted) -> Iterator[Whole]:
        with _file(wanted) as name, self.sandbox(task).download(name) as (length, chunks):
            yield Whole(name, length, chunks)


def why_unavailable(task: Task) -> str:
    if task.agent is None:
        return "Mesos no longer lists this task's agent, so its sandbox cannot be reached."
    if task.agent.gone_at:
        return "This task's agent has gone, and its sandbox with it."
    return "" if task.agent.address else "This task's agent has no known address."


@contextmanager
def _file(wanted: Wanted) -> Iterator[str]:
    if wanted.previous or wanted.since or wanted.timestamps:
        raise Refused("The log of a Mesos task has no previous run and no timestamps.")
    if wanted.container not in ("", *_FILES):
        raise NotFound("The logs of a Mesos task are stdout and stderr.")
    try:
        yield wanted.container or _FILES[0]
    except NotInSandbox as error:
        raise NotFound(sentence(error)) from None
