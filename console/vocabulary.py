"""What each scheduler calls the things that the console stores in shared tables.

Code asks `cluster.words`. A template has `words`: those of its object's cluster, or else of the chosen clusters.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from console.kubernetes_wording import OWN_WORDING
from console.tones import PodStatus


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Lower-case, except for names. The defaults are Mesos's, in which the console's own sentences are written."""

    scheduler: str = "Mesos"
    master: str = "master"
    task: str = "task"
    tasks: str = "tasks"
    agent: str = "agent"
    agents: str = "agents"
    an_agent: str = "an agent"
    framework: str = "framework"
    frameworks: str = "frameworks"
    attribute: str = "attribute"
    healthy: str = "healthy"
    unhealthy: str = "unhealthy"
    health_check: str = "health check"
    kill: str = "kill"
    allocated: str = "allocated"
    resources: str = "resources"
    registered: str = "registered"
    host: str = "agent"
    hosts: str = "agents"
    """What tasks are placed on."""
    stream: str = "event stream"
    app_id: str = "id in Marathon"
    # Each of these is blank where the scheduler has no such thing, and pages then leave it out.
    role: str = "role"
    leader: str = "leader"
    local_volumes: str = "local volumes"
    guest_kubelet: str = "kubelet"
    """One that runs as a task on its hosts."""
    endpoint: str = "endpoint"
    """The setting that says where it is. Where that is blank, a list of clusters says "address"."""
    restarts: str = ""
    taints: str = ""
    states: Mapping[str, str] = field(default_factory=dict)
    """Its own word for a stored state of a task or an agent, where that differs."""
    lost_agent: Mapping[str, str] = field(default_factory=dict)
    """Why a node is not ready, by its agent's state, where other words than Mesos's are needed."""
    phrases: Mapping[str, str] = field(default_factory=dict)
    """What `say` puts in place of each of Mesos's words."""
    wording: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By topic and key, its own sentences, where changing the nouns of Mesos's is not enough."""

    def own(self, topic: str, key: str, otherwise: str) -> str:
        return self.wording.get(topic, {}).get(key, otherwise)

    def tell(self, pattern: str) -> str:
        """One of the timeline's patterns, in these words."""
        return self.own("timeline", pattern, self.say(pattern))

    def state(self, stored: str) -> str:
        return self.states.get(stored, stored)

    def say(self, wording: str) -> str:
        """Fixed wording of the console's, in these words: "Its tasks are lost" becomes "Its pods are lost".

        Never give it a name or a message from outside, which may hold the same words. `{fields}` are left alone.
        """
        return _translated(self, wording) if self.phrases else wording


@lru_cache(maxsize=2048)
def _translated(words: Vocabulary, wording: str) -> str:
    def swap(found: re.Match[str]) -> str:
        old = found[0]
        new = words.phrases.get(old.lower(), old)
        if old.startswith("Mesos") and not re.search(r"(^|[.!?] )$", wording[: found.start()]):
            return new
        return new[0].upper() + new[1:] if old[0].isupper() else new

    known = "|".join(sorted(words.phrases, key=len, reverse=True))
    return re.sub(rf"\{{[^}}]*\}}|`[^`]*`|\b(?:{known})\b", swap, wording, flags=re.IGNORECASE)


_MESOS = Vocabulary()
_KUBERNETES = Vocabulary(
    scheduler="Kubernetes",
    master="API server",
    task="pod",
    tasks="pods",
    agent="kubelet",
    agents="kubelets",
    an_agent="a kubelet",
    framework="namespace",
    frameworks="namespaces",
    attribute="label",
    healthy="ready",
    unhealthy="not ready",
    health_check="readiness probe",
    kill="evict",
    allocated="requested",
    resources="requests",
    registered="created",
    host="node",
    hosts="nodes",
    stream="watches",
    app_id="workload",
    role="",
    leader="",
    local_volumes="",
    guest_kubelet="",
    endpoint="",
    restarts="restarts",
    taints="taints",
    wording=OWN_WORDING,
    states={
        "TASK_STAGING": PodStatus("Pending"),
        "TASK_STARTING": PodStatus("Starting"),
        "TASK_RUNNING": PodStatus("Running"),
        "TASK_KILLING": PodStatus("Terminating"),
        "TASK_FINISHED": PodStatus("Completed"),
        "TASK_FAILED": PodStatus("Failed"),
        "TASK_KILLED": PodStatus("Deleted"),
        "active": "ready",
        "deactivated": "cordoned",
        "disconnected": "not ready",
    },
    lost_agent={
        "disconnected": "Its kubelet reports that it is not ready.",
        "unreachable": "Kubernetes does not hear from its kubelet.",
        "gone": "Kubernetes no longer has this node.",
    },
    phrases={
        "mesos": "Kubernetes",
        "marathon": "Kubernetes",
        "mesos agent": "kubelet",
        "mesos master": "API server",
        "master": "API server",
        "task": "pod",
        "tasks": "pods",
        "agent": "kubelet",
        "agents": "kubelets",
        "an agent": "a kubelet",
        "framework": "namespace",
        "frameworks": "namespaces",
        "attribute": "label",
        "attributes": "labels",
        "an attribute": "a label",
        "health check": "readiness probe",
        "health checks": "readiness probes",
        "deactivated": "cordoned",
        "reactivate": "uncordon",
        "reactivated": "uncordoned",
        "reactivates": "uncordons",
        "deactivate": "cordon",
        # Filters, as their chips name them.
        "task_id": "pod",
        "agent_id": "kubelet",
        "agent_state": "kubelet",
        "framework_id": "namespace",
    },
)
# For what spans clusters of both kinds.
_BOTH = Vocabulary(
    scheduler="the scheduler",
    task="task or pod",
    tasks="tasks and pods",
    agent="agent or kubelet",
    agents="agents and kubelets",
    an_agent="an agent or kubelet",
    framework="framework or namespace",
    frameworks="frameworks and namespaces",
    host="node",
    hosts="nodes",
    endpoint="",
    restarts="restarts",
    phrases={
        "mesos": "the scheduler",
        "mesos agent": "agent or kubelet",
        "a mesos agent": "an agent or kubelet",
        "task": "task or pod",
        "tasks": "tasks and pods",
        "agent": "agent or kubelet",
        "agents": "agents and kubelets",
        "framework": "framework or namespace",
        "frameworks": "frameworks and namespaces",
    },
)

VOCABULARIES = {"mesos": _MESOS, "kubernetes": _KUBERNETES, "none": _MESOS}
USUAL_WORDS = _MESOS
"""For what belongs to no cluster."""


def shared_words(schedulers: Iterable[str]) -> Vocabulary:
    """The words for several clusters at once, given each one's `scheduler`."""
    kinds = set(schedulers) - {"none"}
    return _BOTH if len(kinds) > 1 else VOCABULARIES[next(iter(kinds), "none")]
