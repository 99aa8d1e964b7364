"""Runs a command for a caller on another machine, up to the point where it must wait.

After a question or a sync the command runs again from its start, and finds the answer or the sync's result ready.
"""

import argparse
import hashlib
import io
import json
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any, TextIO, cast

import msgspec
from django.core.management import CommandError, get_commands, load_command_class
from django.core.management.base import OutputWrapper
from django.utils import timezone

from console import VERSION
from console.db import clock
from console.errors import Forbidden, NotFound, Refused, SettingError
from console.management.base import MoorageCommand
from console.management.caller import Caller, Watch
from console.management.following import OperationWatch
from console.management.remote.protocol import REFUSALS, Question, Stream, Turn
from console.management.rolling import RolloutWatch
from console.mirror import schedule
from console.models.restores import require_released
from console.models.sources import Source, SyncRun
from console.models.users import Role
from console.needs import may_do
from console.operations import lifecycle
from console.rights import Actor, may
from providers.errors import ConfigError, ProviderError

_USUAL_DELAY, _WORKER_PATIENCE = timedelta(seconds=5), timedelta(seconds=60)
_NO_WORKER = f"No worker took it up within {_WORKER_PATIENCE.seconds} s: see the console's Status page."
_STREAMS: dict[str, Stream] = {"stdout": "stdout", "stderr": "stderr", "raw_stdout": "data"}
_CHANGED = "This changed while you were being asked, so nothing was done. As it stands now:\n"


class _AwaitedSync(msgspec.Struct):
    kind: str
    pk: int
    after_run: int


class State(msgspec.Struct, omit_defaults=True):
    """All that is remembered from one request to the next. The caller keeps it, signed."""

    printed: tuple[int, str] = (0, "")
    """How many pieces of output they have seen, and the digest of those."""
    asked: str = ""
    answers: dict[str, str] = {}
    """By the digest of the question and of all that was printed before it."""
    synced: dict[str, int | None] = {}
    """Each source's run, or None if no worker began one."""
    awaited: _AwaitedSync | None = None
    watch: OperationWatch | RolloutWatch | None = None
    unattended_since: datetime | None = None


class _Pause(Exception):
    """Ends this request's run of the command."""

    def __init__(self, question: Question | None = None) -> None:
        self.question = question


class _Output(io.TextIOBase):
    def __init__(self, stream: Stream, pieces: list[tuple[Stream, str]]) -> None:
        self._stream, self._pieces = stream, pieces

    def write(self, text: str) -> int:
        self._pieces.append((self._stream, text))
        return len(text)


def parse(arguments: list[str]) -> tuple[MoorageCommand, dict[str, Any]]:
    """The command and its options, if it is one that may be run from another machine."""
    name, *rest = arguments
    command = load_command_class("console", name) if get_commands().get(name) == "console" else None
    if not isinstance(command, MoorageCommand) or not command.remote_role:
        raise Refused(f"This console (release {VERSION}) does not run `moorage {name[:60]}` for another machine.")
    parser = command.create_parser("moorage", name)
    _drop_printing_options(parser)
    try:
        return command, vars(parser.parse_args(rest))
    except CommandError as error:
        why = str(error).removeprefix("Error: ")[:500]
        raise Refused(f"This console (release {VERSION}) does not take these arguments: {why}") from None


def _drop_printing_options(parser: argparse.ArgumentParser) -> None:
    """These would print to the web process's own output, and end it."""
    for option in ("-h", "--help", "--version"):
        parser._option_string_actions.pop(option, None)
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for inner in action.choices.values():
                _drop_printing_options(inner)


