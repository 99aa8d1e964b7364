"""Finds the one node that a person means, or refuses and lists the choices."""

import difflib

from django.db.models import Q

from console.errors import NotFound, Refused
from console.kinds.known_values import require_sources
from console.models.clusters import Cluster
from console.models.nodes import Node
from console.words import some_of
from providers.text import clean


def find_node(text: str, cluster: str = "") -> Node:
    """By its name in any case, or else by the part before the first dot, its server's name or its address."""
    text = clean(text).strip()
    require_sources(Cluster, [cluster] if cluster else [])
    nodes = Node.objects.filter(Q(cluster__name=cluster) if cluster else Q(), gone_at=None)
    nodes = nodes.select_related("cluster", "server").order_by("name", "pk")
    if not text:
        raise Refused("The node's name is empty.")
    ways = (Q(name__iexact=text), Q(name__istartswith=f"{text}.") | Q(server__name__iexact=text) | Q(address=text))
    found = next(filter(None, (list(nodes.filter(way)[:20]) for way in ways)), [])
    if len(found) == 1:
        return found[0]
    if found:
        choices = some_of([f"{node} in {node.cluster}" for node in found], 10)
        raise Refused(f"{text!r} matches more than one node: {choices}. Give its whole name, or --cluster.")
    similar = difflib.get_close_matches(text, list(nodes.values_list("name", flat=True)), 3)
    hint = f"Similar: {some_of(similar)}." if similar else "`moorage list nodes` shows them."
    raise NotFound(f"The last sync found no node {text!r}. {hint}")
