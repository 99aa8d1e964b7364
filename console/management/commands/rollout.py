from collections import defaultdict
from typing import Any

from django.core.management import CommandParser

from console.effects.rollouts import of_rollout
from console.errors import NotFound, Refused
from console.kinds.belonging import placed
from console.management.app_base import AppCommand
from console.management.caller import Caller
from console.management.rolling import follow_rollout
from console.models.clusters import Cluster
from console.models.nodes import Node
from console.models.restores import require_released
from console.models.rollouts import Rollout
from console.models.users import Role
from console.needs import require_right
from console.rollouts import actions, picture, selection
from console.rollouts.conditions import sources_of, stale_source
from console.rollouts.hooks import say_done
from console.rollouts.members import left_out
from console.rollouts.preview import data_in_the_way, preview
from console.scaling.naming import find_apps
from console.words import counted, some_of


class Command(AppCommand):
    help = "Drain, reboot or patch many nodes, a few at a time, within what their apps can spare."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.epilog = (
            "start, resume, follow and cancel stay until the rollout ends or pauses, and exit with 0 only if it ends\n"
            "as asked. Ctrl-C leaves it going, which takes a running console."
        )
        verbs = parser.add_subparsers(dest="verb", required=True)
        start = verbs.add_parser("start", help="preview a rollout, start it and follow it")
        start.add_argument("nodes", nargs="*", metavar="NODE")
        start.add_argument(
            "--action", required=True, choices=Rollout.Action.values, help="what to do to each node once it is drained"
        )
        start.add_argument("--at-once", type=int, default=1, metavar="N", help="the most nodes at a time (default: 1)")
        start.add_argument(
            "--filter",
            action="append",
            default=[],
            metavar="FIELD=VALUE",
            help="choose nodes with a filter of `moorage list nodes`; may be repeated",
        )
        start.add_argument("--preview", action="store_true", help="only show the preview")
        pause = verbs.add_parser("pause", help="start no more nodes, and finish those in progress")
        resume = verbs.add_parser("resume", help="continue a paused rollout, and retry its failed nodes")
        cancel = verbs.add_parser("cancel", help="end the rollout once the nodes in progress are back in service")
        follow = verbs.add_parser("follow", help="show its progress, and do the work if no worker is running")
        skip = verbs.add_parser("skip", help="give up on one node, and leave it as it is")
        done = verbs.add_parser("done", help="say that the hook's work on one node is done")
        for verb in (pause, resume, cancel, follow, skip, done):
            verb.add_argument("id", type=int, metavar="ID", help="the rollout's id, from `moorage list rollouts`")
        for verb in (skip, done):
            verb.add_argument("node", metavar="NODE")
        for verb in (start, resume):
            verb.add_argument(
                "--accept-downtime",
                action="append",
                default=[],
                metavar="APP",
                help="let this app go below its minimum; may be repeated",
            )
            verb.add_argument(
                "--accept-data-loss",
                action="store_true",
                help="allow pods with an emptyDir or no controller to be lost",
            )
        for verb in (start, resume, cancel):
            verb.add_argument(
                "--no-wait", action="store_true", help="return at once, and let the running console do the work"
            )
        for verb in (start, pause, resume, cancel, skip, done):
            self.add_shared_arguments(verb)

    def only_reads(self, options: dict[str, Any]) -> bool:
        return bool(options["verb"] == "follow" or options.get("preview"))

    def role_for(self, options: dict[str, Any]) -> str:
        return Role.VIEWER if options["verb"] == "follow" else Role.OPERATOR

    def handle(self, *args: Any, verb: str, **options: Any) -> None:
        if verb == "start":
            self._start(options)
            return
        actor, rollout = self.actor, _find(options["id"], options.get("cluster", ""))
        if verb == "pause":
            actions.pause(actor, rollout, options["reason"])
            busy = [member.name for member in picture.in_hand(rollout) if member.state == "working"]
            self.stdout.write(
                f"{placed(rollout)} is paused." + (f" Still in progress: {some_of(busy, 10)}." if busy else "")
            )
        elif verb == "skip":
            member = selection.find_member(rollout, options["node"])
            actions.skip(actor, member, reason=options["reason"])
            out = " It is still out of service." * (member in left_out(rollout))
            self.stdout.write(f"{member} is skipped.{out}")
        elif verb == "done":
            member = selection.find_member(rollout, options["node"])
            say_done(actor, selection.latest_try(member), options["reason"])
            self.stdout.write(f"The hook's work on {member} counts as done.")
        else:
            if verb == "resume":
                require_right(actor, "steer", rollout)
                if stale_source(rollout.cluster, rollout.action):
                    _sync(self.caller, rollout.cluster, rollout.action)
                    rollout = _find(rollout.pk, "")
                accepted = find_apps(options["accept_downtime"], [rollout.cluster])
                losing = data_in_the_way(rollout) if options["accept_data_loss"] else []
                for each in losing:
                    self.stdout.write(f"Accepted: {each.warning}")
                actions.resume(actor, rollout, accepted, options["reason"], [each.app for each in losing])
            elif verb == "cancel":
                actions.cancel(actor, rollout, reason=options["reason"])
            self._follow(rollout, options, Rollout.State.CANCELLED if verb == "cancel" else Rollout.State.SUCCEEDED)

    def _start(self, options: dict[str, Any]) -> None:
        action, at_once = options["action"], options["at_once"]
        if not options["preview"]:
            require_released()
        nodes = _fresh_nodes(self.caller, options)
        actions.require_valid(action, nodes, at_once)
        accepted = find_apps(options["accept_downtime"], [selection.cluster_of(nodes)])
        found = preview(action, nodes, accepted)
        # A filter means whichever nodes can take part. A name means that node.
        if found.obstacles and not options["preview"] and (options["nodes"] or not found.nodes):
            whys = " ".join(why for _, why in found.obstacles[:10])
            raise Refused(f"{counted(len(found.obstacles), 'node')} cannot take part, so nothing was begun. {whys}")
        if found.refusal and not options["preview"]:
            raise Refused(f"{found.refusal} Nothing was begun.")
        self.confirm(of_rollout(found, at_once, options["accept_data_loss"]), options["yes"] or options["preview"])
        if not options["preview"]:
            rollout = actions.start(
                self.actor,
                action,
                found.nodes,
                at_once=at_once,
                accepted=accepted,
                may_lose_data=[each.app for each in found.losing_data if options["accept_data_loss"]],
                reason=options["reason"],
            )
            self._follow(rollout, options, Rollout.State.SUCCEEDED)

    def _follow(self, rollout: Rollout, options: dict[str, Any], wanted: str) -> None:
        rollout.refresh_from_db()
        self.stdout.write(f"{rollout}: {placed(rollout.operation)}")
        if options.get("no_wait"):
            self.stdout.write(
                f"Its state is {rollout.state}. `moorage rollout follow {rollout.pk}` shows its progress."
            )
        else:
            follow_rollout(self, rollout, wanted)


