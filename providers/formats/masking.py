"""Hides secrets in values that people chose freely, such as a cloud's metadata or a record's fields.

It goes by names and shapes, so a plain word under a harmless name passes.
"""

import re
from typing import Any

from providers.formats.traefik.masking import MASK, mask_label

_SECRET_WORDS = (
    r"passw|pass(?![a-z])|passphrase|passcode|pwd|(?<![a-z])(?:pw|pin|psk|sig|salt|dsn|auth)(?![a-z])|secret|token|"
    r"credential|authoriz|bearer|cookie|signature|private|webhook|user.?data|script(?!ion)|keys?(?![a-z])"
)
_SECRET_NAME = re.compile(_SECRET_WORDS, re.IGNORECASE)
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")
_URL_LOGIN = re.compile(r"(?<=://)[^\s/@:]*:[^\s/]*(?=@)|(?:(?<=http://)|(?<=https://))[^\s/@]+(?=@)")
_API_TOKEN = re.compile(r"(?<=moor_[0-9a-f]{6})[0-9a-f]{42}")
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY.*", re.DOTALL)
# What follows a name, as in `db_password=...`, `?token=...` or `"secret": "..."`, to the end.
_ASSIGNMENT = re.compile(
    rf"((?:{_SECRET_WORDS})[\w.-]{{0,40}}[\"']?\s{{0,5}}[=:]\s{{0,5}}).+", re.IGNORECASE | re.DOTALL
)
_LONG_WORD = re.compile(r"[A-Za-z0-9+]{20,}")
_LONGEST_NAME = 500


def mask_text(text: str) -> str:
    """Hide only what is a secret beyond doubt: a URL's login, a password hash, a private key or an API token."""
    for pattern in (_URL_LOGIN, _API_TOKEN, _PRIVATE_KEY):
        text = pattern.sub(MASK, text)
    return mask_label("", text)


def mask_named(name: str, value: Any) -> Any:
    """Hide whatever may be a secret, going by its name or its shape, at any depth of a JSON value."""
    name = name[:_LONGEST_NAME]
    if value in (None, "") or isinstance(value, bool):
        return value
    if _SECRET_NAME.search(name) or _SECRET_NAME.search(_CAMEL_CASE.sub("_", name)):
        return MASK
    if isinstance(value, dict):
        return {mask_text(key): mask_named(key, each) for key, each in value.items()}
    if isinstance(value, list):
        return [mask_named(name, each) for each in value]
    if not isinstance(value, str):
        return value
    text = _ASSIGNMENT.sub(rf"\1{MASK}", mask_text(mask_label(name, value)))
    return _LONG_WORD.sub(lambda found: MASK if _looks_random(found[0]) else found[0], text)


def _looks_random(word: str) -> bool:
    return any(map(str.isdigit, word)) and any(map(str.isalpha, word))
