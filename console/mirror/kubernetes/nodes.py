"""Writes Kubernetes's nodes, as agents."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.utils import timezone

from console.db import bulk
from console.history import changes
from console.mirror.hosts import nodes_for_hostnames
from console.mirror.kubernetes import allocation
from console.mirror.kubernetes.kind import Gone, Kind
from console.models.clusters import Cluster
from console.models.listings import SeenObject
from console.models.mesos import Agent, Task
from providers.formats.traefik.masking import mask_label
from providers.kubernetes.node_wire import NODES, Node
from providers.kubernetes.resources import amounts
from providers.kubernetes.wire import condition
from providers.net.hostnames import as_address
from providers.text import clean

State = Agent.State
_READY = (State.ACTIVE, State.DEACTIVATED)


def columns_of(node: Node) -> dict[str, Any]:
    labels, ready = node.metadata.labels or {}, condition(node.status.conditions, "Ready")
    if ready and ready.status == "True":
        state = State.DEACTIVATED if node.spec.unschedulable else State.ACTIVE
    else:
        state = State.DISCONNECTED if ready and ready.status == "False" else State.UNREACHABLE
    addresses = sorted(node.status.addresses or (), key=lambda each: each.type != "InternalIP")
    return {
        "hostname": node.metadata.name,
        "address": next(filter(None, (as_address(each.address) for each in addresses)), ""),
        "state": state.value,
        "state_reason": clean(ready.message or ready.reason) if ready and state not in _READY else "",
        "version": clean(node.status.node_info.kubelet_version),
        "region": _topology(labels, "region"),
        "zone": _topology(labels, "zone"),
        "attributes": {key: mask_label(key, value) for key, value in labels.items()},
        **dict(zip(allocation.RESOURCES, amounts(node.status.allocatable).in_units(), strict=True)),
        "provider_id": clean(node.spec.provider_id),
        "cordoned": node.spec.unschedulable,
        "taints": [[each.key, each.value, each.effect] for each in node.spec.taints or ()],
        "registered_at": node.metadata.creation_timestamp,
        "gone_at": None,
        "gone_reason": "",
    }


def _topology(labels: dict[str, str], name: str) -> str:
    return labels.get(f"topology.kubernetes.io/{name}") or labels.get(f"failure-domain.beta.kubernetes.io/{name}", "")


def _store(cluster: Cluster, changed: Sequence[Node], gone: Sequence[Gone[Node]]) -> Counter[str]:
    listed, batch, now = {each.metadata.name: each for each in changed}, changes.Batch(), timezone.now()
    names = bulk.among([*listed, *(each.key for each in gone)])
    rows = {row.agent_id: row for row in cluster.agents.filter(agent_id__in=names)}
    for name, left in rows.items():
        if name not in listed and not left.gone_at:
            reason = Agent.GoneReason.DELETED.value
            batch.update(
                left, state=State.GONE.value, state_since=now, state_reason="", gone_at=now, gone_reason=reason
            )
    homes = nodes_for_hostnames(cluster, [name for name in listed if name not in rows or not rows[name].node_id])
    back = []
    for name, node in listed.items():
        row, values = rows.get(name), columns_of(node)
        if name in homes:
            values["node_id"] = homes[name]
        if row is None or row.state != values["state"]:
            values["state_since"] = _state_since(node, row, now)
        if row is None:
            batch.add(Agent(cluster=cluster, agent_id=name, **values))
            continue
        if row.state not in _READY and values["state"] in _READY:
            back.append(row.pk)
        batch.update(row, **values)
    counts = batch.flush() + _link_pods(cluster, list(homes))
    _read_pods_again(cluster, back)
    allocation.recount(cluster, listed)
    return counts


def _state_since(node: Node, row: Agent | None, now: datetime) -> datetime:
    """Kubernetes says when a node's readiness changed, but not when it was cordoned."""
    ready = condition(node.status.conditions, "Ready")
    changed = ready.last_transition_time if ready else None
    if changed is None or (row and row.state_since and changed <= row.state_since):
        return now
    return now if ready and ready.status == "True" and node.spec.unschedulable else min(changed, now)


def _link_pods(cluster: Cluster, names: list[str]) -> Counter[str]:
    """Link the pods that were known before their nodes were."""
    if not names:
        return Counter()
    agents = cluster.agents.filter(agent_id__in=bulk.among(names)).values_list("agent_id", "pk", "node_id")
    links, batch = {name: {"agent_id": pk, "node_id": node} for name, pk, node in agents}, changes.Batch()
    for task in Task.objects.filter(agent=None, cluster=cluster, mesos_agent_id__in=bulk.among(names)):
        batch.update(task, **links[task.mesos_agent_id])
    return batch.flush()


def _read_pods_again(cluster: Cluster, agent_pks: list[int]) -> None:
    """Retiring a node marks its pods gone. Now that it is back, the next list restores those that it still has."""
    if agent_pks:
        retired = Task.objects.filter(agent__in=agent_pks, ended_at=None, gone_at__isnull=False).values("task_id")
        listings = cluster.listings.filter(kind="pods")
        if SeenObject.objects.filter(listing__in=listings, key__in=retired, deleted=False).update(version=0):
            listings.update(listed_at=None)


KIND = Kind(NODES, _store)
