from collections import defaultdict
from typing import Any

from django.core.management import CommandParser

from console.api.registry import reading_role, visible_to
from console.errors import Refused
from console.kinds import exports, kind_named
from console.management.base import MoorageCommand
from console.models.users import Role


class Command(MoorageCommand):
    help = "List every row of a kind, with the API's filters and fields."
    remote_role = Role.VIEWER

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("kind", metavar="KIND", help="clusters, nodes, tasks, servers, volumes, ...")
        parser.add_argument("filters", nargs="*", metavar="FIELD=VALUE")
        form = parser.add_mutually_exclusive_group()
        form.add_argument(
            "--json", dest="write", action="store_const", const=exports.as_json, help="print the rows as one JSON array"
        )
        form.add_argument("--csv", dest="write", action="store_const", const=exports.as_csv)

    def only_reads(self, options: dict[str, Any]) -> bool:
        return True

    def role_for(self, options: dict[str, Any]) -> str:
        return reading_role(kind_named(options["kind"]))

    def api_resources(self, options: dict[str, Any]) -> list[str]:
        return [options["kind"]]

    def handle(self, *, kind: str, filters: list[str], **options: Any) -> None:
        chosen = defaultdict(list)
        for text in filters:
            name, equals, value = text.partition("=")
            if not equals:
                raise Refused(f"A filter is FIELD=VALUE, not {text!r}.")
            chosen[name].append(value)
        found = kind_named(kind).seen_by(self.actor.role)
        order = found.ordering(chosen.pop("sort", [""])[-1])
        rows = found.select(chosen)
        if fixed := visible_to(found, self.actor.role, self.actor.name):
            rows &= found.select(fixed)
        write = options["write"] or exports.as_table
        self.send(write(exports.field_names(found), exports.records(found, rows.order_by(*order))))
