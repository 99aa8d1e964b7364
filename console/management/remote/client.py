"""Runs a command through a console's API, from a machine that has no home or database."""

import sys
import time
from contextlib import closing
from typing import Any, TextIO

from console.config.remote import Console
from console.errors import Refused
from console.management.base import MoorageCommand, SafeOutput
from console.management.caller import Caller
from console.management.remote.connection import Connection, Unanswered
from console.management.remote.protocol import PROTOCOL, REFUSALS, Turn

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 1.0
_IN_DOUBT = (
    "Whether the command was carried out is not known. `moorage list audit sort=-id` shows what was done, "
    "and `moorage list operations` what is under way."
)


def run(
    console: Console,
    command: MoorageCommand,
    arguments: list[str],
    out: TextIO | None = None,
    err: TextIO | None = None,
) -> None:
    """Ends as the command would on the console's machine: with `Refused`, with `SystemExit`, or well."""
    name, *rest = arguments
    options = vars(command.create_parser("moorage", name).parse_args(rest))
    request = {"protocol": PROTOCOL, "arguments": arguments, "input": command.read_local(options)}
    errand = _Errand(console, out or sys.stdout, err or sys.stderr, command.only_reads(options))
    if status := errand.run(request):
        raise SystemExit(status)


class _Errand:
    def __init__(self, console: Console, out: TextIO, err: TextIO, only_reads: bool) -> None:
        self._token, self._only_reads = console.token, only_reads
        self._out, self._streams = out, {"stdout": SafeOutput(out), "stderr": SafeOutput(err)}
        self._connection = Connection(console, self._warn)
        self._caller = Caller()
        self._last = Turn()

    def run(self, request: dict[str, Any]) -> int:
        try:
            with closing(self._connection):
                self._converse(request | {"at_terminal": self._caller.at_terminal})
        except KeyboardInterrupt:
            if said := self._last.going_on or _IN_DOUBT * self._connection.in_doubt:
                raise Refused(self._masked(said)) from None
            raise
        except Refused as error:
            raise type(error)(self._masked(f"{error} {self._what_is_known(error)}".strip())) from None
        if self._last.refusal:
            raise REFUSALS.get(self._last.code, Refused)(self._masked(self._last.refusal))
        return self._last.status or 0

    def _converse(self, request: dict[str, Any]) -> None:
        answer, pause = None, _SHORTEST_PAUSE
        while True:
            # A look does not run the command, and so needs nothing that it read here.
            body = (
                request | {"state": self._last.state, "answer": answer} | ({"input": None} if self._last.waits else {})
            )
            for turn in self._connection.send(body, self._only_reads or self._last.waits, is_quick=self._last.waits):
                self._last = turn
                self._print(turn)
            if self._last.status is not None:
                return
            answer = self._answer()
            pause = _SHORTEST_PAUSE if self._last.output or not self._last.waits else min(1.2 * pause, _LONGEST_PAUSE)
            if self._last.waits:
                time.sleep(pause)

    def _answer(self) -> str | None:
        if not (question := self._last.question):
            return None
        if question.prompt:
            return self._caller.ask(self._masked(question.prompt))
        self._caller.go_ahead()
        return "yes"

    def _print(self, turn: Turn) -> None:
        for stream, text in turn.output:
            if stream == "data":
                self._caller.send([self._masked(text)], self._out)
            else:
                self._streams[stream].write(self._masked(text))
                self._streams[stream].flush()

    def _warn(self, text: str) -> None:
        self._streams["stderr"].write(self._masked(f"moorage: {text}\n"))

    def _what_is_known(self, error: Refused) -> str:
        if self._last.going_on:
            return f"How it has gone since is not known. {self._last.going_on}"
        if self._connection.in_doubt:
            return _IN_DOUBT
        return "The command went no further." * (isinstance(error, Unanswered) and bool(self._last.state))

    def _masked(self, text: str) -> str:
        """A proxy's error may quote the request's headers."""
        return text.replace(self._token, "***")
