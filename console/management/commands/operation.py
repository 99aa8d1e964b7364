from typing import Any

from django.core.management import CommandParser

from console.management.base import MoorageCommand
from console.management.following import find_operation, run_to_end
from console.models.users import Role
from console.operations import lifecycle


class Command(MoorageCommand):
    help = "Follow an operation, cancel one, or resolve one that needs attention or watches."
    remote_role = Role.VIEWER

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        follow = actions.add_parser("follow", help="show its progress until it ends; Ctrl-C does not cancel it")
        cancel = actions.add_parser("cancel", help="cancel it, if it has sent no request yet or is evicting pods")
        resolve = actions.add_parser(
            "resolve", help="end it and release its locks, without changing the cloud or cluster"
        )
        for action in (follow, cancel, resolve):
            action.add_argument("id", type=int, metavar="ID", help="the operation's id, from `moorage list operations`")
        resolve.add_argument(
            "--note", default="", metavar="TEXT", help="what you found or did; required unless it only watches an app"
        )

    def only_reads(self, options: dict[str, Any]) -> bool:
        return bool(options["action"] == "follow")

    def role_for(self, options: dict[str, Any]) -> str:
        return Role.VIEWER if self.only_reads(options) else Role.OPERATOR

    def handle(self, *args: Any, **options: Any) -> None:
        operation = find_operation(options["id"])
        if options["action"] == "follow":
            run_to_end(self, operation, "what it acts on", only_looks=True)
            return
        if options["action"] == "cancel":
            lifecycle.cancel(self.actor, operation)
        else:
            lifecycle.resolve(self.actor, operation, options["note"])
        self.stdout.write(operation.result)
