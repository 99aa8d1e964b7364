"""The actions of `moorage volume` that keep data or make room: snapshots, extending and protection."""

from collections.abc import Callable
from typing import Any, TypeVar

from console.management.base import MoorageCommand, say_whose
from console.management.following import run_to_end, sync_first
from console.models.clouds import Cloud, Volume
from console.models.history import Note
from console.models.snapshots import Snapshot
from console.servers.naming import clouds_named
from console.snapshots import actions, previews
from console.volumes import naming, volume_actions
from console.volumes.previews import why_not_extend

Options = dict[str, Any]
_Row = TypeVar("_Row", Volume, Snapshot)


def add_actions(parsers: Any) -> None:
    """Add them to the command's subparsers. Each sets `run`, which takes the command and its options."""
    snapshot = parsers.add_parser("snapshot", help="take a snapshot of a volume, attached or not")
    restore = parsers.add_parser("restore", help="make a new volume from a snapshot")
    delete = parsers.add_parser("delete-snapshot", help="delete a snapshot")
    extend = parsers.add_parser("extend", help="make a volume larger")
    protect = parsers.add_parser("protect", help="keep a volume from being deleted through Moorage")
    unprotect = parsers.add_parser("unprotect", help="undo protect")
    for action in (snapshot, extend, protect, unprotect):
        action.add_argument("volume", metavar="VOLUME")
    for action in (restore, delete):
        action.add_argument("snapshot", metavar="SNAPSHOT")
        action.add_argument(
            "--volume", metavar="VOLUME", help="the snapshot's volume, if several snapshots have this name"
        )
    snapshot.add_argument(
        "--name", required=True, metavar="N", help="the snapshot's name, which must be unique for this volume"
    )
    restore.add_argument("--name", required=True, metavar="N", help="the name of the new volume")
    restore.add_argument(
        "--size", type=int, metavar="GB", help="the new volume's size in GB; default: the snapshot's size"
    )
    delete.add_argument("--confirm", metavar="NAME", help="the snapshot's name, typed again")
    extend.add_argument("--size", type=int, required=True, metavar="GB", help="the new total size, in GB")
    runs = {snapshot: _take, restore: _restore, delete: _delete, extend: _extend, protect: _mark, unprotect: _mark}
    yes = {extend: "do not ask for confirmation", delete: "do not ask; --confirm is still needed"}
    for action, run in runs.items():
        action.add_argument("--cloud", default="", metavar="NAME", help="the cloud, if the name exists in several")
        action.add_argument("--reason", default="", help="your reason, for the audit log")
        action.add_argument(
            "--yes", action="store_true", help=yes.get(action, "has no effect, because this command asks no question")
        )
        action.set_defaults(run=run)


def _take(command: MoorageCommand, options: Options) -> None:
    volume = _volume(command, options)
    operation = actions.take(command.actor, volume, options["name"], reason=options["reason"])
    if warning := previews.consistency_warning(volume):
        command.stdout.write(warning)
    run_to_end(command, operation, "the volume")


def _restore(command: MoorageCommand, options: Options) -> None:
    name, size, reason = options["name"], options["size"], options["reason"]
    snapshot = _snapshot(command, options)
    run_to_end(command, actions.restore(command.actor, snapshot, name, size, reason=reason), "the snapshot")


def _delete(command: MoorageCommand, options: Options) -> None:
    snapshot, confirm = _snapshot(command, options, or_gone=True), options["confirm"]
    if confirm is None and _may_ask(command, options):
        for note in Note.objects.filter(kind=snapshot.KIND, object_id=snapshot.pk).order_by("pk"):
            command.stdout.write(f"Note by {note.author}: {note.text}")
        say_whose(command.stdout, snapshot)
        command.stdout.write(
            f"This destroys a snapshot of {snapshot.volume or snapshot.volume_ref} in the cloud {snapshot.cloud}."
        )
        confirm = command.caller.ask(f"Type the snapshot's name ({snapshot}): ")
    operation = actions.delete(command.actor, snapshot, confirm or "", reason=options["reason"])
    run_to_end(command, operation, "the snapshot")


def _extend(command: MoorageCommand, options: Options) -> None:
    volume, size = _volume(command, options), options["size"]
    if _may_ask(command, options) and size > volume.size and not why_not_extend(volume, size):
        say_whose(command.stdout, volume)
        command.stdout.write(
            f"{volume} grows from {volume.size:,} to {size:,} GB, and can never be made smaller again."
        )
        command.caller.go_ahead()
    run_to_end(command, volume_actions.extend(command.actor, volume, size, reason=options["reason"]), "the volume")


def _mark(command: MoorageCommand, options: Options) -> None:
    mark = volume_actions.protect if options["action"] == "protect" else volume_actions.unprotect
    say_whose(command.stdout, volume := _volume(command, options))
    command.stdout.write(mark(command.actor, volume, reason=options["reason"]))


def _may_ask(command: MoorageCommand, options: Options) -> bool:
    return command.caller.at_terminal and not options["yes"]


def _cloud(options: Options) -> Cloud | None:
    return naming.find_cloud(options["cloud"]) if options["cloud"] else None


def _volume(command: MoorageCommand, options: Options) -> Volume:
    return _synced(lambda: naming.find_volume(options["volume"], _cloud(options)), command, options)


def _snapshot(command: MoorageCommand, options: Options, or_gone: bool = False) -> Snapshot:
    def find() -> Snapshot:
        volume = None if options["volume"] is None else naming.find_volume(options["volume"], _cloud(options))
        return naming.find_snapshot(options["snapshot"], _cloud(options), volume, or_gone=or_gone)

    return _synced(find, command, options)


def _synced(find: Callable[[], _Row], command: MoorageCommand, options: Options) -> _Row:
    """Sync first, since no worker may have, and names, statuses and quotas are judged from the mirror."""
    is_mark = options["run"] is _mark
    action = "change" if is_mark else options["action"].replace("-", "_")
    found = command.known(find, action)
    if found and is_mark:  # the mark is our own, and must not wait for a cloud that hangs
        return found
    sync_first(command, [found.cloud] if found else clouds_named(options["cloud"]))
    return command.permitted(find(), action)