class Visit(Caller):
    """One request of a caller on another machine. Workers do the syncing and the acting, so it never waits."""

    is_local = False

    def __init__(self, actor: Actor, state: State, at_terminal: bool, answer: str | None) -> None:
        self.actor, self.state, self._at_terminal = actor, state, at_terminal
        self.data: Iterator[str] | None = None
        """What the command gave to `send`."""
        self._pieces: list[tuple[Stream, str]] = []
        self._unused_answer = state.asked if answer is not None else ""
        if self._unused_answer:
            state.answers[state.asked] = answer or ""
        state.asked = ""

    def run(self, command: MoorageCommand, options: dict[str, Any], local_input: Any) -> Turn:
        """Raises `Forbidden`. Any other refusal is part of the turn."""
        command.caller, command.local_input = self, local_input
        streams = {name: _Output(stream, self._pieces) for name, stream in _STREAMS.items()}
        try:
            # Of Django's own options, only these two have any effect here.
            command.execute(**options | streams | {"no_color": True, "force_color": False})
            turn = Turn(status=0)
        except _Pause as pause:
            turn = Turn(question=pause.question, waits=not pause.question, going_on=str(self.state.watch or ""))
        except SystemExit as ending:
            turn = Turn(status=ending.code) if isinstance(ending.code, int) else Turn(status=1, refusal=str(ending))
        except Forbidden:
            raise
        except (Refused, SettingError, ConfigError, ProviderError) as error:
            turn = _refused(error)
        seen, digest = self.state.printed
        turn.output = self._pieces[seen if _digest(self._pieces[:seen]) == digest else 0 :]
        if turn.question and self._unused_answer:
            turn.output = [("stdout", _CHANGED), *self._pieces]
            del self.state.answers[self._unused_answer]
        self.state.printed = len(self._pieces), _digest(self._pieces)
        return turn

    def look(self) -> Turn:
        """See how the awaited sync or the followed operation is getting on. It writes nothing."""
        try:
            turn = self._look_at(self.state.watch) if self.state.watch else self._look_at_sync()
        except Refused as error:
            turn = _refused(error)
        turn.output = self._pieces
        return turn

    @property
    def at_terminal(self) -> bool:
        return self._at_terminal

    def ask(self, prompt: str) -> str:
        return self._answer(Question(prompt), "")

    def go_ahead(self, unshown: str = "") -> None:
        if self._answer(Question(), unshown) != "yes":
            raise Refused("Nothing was changed.")

    def sync(self, source: Source) -> SyncRun:
        return self._synced(source, self.actor)

    def freshen(self, source: Source) -> str:
        # Whoever may not ask for a sync gets the mirror as the workers keep it.
        return self._synced(source, None).error if may(self.actor, Role.OPERATOR, source) else ""

    def follow(self, watch: Watch, out: OutputWrapper) -> None:
        assert isinstance(watch, OperationWatch | RolloutWatch)
        if not (operation := watch.operation()).finished:
            require_released()
            if may_do(self.actor, "steer", operation):
                lifecycle.look_again(operation)
        self.state.watch = watch
        raise _Pause

    def send(self, chunks: Iterable[str], to: TextIO) -> None:
        self.data = iter(chunks)

    def _answer(self, question: Question, unshown: str) -> str:
        digest = _digest([self._pieces, question.prompt, unshown])
        if digest not in self.state.answers:
            self.state.asked = digest
            raise _Pause(question)
        if digest == self._unused_answer:
            self._unused_answer = ""
        return self.state.answers[digest]

    def _synced(self, source: Source, audited_as: Actor | None) -> SyncRun:
        if (key := f"{source.KIND} {source.pk}") in self.state.synced:
            return source.runs().filter(pk=self.state.synced[key] or 0).first() or SyncRun(error=_NO_WORKER)
        earlier = source.runs().values_list("pk", flat=True).first() or 0
        schedule.allow_login(source)
        schedule.request_sync(source, audited_as)
        self.state.awaited = _AwaitedSync(source.KIND, source.pk, earlier)
        raise _Pause

    def _look_at_sync(self) -> Turn:
        awaited = cast(_AwaitedSync, self.state.awaited)
        if not (source := schedule.SOURCE_MODELS[awaited.kind]._default_manager.filter(pk=awaited.pk).first()):
            raise NotFound(f"The {awaited.kind.removesuffix('s')} was removed while it was being synced.")
        run = source.runs().filter(pk__gt=awaited.after_run, version_after__isnull=False).first()
        if not run and not self._is_abandoned(not source.syncing):
            return Turn(waits=True)
        self.state.synced[f"{awaited.kind} {awaited.pk}"] = run.pk if run else None
        self.state.awaited = self.state.unattended_since = None
        return Turn()

    def _look_at(self, watch: OperationWatch | RolloutWatch) -> Turn:
        operation = watch.operation()
        if watch.look(operation, OutputWrapper(cast(TextIO, _Output("stdout", self._pieces)))):
            return Turn(status=0)
        overdue = lifecycle.due().filter(pk=operation.pk, next_step_at__lt=timezone.now() - _USUAL_DELAY)
        if self._is_abandoned(overdue.exists()):
            raise Refused(f"{watch} {_NO_WORKER}")
        return Turn(waits=True, going_on=str(watch))

    def _is_abandoned(self, is_unattended: bool) -> bool:
        """Counted from when this caller first saw it, since after a restart the workers need a moment."""
        since = self.state.unattended_since = (self.state.unattended_since or timezone.now()) if is_unattended else None
        return since is not None and not clock.is_within(since, _WORKER_PATIENCE)


def _refused(error: Exception) -> Turn:
    code = next((code for code, kind in REFUSALS.items() if isinstance(error, kind)), "")
    return Turn(status=1, refusal=str(error), code=code)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]
