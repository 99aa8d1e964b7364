from datetime import timedelta
from typing import Any

from django.core.management import CommandParser
from django.utils import timezone

from console.accounts import tokens
from console.errors import NotFound, Refused
from console.history.audit import shell_actor
from console.management.base import MoorageCommand
from console.models.clusters import Cluster
from console.models.tokens import Token, TokenScope
from console.models.users import User
from providers.text import clean

MAX_DAYS = 36_500


class Command(MoorageCommand):
    help = "Create or revoke an API token. `moorage list tokens` lists them."

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        create = verbs.add_parser("create", help="print a new token, which cannot be shown again")
        create.add_argument(
            "user",
            metavar="USER",
            nargs="?",
            help="the token's user; leave it out for a routes token that belongs to a cluster",
        )
        create.add_argument("--name", default="", help="a name that says what the token is for")
        scopes = "; ".join(f"{value}: {label}" for value, label in TokenScope.choices)
        create.add_argument("--scope", choices=TokenScope.values, default=TokenScope.FULL, help=scopes)
        create.add_argument("--cluster", metavar="NAME", help="limit a routes or register token to one cluster")
        create.add_argument("--days", type=int, help="let it expire after so many days")
        revoke = verbs.add_parser("revoke", help="end a token at once")
        revoke.add_argument("token", metavar="ID_OR_PREFIX")

    def handle(self, *, verb: str, **options: Any) -> None:
        if verb == "create":
            self._create(*(options[name] for name in ("user", "name", "scope", "cluster", "days")))
        else:
            self._revoke(clean(options["token"]))

    def _create(self, username: str | None, name: str, scope: str, cluster_name: str | None, days: int | None) -> None:
        user = None
        if username is not None and not (user := User.objects.filter(username__iexact=clean(username)).first()):
            raise NotFound(f"There is no user {username!r}. Add one with `moorage user add`.")
        cluster = None
        if cluster_name is not None and not (cluster := Cluster.objects.filter(name=clean(cluster_name)).first()):
            raise NotFound(f"There is no cluster {cluster_name!r}.")
        if days is not None and not 1 <= days <= MAX_DAYS:
            raise Refused(f"--days must be between 1 and {MAX_DAYS}.")
        expires_at = timezone.now() + timedelta(days=days) if days else None
        _, secret = tokens.create_token(
            user, shell_actor(), name=name, scope=scope, cluster=cluster, expires_at=expires_at
        )
        self.stdout.write(secret)

    def _revoke(self, wanted: str) -> None:
        if wanted.isascii() and wanted.isdecimal():
            found = list(Token.objects.filter(pk=int(wanted)))
        else:
            found = list(Token.objects.filter(prefix=wanted[: tokens.PREFIX_LENGTH]))
        if len(found) != 1:
            raise NotFound("That does not name exactly one token. `moorage list tokens` shows their ids.")
        tokens.revoke_token(found[0], shell_actor())
        self.stdout.write(f"The token {found[0]} of {found[0].owner} is revoked.")
