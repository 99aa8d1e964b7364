"""Adds, edits and tests a cluster."""

import copy
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from django.conf import settings

from console.crypto.sealing import seal, unseal
from console.db.validation import Invalid, require_valid
from console.errors import Conflict
from console.history import audit, changes
from console.mirror import schedule
from console.mirror.marathon import reading
from console.models.clusters import Cluster
from console.models.users import Role
from console.rights import Actor, require
from console.routes.setup import problem_with_ip_sources
from console.sources.clusters import kubernetes, marathon
from console.words import sentence
from providers.errors import ConfigError, ProviderError
from providers.formats.mesos_config import CloudConfig
from providers.mesos.connection import trust
from providers.mesos.endpoint import Endpoint, parse_endpoint
from providers.text import clean

EDITABLE = tuple(field.name for field in Cluster._meta.concrete_fields if field.editable and not field.primary_key)
_MESOS_SECRETS = ("password", "zookeeper_login")
SECRETS = (*_MESOS_SECRETS, *marathon.SECRETS, *kubernetes.SECRETS)
_SEALED = ("credentials", "marathon_credentials", "kubernetes_credentials")
MAX_PASSWORD_LENGTH = 2000
MAX_LOGIN_LENGTH = 500
LONGEST_TEST_SECONDS = 20


def values_of(config: CloudConfig) -> dict[str, Any]:
    return {"endpoint": config.endpoint, "timeout": config.timeout, "cache_ttl": config.cache_ttl}


def settings_of_other_scheduler(cluster: Cluster) -> tuple[str, ...]:
    """The fields that mean nothing for this cluster, and that forms and exports leave out."""
    if cluster.kubernetes_url:
        return (*kubernetes.MESOS_ONLY, *_MESOS_SECRETS, *marathon.SECRETS, marathon.FORGET_TOKEN)
    return (*kubernetes.COLUMNS, *kubernetes.SECRETS)


def draft(values: Mapping[str, Any], stored: Cluster | None = None) -> Cluster:
    """The cluster as it would be with these values, checked but not saved.

    The keys are those of EDITABLE and SECRETS; a blank secret keeps the stored one.
    A login inside the endpoint is moved out of it and sealed.
    """
    cluster = copy.copy(stored) if stored else Cluster()
    for name in values.keys() & set(EDITABLE):
        setattr(cluster, name, values[name])
    texts = {name: value for name, value in values.items() if isinstance(value, str)}
    if unsafe := {name: "It is not valid text." for name, text in texts.items() if clean(text, len(text)) != text}:
        raise Invalid(unsafe)
    kubernetes.set_url_and_login(cluster, values, stored)
    _set_endpoint_and_login(cluster, values, stored)
    marathon.set_urls_and_login(cluster, values, stored)
    cluster.clean_route_settings()
    require_valid(cluster)
    if values.get("scheduler", cluster.scheduler) != cluster.scheduler:
        problem = (
            f"These settings make it {cluster.scheduler}. Mesos takes an endpoint, and Kubernetes a kubernetes_url."
        )
        raise Invalid({"scheduler": problem})
    if problems := _problems(cluster):
        raise Invalid(problems)
    if Cluster.objects.filter(name=cluster.name).exclude(pk=cluster.pk).exists():
        raise Conflict(f"There is already a cluster named {cluster.name}.")
    if stored and (problems := _problems_of_change(stored, cluster)):
        raise Invalid(problems)
    return cluster


def _problems_of_change(stored: Cluster, wanted: Cluster) -> dict[str, str]:
    """The slips that would take every route down, and that nobody can mean."""
    problems = {}
    if problem := problem_with_ip_sources(stored, wanted.ip_sources):
        problems["ip_sources"] = problem
    if wanted.endpoint and wanted.endpoint != stored.endpoint and stored.agents.filter(gone_at=None).exists():
        new = _places(wanted.endpoint) - _places(stored.endpoint) - {stored.leader}
        for other in Cluster.objects.exclude(pk=stored.pk).exclude(endpoint=""):
            is_twin = stored.master_id and other.master_id == stored.master_id
            if not is_twin and new & {*_places(other.endpoint), other.leader}:
                problems["endpoint"] = f"That leads to the cluster {other}. {stored} would lose its tasks and routes."
    if stored.kubernetes_url not in ("", wanted.kubernetes_url) and stored.agents.filter(gone_at=None).exists():
        for other in Cluster.objects.filter(kubernetes_url=wanted.kubernetes_url):
            problems["kubernetes_url"] = f"That leads to the cluster {other}. {stored} would lose its pods and routes."
    return problems


def _places(text: str) -> set[str]:
    """Where an endpoint looks for a leader. One ZooKeeper ensemble or proxy may serve several clusters."""
    endpoint = parse_endpoint(text) if text else Endpoint("")
    return {
        *(host + endpoint.path for host in endpoint.zookeepers),
        *(master.address + master.prefix for master in endpoint.masters),
    }


