"""Where the scheduler may put a pod: taints and tolerations, node selectors, and keeping an app's pods apart."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from console.db.bulk import among
from console.models.clusters import Cluster
from console.models.kubernetes_objects import PersistentVolume
from console.routes.inputs import open_tasks
from console.schedulers.kubernetes.outlook import claims_of
from console.schedulers.nodes import Fields, Peers, PlacementRule
from console.workloads.instances import AppKey
from providers.kubernetes.selectors import fits_node, tolerates

# It follows the cordon, which the agent's state tells of.
_CORDON = "node.kubernetes.io/unschedulable"


def fields_of(agent: Any) -> Fields:
    binding = [taint for taint in agent.taints if taint[2] != "PreferNoSchedule" and taint[0] != _CORDON]
    return {"name": agent.hostname, "labels": agent.attributes, "taints": binding}


@dataclass(eq=False)
class _Fixed:
    text: str
    test: Callable[[Fields], bool] | None = None
    can_reopen = False

    def __str__(self) -> str:
        return self.text

    @property
    def is_understood(self) -> bool:
        return self.test is not None

    def allows(self, agent: Fields) -> bool:
        return self.test is not None and self.test(agent)

    def place(self, agent: Fields) -> None:
        pass


class _Apart:
    is_understood, can_reopen = True, False

    def __init__(self, label: str, peers: Iterable[Fields]) -> None:
        self._label, self._taken = label, set[str]()
        for peer in filter(None, peers):
            self.place(peer)

    def __str__(self) -> str:
        return f"its anti-affinity by {self._label}"

    def allows(self, agent: Fields) -> bool:
        return agent["labels"].get(self._label) not in self._taken

    def place(self, agent: Fields) -> None:
        if self._label in agent["labels"]:
            self._taken.add(agent["labels"][self._label])


def rules_of(cluster: Cluster, apps: Collection[AppKey], peers: Peers) -> dict[AppKey, list[PlacementRule]]:
    stored = cluster.app_definitions.filter(name__in=among({name for _, name in apps}), removed=False)
    definitions = {(each.framework_id, each.name): each for each in stored}
    others = peers([app for app, each in definitions.items() if each.apart_by])
    rules: dict[AppKey, list[PlacementRule]] = defaultdict(list)
    for app in apps:
        if (own := definitions.get(app)) is None:
            rules[app].append(_Fixed("the rules of placement"))
            continue
        rules[app].append(_Fixed("its tolerations", partial(_tolerated, own.tolerations)))
        if own.node_terms:
            rules[app].append(_Fixed("its node selector", partial(_selected, own.node_terms)))
        rules[app] += [_Apart(label, others.get(app, ())) for label in own.apart_by]
        rules[app] += map(_Fixed, own.other_rules)
    return rules


def rules_of_volumes(cluster: Cluster, node_pks: Collection[int]) -> dict[int, tuple[PlacementRule, ...]]:
    """A pod can go only where its volumes can: within their zone, or for a local one nowhere else."""
    pods = open_tasks(cluster.pk).filter(node__in=node_pks, claims__isnull=False).only("task_id", "claims")
    claims = {pod.pk: claims_of(pod) for pod in pods}
    bound = PersistentVolume.objects.filter(cluster=cluster, phase="Bound", claim__in=among({*chain(*claims.values())}))
    reach = {
        claim: _Fixed(f"the place of its volume {name}", partial(_selected, terms))
        for claim, name, terms in bound.values_list("claim", "name", "node_terms")
        if terms
    }
    return {pk: tuple(reach[claim] for claim in own if claim in reach) for pk, own in claims.items()}


def _tolerated(tolerations: list[list[str]], agent: Fields) -> bool:
    return all(tolerates(tolerations, taint) for taint in agent["taints"])


def _selected(terms: list[Any], agent: Fields) -> bool:
    return fits_node(terms, agent["name"], agent["labels"])
