from typing import Any

from django.core.management import CommandParser

from console.errors import NotFound
from console.management.base import MoorageCommand
from console.mirror.schedule import all_sources
from console.models.sources import Source
from console.models.users import Role
from console.rights import Actor, may, require
from console.words import tally


class Command(MoorageCommand):
    help = "Sync clusters and clouds now, in the foreground."
    remote_role = Role.OPERATOR

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "names",
            nargs="*",
            metavar="NAME",
            help="the clusters and clouds to sync; default: all that you operate, unless they are paused",
        )

    def api_resources(self, options: dict[str, Any]) -> list[str]:
        return [source.KIND for source in all_sources() if source.name in (options["names"] or [source.name])]

    def handle(self, *, names: list[str], **_: Any) -> None:
        failed = False
        for source in _chosen(names, self.actor):
            run = self.caller.sync(source)
            label = f"{source._meta.verbose_name} {source.name}"
            for warning in run.warnings:
                self.stderr.write(f"{label}: warning: {warning}")
            if run.error:
                failed = True
                self.stderr.write(f"{label}: {run.error}")
            else:
                self.stdout.write(f"{label}: {tally(run.counts) or 'no changes'} ({run.seconds:.1f} s)")
        if failed:
            raise SystemExit(1)


def _chosen(names: list[str], actor: Actor) -> list[Source]:
    sources = all_sources()
    known = sorted({source.name for source in sources})
    if unknown := [name for name in names if name not in known]:
        raise NotFound(f"No cluster or cloud is named {unknown[0]!r}. Known: {', '.join(known) or 'none yet'}.")
    if not names:
        return [source for source in sources if not source.paused and may(actor, Role.OPERATOR, source)]
    chosen = [source for source in sources if source.name in names]
    for source in chosen:
        require(actor, Role.OPERATOR, source)
    return chosen
