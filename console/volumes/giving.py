"""An operator's word on whose volume it is. Nothing changes in the cloud or in Mesos."""

from django.db.models import Q, QuerySet

from console.errors import Conflict, Refused
from console.findings.engine import review_findings
from console.history import audit
from console.models.apps import App
from console.models.clouds import Volume
from console.models.mounts import MOST_VOLUMES, Mount
from console.needs import require_right
from console.rights import Actor
from console.workloads.mounting import store_mounts
from console.workloads.volume_owners import store_owners

Origin = Mount.Origin


def possible_owners(volume: Volume) -> QuerySet[App]:
    return App.objects.filter(cluster__cloud=volume.cloud_id, gone_at=None)


def owners(volume: Volume) -> QuerySet[App]:
    """Gone ones too."""
    return App.objects.filter(pk__in=volume.mounts.values("app"))


def give_volume(actor: Actor, volume: Volume, app: App, *, reason: str = "") -> str:
    """Record that an app mounts a volume, and say so. It also settles a name of the app's that fits several."""
    require_right(actor, "give", volume, app)
    with audit.acting(actor):
        if not Volume.objects.filter(pk=volume.pk, gone_at=None).exists():
            raise Conflict(f"{volume} no longer exists.")
        if not App.objects.filter(pk=app.pk, gone_at=None).exists():
            raise Conflict(f"The app {app} is gone.")
        if not possible_owners(volume).filter(pk=app.pk).exists():
            raise Refused(f"{volume} is in cloud {volume.cloud}, which {app}'s cluster {app.cluster} is not linked to.")
        if volume.cloud.last_success is None:
            raise Conflict(f"Cloud {volume.cloud} has not been synced in full yet.")
        given = app.mounts.filter(origin=Origin.OPERATOR)
        if given.filter(volume=volume).exists():
            return f"{volume} was given to {app} already."
        if given.count() >= MOST_VOLUMES:
            raise Refused(f"An app can be given at most {MOST_VOLUMES} volumes.")
        Mount.objects.create(app=app, origin=Origin.OPERATOR, name=volume.volume_id, volume=volume, fits=1)
        _record(actor, "give volume", volume, app, f"To {app} in {app.cluster}. {reason}")
    _review(volume, app)
    return f"Gave {volume} to {app}."


def take_back_volume(actor: Actor, volume: Volume, app: App, *, reason: str = "") -> str:
    """Withdraw an operator's word, or forget that an app last mounted a volume, and say what is so now."""
    require_right(actor, "take_back", volume, app)
    with audit.acting(actor):
        mounts = app.mounts.filter(volume=volume)
        if not (stored := list(mounts)):
            raise Conflict(f"{volume} is not {app}'s.")
        if not any(mount.can_be_taken_back for mount in stored):
            raise Conflict(
                f"{volume} is {stored[0].get_origin_display()}, so only a change to {app} can take it away. "
                "If another volume of that name is meant, give that one to the app."
            )
        # A shared name was settled by the word that is withdrawn, and is settled afresh.
        mounts.filter(Q(origin=Origin.OPERATOR) | Q(current=False) | Q(fits__gt=1)).delete()
        _record(actor, "take back volume", volume, app, f"From {app} in {app.cluster}. {reason}")
        still = mounts.first()
    _review(volume, app)
    if still:
        return f"Withdrew the operator's word, but {app} still mounts {volume}: it is {still.get_origin_display()}."
    return f"Took {volume} back from {app}."


def _record(actor: Actor, action: str, volume: Volume, app: App, detail: str) -> None:
    audit.record(actor, action, volume, detail.strip())
    app.refresh_from_db()
    definitions = {(each.framework_id, each.name): each for each in app.cluster.app_definitions.filter(name=app.name)}
    store_mounts(app.cluster, [app.name], [app], definitions)
    store_owners([volume.pk])
    volume.refresh_from_db()


def _review(volume: Volume, app: App) -> None:
    for source in (app.cluster, volume.cloud):
        review_findings(source)
