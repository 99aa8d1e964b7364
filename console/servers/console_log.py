"""Reads what a server wrote to its serial console. It may hold secrets, so it is for operators, and never stored."""

import re
from dataclasses import dataclass

from console.errors import Conflict, Refused
from console.history.audit_access import log_was_read
from console.models.clouds import Server
from console.models.history import READ_CONSOLE_LOG
from console.needs import require_right
from console.rights import Actor
from console.words import sentence
from providers.openstack import power
from providers.openstack.errors import CloudRefused, LoginRefused
from providers.text import clean, for_terminal

USUAL_LINES = 200
MOST_LINES = 10_000
MOST_CHARACTERS = 1_000_000
SECONDS = 15
# Colours and cursor movements. Nova drops each escape character, and leaves the rest of a colour's code behind.
_TERMINAL_CODES = re.compile(r"\x1b\[[0-?]{0,20}[@-~]|\[(?:0|[0-9]{1,2}(?:;[0-9]{1,3}){1,5})m")


@dataclass(frozen=True)
class ConsoleLog:
    text: str
    cut: bool
    """Whether there may be more before it."""


def read(actor: Actor, server: Server, lines: int = USUAL_LINES) -> ConsoleLog:
    """The log's last lines, as plain text. This calls the cloud, and may raise a `ProviderError`."""
    require_right(actor, "console_log", server)
    if not 1 <= lines <= MOST_LINES:
        raise Refused(f"Ask for 1 to {MOST_LINES:,} lines.")
    if server.gone_at:
        raise Conflict(f"{server} no longer exists, and nor does its console log.")
    seconds = min(server.cloud.timeout, SECONDS)
    try:
        with server.cloud.client(timeout=seconds, total_timeout=seconds) as client:
            # Nova counts the nothing after the last line break as a line. One more tells whether there are others.
            output = power.console_output(client, server.server_id, lines + 2)
    except LoginRefused:
        raise
    except CloudRefused as error:
        lacks = " Rackspace's API documents none: its control panel has a console." * (client.dialect == "rackspace")
        raise Conflict(f"{server.cloud} gives no console log of {server}. {sentence(error)}{lacks}") from None
    log_was_read(actor, READ_CONSOLE_LOG, server)
    text = _TERMINAL_CODES.sub("", clean(output[-MOST_CHARACTERS:], MOST_CHARACTERS))
    found = re.sub(r"\r+\n?", "\n", text).removesuffix("\n").split("\n")
    return ConsoleLog(for_terminal("\n".join(found[-lines:])), len(found) > lines or len(output) > MOST_CHARACTERS)
