"""Keeps apps in step with tasks, nodes, their schedulers' definitions and the clock.

Like routes, they follow the event log from a stored version, which is written last, so a crash only repeats work.
Each batch reads and writes in one transaction, so any number of processes may do this at once.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils import timezone

from console.db.bulk import among, batches
from console.history import changes
from console.history.following import cluster_events, release
from console.models.apps import App, AppDefinition, AppProgress
from console.models.clusters import Cluster
from console.models.mesos import Agent, Framework, Task, label_text
from console.models.nodes import Node
from console.routes.inputs import OUT_OF_CONTACT, open_tasks
from console.workloads import claims
from console.workloads.disruption import budget_minimums
from console.workloads.instances import AppKey, Instances, lost_hosts, read_endings, read_instances
from console.workloads.judging import MINIMUM_LABEL, Evidence, Places, judge
from console.workloads.mounting import apps_affected, cloud_of, store_mounts

APPS_PER_BATCH = 1000
KEYS_PER_QUERY = 900
_RUN = ("framework_id", "app", "ended_at", "gone_at", "pk")


@dataclass
class _Due:
    """The names of the apps to derive, and the newest of their tasks that are known to have ended."""

    names: set[str] = field(default_factory=set)
    ended: dict[AppKey, tuple[datetime, int]] = field(default_factory=dict)

    def add_tasks(self, tasks: QuerySet[Task]) -> None:
        for framework, name, ended_at, gone_at, pk in tasks.values_list(*_RUN).iterator():
            self.names.add(name)
            if at := ended_at or gone_at:
                self.ended[framework, name] = max((at, pk), self.ended.get((framework, name), (at, pk)))


class _Newest(NamedTuple):
    """What an app's newest open task says of it."""

    labels: dict[str, str]
    workload_kind: str


def refresh_apps(cluster: Cluster, at_most: int | None = None) -> bool:
    """Derive again the apps that may have changed, or all of them if need be.

    Returns whether any did change. If more than `at_most` are due, they are left for another call.
    """
    current = Cluster.objects.filter(pk=cluster.pk).exclude(last_success=None).first()
    if current is None:
        return False
    changed = claims.follow_volumes(current)
    places = Places({}, _has_several_zones(current))
    version, basis = changes.latest_version(), _basis(current, places)
    reached = AppProgress.objects.filter(cluster=current, basis=basis).values_list("version", flat=True).first()
    due = None if reached is None else _changed(current, reached, version)
    if due is None and at_most is not None:
        return changed
    due = due or _everything(current)
    due.names.update(current.app_definitions.filter(derived=False).values_list("name", flat=True))
    if current.marathon_read_at:
        # Marathon may have dropped these before we first heard of them.
        unheard = App.objects.filter(state=App.State.DOWN, gone_at=None, wanted=None)
        unheard = unheard.filter(framework__framework_id=current.marathon_framework_id, running=0)
        due.names.update(unheard.filter(last_ended_at__lt=current.marathon_read_at).values_list("name", flat=True))
    if not current.tasks_in_doubt:
        due.names.update(current.apps.filter(review_at__lte=timezone.now()).values_list("name", flat=True))
    if at_most is not None and len(due.names) > at_most:
        return changed
    for names in batches(sorted(due.names), APPS_PER_BATCH):
        with changes.writing():
            changed |= _derive(current.pk, set(names), due.ended, places)
    if version != reached:
        with changes.writing():
            if Cluster.objects.filter(pk=current.pk).exists():
                AppProgress.objects.update_or_create(cluster=current, defaults={"version": version, "basis": basis})
    return changed


def review_soon(apps: Collection[App]) -> None:
    """Have the next `refresh_apps` derive these again. Call it with a change that the derivation does not follow."""
    App.objects.filter(pk__in=[app.pk for app in apps]).update(review_at=timezone.now())


def _basis(cluster: Cluster, places: Places) -> str:
    """What every app depends on."""
    waits = (settings.APP_GRACE, settings.DEPLOYMENT_DEADLINE, settings.TASK_RETENTION)
    sources = cloud_of(cluster), cluster.marathon_framework_id
    return f"{release()} {[wait.total_seconds() for wait in waits]} {places.has_several_zones} {sources}"


