"""`moorage node recover` and `moorage node attest`."""

from typing import Any

from django.core.management import CommandParser

from console.effects.recovery import of_recovery
from console.errors import Conflict
from console.management.app_base import AppCommand
from console.management.following import run_to_end
from console.models.nodes import Node
from console.recovery import actions
from console.recovery.held_volumes import find_moves
from console.recovery.plan import plan


def add_arguments(parser: CommandParser) -> None:
    parser.add_argument("--snapshot", action="store_true", help="snapshot each volume before it leaves")
    parser.add_argument(
        "--accept-data-loss",
        action="store_true",
        help="give up the data that is on the node itself, and pods that nothing would replace",
    )


def named_moves(options: dict[str, Any]) -> list[tuple[str, str]]:
    """`--move` and `--leave`, as `find_moves` takes them."""
    return [*options["move"], *((name, "") for name in options["leave"])]


def recover(command: AppCommand, node: Node, options: dict[str, Any]) -> None:
    moves = find_moves(node, named_moves(options))
    choices = {"snapshot": options["snapshot"], "accept_data_loss": options["accept_data_loss"]}
    operation = actions.under_way(node)
    if operation and not (moves or any(choices.values())):
        command.stdout.write(f"It is under way already, as {operation.requested_by} asked for it.")
        run_to_end(command, operation, "the node")
        return
    shown = ""
    if not operation:
        found = plan(node, moves)
        found.require_possible(options["snapshot"])
        is_refused = bool(found.outlook.losses) and not options["accept_data_loss"]
        command.confirm(of_recovery(found, **choices), options["yes"] or is_refused, node)
        found.require_consent(options["accept_data_loss"], "To accept, add: --accept-data-loss")
        shown = found.digest
    operation = actions.start(command.actor, node, reason=options["reason"], moves=moves, shown=shown, **choices)
    run_to_end(command, operation, "the node")


def attest(command: AppCommand, node: Node, options: dict[str, Any]) -> None:
    operation = actions.under_way(node)
    if operation is None:
        raise Conflict(f"{node} is not being recovered. Run `moorage node recover` first.")
    actions.attest(command.actor, operation, options["note"])
    run_to_end(command, operation, "the node")
