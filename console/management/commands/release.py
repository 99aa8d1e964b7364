from typing import Any

from django.core.management import CommandParser

from console.history.audit import shell_actor
from console.management.base import MoorageCommand
from console.restores import review


class Command(MoorageCommand):
    help = "After a restore, show what is pending, and let the console resume operations, alerts and tokens."

    def add_arguments(self, parser: CommandParser) -> None:
        several: dict[str, Any] = {"type": int, "nargs": "+", "action": "extend", "default": [], "metavar": "ID"}
        parser.add_argument(
            "--confirm",
            action="store_true",
            help="release the console; without this, the command only shows what is pending",
        )
        parser.add_argument(
            "--continue", dest="go_on", help="the operations to continue; the others are stopped", **several
        )
        parser.add_argument("--revoke", help="tokens to revoke; the others work again", **several)
        parser.add_argument(
            "--send-alerts", action="store_true", help="send the waiting alerts instead of dropping them"
        )

    def handle(self, *, confirm: bool, go_on: list[int], revoke: list[int], send_alerts: bool, **_: Any) -> None:
        if confirm:
            self.stdout.write(f"Released: {review.release(shell_actor(), go_on, revoke, send_alerts)}")
            return
        found = review.pending(shell_actor())
        sections = {
            "Operations that are stopped, unless named with --continue": [
                f"{each.pk}  {each}, by {each.requested_by} ({each.get_state_display().lower()})"
                for each in found.operations
            ],
            "Tokens that work again, unless named with --revoke": [
                f"{token.pk}  {token}, of {token.owner} (scope {token.scope_name})" for token in found.tokens
            ],
            "Waiting alerts that are dropped, without --send-alerts": [
                f"{channel}: {count}" for channel, count in found.alerts.items()
            ],
            "Balancers whose members are changed again": [f"{each}, for {each.cluster}" for each in found.balancers],
            "Users who can already sign in": [f"{user} ({user.role})" for user in found.users],
            "Grants that already apply": [str(grant) for grant in found.grants],
        }
        self.stdout.write(f"The backup is from {found.hold.backup_made_at:%Y-%m-%d %H:%M} UTC.")
        for title, lines in sections.items():
            self.stdout.write("\n  ".join([f"\n{title}:", *(lines or ["none"])]))
        self.stdout.write("\nMake sure that the console which made the backup has stopped. Then add --confirm.")
