"""The kinds that are mirrored, in the order in which a sync lists them."""

from typing import Any

from console.mirror.kubernetes import definitions, ingresses, namespaces, nodes, owners, pods, storage
from console.mirror.kubernetes.kind import Kind

KINDS: tuple[Kind[Any], ...] = (
    # Nodes and namespaces come first, since the others link to them.
    nodes.KIND,
    namespaces.KIND,
    # Then workloads and what goes with them. A pod's app is found through the kinds `replicasets` and `jobs`.
    owners.REPLICA_SETS,
    definitions.JOBS,
    definitions.CRONJOBS,
    definitions.DEPLOYMENTS,
    definitions.STATEFULSETS,
    definitions.DAEMONSETS,
    definitions.AUTOSCALERS,
    definitions.BUDGETS,
    storage.VOLUMES,
    storage.CLAIMS,
    storage.ATTACHMENTS,
    ingresses.INGRESSES,
    ingresses.SERVICES,
    ingresses.SLICES,
    # Pods come last.
    pods.KIND,
)
