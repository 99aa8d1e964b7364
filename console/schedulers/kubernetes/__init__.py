"""The scheduler protocol, for Kubernetes."""
