"""Finds one example of every page by following links, so that a new page is covered without being listed."""

import html
import re
from collections import deque
from urllib.parse import urljoin, urlsplit

LINK = re.compile(r'<a\b[^>]*?\bhref="([^"#]+)')
NOT_PAGES = re.compile(r"export=|/download/|/rbac/|^/(api|static|go|registration)/")


def route_of(url):
    return re.sub(r"\d+", "N", urlsplit(url).path)


def crawl(get, starts=("/",), each=1, skip=NOT_PAGES):
    """`get(url)` returns a page's HTML. Yields up to `each` URLs for every route."""
    waiting, seen, taken = deque(starts), set(starts), {}
    while waiting:
        url = waiting.popleft()
        route = route_of(url)
        if taken.get(route, 0) >= each and url not in starts:
            continue
        taken[route] = taken.get(route, 0) + 1
        for href in LINK.findall(get(url)):
            target = urljoin(url, html.unescape(href))
            path = urlsplit(target).path
            if target.startswith("/") and path not in seen and not skip.search(target):
                seen.add(path)
                waiting.append(target)
        yield url
