"""Keeps the mounts in step with tasks, definitions and the cloud, as a part of the apps' derivation."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from django.db.models import Q

from console.db.bulk import among, batches
from console.history import changes
from console.models.apps import App, AppDefinition
from console.models.clouds import Cloud, Volume
from console.models.clusters import Cluster
from console.models.history import Event
from console.models.mesos import Task
from console.models.mounts import VOLUME_LABEL, Mount, names_in_label
from console.routes.inputs import open_tasks
from console.workloads import claims
from console.workloads.instances import AppKey, LostHosts, lost_hosts
from console.workloads.mounters import Mounter, needing, read_mounters
from console.workloads.volume_names import Catalog, Clues, Host, settle
from console.workloads.volume_owners import store_owners
from console.workloads.volume_places import uses_of

Origin = Mount.Origin

# Past this many changed volumes, it is cheaper to look at every mount.
_MOST_VOLUMES_FOLLOWED = 500
_KEYS_PER_QUERY = 900


@dataclass
class _Holdings:
    """What is known of one app's volumes."""

    app: App
    definition: AppDefinition | None = None
    stored: list[Mount] = field(default_factory=list)
    tasks: Sequence[Mounter] = ()
    ended: Sequence[Mounter] = ()
    """Its last task to end, if that names volumes and is news."""
    awaited: Sequence[list[str]] = ()
    """The volumes that its first pods will mount."""

    @property
    def is_whole(self) -> bool:
        """Whether all its instances run. Until they do, a volume that no task names may be a missing one's."""
        app = self.app
        expected = app.wanted if app.wanted is not None else app.peaks[0][0] if app.peaks else 0
        return bool(app.running >= max(expected, 1))


def cloud_of(cluster: Cluster) -> int | None:
    """The cloud whose volumes its apps mount. Half of a first listing would make a shared name look unique."""
    if cluster.cloud_id is None:
        return None
    return Cloud.objects.filter(pk=cluster.cloud_id).exclude(last_success=None).values_list("pk", flat=True).first()


def apps_affected(cluster: Cluster, after: int, through: int, *, rematched: bool) -> set[str]:
    """The names of the apps whose mounts the cloud's events between two versions, or a node's new match, can change."""
    if cluster.cloud_id is None or after == through:
        return set()
    events = Event.objects.filter(version__gt=after, version__lte=through, cloud_id=cluster.cloud_id)
    names, pks = set(), set()
    # The kind is checked here, since its index would have the database read every volume's whole history.
    for kind, pk, name, diff in events.values_list("kind", "object_id", "name", "changes").iterator():
        if kind == Volume.KIND and (not diff or diff.keys() & {"name", "attached_to", "gone_at"}):
            names.update([name, *filter(None, diff.get("name") or ())])
            pks.add(pk)
    if not (pks or rematched):
        return set()
    mounts = Mount.objects.filter(app__cluster=cluster)
    if not rematched and len(pks) <= _MOST_VOLUMES_FOLLOWED:
        ids = Volume.objects.filter(pk__in=pks).values("volume_id")
        mounts = mounts.filter(Q(volume__in=pks) | Q(name__in=among(names)) | Q(name__in=ids))
    return set(mounts.values_list("app__name", flat=True))


