from typing import Any

from django.core.management import CommandParser

from console.effects import scaling as effects
from console.management.app_base import AppCommand
from console.management.following import run_to_end
from console.scaling import app_actions, naming, offers


class Command(AppCommand):
    help = "Kill a task through Marathon, wait until it has ended, and say whether it was replaced."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.epilog = (
            "TASK is its whole id in Mesos, or number:N for its `id` in `moorage list tasks`.\n"
            "No worker is needed. The exit status is 0 only on success."
        )
        actions = parser.add_subparsers(dest="action", required=True)
        kill = actions.add_parser("kill", help="kill one task; its data is never wiped")
        kill.add_argument("task", metavar="TASK")
        self.add_shared_arguments(kill)

    def handle(self, *args: Any, **options: Any) -> None:
        task = self.look_up(naming.find_task, options["task"], options["cluster"], "kill")
        app = offers.app_of(task)
        if not offers.holder(app):
            self.confirm(effects.of_killing(task) + effects.notes_on(task, app), options["yes"], task)
        run_to_end(self, app_actions.kill(self.actor, task, reason=options["reason"]), "the app")