def _fresh_nodes(caller: Caller, options: dict[str, Any]) -> list[Node]:
    """Find the nodes, and again after a sync, since no worker may have run one."""
    try:
        clusters = [selection.cluster_of(_permitted_nodes(caller, options))]
    except NotFound:
        clusters = [each for each in Cluster.objects.filter(paused=False) if options["cluster"] in ("", each.name)]
    for cluster in clusters:
        _sync(caller, cluster, options["action"])
    return _permitted_nodes(caller, options)


def _permitted_nodes(caller: Caller, options: dict[str, Any]) -> list[Node]:
    require_right(caller.actor, f"{options['action']}_rollout", *(nodes := _nodes(options)))
    return nodes


def _sync(caller: Caller, cluster: Cluster, action: str) -> None:
    for source in reversed(sources_of(cluster, action)):
        if not source.paused:
            caller.freshen(source)


def _nodes(options: dict[str, Any]) -> list[Node]:
    if options["nodes"] and options["filter"]:
        raise Refused("Give either names or --filter, not both.")
    if options["nodes"]:
        return selection.by_name(options["nodes"], options["cluster"])
    filters = defaultdict(list)
    for text in options["filter"]:
        name, equals, value = text.partition("=")
        if not equals:
            raise Refused(f"A filter is FIELD=VALUE, not {text!r}.")
        filters[name].append(value)
    return selection.by_filter(filters, options["cluster"])


def _find(pk: int, cluster: str) -> Rollout:
    rollout = Rollout.objects.select_related("cluster", "operation").filter(pk=pk).first()
    if rollout is None or cluster not in ("", rollout.cluster.name):
        raise NotFound(f"There is no rollout {pk}{f' in {cluster}' if cluster else ''}. See `moorage list rollouts`.")
    return rollout
