"""Writes the console's set-up as a file that `moorage apply` takes, with a variable in place of each secret."""

import re
from itertools import chain, count
from typing import Any

from console.history import changes
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.notifications import Channel
from console.models.users import Role
from console.rights import Actor, require
from console.setup_files.accounts import exported_accounts
from console.setup_files.channels import CHANNEL
from console.setup_files.sources import BALANCER, CLOUD, CLUSTER, HOOK
from console.setup_files.subjects import Secret, Values
from console.sources.clusters.setup import settings_of_other_scheduler
from providers.formats.setup_file.writing import escaped, write_setup_file

# Moorage learns these from Nova's refusals, and a file that said null would make it forget.
_LEARNT = ("cross_zone_attach", "volume_limit")


def export_setup(actor: Actor) -> str:
    require(actor, Role.ADMIN)
    remarks: list[str] = []
    with changes.writing():  # so that no entry refers to one that was added after its section was read
        sections = {
            "clouds": [_cloud(cloud) for cloud in Cloud.objects.all()],
            "clusters": [
                _cluster(each) for each in Cluster.objects.select_related("cloud").prefetch_related("balancers__cloud")
            ],
            **exported_accounts(),
            "channels": _channels(remarks),
        }
    variables: list[str] = []
    written = {
        section: [
            _written(entry, [section.removesuffix("s"), entry["name"]], variables)
            for entry in sorted(entries, key=lambda entry: entry["name"])  # databases sort differently
        ]
        for section, entries in sections.items()
    }
    comments = ["Moorage's set-up, for `moorage apply`.", *sorted(remarks)]
    if variables:
        comments += ["Set these variables first. To keep a secret that the console has, delete its line instead."]
    return write_setup_file(written, [*comments, *(f"  {name}" for name in variables)])


def _cloud(cloud: Cloud) -> Values:
    return {name: value for name, value in CLOUD.settings(cloud).items() if value is not None or name not in _LEARNT}


def _cluster(cluster: Cluster) -> Values:
    balancers = [BALANCER.settings(balancer) for balancer in cluster.balancers.all()]
    balancers.sort(key=lambda each: (each["cloud"], each["balancer_id"], each["port"]))
    nested = {"hook": HOOK.settings(cluster), "balancers": balancers}
    unused = settings_of_other_scheduler(cluster)
    settings = {name: value for name, value in CLUSTER.settings(cluster).items() if name not in unused}
    return settings | {name: value for name, value in nested.items() if value}


def _channels(remarks: list[str]) -> list[Values]:
    """An empty list means all, so the names of sources that have been removed are not merely dropped."""
    found = []
    for channel in Channel.objects.prefetch_related("clusters", "clouds"):
        if channel.has_lost_its_sources:
            remarks.append(f"The channel {channel} is left out: all that it was limited to has been removed.")
            continue
        settings = CHANNEL.settings(channel)
        lost = [link for link in ("clusters", "clouds") if settings[link] and not getattr(channel, link).all()]
        found.append({name: value for name, value in settings.items() if name not in lost})
    return found


def _written(value: Any, words: list[str], variables: list[str]) -> Any:
    if isinstance(value, Secret):
        stem = re.sub(r"[^A-Z0-9]+", "_", "_".join(words).upper())
        name = next(each for each in chain([stem], (f"{stem}_{n}" for n in count(2))) if each not in variables)
        variables.append(name)
        return f"${{{name}}}"
    if isinstance(value, dict):
        return {key: _written(inner, [*words, key], variables) for key, inner in value.items()}
    if isinstance(value, list):
        return [_written(inner, words, variables) for inner in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return escaped(str(value)) if isinstance(value, str) else value
