"""What other settings would do to a cluster or a cloud, and to all that hangs on it."""

import copy

from console.effects.base import Effect, listed
from console.effects.nodes import all_agents_lost, effects_on_nodes
from console.effects.routes import all_routes_withdrawn, effects_on_routes
from console.history.former_names import renamed_from
from console.mirror.cloud.poll import has_moved
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.mesos import Agent
from console.models.nodes import Node
from console.models.sources import Source
from console.routes.inputs import open_tasks
from console.sources.clusters import kubernetes, marathon
from console.sources.clusters.setup import LONGEST_TEST_SECONDS
from console.words import counted, sentence, some_of
from providers.errors import ProviderError
from providers.kubernetes.errors import Forbidden
from providers.kubernetes.identity import some_objects

# The settings that decide whose servers a cloud lists.
_ACCOUNT = (
    "auth_url", "region", "username", "user_id", "application_credential_id", "application_credential_name",
    "project_name", "project_id", "user_domain_name", "user_domain_id", "project_domain_name", "project_domain_id",
)  # fmt: skip

_API_SERVER = (*kubernetes.COLUMNS, "kubernetes_credentials", "token_file", "ca_certificate")


def effects_on_cluster(stored: Cluster | None, wanted: Cluster) -> list[Effect]:
    found = _of_name(stored, wanted)
    if stored is None:
        return found
    if stored.name != wanted.name:
        summary = f"Prometheus targets get the label cluster={wanted}. Addresses with {stored} in them keep answering."
        found.append(Effect("other", "rename", summary, harmful=False))
    found += _of_endpoint(stored, wanted) + _of_marathon(stored, wanted) + _of_api_server(stored, wanted)
    return found + effects_on_routes(stored, wanted) + effects_on_nodes(stored, wanted)


def _of_name(stored: Source | None, wanted: Source) -> list[Effect]:
    other = renamed_from(type(wanted), wanted.name)
    if other is None or other == stored or (stored and stored.name == wanted.name):
        return []
    summary = f"{other} used to be called {wanted}. Links and scripts with that name would reach this one instead."
    if isinstance(other, Cluster):
        summary += f" So would a Traefik or a host that still uses it, unless its token is held to {other}."
    return [Effect("other", "take name", summary)]


def _of_endpoint(stored: Cluster, wanted: Cluster) -> list[Effect]:
    if (stored.endpoint, stored.tls) == (wanted.endpoint, wanted.tls):
        return []
    ours = set(stored.agents.filter(gone_at=None).values_list("agent_id", flat=True))
    if not ours:
        return []
    if not wanted.endpoint:
        return _losing_everything(stored, f"With no endpoint, {stored} no longer follows Mesos.")
    trial = copy.copy(wanted)
    trial.timeout = min(wanted.timeout, LONGEST_TEST_SECONDS)
    try:
        theirs = list(trial.client().snapshot().state.agents)
    except ProviderError as error:
        summary = "The new endpoint does not answer, so routes and members would stay as they are now until it does."
        return [Effect("other", "no answer", f"{summary} {sentence(error)}")]
    if not ours.isdisjoint(theirs):
        return []
    others = Agent.objects.filter(agent_id__in=theirs[:500]).values_list("cluster__name", flat=True)
    owner = f"the Mesos cluster of {some_of(names)}" if (names := sorted(set(others))) else "another Mesos cluster"
    found = f"It lists {counted(len(theirs), 'agent')}, and none of the {len(ours):,} that {stored} has."
    return _losing_everything(stored, f"The new endpoint leads to {owner}. {found}")


