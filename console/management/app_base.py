"""What `moorage app` and `moorage task` share."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from django.core.management import CommandParser

from console.effects.base import Effect
from console.errors import NotFound
from console.management.base import MoorageCommand, say_whose
from console.models.apps import App
from console.models.base import Tracked
from console.models.clusters import Cluster
from console.models.mesos import Task
from console.models.restores import require_released
from console.models.users import Role
from console.schedulers.registry import scheduler_of
from console.words import some_of

_Row = TypeVar("_Row", bound=App | Task)


class AppCommand(MoorageCommand):
    remote_role = Role.OPERATOR

    def add_shared_arguments(self, action: CommandParser) -> None:
        action.add_argument("--cluster", default="", metavar="NAME", help="the cluster, if the name exists in several")
        action.add_argument("--reason", default="", help="your reason, for the audit log")
        action.add_argument("--yes", action="store_true", help="do not ask for confirmation")

    def add_consent(self, action: CommandParser, to: str) -> None:
        action.add_argument("--accept-data-loss", action="store_true", help=f"needed {to}; --yes does not imply it")

    def look_up(self, find: Callable[[str, str], _Row], text: str, cluster: str, action: str) -> _Row:
        """Find what a person named, and again after a sync, since no worker may have run one.

        `action` is as in `console.needs`. A "change" is not for the scheduler, and syncs only to spare a refusal.
        """
        clusters = Cluster.objects.filter(name=cluster) if cluster else Cluster.objects.all()
        if for_scheduler := action != "change":
            require_released()
        if found := self.known(lambda: find(text, cluster), action):
            if not for_scheduler:
                return found
            clusters = clusters.filter(pk=found.cluster_id)
        able = [each for each in clusters if not (for_scheduler and scheduler_of(each).apps.missing_part(each))]
        errors = {each.name: self.caller.freshen(each) for each in able}
        try:
            return self.permitted(find(text, cluster), action)
        except NotFound as refusal:
            unsynced = [f"{name} could not be synced just now: {error}" for name, error in errors.items() if error]
            raise NotFound(" ".join([str(refusal), *unsynced])) from None

    def confirm(self, effects: Sequence[Effect], yes: bool, about: Tracked | None = None) -> None:
        """Print the effects and, at a terminal, ask. With several sources, it first says whose the object is."""
        if about:
            say_whose(self.stdout, about)
        for effect in effects:
            items = f" ({some_of(effect.items, 10)})" if effect.items else ""
            self.stdout.write(f"{'Warning: ' if effect.harmful else ''}{effect.summary}{items}")
        if effects and not yes and self.caller.at_terminal:
            self.caller.go_ahead(unshown=repr([effect.items for effect in effects if effect.about == "nodes"]))
