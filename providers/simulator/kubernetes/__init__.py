"""A small Kubernetes cluster that speaks real HTTP."""
