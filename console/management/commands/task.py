from typing import Any

from django.core.management import CommandParser

from console.effects import scaling as effects
from console.management.app_base import AppCommand
from console.management.following import run_to_end
from console.scaling import app_actions, naming, offers


class Command(AppCommand):
    help = "Kill a task through Marathon, or evict a pod; wait until it has ended, and say whether it was replaced."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.epilog = (
            "TASK is its whole id in Mesos, a pod's NAMESPACE/POD, or number:N for its `id` in `moorage list tasks`.\n"
            "No worker is needed. The exit status is 0 only on success."
        )
        actions = parser.add_subparsers(dest="action", required=True)
        kill = actions.add_parser("kill", aliases=["evict"], help="kill one task, or evict one pod within its budget")
        kill.add_argument("task", metavar="TASK")
        self.add_shared_arguments(kill)
        self.add_consent(kill, "for a pod with no controller, or with an emptyDir")

    def handle(self, *args: Any, **options: Any) -> None:
        task = self.look_up(naming.find_task, options["task"], options["cluster"], "kill")
        app, accepted = offers.app_of(task), options["accept_data_loss"]
        if not offers.holder(app):
            foreseen = effects.of_killing(task)
            offers.require_consent(offers.losses(app, task), accepted)
            self.confirm(foreseen + effects.notes_on(task, app), options["yes"], task)
        operation = app_actions.kill(self.actor, task, accept_data_loss=accepted, reason=options["reason"])
        run_to_end(self, operation, "the app")