def _has_several_zones(cluster: Cluster) -> bool:
    return len(cluster.nodes.filter(gone_at=None).exclude(zone="").values_list("zone").distinct()[:2]) > 1


def _everything(cluster: Cluster) -> _Due:
    due = _Due()
    due.add_tasks(cluster.tasks.exclude(ended_at=None, gone_at=None))
    for rows, column in ((open_tasks(cluster.pk), "app"), (cluster.apps, "name"), (cluster.app_definitions, "name")):
        due.names.update(rows.values_list(column, flat=True).distinct())
    return due


def _changed(cluster: Cluster, after: int, through: int) -> _Due | None:
    """What the events between two versions affect, or None if the log cannot tell."""
    events = cluster_events(cluster.pk, after, through)
    if events is None:
        return None
    due = _Due()
    tasks, agents, nodes, frameworks = set(), set(), set(), set()
    for kind, pk, diff in events:
        if kind == Task.KIND and diff.keys() != {"not_routed"}:
            tasks.add(pk)
            due.names.update(name for name in diff.get("app") or () if name is not None)
        elif kind == Agent.KIND and not OUT_OF_CONTACT.isdisjoint(diff.get("state") or ()):
            agents.add(pk)
        elif kind == Node.KIND and diff.keys() & {"ready", "name", "zone", "gone_at"}:
            nodes.add(pk)
        elif kind == Framework.KIND and ("gone_at" in diff or Framework.State.COMPLETED in (diff.get("state") or ())):
            frameworks.add(pk)
        elif kind == App.KIND and diff.keys() == {"minimum_setting"}:
            # Not left to `review_at`, which waits while the tasks are in doubt.
            due.names.update(App.objects.filter(pk=pk).values_list("name", flat=True))
    rematched = any(kind == Node.KIND and diff.keys() & {"server_id", "match_doubt"} for kind, _, diff in events)
    due.names |= apps_affected(cluster, after, through, rematched=rematched)
    for chunk in batches(sorted(tasks), KEYS_PER_QUERY):
        due.add_tasks(Task.objects.filter(pk__in=chunk))
    for column, keys in (("agent_id", agents), ("node_id", nodes)):
        for chunk in batches(sorted(keys), KEYS_PER_QUERY):
            due.names.update(Task.objects.filter(**{f"{column}__in": chunk}).values_list("app", flat=True))
    for chunk in batches(sorted(frameworks), KEYS_PER_QUERY):
        due.names.update(App.objects.filter(framework__in=chunk).values_list("name", flat=True))
    return due


