import argparse
import shlex
from typing import Any

from django.core.management import CommandParser

from console.effects.base import Effect
from console.effects.maintenance import of_maintenance
from console.errors import Conflict, Refused
from console.findings.silencing import hold_node
from console.maintenance import actions, protection
from console.maintenance.naming import find_node
from console.maintenance.preview import HeldVolume, Preview, preview
from console.management import recovering
from console.management.app_base import AppCommand
from console.management.following import run_to_end, sync_first
from console.models.clouds import Server, Volume
from console.models.clusters import Cluster
from console.models.nodes import Node
from console.models.operations import Operation
from console.models.restores import require_released
from console.recovery.held_volumes import find_moves
from console.scaling.naming import BY_NUMBER, find_apps
from console.silences.drafts import DURATION_HELP, parse_duration

Kind = Operation.Kind
_WITH_CLOUD = (Kind.EVACUATE, Kind.RECOVER)
_ALIASES = {"cordon": Kind.DEACTIVATE, "uncordon": Kind.REACTIVATE}
_HELP = {
    Kind.DRAIN: "kill its tasks or evict its pods, and start no new ones there",
    Kind.REACTIVATE: "let tasks start there again",
    Kind.EVACUATE: "drain it, or stop its server if it is dead; then move its volumes",
    Kind.RECOVER: "stop a dead node's server, free its volumes, and wait until its apps are well",
    Kind.DEACTIVATE: "start no new tasks there",
    Kind.MARK_GONE: "tell Mesos that its agent will never return; this cannot be undone",
}


def _move(text: str) -> tuple[str, str]:
    volume, _, target = text.rpartition("=")
    if not (volume.strip() and target.strip()):
        raise argparse.ArgumentTypeError(f"{text!r} is not VOLUME=TARGET")
    return volume, target


class Command(AppCommand):
    help = "Cordon, drain, hold, evacuate, reactivate or recover a node, and wait for the result."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.epilog = (
            "NODE is its name, the part before the first dot, its server's name or its address.\n"
            "No app is taken below its minimum unless you accept that; --yes accepts nothing.\n"
            "No worker is needed. The exit status is 0 only on success."
        )
        subparsers = parser.add_subparsers(dest="action", required=True)
        for kind, text in _HELP.items():
            aliases = [verb for verb, same in _ALIASES.items() if same == kind]
            action = subparsers.add_parser(kind.replace("_", "-"), aliases=aliases, help=text)
            action.add_argument("node", metavar="NODE")
            self.add_shared_arguments(action)
            action.set_defaults(accept_downtime=[], accept_data_loss=False, hold=None)
            if kind in actions.HOLDABLE:
                action.add_argument("--hold", metavar="DURATION", help="also hold it out of service for that long")
            if kind in protection.PROTECTED:
                action.add_argument(
                    "--accept-downtime",
                    action="append",
                    default=[],
                    metavar="APP",
                    help="let this app go below its minimum; may be repeated",
                )
                action.add_argument(
                    "--accept-data-loss",
                    action="store_true",
                    help="allow local volumes to be stranded, and pods with an emptyDir or no controller to be lost",
                )
            if kind == Kind.RECOVER:
                recovering.add_arguments(action)
            if kind in (Kind.EVACUATE, Kind.RECOVER):
                action.add_argument(
                    "--move",
                    type=_move,
                    action="append",
                    default=[],
                    metavar="VOLUME=TARGET",
                    help="move this volume to this node or server; may be repeated",
                )
                action.add_argument(
                    "--leave",
                    action="append",
                    default=[],
                    metavar="VOLUME",
                    help="leave this volume attached; may be repeated",
                )
        hold = subparsers.add_parser("hold", help="say that it stays out of service on purpose; this drains nothing")
        hold.add_argument("node", metavar="NODE")
        hold.add_argument("--for", dest="hold", required=True, metavar="DURATION", help=DURATION_HELP)
        self.add_shared_arguments(hold)
        attest = subparsers.add_parser("attest", help="confirm that a host is off, when its recovery cannot check that")
        attest.add_argument("node", metavar="NODE")
        attest.add_argument("--cluster", default="", metavar="NAME", help="the cluster, if the name exists in several")
        attest.add_argument("--note", required=True, help="how you know that the host is off, for the audit log")

    def handle(self, *args: Any, **options: Any) -> None:
        kind = _ALIASES.get(options["action"]) or options["action"].replace("-", "_")
        if options.get("hold") is not None:
            options["hold"] = parse_duration(options["hold"])
            if not options["reason"].strip():
                raise Refused("A hold needs --reason, for whoever finds the node like this.")
        node = self._synced_node(options["node"], options["cluster"], Kind.RECOVER if kind == "attest" else kind)
        if kind == Kind.RECOVER:
            recovering.recover(self, node, options)
        elif kind == "attest":
            recovering.attest(self, node, options)
        elif kind == "hold":
            self._hold(node, options)
        else:
            run_to_end(self, self._request(kind, node, options), "the node")

    def _synced_node(self, text: str, cluster: str, action: str) -> Node:
        """Sync first, since no worker may have."""
        require_released()
        if node := self.known(lambda: find_node(text, cluster), action):
            clusters = [node.cluster]
        else:
            clusters = list(Cluster.objects.filter(name=cluster) if cluster else Cluster.objects.all())
        for each in clusters:
            sync_first(self, [each.cloud, each] if action in _WITH_CLOUD and each.cloud else [each])
        return self.permitted(find_node(text, cluster), action)

    def _hold(self, node: Node, options: dict[str, Any]) -> None:
        hold = hold_node(self.actor, node, options["hold"], options["reason"])
        self.stdout.write(f"{hold}: {node} is held until {hold.ends_at:%Y-%m-%d %H:%M:%S} UTC, or until it is back.")

    def _request(self, kind: str, node: Node, options: dict[str, Any]) -> Operation:
        accepted, data = find_apps(options["accept_downtime"], [node.cluster]), options["accept_data_loss"]
        consent = protection.consent_to(kind, [node], accepted, data)
        found = preview(kind, [node], consent)
        (line,) = found.lines
        chosen = find_moves(node, recovering.named_moves(options)) if kind == Kind.EVACUATE else {}
        if line.under_way:
            _require_same(line.under_way, chosen)
            self.stdout.write(f"It is under way already, as {line.under_way.requested_by} asked for it.")
            if options["hold"]:
                self._hold(node, options)
            return line.under_way
        if line.obstacle:
            raise Conflict(line.obstacle)
        effects = of_maintenance(found)
        if refusal := protection.refusal(found.verdict):
            self.confirm(effects, yes=True, about=node)
            raise Conflict(f"{refusal} {_flags_for(found.verdict)}".strip())
        moves = _moves(found, chosen, effects) if kind == Kind.EVACUATE else {}
        self.confirm(effects, options["yes"], node)
        return actions.start(
            self.actor,
            kind,
            [node],
            reason=options["reason"].strip() or "Asked for on the command line, with no reason given.",
            moves=moves,
            stop_dead_servers=kind == Kind.EVACUATE and line.dead,
            protect_apps=True,
            accepted=accepted,
            accept_data_loss=data,
            shown=consent,
            hold_for=options["hold"],
        )[0]