def store_mounts(
    cluster: Cluster, names: Collection[str], apps: Iterable[App], definitions: Mapping[AppKey, AppDefinition]
) -> bool:
    """Write the mounts of the apps of these names, which have just been derived. Returns whether any changed.

    Call it inside `changes.writing`. It takes three queries where none has a volume.
    """
    apps = list(apps)
    claims.name_claimed_volumes(cluster, apps)
    concerned = _read_holdings(cluster, names, apps, definitions)
    if not concerned:
        return False
    cloud_id, lost = cloud_of(cluster), lost_hosts(cluster.pk)
    # An app that runs beside a volume has a better claim to it than one that was only tried there.
    concerned.sort(key=lambda holdings: not holdings.app.running)
    named = [_named(holdings) for holdings in concerned]
    of_pods = [mount for mounts in named for mount in mounts if mount.is_claimed]
    claimed = claims.claims_by_volume(cluster, {mount.name for mount in of_pods})
    for mount in of_pods:
        mount.claim = claimed.get(mount.name, "")
    catalog = Catalog(cloud_id, {mount.name for mounts in named for mount in mounts})
    batch = changes.Batch()
    task_volumes: dict[int, list[str]] = {}
    outdated: list[Mount] = []
    new: list[Mount] = []
    for holdings, unsettled in zip(concerned, named, strict=True):
        mounts = [each for mount in unsettled for each in _settled(mount, holdings, catalog, cloud_id, lost)]
        if sorted(map(_values, mounts)) != sorted(map(_values, holdings.stored)):
            outdated += holdings.stored
            new += mounts
        app = holdings.app
        if app.running:
            catalog.note_in_use(mounts)
        taken_up = holdings.ended[0].pk if holdings.ended else app.volumes_task_pk
        batch.update(app, volumes=sorted({str(mount) for mount in mounts}), volumes_task_pk=taken_up)
        task_volumes |= _task_volumes(holdings.tasks, mounts)
    for some in batches(outdated, _KEYS_PER_QUERY):
        Mount.objects.filter(pk__in=[mount.pk for mount in some]).delete()
    Mount.objects.bulk_create(new)
    for pks in batches(sorted(task_volumes), _KEYS_PER_QUERY):
        for task in Task.objects.filter(pk__in=pks).only("task_id", "cluster", "node", "volumes"):
            batch.update(task, volumes=task_volumes[task.pk])
    # An app that goes or comes back changes its volumes' owners, though its mounts stay as they are.
    touched = [*new, *(mount for holdings in concerned for mount in holdings.stored)]
    return bool(batch.flush()) | store_owners({mount.volume_id for mount in touched if mount.volume_id}) | bool(new)


def _read_holdings(
    cluster: Cluster, names: Collection[str], apps: Iterable[App], definitions: Mapping[AppKey, AppDefinition]
) -> list[_Holdings]:
    """The holdings of those among the apps that have, or had, anything to do with a volume."""
    known = {(app.framework_id, app.name): app for app in apps}
    stored: dict[AppKey, list[Mount]] = defaultdict(list)
    mounts = Mount.objects.filter(app__cluster=cluster, app__name__in=among(names))
    for mount in mounts.select_related("app", "volume").order_by("pk"):
        key = mount.app.framework_id, mount.app.name
        known.setdefault(key, mount.app)
        stored[key].append(mount)
    _inherit(stored, known)
    naming = Task.objects.filter(named_volumes__isnull=False)
    news = [app.last_task_pk for app in known.values() if app.last_task_pk not in (None, app.volumes_task_pk)]
    ended = read_mounters(naming.filter(pk__in=news))
    open_runs = naming.filter(cluster=cluster, app__in=among(names), ended_at=None, gone_at=None)
    keys = {*stored, *ended, *open_runs.values_list("framework_id", "app")}
    awaited = claims.awaited_volumes(cluster, known.values(), definitions)
    keys.update(key for key, app in known.items() if app.volumes or key in awaited or _defined(definitions.get(key)))
    if not keys:
        return []
    tasks = read_mounters(open_tasks(cluster.pk).filter(app__in=among({name for _, name in keys})))
    return [
        _Holdings(known[key], definitions.get(key), stored[key], tasks[key], ended[key], awaited.get(key, ()))
        for key in sorted(keys & known.keys())
    ]


def _inherit(stored: dict[AppKey, list[Mount]], apps: Mapping[AppKey, App]) -> None:
    """Pass an operator's word on to the app of the same name in a framework that has taken over."""
    for (framework, name), mounts in list(stored.items()):
        given = [mount for mount in mounts if mount.origin == Origin.OPERATOR and mount.app.gone_at]
        heirs = [key for key, app in apps.items() if key[1] == name and not app.gone_at] if given else []
        if heirs and ((former := given[0].app.framework).gone_at or former.state == former.State.COMPLETED):
            stored[framework, name] = [mount for mount in mounts if mount not in given]
            stored[max(heirs)] += given


