import getpass
import sys
from typing import Any

from django.core.management import CommandParser

from console.accounts import grants, users
from console.effects.grants import effects_of_taking_back
from console.errors import NotFound, Refused
from console.management.base import MoorageCommand, piped_secret
from console.management.caller import Caller
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.grants import all_grants, grants_of
from console.models.users import Role
from providers.text import clean


class Command(MoorageCommand):
    help = "Add, change and remove users and their grants. `moorage list users` and `list grants` list them."
    remote_role = Role.ADMIN

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        summaries = {
            "add": "add a user; one with no password can hold tokens, but cannot sign in",
            "password": "set a new password, and lift a lock-out",
            "role": "give a user another role",
            "disable": "stop a user's sessions and tokens from working",
            "enable": "undo `disable`",
            "remove": "remove a user, with their tokens and grants",
        }
        parsers = {action: actions.add_parser(action, help=summary) for action, summary in summaries.items()}
        for each in parsers.values():
            each.add_argument("name", metavar="NAME")
        parsers["add"].add_argument("--role", choices=Role.values, required=True)
        parsers["role"].add_argument("role", choices=Role.values)
        for action in ("add", "password"):
            parsers[action].add_argument("--password-stdin", action="store_true", help="read the password from stdin")
        _add_grant_arguments(actions.add_parser("grant", help="grant the operator role on one cluster or cloud"))
        revoke = actions.add_parser("revoke", help="take such a grant back")
        _add_grant_arguments(revoke)
        revoke.add_argument("--yes", action="store_true", help="do not ask for confirmation")
        listing = actions.add_parser("grants", help="show every grant, or what one user may operate and why")
        listing.add_argument("name", metavar="NAME", nargs="?")

    def read_local(self, options: dict[str, Any]) -> str | None:
        return _password(options["password_stdin"]) if options["action"] in ("add", "password") else None

    def only_reads(self, options: dict[str, Any]) -> bool:
        return bool(options["action"] == "grants")

    def api_resources(self, options: dict[str, Any]) -> list[str]:
        return ["grants" if options["action"] in ("grant", "revoke", "grants") else "users"]

    def handle(
        self, *, action: str, name: str | None, role: str = "", password_stdin: bool = False, **options: Any
    ) -> None:
        if password_stdin and self.local_input is None and type(self.caller) is Caller:  # called without `execute`
            self.local_input = _password(password_stdin)
        if action == "grants":
            self._show_grants(name)
        elif action in ("grant", "revoke"):
            holder = options["group"] if name is None else users.user_named(name)
            if action == "grant":
                self.stdout.write(grants.give(holder, role, _source(options), self.actor))
            else:
                self._revoke(holder, role, _source(options), options["yes"])
        else:
            self._change_user(action, name or "", role)

    def _revoke(self, holder: grants.Holder, role: str, source: Cluster | Cloud, yes: bool) -> None:
        grants.check_role(role)
        if isinstance(holder, str):
            grants.check_group(holder)
        if (grant := grants.find_grant(holder, role, source)) is None:
            whose = f"The group {holder} has no grant" if isinstance(holder, str) else f"{holder} has no own grant"
            raise NotFound(f"{whose} on {source}. `moorage user grants` shows those that there are.")
        effects = effects_of_taking_back([grant])
        for effect in effects:
            self.stdout.write(effect.summary)
        if effects and self.caller.at_terminal and not yes:
            self.caller.go_ahead()
        self.stdout.write(grants.take_back(grant, self.actor))

    def _show_grants(self, name: str | None) -> None:
        if name is None:
            self.stdout.write("\n".join(map(str, all_grants())) or "There are no grants.")
            return
        user = users.user_named(name)
        self.stdout.write(f"{user.role} everywhere{'' if user.is_active else ', but disabled'}")
        for grant in grants_of(user):
            self.stdout.write(f"{grant.role} on {grant.place}{f', through {grant.holder}' if grant.group else ''}")

    def _change_user(self, action: str, name: str, role: str) -> None:
        actor, password = self.actor, self.local_input
        if not isinstance(password, str | None):
            raise Refused("A password is text.")
        if action == "add":
            user = users.add_user(name, role, password, actor)
            hint = "" if user.can_sign_in else f" To let them sign in, run `moorage user password {user}`."
            self.stdout.write(f"Added the {role} {user}.{hint}")
            return
        user = users.user_named(name)
        if action == "password":
            if password is None:
                raise Refused("Give the new password at the prompt, or with --password-stdin.")
            users.set_password(user, password, actor)
            self.stdout.write(f"Set the password of {user}.")
        elif action == "remove":
            users.remove_user(user, actor)
            self.stdout.write(f"Removed {user}.")
        else:
            users.change_user(user, actor, role=role or None, active={"enable": True, "disable": False}.get(action))
            self.stdout.write(f"{user} has the role {user.role}, and is {'enabled' if user.is_active else 'disabled'}.")


def _add_grant_arguments(parser: CommandParser) -> None:
    holder = parser.add_mutually_exclusive_group(required=True)
    holder.add_argument("name", metavar="NAME", nargs="?", help="a user")
    holder.add_argument("--group", help="instead of a user: a group, exactly as the sign-in provider names it")
    parser.add_argument("--role", default=Role.OPERATOR.value, help="only operator can be granted")
    source = parser.add_mutually_exclusive_group(required=True)
    for noun in ("cluster", "cloud"):
        # A second value would silently replace the first.
        source.add_argument(f"--{noun}", action="append", metavar="NAME")


def _source(options: dict[str, Any]) -> Cluster | Cloud:
    noun, model = ("cluster", Cluster) if options["cluster"] else ("cloud", Cloud)
    if len(options[noun]) > 1:
        raise Refused(f"A grant names one {noun}. Run the command for each.")
    name = clean(options[noun][0])
    if source := model.objects.filter(name=name).first():
        return source
    known = ", ".join(model.objects.order_by("name").values_list("name", flat=True)) or "none"
    raise NotFound(f"There is no {noun} {name[:63]!r}. Known: {known}.")


def _password(from_stdin: bool) -> str | None:
    if from_stdin:
        return piped_secret("--password-stdin")
    if not sys.stdin.isatty():
        return None
    password = getpass.getpass("Password (blank for none): ")
    if password and getpass.getpass("Again: ") != password:
        raise Refused("The two passwords differ.")
    return password or None