def _derive(cluster_pk: int, names: set[str], ended: dict[AppKey, tuple[datetime, int]], places: Places) -> bool:
    """Write the apps of these names, in every framework. Returns whether any changed."""
    cluster = Cluster.objects.filter(pk=cluster_pk).first()
    if cluster is None:
        return False
    lost, now = lost_hosts(cluster_pk), timezone.now()
    defined = AppDefinition.objects.filter(cluster=cluster_pk, name__in=among(names))
    definitions = {(each.framework_id, each.name): each for each in defined}
    instances = read_instances(cluster_pk, names, lost)
    endings = read_endings([pk for (_, name), (_, pk) in ended.items() if name in names], lost)
    keys = instances.keys() | endings.keys() | {key for key, each in definitions.items() if not each.removed}
    # Thousands of ended batch frameworks can each have had an app of one name.
    present = Q(gone_at=None) | Q(framework__in={framework for framework, _ in keys})
    apps = App.objects.filter(present, cluster=cluster_pk, name__in=among(names))
    stored = {(app.framework_id, app.name): app for app in apps}
    keys |= stored.keys()
    frameworks = Framework.objects.in_bulk({framework for framework, _ in keys})
    newest, ran_jobs = _newest_tasks(instances), _ended_with_jobs(frameworks.values())
    pod_labels = {name: each.labels for (_, name), each in newest.items() if each.workload_kind}
    pod_labels |= {each.name: each.pod_labels for each in definitions.values() if _is_workload(each)}
    budgeted = budget_minimums(cluster_pk, pod_labels)
    newest_framework = {name: framework for framework, name in sorted(keys)}
    _add_places(cluster, places, instances.values())
    polled_at = None if cluster.tasks_in_doubt else cluster.last_success
    streamed_at = now if polled_at and cluster.live else polled_at
    # A host that is lost after the last whole poll was still ready in it. An app that dated from that poll would seem
    # to have failed first, and so not be the host's effect.
    polling_since = cluster.runs().values_list("started_at", flat=True).first() if cluster.syncing else None
    wants_seen_at = None if cluster.marathon_stale else cluster.marathon_read_at

    batch = changes.Batch()
    settings_left: dict[str, int | None] = {}
    for key in sorted(keys):
        framework, name = key
        own, owner, heir = instances.get(key) or Instances(), frameworks[framework], frameworks[newest_framework[name]]
        ended_at = endings[key].at if key in endings else stored[key].last_ended_at if key in stored else None
        is_marathons = owner.framework_id == cluster.marathon_framework_id
        task = newest.get(key) or _Newest({}, stored[key].workload_kind if key in stored else "")
        evidence = Evidence(
            own,
            definitions.get(key),
            endings.get(key),
            task.labels.get(MINIMUM_LABEL, "") if key in instances else None,
            framework_has_ended=owner.has_ended,
            framework_ran_jobs=framework in ran_jobs,
            succeeded=_succeeds(heir, owner, ended_at, runs=(heir.pk, name) in instances),
            unlisted_at=cluster.marathon_read_at if is_marathons and key not in definitions else None,
            # The stream does not say that an agent is back.
            tasks_seen_at=polled_at if own.cut_off else streamed_at,
            wants_seen_at=wants_seen_at if key in definitions else None,
            noticed_at=polling_since or (now if own.cut_off and settings.APP_GRACE else None),
            workload_kind=definitions[key].workload_kind if key in definitions else task.workload_kind,
            budget_minimum=budgeted.get(name),
        )
        if app := stored.get(key):
            values = judge(app, evidence, places, now).items()
            batch.update(app, **{column: value for column, value in values if getattr(app, column) != value})
            if evidence.framework_has_ended or framework == cluster.marathon_former_framework:
                settings_left[name] = app.minimum_setting
        else:
            app = App(cluster_id=cluster_pk, framework_id=framework, name=name, minimum_setting=settings_left.get(name))
            for column, value in judge(app, evidence, places, now).items():
                setattr(app, column, value)
            batch.add(app)
            stored[key] = app
    defined.filter(derived=False).update(derived=True)
    return bool(batch.flush()) | store_mounts(cluster, names, stored.values(), definitions)


def _add_places(cluster: Cluster, places: Places, instances: Collection[Instances]) -> None:
    used: set[int | None] = set().union(*(each.available_by_node for each in instances))
    unknown = [node for node in used - places.nodes.keys() if node]
    nodes = cluster.nodes.all() if len(unknown) > KEYS_PER_QUERY else Node.objects.filter(pk__in=unknown)
    places.nodes.update((pk, (name, zone)) for pk, name, zone in nodes.values_list("pk", "name", "zone"))


def _newest_tasks(instances: dict[AppKey, Instances]) -> dict[AppKey, _Newest]:
    """Those that have anything to say: a minimum, or the pod that they are."""
    newest = Task.objects.filter(pk__in=[each.newest_task_pk for each in instances.values()])
    telling = newest.filter(Q(labels__fast_icontains=label_text(MINIMUM_LABEL)) | Q(containers__isnull=False))
    return {
        (framework, name): _Newest(dict(labels), controller or ("" if containers is None else "Pod"))
        for framework, name, labels, controller, containers in telling.values_list(
            "framework_id", "app", "labels", "controller", "containers"
        )
    }


def _is_workload(definition: AppDefinition) -> bool:
    return bool(definition.workload_kind) and not definition.removed


def _ended_with_jobs(frameworks: Collection[Framework]) -> set[int]:
    """Those among these frameworks that have ended, and had a task that finished."""
    ended = [framework.pk for framework in frameworks if framework.has_ended]
    finished = Task.objects.filter(framework__in=ended, state="TASK_FINISHED")
    return set(finished.values_list("framework_id", flat=True).distinct())


def _succeeds(heir: Framework, owner: Framework, ended_at: datetime | None, *, runs: bool) -> bool:
    """Whether a newer framework has taken an app over, rather than having had one of the same name all along."""
    if heir.name == owner.name:
        return heir != owner
    return runs and ended_at is not None and heir.registered_at is not None and heir.registered_at >= ended_at
