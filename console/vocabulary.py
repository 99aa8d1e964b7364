"""What each scheduler calls the things that the console stores in shared tables."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Vocabulary:
    """Lower-case and singular, except for the scheduler's own name."""

    scheduler: str
    task: str
    agent: str
    framework: str


_MESOS = Vocabulary(scheduler="Mesos", task="task", agent="agent", framework="framework")
_KUBERNETES = Vocabulary(scheduler="Kubernetes", task="pod", agent="kubelet", framework="namespace")

VOCABULARIES = {"mesos": _MESOS, "kubernetes": _KUBERNETES, "none": _MESOS}
