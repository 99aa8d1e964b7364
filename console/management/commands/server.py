import shlex
from typing import Any

from django.core.management import CommandParser

from console.effects.servers import of_power
from console.errors import Conflict, NotFound
from console.kinds.known_values import require_sources
from console.maintenance import protection, server_actions
from console.maintenance.server_preview import preview
from console.management.app_base import AppCommand
from console.management.following import run_to_end, sync_first
from console.models.clouds import Server
from console.models.clusters import Cluster
from console.models.operations import Operation
from console.models.restores import require_released
from console.scaling.naming import find_apps
from console.servers import console_log, naming

Kind = Operation.Kind


class Command(AppCommand):
    help = "Start, stop or reboot a server, and wait until the cloud shows it; or print its console log."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.epilog = (
            "SERVER is its id, name or address, or its node's name.\n"
            "No app is taken below its minimum unless you accept that; --yes accepts nothing.\n"
            "No worker is needed. The exit status is 0 only on success."
        )
        parser.set_defaults(
            hard=False, drain_first=False, accept_downtime=[], ignore_apps=False, accept_data_loss=False
        )
        actions = parser.add_subparsers(dest="action", required=True)
        start = actions.add_parser("start", help="power on a stopped server")
        stop = actions.add_parser("stop", help="power it off; its volumes stay attached")
        reboot = actions.add_parser("reboot", help="ask its system to restart")
        log = actions.add_parser("log", help="print the end of its console log")
        for action in (start, stop, reboot, log):
            action.add_argument("server", metavar="SERVER")
            action.add_argument("--cloud", default="", metavar="NAME", help="the cloud, if the name exists in several")
        for action in (start, stop, reboot):
            self.add_shared_arguments(action)
        stop.add_argument("--drain-first", action="store_true", help="drain its node beforehand")
        stop.add_argument(
            "--accept-data-loss", action="store_true", help="allow pods with an emptyDir or no controller to be lost"
        )
        reboot.add_argument("--hard", action="store_true", help="cut its power instead of asking its system to restart")
        for action in (stop, reboot):
            action.add_argument(
                "--accept-downtime",
                action="append",
                default=[],
                metavar="APP",
                help="let this app go below its minimum; may be repeated",
            )
            action.add_argument(
                "--ignore-apps",
                action="store_true",
                help="do not check apps' minimums, for example while the cluster cannot be read",
            )
        log.add_argument("--lines", type=int, default=console_log.USUAL_LINES, metavar="N", help="default: %(default)s")

    def only_reads(self, options: dict[str, Any]) -> bool:
        return bool(options["action"] == "log")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["action"] != "log":
            require_released()
            run_to_end(self, self._request(options["action"], self._find(options), options), "the server")
        elif text := console_log.read(self.actor, self._find(options), options["lines"]).text:
            self.stdout.write(text)
        else:
            self.stderr.write("The console log is empty.")

    def _find(self, options: dict[str, Any]) -> Server:
        """Sync first, since no worker may have. Reading a log syncs only to spare a refusal."""
        clouds, cluster = naming.clouds_named(options["cloud"]), options.get("cluster")
        if cluster:
            require_sources(Cluster, [cluster])
            clouds = [cloud for cloud in clouds if cloud.clusters.filter(name=cluster).exists()]
            if not clouds:
                raise NotFound(f"The cluster {cluster} is not in {options['cloud'] or 'any cloud'}.")
        action = "console_log" if options["action"] == "log" else options["action"]
        if known := self.known(lambda: naming.find_server(options["server"], clouds), action):
            if options["action"] == "log":
                return known
            clouds, node = [known.cloud], server_actions.node_of(known)
            cluster = cluster or (node and node.cluster.name)
        clusters = Cluster.objects.filter(name=cluster) if cluster else Cluster.objects.filter(cloud__in=clouds)
        sync_first(self, [*clouds, *clusters], self.stderr)
        return self.permitted(naming.find_server(options["server"], clouds), action)

    def _request(self, action: str, server: Server, options: dict[str, Any]) -> Operation:
        node, hard, drains = server_actions.node_of(server), options["hard"], options["drain_first"]
        if options["cluster"] and (node is None or node.cluster.name != options["cluster"]):
            raise NotFound(f"{server} is no node of the cluster {options['cluster']}.")
        accepted = find_apps(options["accept_downtime"], [node.cluster]) if node else []
        consent = protection.consent_to(action, [node] if node else [], accepted, options["accept_data_loss"])
        found = preview(action, server, hard=hard, consent=consent, drain_first=drains)
        if holder := found.holder:
            asked = holder.kind, holder.source_id, holder.params.get("hard"), bool(holder.params.get("agents"))
            if asked == (action, server.pk, hard, drains):
                self.stdout.write(f"It is under way already, as {holder.requested_by} asked for it.")
                return holder
        else:  # or else the request is refused, naming the holder
            refusal = None if options["ignore_apps"] else protection.refusal(found.verdict)
            self.confirm(of_power(found), options["yes"] or bool(refusal), server)
            if refusal:
                flags = _flags_for(found.verdict)
                raise Conflict(f"{refusal} To go on, add: {flags}" if flags else str(refusal))
        return server_actions.ask(
            self.actor,
            action,
            server,
            hard=hard,
            drain_first=drains,
            accepted=accepted,
            accept_data_loss=options["accept_data_loss"],
            shown=consent,
            protect_apps=not options["ignore_apps"],
            reason=options["reason"],
        )


def _flags_for(verdict: protection.Verdict) -> str:
    if verdict.doubts:
        return "--ignore-apps"
    flags = [f"--accept-downtime {shlex.quote(loss.app.name)}" for loss in verdict.unaccepted]
    return "" if verdict.barred else " ".join(flags + ["--accept-data-loss"] * bool(verdict.unaccepted_data))
