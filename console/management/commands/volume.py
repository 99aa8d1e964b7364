from typing import Any

from django.core.management import CommandParser

from console.errors import Refused
from console.management import snapshotting
from console.management.base import MoorageCommand, say_whose
from console.management.following import run_to_end
from console.models.clouds import Server, Volume
from console.models.history import Note
from console.models.operations import Operation
from console.models.users import Role
from console.scaling.naming import find_app
from console.volumes import giving, naming, previews, volume_actions


class Command(MoorageCommand):
    help = "Attach, detach, move, create, snapshot, restore, extend, protect or delete a volume; or say whose it is."
    remote_role = Role.OPERATOR

    def add_arguments(self, parser: CommandParser) -> None:
        parser.epilog = (
            "VOLUME or SNAPSHOT is an id, a unique part of one, or a name.\n"
            "TARGET is a node, or a server by name, id or address.\n"
            "No worker is needed. The exit status is 0 only on success."
        )
        actions = parser.add_subparsers(dest="action", required=True)
        attach = actions.add_parser("attach", help="attach a volume to a server")
        detach = actions.add_parser("detach", help="detach a volume")
        move = actions.add_parser("move", help="detach a volume and attach it elsewhere; put it back if that fails")
        create = actions.add_parser("create", help="create a volume")
        delete = actions.add_parser("delete", help="delete a volume and its data")
        give = actions.add_parser("give", help="record that an app mounts a volume; nothing is attached")
        take_back = actions.add_parser("take-back", help="undo give, or forget that an app last mounted a volume")
        for action in (attach, detach, move, delete, give, take_back):
            action.add_argument("volume", metavar="VOLUME")
        for action in (give, take_back):
            action.add_argument("app", metavar="APP")
            action.add_argument(
                "--cluster", default="", metavar="NAME", help="the app's cluster, if its name exists in several"
            )
            action.add_argument(
                "--yes", action="store_true", help="has no effect, because this command asks no question"
            )
        for action in (attach, move):
            action.add_argument("target", metavar="TARGET")
        for action in (detach, move):
            action.add_argument("--from", dest="source", metavar="TARGET", help="refuse if another server holds it")
            action.add_argument("--yes", action="store_true", help="do not ask for confirmation")
        create.add_argument("name", metavar="NAME")
        create.add_argument("--size", type=int, required=True, metavar="GB")
        create.add_argument("--type", default="", metavar="T", help="such as SATA or SSD")
        create.add_argument("--zone", default="", help="the availability zone")
        delete.add_argument("--confirm", metavar="NAME", help="the volume's name, typed again")
        for action in (attach, detach, move, create, delete, give, take_back):
            action.add_argument("--cloud", default="", metavar="NAME", help="the cloud, if the name exists in several")
            action.add_argument("--reason", default="", help="your reason, for the operation's page and the audit log")
        snapshotting.add_actions(actions)

    def api_resources(self, options: dict[str, Any]) -> list[str]:
        return ["snapshots" if "snapshot" in options else "volumes"]

    def handle(self, *args: Any, **options: Any) -> None:
        if "run" in options:
            options["run"](self, options)
        elif "app" in options:
            self.stdout.write(self._give_or_take_back(options))
        else:
            run_to_end(self, self._request(options), "the volume")

    def _give_or_take_back(self, options: dict[str, Any]) -> str:
        cloud = naming.find_cloud(options["cloud"]) if options["cloud"] else None
        volume, gives = naming.find_volume(options["volume"], cloud), options["action"] == "give"
        likely = giving.possible_owners(volume) if gives else giving.owners(volume)
        app = find_app(options["app"], options["cluster"], first=likely)
        say = giving.give_volume if gives else giving.take_back_volume
        say_whose(self.stdout, volume)
        return say(self.actor, volume, app, reason=options["reason"])

    def _request(self, options: dict[str, Any]) -> Operation:
        actor, action, reason = self.actor, options["action"], options["reason"]
        if action == "create":
            cloud, name, size = naming.find_cloud(options["cloud"]), options["name"], options["size"]
            return volume_actions.create(
                actor, cloud, name, size, volume_type=options["type"], zone=options["zone"], reason=reason
            )
        find = naming.find_volume_to_delete if action == "delete" else naming.find_volume
        volume = find(options["volume"], naming.find_cloud(options["cloud"]) if options["cloud"] else None)
        self.permitted(volume, action)
        if action == "delete":
            confirm = options["confirm"]
            if confirm is None and not volume.gone_at and (kept := previews.why_kept(volume)):
                raise Refused(kept)
            if confirm is None and self.caller.at_terminal:
                for note in Note.objects.filter(kind=volume.KIND, object_id=volume.pk).order_by("pk"):
                    self.stdout.write(f"Note by {note.author}: {note.text}")
                say_whose(self.stdout, volume)
                loss = f"This destroys {volume.size} GB of data in the cloud {volume.cloud}."
                confirm = self.caller.ask(f"{loss} Type the volume's name ({volume}): ")
            return volume_actions.delete(actor, volume, confirm or "", reason=reason)
        if action == "attach":
            return volume_actions.attach(
                actor, volume, naming.find_server(options["target"], volume.cloud), reason=reason
            )
        source = None if options["source"] is None else naming.find_holder(options["source"], volume.cloud)
        target = naming.find_server(options["target"], volume.cloud) if action == "move" else None
        self._warn_of_writers(volume, source, target, ask=self.caller.at_terminal and not options["yes"])
        if target:
            return volume_actions.move(actor, volume, target, source, reason=reason)
        return volume_actions.detach(actor, volume, source, reason=reason)

    def _warn_of_writers(self, volume: Volume, source: Server | None, target: Server | None, ask: bool) -> None:
        for holder in previews.holders_of(volume):
            warnings = "\n".join(filter(None, [holder.app_warning, holder.warning]))
            if source in (None, holder.server) and holder.server != target and warnings:
                say_whose(self.stdout, volume)
                self.stdout.write(warnings)
                if ask:
                    self.caller.go_ahead()
