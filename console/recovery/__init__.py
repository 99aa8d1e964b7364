"""Recovers a dead node: fences it, frees its volumes, and waits until its apps serve again."""
