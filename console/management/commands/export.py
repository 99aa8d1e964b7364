from typing import Any

from console.management.base import MoorageCommand
from console.models.users import Role
from console.setup_files.applying import API_RESOURCES
from console.setup_files.exporting import export_setup


class Command(MoorageCommand):
    help = "Print the console's set-up as a file for `moorage apply`, with a variable in place of each secret."
    remote_role = Role.ADMIN

    def only_reads(self, options: dict[str, Any]) -> bool:
        return True

    def api_resources(self, options: dict[str, Any]) -> list[str]:
        return list(API_RESOURCES)

    def handle(self, **_: Any) -> None:
        self.send([export_setup(self.actor)])