def _flags_for(verdict: protection.Verdict) -> str:
    names = [loss.app.name for loss in verdict.losses]
    flags = [
        f"--accept-downtime {shlex.quote(app.name) if _is_plain(app.name, names) else f'{BY_NUMBER}{app.pk}'}"
        for app in (loss.app for loss in verdict.unaccepted)
    ] + ["--accept-data-loss"] * bool(verdict.unaccepted_data)
    return f"To accept, add: {' '.join(flags)}" if flags and not (verdict.doubts or verdict.barred) else ""


def _is_plain(name: str, names: list[str]) -> bool:
    return name[:1].isalnum() and names.count(name) == 1


def _require_same(earlier: Operation, chosen: dict[Volume, Server | None]) -> None:
    """Refuse to follow an operation that does something else, or that only a worker can bring to its turn."""
    asked = f"{earlier.requested_by} has asked for this already, as operation {earlier.pk}"
    if earlier.next_step_at is None:
        raise Conflict(f"{asked}, which waits for its turn among several nodes.")
    for volume, target in chosen.items():
        if earlier.params["moves"].get(volume.volume_id) != (target.server_id if target else None):
            raise Conflict(f"{asked}, which has another plan for {volume}.")


def _moves(found: Preview, chosen: dict[Volume, Server | None], effects: list[Effect]) -> dict[Volume, Server]:
    """Where each volume goes: as the person says, or else as proposed. It adds the plan to `effects`."""
    node = found.nodes[0]
    if strangers := chosen.keys() - {held.volume for held in found.volumes}:
        raise Conflict(f"{min(map(str, strangers))} is not attached to {node}.")
    if found.dead_and_running:
        effects.append(
            Effect("other", "", f"Its server {node.server} is stopped first, since it may still be writing.")
        )
    for held in found.volumes:
        target = chosen[held.volume] if held.volume in chosen else _proposed(held)
        chosen[held.volume] = target
        driver = f" {held.owners.driver} manages it." if held.owners.driver and not target else ""
        plan = f"{held.volume} moves to {target}." if target else f"{held.volume} stays attached.{driver}"
        warning = held.warning if target else ""
        effects.append(Effect("other", "", f"{plan} {warning}".strip(), harmful=bool(warning)))
    return {volume: target for volume, target in chosen.items() if target}


def _proposed(held: HeldVolume) -> Server | None:
    if held.root or held.owners.driver:
        return None
    if held.suggestion is None:
        why = held.obstacle or "No ready node of its cluster can take it. Name a server with --move VOLUME=TARGET."
        raise Conflict(f"{held.volume} cannot be moved, so nothing was begun. {why} To leave it, use --leave VOLUME.")
    return held.suggestion