def _defined(definition: AppDefinition | None) -> list[list[str]]:
    if definition is None or definition.removed or definition.workload_kind:
        return []
    label = definition.labels.get(VOLUME_LABEL)
    return [*([name, ""] for name in names_in_label(label)), *definition.volumes] if label else definition.volumes


def _deployed(definition: AppDefinition | None) -> set[str]:
    """The volumes that all its tasks mount by the scheduler's word, even if the master shows none."""
    if definition is None or definition.removed or definition.deployment_id or definition.namesakes:
        return set()
    return set() if definition.workload_kind else {name for name, _ in definition.volumes}


def _named(holdings: _Holdings) -> list[Mount]:
    """One mount, with no volume yet, for each name by which the app knows one."""
    app = holdings.app
    given = {mount.name for mount in holdings.stored if mount.origin == Origin.OPERATOR}
    now = [*_defined(holdings.definition), *(pair for task in holdings.tasks for pair in task.named_volumes or ())]
    now += () if holdings.tasks else holdings.awaited
    earlier = []
    if not holdings.is_whole:
        earlier = [[mount.name, mount.driver] for mount in holdings.stored if mount.origin != Origin.OPERATOR]
        earlier += [pair for task in holdings.ended for pair in task.named_volumes or ()]
    deployed = _deployed(holdings.definition)
    mounts: dict[str, Mount] = {}
    for current, pairs in ((False, earlier), (True, now)):
        # Where a label repeats what a container names, the driver counts.
        for name, driver in dict(sorted(pairs)).items():
            origin = Origin.LABEL if not driver else Origin.CLAIM if app.workload_kind else Origin.CONTAINER
            mounts[name] = Mount(app=app, origin=origin, name=name, driver=driver, current=current)
            mounts[name].deployed = name in deployed
    return [*mounts.values(), *(Mount(app=app, origin=Origin.OPERATOR, name=name) for name in sorted(given))]


def _settled(mount: Mount, holdings: _Holdings, catalog: Catalog, cloud_id: int | None, lost: LostHosts) -> list[Mount]:
    """The mount once for each volume that its name means, or once with none."""
    app, fits = holdings.app, catalog.fits(mount.name)
    before = [
        each.volume
        for each in holdings.stored
        if each.name == mount.name and each.volume and each.volume.cloud_id == cloud_id
    ]
    if gone_at := app.gone_at:
        # What takes the name later was never this app's.
        fits = [one for one in fits if one in before or not (before or (one.created_at or gone_at) > gone_at)]
    hosts = [
        Host(task.server_id, task.state == "TASK_RUNNING" and task.is_alive(lost))
        for task in needing(mount, holdings.tasks)
    ]
    hosts = hosts or [Host(task.server_id, runs=False) for task in holdings.ended if task.names(mount.name)]
    given = {each.volume_id for each in holdings.stored if each.origin == Origin.OPERATOR and each.volume_id}
    taken = catalog.taken(mount.name, app)
    volumes = settle(Clues(fits, before, hosts, given, taken, holdings.is_whole, mount.current))
    same = {column: getattr(mount, column) for column in ("origin", "name", "claim", "driver", "current", "deployed")}
    mount.fits = len(fits)
    return [Mount(app=app, volume=volume, fits=len(fits), **same) for volume in volumes] or [mount]


def _values(mount: Mount) -> tuple[int, str, str, str, str, int, int, bool, bool]:
    named = mount.app_id, str(mount.origin), mount.name, mount.claim, mount.driver
    return *named, mount.volume_id or 0, mount.fits, mount.current, mount.deployed


def _task_volumes(tasks: Sequence[Mounter], mounts: list[Mount]) -> dict[int, list[str]]:
    """The names that each open task should show, where it shows others."""
    names: dict[int, set[str]] = defaultdict(set)
    for use in uses_of(mounts, tasks):
        for task in use.own_tasks:
            names[task.pk].add(str(use.mount))
    return {task.pk: sorted(names[task.pk]) for task in tasks if sorted(names[task.pk]) != task.volumes}
