from typing import Any

from django.core.management import CommandParser

from console.effects.silences import of_editing, of_silence
from console.errors import NotFound, Refused
from console.findings import silencing
from console.kinds.filters import parse_integer
from console.management.app_base import AppCommand
from console.models.silences import Silence
from console.models.users import Role
from console.rights import require
from console.silences.drafts import DURATION_HELP, draft_silence, parse_duration

_NAMES = {
    "cluster": "cover this cluster's findings, and its cloud's findings about its nodes or apps",
    "cloud": "cover this cloud's own findings",
    "kind": "a kind of finding, such as app_down",
    "node": "cover this node's findings, and those of the apps and routes that were lost with it",
    "app": "cover this app's findings, and those of its routes and volumes",
}


class Command(AppCommand):
    help = "Keep findings from being sent for a time, or change or end such a silence."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.epilog = "A silence covers the findings that match all that it names."
        subparsers = parser.add_subparsers(dest="action", required=True)
        add = subparsers.add_parser("add", help="begin a silence now")
        add.add_argument("--for", dest="duration", required=True, metavar="DURATION", help=DURATION_HELP)
        for name, text in _NAMES.items():
            # A second value would silently replace the first.
            add.add_argument(f"--{name}", action="append", default=[], help=text)
        add.add_argument("--reason", required=True, help="shown with what it covers, and kept in the audit log")
        edit = subparsers.add_parser("edit", help="extend or shorten a silence or a hold, or change its reason")
        edit.add_argument("id", metavar="ID")
        edit.add_argument("--for", dest="duration", metavar="DURATION", help=f"from now. {DURATION_HELP}")
        edit.add_argument("--reason", default="", help="a new reason, to replace the old one")
        end = subparsers.add_parser("end", help="end a silence or a hold early")
        end.add_argument("id", metavar="ID")
        end.add_argument("--reason", default="", help="your reason, for the audit log")
        for action in (add, edit, end):
            action.add_argument("--yes", action="store_true", help="do not ask for confirmation")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["action"] == "end":
            silence = _find(options["id"])
            silencing.end_silence(self.actor, silence, options["reason"])
            self.stdout.write(f"Ended {silence}, which covered {silence.coverage}.")
            return
        if options["action"] == "edit":
            silence = _find(options["id"])
            lasts = None if options["duration"] is None else parse_duration(options["duration"])
            require(self.actor, Role.OPERATOR, silence)
            self.confirm(of_editing(silence, lasts), options["yes"])
            silencing.edit_silence(self.actor, silence, lasts, options["reason"])
        else:
            duration = parse_duration(options["duration"])
            draft = draft_silence(**{name: _one(name, options[name]) for name in _NAMES})
            require(self.actor, Role.OPERATOR, draft)
            self.confirm(of_silence(draft), options["yes"])
            silence = silencing.add_silence(self.actor, draft, duration, options["reason"])
        until = f"{silence.ends_at:%Y-%m-%d %H:%M:%S} UTC"
        self.stdout.write(f"{silence} lasts until {until}. To end it sooner: moorage silence end {silence.pk}")


def _one(name: str, values: list[str]) -> str:
    if len(values) > 1:
        raise Refused(f"A silence names one {name}. Add a silence for each.")
    if values and not values[0].strip():
        raise Refused(f"--{name} is empty. Leave it out if the silence is to cover every {name}.")
    return values[0].strip() if values else ""


def _find(text: str) -> Silence:
    try:
        return Silence.objects.get(pk=parse_integer(text))
    except (ValueError, Silence.DoesNotExist):
        raise NotFound(f"There is no silence {text[:60]!r}. `moorage list silences` shows their ids.") from None
