"""A small Kubernetes cluster that speaks real HTTP."""

from providers.simulator.kubernetes.cluster import SimulatedKubernetes

__all__ = ["SimulatedKubernetes"]
