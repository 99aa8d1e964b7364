"""The `moorage` program: Django's command runner, with a ready database and one-line errors."""

import atexit
import gc
import io
import os
import sys
from itertools import takewhile

import django
from django.core.management import execute_from_command_line, get_commands, load_command_class
from django.db import DatabaseError

from console import VERSION
from console.config import home, remote
from console.errors import Refused, SettingError
from console.models.hiding import hiding_removed_sources
from providers.errors import ConfigError, ProviderError
from providers.text import for_terminal

# These must work on a database that is missing, behind or damaged, or see to it themselves.
WITHOUT_DATABASE = {
    *("backup", "key", "restore", "up"),
    *("check", "help", "makemigrations", "migrate", "showmigrations", "sqlmigrate"),
}
HELP_FLAGS = {"-h", "--help"}


def main() -> None:
    # Or a third of a short command's time goes on looking for garbage among modules, as they load and at the exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Names from outside may hold what this terminal cannot show.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _run(sys.argv[1:])
    except (Refused, SettingError, ConfigError, ProviderError) as error:
        sys.exit(for_terminal(f"moorage: {error}"))
    except DatabaseError as error:
        sys.exit(f"moorage: The database failed: {' '.join(str(error).split())}")
    except BrokenPipeError:
        # As in `moorage list tasks | head`. Python would complain again while flushing.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except OSError as error:
        sys.exit(f"moorage: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _run(arguments: list[str]) -> None:
    command = arguments[0] if arguments else "--help"
    if command in ("--version", "version"):
        print(VERSION)
        return
    # After `--` it is no flag, but a name.
    flags = {command, *takewhile(lambda word: word != "--", arguments)}
    is_help, is_remote = command == "help" or bool(HELP_FLAGS & flags), remote.is_meant()
    if is_help or is_remote:
        home.do_without()
    elif command == "up" and "--demo" in arguments:
        _use_demo_home()
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    django.setup()
    if command in HELP_FLAGS:
        print(_usage())
        return
    if is_remote and not is_help and command in get_commands():
        _run_remotely(arguments)
        return
    if command not in get_commands() or command in WITHOUT_DATABASE or is_help:
        execute_from_command_line(["moorage", *arguments])
        return
    from console.backups import database

    database.prepare()
    with hiding_removed_sources():
        execute_from_command_line(["moorage", *arguments])


def _run_remotely(arguments: list[str]) -> None:
    from console.management.base import MoorageCommand
    from console.management.remote import client

    name = arguments[0]
    command = load_command_class(get_commands()[name], name)
    command._called_from_command_line = True  # type: ignore[attr-defined]  # so that a usage error is printed
    if not isinstance(command, MoorageCommand) or not command.remote_role:
        raise Refused(
            f"`moorage {name}` works only on the console's own machine, and MOORAGE_URL or MOORAGE_TOKEN is set. "
            "Run it there, or unset both to have it work on this machine's home."
        )
    client.run(remote.console(), command, arguments)


def _use_demo_home() -> None:
    """Point the environment at the demo's own home folder, and drop the database, broker and key settings.

    Whatever the environment says, the demo never touches a real installation's data.
    """
    demo_home = home.prepare() / "demo"
    for name in ("HOME", "DATABASE_URL", "BROKER_URL", "SECRET_KEY", "ENCRYPTION_KEYS", "DEMO"):
        os.environ.pop(f"MOORAGE_{name}", None)
        os.environ.pop(f"MOORAGE_{name}_FILE", None)
    os.environ.update(MOORAGE_HOME=str(demo_home), MOORAGE_DEMO="true")


def _usage() -> str:
    ours = sorted(name for name, app in get_commands().items() if app == "console")
    lines = [f"  {name:12}{load_command_class('console', name).help}" for name in ours]
    ending = "`moorage COMMAND --help` describes one. `moorage help` lists Django's own commands too."
    afar = "With MOORAGE_URL and MOORAGE_TOKEN set, those that read or act go through that console's API."
    return "\n".join(["usage: moorage COMMAND ...", "", *lines, "", ending, afar])