def _set_endpoint_and_login(cluster: Cluster, values: Mapping[str, Any], stored: Cluster | None) -> None:
    password, zookeeper_login = (values.get(name) or "" for name in _MESOS_SECRETS)
    if zookeeper_login and (":" not in zookeeper_login or len(zookeeper_login) > MAX_LOGIN_LENGTH):
        raise Invalid({"zookeeper_login": f"Write it as user:password, in at most {MAX_LOGIN_LENGTH} characters."})
    try:
        endpoint = parse_endpoint(cluster.endpoint) if cluster.endpoint.strip() else Endpoint("")
    except ConfigError as error:
        raise Invalid({"endpoint": sentence(error)}) from None
    cluster.endpoint = endpoint.public
    if endpoint.masters and endpoint.login:
        cluster.username, _, password = endpoint.login.partition(":")
    if len(password) > MAX_PASSWORD_LENGTH or (password and not cluster.username):
        raise Invalid({"password": f"A password needs a user name, and has at most {MAX_PASSWORD_LENGTH} characters."})
    kept = unseal(cluster.credentials)
    # Or whoever may edit a cluster could have its secrets sent to a server of their own.
    moved = bool(stored and stored.endpoint and _hosts(endpoint) - _hosts(parse_endpoint(stored.endpoint)))
    if moved and cluster.username and kept.get("password") and not password:
        raise Invalid({"password": "The endpoint now names another host, so the password must be entered again."})
    zookeeper_login = endpoint.login or zookeeper_login or ("" if moved else kept.get("zookeeper_login"))
    secrets = {
        "password": cluster.username and (password or kept.get("password")),
        "zookeeper_login": endpoint.zookeepers and zookeeper_login,
    }
    secrets = {name: secret for name, secret in secrets.items() if secret and cluster.endpoint}
    if secrets != kept:
        cluster.credentials = seal(secrets)


def _hosts(endpoint: Endpoint) -> set[str]:
    return {*endpoint.zookeepers, *(master.address for master in endpoint.masters)}


def _problems(cluster: Cluster) -> dict[str, str]:
    # NaN passes every range check.
    numbers = {name: getattr(cluster, name) for name in EDITABLE if isinstance(getattr(cluster, name), float)}
    problems = {name: "Enter a number." for name, number in numbers.items() if math.isnan(number)}
    for prefix in ("", "marathon_"):
        login = (getattr(cluster, prefix + name) for name in ("username", "token_file", "ca_certificate"))
        problems |= {prefix + name: problem for name, problem in _login_problems(*login).items()}
    if cluster.marathon_urls and not cluster.endpoint:
        problems["marathon_urls"] = "Marathon needs the endpoint of the Mesos that it runs on."
    return problems


def _login_problems(username: str, token_file: str, ca_certificate: str) -> dict[str, str]:
    problems = {}
    if ":" in username:
        problems["username"] = "A user name cannot hold a colon."
    if token_file:
        if username:
            problems["token_file"] = "Give either a user name or a token file."
        elif not Path(token_file).is_absolute():
            problems["token_file"] = "Give the file's full path."
        elif Path(token_file).resolve() in [key.resolve() for key in settings.HOME.glob("*.key")]:
            problems["token_file"] = "That file is one of the console's own keys."
    try:
        if ca_certificate:
            trust(ca_certificate)
    except ConfigError as error:
        problems["ca_certificate"] = sentence(error)
    if "PRIVATE KEY" in ca_certificate:
        problems["ca_certificate"] = "Give the certificate alone, without any private key."
    return problems


def add_cluster(values: Mapping[str, Any], actor: Actor) -> Cluster:
    """Check and store a cluster's settings, without contacting it."""
    require(actor, Role.ADMIN)
    with audit.acting(actor):
        cluster = changes.create(draft(values))
        audit.record(actor, "add cluster", cluster, cluster.scheduler_address)
    return cluster


def edit_cluster(cluster: Cluster, values: Mapping[str, Any], actor: Actor) -> Cluster:
    require(actor, Role.ADMIN, cluster)
    with audit.acting(actor):
        stored = Cluster.objects.get(pk=cluster.pk)
        wanted = draft(values, stored)
        marathon_is_edited = marathon.is_edited(stored, wanted)
        schedule.store_edit(stored, wanted, (*EDITABLE, *_SEALED), actor)
        if marathon_is_edited:
            reading.restart(stored)
    return stored


def try_cluster(cluster: Cluster) -> str:
    """Ask its scheduler, storing nothing. Says what was found, or raises a ProviderError."""
    return " ".join(trial_of(cluster).lines())


def trial_of(cluster: Cluster) -> kubernetes.Trial:
    """The same, with warnings and missing rights kept apart."""
    return kubernetes.try_kubernetes(cluster) if cluster.kubernetes_url else kubernetes.Trial(_try_mesos(cluster))


def _try_mesos(cluster: Cluster) -> str:
    unsaved = copy.copy(cluster)
    unsaved.timeout = min(cluster.timeout, LONGEST_TEST_SECONDS)
    state = unsaved.client().snapshot().state
    live = sum(entry.shelf == "live" for entry in state.tasks.values())
    found = (
        f"Reached the leader at {state.master.address}, which runs Mesos {state.master.version or '(unknown)'}. "
        f"Agents: {len(state.agents):,}. Tasks: {live:,}."
    )
    if cluster.marathon_urls:
        names = {key: framework.name for key, framework in state.frameworks.items()}
        try:
            return f"{found} {marathon.try_marathon(cluster, names)}"
        except ProviderError as error:
            raise ProviderError(f"{error} Mesos itself answered.") from None
    if url := marathon.suggestion(state.frameworks.values()):
        return f"{found} A Marathon says that it is at {url}. If you trust that, give it as the Marathon URL."
    return found
