"""Says what a plan would do to routes, nodes and balancers. It may ask Mesos and the clouds, so it takes no lock."""

import copy
import time
from collections.abc import Sequence

from django.utils import timezone

from console.effects.base import Effect
from console.effects.saving import effects_of_saving
from console.errors import Refused
from console.models.balancers import Balancer
from console.models.clouds import Cloud
from console.setup_files.matching import Change
from providers.formats.setup_file.places import Mistake, inside

SECONDS_FOR_PREVIEWS = 30
"""No further preview begins after this, so that many sources that hang cost little more than one."""


def add_effects(changes: Sequence[Change]) -> list[Mistake]:
    """Give each change its effects. Returns the mistakes that only a cloud can see: balancers that it does not have."""
    deadline, mistakes = time.monotonic() + SECONDS_FOR_PREVIEWS, []
    clouds = _Clouds()
    for change in (change for change in changes if change.is_previewed):
        if time.monotonic() > deadline:
            late = f"What this does is not known: the previews before it took over {SECONDS_FOR_PREVIEWS} s."
            change.effects = [Effect("other", "not previewed", late)]
        elif isinstance(change.wanted, Balancer) and change.stored is None:
            try:
                change.effects = clouds.effects_of_binding(change.wanted)
            except Refused as error:
                mistakes.append(Mistake(inside(change.place, "balancer_id"), str(error)))
        else:
            change.effects = effects_of_saving(change.stored, change.wanted)
    return mistakes


class _Clouds:
    """Logs in to each cloud once at most, so that a wrong password locks no account however many balancers it has."""

    def __init__(self) -> None:
        self._unsaved: dict[str, Cloud] = {}
        self._silent: dict[str, list[Effect]] = {}

    def effects_of_binding(self, balancer: Balancer) -> list[Effect]:
        cloud = self._unsaved.setdefault(balancer.cloud.name, copy.copy(balancer.cloud))
        if cloud.name in self._silent:
            return self._silent[cloud.name]
        if cloud.login_retry_at and cloud.login_retry_at > timezone.now():
            return [Effect("members", "unchecked", f"Its id was not checked, since {cloud} refused the last login.")]
        # Or the session of settings that are not stored yet would be stored beside the old ones.
        cloud.pk = None
        trial = copy.copy(balancer)
        trial.cloud = cloud
        effects = effects_of_saving(None, trial)
        if any(effect.key == "unchecked" for effect in effects):
            self._silent[cloud.name] = effects
        return effects
