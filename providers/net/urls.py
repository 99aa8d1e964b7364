"""The URLs that admins give us to call. Any part of one may be a secret."""

import base64
import re
from urllib.parse import quote, unquote, urlsplit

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
    return _remove(text, [*re.split(r"[/:@?&=,#]", rest), *_basic_tokens(url)], shortest=4)


def scrub_prose(text: str, url: str) -> str:
    """Like `scrub`, for text that people read. It spares the host, and the path's words where they stand alone."""
    parts = urlsplit(url)
    values = [pair.partition("=")[2] for pair in parts.query.split("&")]
    text = _remove(text.replace(url, origin(url)), [parts.password or "", *_basic_tokens(url)], shortest=4)
    return _remove(text, [parts.path, parts.query, *values], shortest=8)


def _basic_tokens(url: str) -> list[str]:
    """The URL's login as it is sent in a header, which a server may quote back."""
    login, at, _ = url.partition("://")[2].partition("/")[0].rpartition("@")
    return [base64.b64encode(unquote(login).encode(code, "replace")).decode() for code in ("latin-1", "utf-8") if at]


def _remove(text: str, parts: list[str], shortest: int) -> str:
    forms = {form for part in parts for form in (part, unquote(part), quote(part, errors="replace"))}
    for form in sorted((form for form in forms if len(form) >= shortest), key=len, reverse=True):
        text = text.replace(form, "…")
    return text
