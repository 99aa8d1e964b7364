import argparse
from typing import Any

from django.core.management import CommandParser

from console.effects import scaling as effects
from console.management.app_base import AppCommand
from console.management.following import run_to_end
from console.scaling import app_actions, naming, offers


def _minimum(text: str) -> int | None:
    try:
        return None if text.lower() == "none" else int(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is neither a number nor `none`") from None


class Command(AppCommand):
    help = "Scale or restart an app, and wait until its tasks show it; or set its minimum."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.epilog = (
            "APP is its name in Mesos, such as web.shop, Marathon's id, such as /shop/web, a Kubernetes workload,\n"
            "such as shop/web, or number:N.\n"
            "No worker is needed. The exit status is 0 only on success."
        )
        actions = parser.add_subparsers(dest="action", required=True)
        scale = actions.add_parser("scale", help="change how many instances its scheduler wants")
        restart = actions.add_parser("restart", help="have its scheduler replace every task or pod")
        setting = actions.add_parser("set", help="set the fewest instances that it may have")
        for action in (scale, restart, setting):
            action.add_argument("app", metavar="APP")
            self.add_shared_arguments(action)
        scale.add_argument("count", type=int, metavar="COUNT")
        self.add_consent(scale, "where scaling a StatefulSet down deletes claims")
        setting.add_argument(
            "--minimum",
            type=_minimum,
            required=True,
            metavar="N",
            help="the fewest available instances that the app needs; `none` restores the default",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        actor, reason, yes = self.actor, options["reason"], options["yes"]
        action = "change" if options["action"] == "set" else options["action"]
        app = self.look_up(naming.find_app, options["app"], options["cluster"], action)
        if options["action"] == "set":
            self.confirm(effects.of_minimum(app, options["minimum"]), yes, app)
            app_actions.set_minimum(actor, app, options["minimum"], reason=reason)
            self.stdout.write(app_actions.describe_minimum(app))
            return
        # An operation that holds the app is joined, or named in the refusal.
        is_free = not offers.holder(app)
        if options["action"] == "scale":
            count, accepted = options["count"], options["accept_data_loss"]
            if is_free:
                foreseen = effects.of_scaling(app, count)
                offers.require_consent(offers.losses(app, count=count), accepted)
                self.confirm(foreseen + effects.notes_on(app), yes, app)
            operation = app_actions.scale(
                actor, app, count, expected=app.wanted, accept_data_loss=accepted, reason=reason
            )
        else:
            if is_free:
                self.confirm(effects.of_restart(app) + effects.notes_on(app), yes, app)
            operation = app_actions.restart(actor, app, reason=reason)
        run_to_end(self, operation, "the app")
