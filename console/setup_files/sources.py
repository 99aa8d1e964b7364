"""The sections `clouds` and `clusters`, with each cluster's hook and balancers."""

from typing import Any

from console.balancers import setup as balancers
from console.crypto.sealing import unseal
from console.errors import Refused
from console.history import changes
from console.models.balancers import Balancer
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.rights import Actor
from console.rollouts import hooks
from console.serializers.balancers import BalancerBinding
from console.serializers.clouds import CloudBody, cloud_values
from console.serializers.clusters import ClusterBody, cluster_values
from console.serializers.hooks import ClusterHook
from console.setup_files.matching import Entry, Run
from console.setup_files.subjects import NOWHERE, Subject, Values, columns, secrets
from console.sources.clouds import setup as clouds
from console.sources.clusters import setup as clusters
from console.words import sentence
from providers.formats.setup_file.places import inside
from providers.openstack.settings import SECRETS, check_auth_url, tls_context

_CLOUD_LOGINS = ("username", "user_id", "application_credential_id", "application_credential_name")


def _save_cloud(stored: Cloud | None, values: Values, actor: Actor) -> Cloud:
    if stored is None:
        return clouds.add_cloud(values, actor)
    given = {name: values[name] for name in SECRETS if values.get(name)}
    # Entering the same secret again would count as a change, and end the session with the cloud.
    if values.get("auth_url", stored.auth_url) == stored.auth_url and given == unseal(stored.credentials):
        values = {name: value for name, value in values.items() if name not in SECRETS}
    return clouds.edit_cloud(stored, values, actor)


def _cluster_settings(cluster: Cluster) -> Values:
    found = columns(cluster, clusters.EDITABLE) | {"cloud": cluster.cloud.name if cluster.cloud else None}
    for prefix in ("", "marathon_", "kubernetes_"):
        found |= secrets(unseal(getattr(cluster, f"{prefix}credentials")), prefix)
    return found


def _save_cluster(stored: Cluster | None, values: Values, actor: Actor) -> Cluster:
    values = cluster_values(values)
    return clusters.edit_cluster(stored, values, actor) if stored else clusters.add_cluster(values, actor)


def _hook_settings(cluster: Cluster) -> Values:
    rest = {"minutes": cluster.hook_minutes, "console_url": cluster.hook_console_url}
    return secrets(unseal(cluster.hook_credentials)) | rest if hooks.has_hook(cluster) else {}


def _save_hook(cluster: Cluster, values: Values, actor: Actor) -> Cluster:
    url = "" if values.get("url") == unseal(cluster.hook_credentials).get("url") else values.get("url", "")
    hooks.set_hook(actor, cluster, url, minutes=values.get("minutes"), console=values.get("console_url"))
    return cluster


class _BalancerEntry(BalancerBinding):
    cluster = None  # type: ignore[assignment]  # it is the one that the entry is listed under

    class Meta(BalancerBinding.Meta):
        fields: Any = [name for name in BalancerBinding.Meta.fields if name != "cluster"]


def _save_balancer(stored: Balancer | None, values: Values, actor: Actor) -> Balancer:
    if stored is None:
        return balancers.bind(values, actor)
    balancers.edit(stored, values, actor)
    return stored


CLOUD = Subject(
    "cloud",
    CloudBody,
    lambda cloud: columns(cloud, clouds.EDITABLE) | secrets(unseal(cloud.credentials)),
    _save_cloud,
    checks={"auth_url": check_auth_url, "ca_certificate": lambda text: text and tls_context(text)},
    stand_ins={"auth_url": NOWHERE} | dict.fromkeys((*SECRETS, *_CLOUD_LOGINS), "x"),
    is_previewed=True,
)
CLUSTER = Subject(
    "cluster",
    ClusterBody,
    _cluster_settings,
    _save_cluster,
    stand_ins=dict.fromkeys(("endpoint", "marathon_urls", "kubernetes_url"), NOWHERE)
    | dict.fromkeys(("username", "marathon_username", "kubernetes_token"), "x"),
    is_previewed=True,
)
HOOK = Subject(
    "hook",
    ClusterHook,
    _hook_settings,
    _save_hook,
    checks={"url": lambda url: hooks.check_url(url, "The hook's URL"), "console_url": hooks.console_address},
    stand_ins={"url": NOWHERE},
)
BALANCER = Subject(
    "balancer",
    _BalancerEntry,
    lambda row: columns(row, _BalancerEntry.Meta.fields) | {"cloud": row.cloud.name},
    _save_balancer,
    is_previewed=True,
)


