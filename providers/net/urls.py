"""The URLs that admins give us to call. Any part of one may be a secret."""

import re
from urllib.parse import unquote, urlsplit

from providers.errors import ConfigError

MAX_URL_LENGTH = 4000


def require_one_line(url: str) -> None:
    if len(url) > MAX_URL_LENGTH or not url.isprintable():
        raise ConfigError(f"The URL must be one line of at most {MAX_URL_LENGTH:,} characters.")


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and " " not in url
    except ValueError:
        return False


def origin(url: str) -> str:
    """The scheme, host and port of a web address, with no login, path or query."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def scrub(text: str, url: str) -> str:
    """Remove the URL's parts from the text, since any of them may be the secret."""
    rest = url.partition("://")[2]
    parts = {form for part in re.split(r"[/:@?&=,#]", rest) for form in (part, unquote(part)) if len(form) > 3}
    for part in sorted(parts, key=len, reverse=True):
        text = text.replace(part, "…")
    return text
