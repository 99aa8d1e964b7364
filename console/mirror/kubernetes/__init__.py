"""Mirrors a Kubernetes cluster: by listing each kind of object, and by watching it."""
