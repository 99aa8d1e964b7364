import json
from typing import Any

import msgspec
from django.conf import settings
from django.core.management import CommandParser

from console.management.base import MoorageCommand
from console.models.users import Role
from console.reports.period.building import build_report
from console.reports.period.layout import lay_out
from console.reports.period.markdown import as_markdown
from console.reports.period.times import TIME_HELP, read_period, zone_named


class Command(MoorageCommand):
    help = "Report on a period, as Markdown: what is still open, what broke, and who did what."
    remote_role = Role.VIEWER

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--from", dest="start", required=True, metavar="TIME", help=TIME_HELP)
        parser.add_argument("--to", dest="end", default="", metavar="TIME", help="the end of the period; default: now")
        parser.add_argument("--cluster", action="append", default=[], help="only this cluster; may be repeated")
        parser.add_argument(
            "--zone", default="UTC", help="the time zone of the report, and of any TIME without one; default: UTC"
        )
        parser.add_argument("--json", action="store_true", help="print the report as JSON, as the API does")

    def only_reads(self, options: dict[str, Any]) -> bool:
        return True

    def api_resources(self, options: dict[str, Any]) -> list[str]:
        return ["report"]

    def handle(self, *, start: str, end: str, cluster: list[str], **options: Any) -> None:
        zone = zone_named(options["zone"])
        report = build_report(read_period(start, end, zone), self.actor.role, cluster, zone)
        if options["json"]:
            self.send([json.dumps(msgspec.to_builtins(report), indent=2), "\n"])
        else:
            self.send([as_markdown(lay_out(report, zone), settings.PUBLIC_URL)])