def match_clouds(run: Run, given: Any) -> None:
    for entry in run.named(CLOUD, "clouds", given):
        _read_config(run, entry)
        if not (entry.lacks_its_file or Cloud.objects.filter(name=entry.values["name"]).exists()):
            run.require(entry, "auth_url")
        _match_source(run, entry, Cloud)


def match_clusters(run: Run, given: Any) -> None:
    for entry in run.named(CLUSTER, "clusters", given, nested=("hook", "balancers")):
        cluster = _match_source(run, entry, Cluster)
        if (hook := entry.given.get("hook")) is not None and run.is_mapping(at := inside(entry.place, "hook"), hook):
            _match_hook(run, run.read(HOOK, at, hook), cluster)
        _match_balancers(run, entry, cluster)


def _read_config(run: Run, entry: Entry) -> None:
    """Replace the text of a cloud's settings file, if the entry has one, by the fields that it gives."""
    key = "files" if "files" in entry.values else "config"
    if "entry" in entry.values and key not in entry.values and not entry.lacks_its_file:
        run.refuse(inside(entry.place, "entry"), "This picks a cloud from a file. Name that as config_file.")
    try:
        entry.values, warnings = cloud_values(entry.values)
    except Refused as error:
        run.refuse(inside(entry.place, key), sentence(str(error).removeprefix(f"{key}: ")))
        entry.doubted.add(key)
    else:
        run.notes += [f"{inside(entry.place, key)}: {warning}" for warning in warnings]


def _match_source(run: Run, entry: Entry, model: type[Cloud] | type[Cluster]) -> Any:
    name = entry.values["name"]
    row = run.match(entry, model.objects.filter(name=name).first(), f"{entry.subject.noun} {name}")
    # The run will be rolled back. Until then, what refers to a source that was refused is no mistake of its own.
    return row or changes.create(model(name=name))


def _match_hook(run: Run, entry: Entry, cluster: Cluster) -> None:
    if not hooks.has_hook(cluster):
        run.require(entry, "url")
    before = len(run.changes)
    cluster = run.match(entry, cluster, f"hook of {cluster}")
    if run.changes[before:] and not hooks.console_url(cluster):
        run.notes.append(f"The hook of {cluster} gets no callback URL until console_url or MOORAGE_PUBLIC_URL is set.")


def _match_balancers(run: Run, parent: Entry, cluster: Cluster) -> None:
    if "balancers" not in parent.given:
        return
    wanted = {}
    for place, given in run.entries(inside(parent.place, "balancers"), parent.given["balancers"]):
        entry = run.read(BALANCER, place, given)
        if not run.require(entry, "balancer_id", "port") or "cloud" in entry.doubted:
            continue
        if cloud := entry.values.get("cloud") or cluster.cloud:
            entry.values |= {"cluster": cluster, "cloud": cloud}
            if run.is_first(place, key := (cloud.pk, entry.values["balancer_id"], entry.values["port"])):
                wanted[key] = entry
        elif not (parent.given.get("cloud") or "cloud" in parent.doubted):
            run.refuse(inside(place, "cloud"), f"The cluster {cluster} has no cloud, so one must be named.")
    bound = {(row.cloud_id, row.balancer_id, row.port): row for row in cluster.balancers.order_by("pk")}
    for key, entry in wanted.items():
        # To bind it on a second port as well would leave members on the old one, and traffic with them.
        moved = [other for other in bound if other[:2] == key[:2] and other not in wanted]
        stored = bound.pop(key, None) or (bound.pop(moved[0]) if len(moved) == 1 else None)
        run.match(entry, stored, f"balancer {key[1]} of {cluster}")
    run.notes += [f"The balancer {row} of {cluster} stays, though it is not listed." for row in bound.values()]
