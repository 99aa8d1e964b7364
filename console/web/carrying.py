"""Carries the chosen cluster from a page to the next, by adding it to the page's links, forms and redirects.

It is done to the finished page, so that no template, and no address stored in a finding, can drop the choice. Text
from outside is escaped by then, and so holds nothing that these patterns match.
"""

import re
from collections.abc import Sequence
from html import escape
from urllib.parse import urlencode

_ADDRESS = re.compile(r'( (?:href|action|formaction|data-live-from|data-pulse)=")([/?][^"]*)')
_GET_FORM = re.compile(r'<form\b(?![^>]*\bmethod="post")[^>]*>')
_NOT_PAGES = re.compile(r"/(?:/|static/|admin/|api/(?!docs/)|registration/|login/|logout/|metrics|healthz|readyz)")
_NAMING_THEIR_OWN = {"cluster", "cloud", "object_id", "sync", "batch"}
"""A link with one of these filters asks for the whole of something, and is left as it is."""


def carried(address: str, clusters: Sequence[str], joiner: str = "&") -> str:
    """One of our addresses, narrowed to the clusters. One with a blank `cluster=` leads out, and just loses that."""
    if not address.startswith(("/", "?")) or _NOT_PAGES.match(address):
        return address
    rest, mark, fragment = address.partition("#")
    path, _, query = rest.partition("?")
    pairs = [pair for pair in query.split(joiner) if pair]
    if "cluster=" in pairs:
        pairs = [pair for pair in pairs if pair != "cluster="]
    elif not any(pair.partition("=")[0] in _NAMING_THEIR_OWN for pair in pairs):
        pairs += [urlencode({"cluster": name}) for name in clusters]
    return f"{path}{'?' if pairs or not path else ''}{joiner.join(pairs)}{mark}{fragment}"


def carried_in_page(html: str, clusters: Sequence[str]) -> str:
    html = _ADDRESS.sub(lambda found: found[1] + carried(found[2], clusters, "&amp;"), html)
    # A form sent by GET replaces its address's query with its fields.
    fields = "".join(f'<input type="hidden" name="cluster" value="{escape(name)}">' for name in clusters)
    return _GET_FORM.sub(lambda found: found[0] + fields, html)
