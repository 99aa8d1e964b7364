import getpass
import sys
from typing import Any

from django.core.management import CommandParser

from console.errors import NotFound, Refused
from console.history import audit
from console.management.base import MoorageCommand, piped_secret
from console.models.clouds import Cloud
from console.sources.clouds import setup
from providers.formats.cloud_files import CloudFile, read_cloud_files
from providers.text import clean


class Command(MoorageCommand):
    help = "Add an OpenStack or Rackspace cloud, or confirm a mass disappearance on one."

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        add = verbs.add_parser("add", help="add a cloud, without contacting it")
        add.add_argument("name", metavar="NAME")
        add.add_argument(
            "--config",
            required=True,
            action="append",
            metavar="FILE",
            help="a clouds.yaml, cloud.conf, openrc or Kubernetes Secret; repeat it for files that belong together",
        )
        add.add_argument("--entry", default="", metavar="NAME", help="the cloud or file to use, if there are several")
        add.add_argument("--region", default="", metavar="R", help="the region to use instead of the one in the file")
        add.add_argument("--secret-stdin", action="store_true", help="read the password or key from standard input")
        confirm = verbs.add_parser("confirm", help="agree that the servers and volumes that vanished have gone")
        confirm.add_argument("name", metavar="NAME")

    def handle(self, *, verb: str, name: str, **options: Any) -> None:
        if verb == "add":
            paths = options["config"] if isinstance(options["config"], list) else [options["config"]]
            self._add(name, read_cloud_files(paths, options["entry"], options["region"]), options)
        else:
            self._confirm(name)

    def _add(self, name: str, file: CloudFile, options: dict[str, Any]) -> None:
        for warning in file.warnings:
            self.stderr.write(f"warning: {warning}")
        if options["secret_stdin"]:
            file = file.with_secret(piped_secret("--secret-stdin"))
        elif file.missing_secret and sys.stdin.isatty():
            file = file.with_secret(_ask(f"The file has no {file.missing_secret}. Enter it: "))
        if file.missing_secret:
            raise Refused(
                f"The {file.missing_secret} is missing. Put it in the file, pipe it in with --secret-stdin, "
                f"or run this in a terminal to be asked for it."
            )
        setup.add_cloud(setup.values_of(file) | {"name": name}, audit.shell_actor())
        self.stdout.write(f"Added the cloud {name}. `moorage sync {name}` fetches its servers and volumes now.")

    def _confirm(self, name: str) -> None:
        if not (cloud := Cloud.objects.filter(name=clean(name)).first()):
            raise NotFound(f"No cloud is named {name!r}.")
        held = cloud.held_summary
        setup.confirm_disappearance(cloud, audit.shell_actor())
        self.stdout.write(f"Confirmed. The next syncs will mark {held} as gone.")


def _ask(question: str) -> str:
    try:
        return getpass.getpass(question)
    except EOFError:
        return ""