def _of_api_server(stored: Cluster, wanted: Cluster) -> list[Effect]:
    if not wanted.kubernetes_url or all(getattr(stored, name) == getattr(wanted, name) for name in _API_SERVER):
        return []
    if not stored.kubernetes_url:
        summary = f"{stored} becomes a Kubernetes cluster for good. Kubernetes then says which of its nodes are ready."
        return [Effect("other", "gain scheduler", summary)]
    if not (ours := set(stored.agents.filter(gone_at=None).values_list("hostname", flat=True))):
        return []
    client = kubernetes.trial_client(wanted)
    try:
        nodes = some_objects(client, "nodes")
        pods = some_objects(client, "pods") if stored.kubernetes_url != wanted.kubernetes_url else None
    except Forbidden as error:
        return [Effect("other", "no right", f"With this login, nodes or pods would be unknown. {sentence(error)}")]
    except ProviderError as error:
        summary = "The new settings do not work, so nodes and pods would stay as they are now until they do."
        return [Effect("other", "no answer", f"{summary} {sentence(error)}")]
    # Two clusters may name their nodes alike, but never share a pod's uid.
    if pods is None or stored.tasks.filter(uid__in=pods).exists():
        return []
    if ours.isdisjoint(nodes.values()):
        found = f"It lists none of the {counted(len(ours), 'node')} that {stored} has."
    elif open_tasks(stored.pk).exists():
        found = f"It has nodes of the same names, but none of the pods that {stored} has."
    else:
        return []
    return _losing_everything(stored, f"The new URL leads to another Kubernetes cluster. {found}")


def _of_marathon(stored: Cluster, wanted: Cluster) -> list[Effect]:
    # With a new endpoint, the stored frameworks no longer say whose Marathon it is.
    if not marathon.is_edited(stored, wanted) or (wanted.marathon_urls and stored.endpoint != wanted.endpoint):
        return []
    if not wanted.marathon_urls:
        summary = (
            "With no Marathon, nothing says how many instances are wanted of {}. None can be scaled or restarted from "
            "here, and one with no task may no longer count as down. Nothing changes in Marathon itself."
        )
        names = stored.app_definitions.filter(removed=False).values_list("name", flat=True)
        return listed("other", "lose Marathon", summary, "app", names)
    if not (frameworks := dict(stored.frameworks.values_list("framework_id", "name"))):
        return []
    try:
        marathon.try_marathon(wanted, frameworks)
    except ProviderError as error:
        return [Effect("other", "no Marathon", f"{error} What it wants would not be followed until that is fixed.")]
    return []


def _losing_everything(cluster: Cluster, why: str) -> list[Effect]:
    tasks = open_tasks(cluster.pk).count()
    return [
        Effect(
            "other",
            "lose tasks",
            f"{why} Its {counted(tasks, cluster.words.task)} would count as gone." if tasks else why,
        ),
        *all_routes_withdrawn(cluster),
        *all_agents_lost(cluster),
    ]


def effects_on_cloud(stored: Cloud | None, wanted: Cloud) -> list[Effect]:
    found = _of_name(stored, wanted)
    if stored is None:
        return found
    found += _of_account(stored, wanted)
    if wanted.create_monitor and not stored.create_monitor:
        summary = "A TCP health check is set on {}, and members that fail it get no traffic."
        found += listed("members", "monitor", summary, "balancer", map(str, stored.balancers.all()))
    return found


def _of_account(stored: Cloud, wanted: Cloud) -> list[Effect]:
    if not stored.mirrored_scope or all(getattr(stored, name) == getattr(wanted, name) for name in _ACCOUNT):
        return []
    trial = copy.copy(wanted)
    trial.pk, trial.token = None, ""
    try:
        with trial.client(total_timeout=min(wanted.timeout, LONGEST_TEST_SECONDS)) as client:
            theirs = {server.server_id for server in client.list_servers()}
            moved = has_moved(trial, client)
    except ProviderError as error:
        summary = "The new settings do not work, so servers, volumes and balancers would not be followed until they do."
        return [Effect("other", "no answer", f"{summary} {sentence(error)}")]
    lost = [server for server in stored.servers.filter(gone_at=None) if server.server_id not in theirs]
    if not (moved and lost):
        return []
    linked = Node.objects.filter(server__cloud=stored, gone_at=None).values_list("name", "server__server_id")
    nodes = [name for name, server_id in linked if server_id not in theirs]
    elsewhere = "These settings lead to another account or region, where {} would count as gone."
    return [
        *listed("other", "lose servers", elsewhere, "server", map(str, lost)),
        *listed("nodes", "unlink", "The servers of {} are among them.", "node", nodes),
        *listed("members", "elsewhere", "It would look there for {}.", "balancer", map(str, stored.balancers.all())),
    ]
