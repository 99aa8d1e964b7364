"""Strict readers for settings in the environment. A blank variable counts as unset."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from console.errors import SettingError


def text(name: str, default: str = "") -> str:
    """The variable, or the contents of the file that `NAME_FILE` names."""
    value, path = os.environ.get(name, "").strip(), os.environ.get(f"{name}_FILE", "").strip()
    if value and path:
        raise SettingError(f"Set {name} or {name}_FILE, not both.")
    if path:
        try:
            value = Path(path).read_text(encoding="utf-8-sig").strip()
        except (OSError, UnicodeError) as error:
            raise SettingError(f"{name}_FILE cannot be read: {error}") from None
        if not value:
            raise SettingError(f"{name}_FILE names an empty file: {path}")
    return value or default


def is_set(name: str) -> bool:
    return any(os.environ.get(each, "").strip() for each in (name, f"{name}_FILE"))


def flag(name: str, default: bool = False) -> bool:
    value = text(name, str(default))
    if value.lower() in ("1", "true", "yes", "on"):
        return True
    if value.lower() in ("0", "false", "no", "off"):
        return False
    raise SettingError(f"{name} must be true or false, not {value!r}.")


def integer(name: str, default: int, minimum: int = 1, maximum: int = 1_000_000_000) -> int:
    value = text(name, str(default))
    if not (value.isascii() and value.isdecimal() and len(value) < 19 and minimum <= int(value) <= maximum):
        raise SettingError(f"{name} must be a whole number from {minimum} to {maximum:,}, not {value!r}.")
    return int(value)


def choice(name: str, choices: Sequence[str]) -> str:
    """One of `choices`; the first is the default."""
    value = text(name, choices[0])
    for known in choices:
        if known.lower() == value.lower():
            return known
    raise SettingError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")


def words(name: str, default: str = "") -> list[str]:
    """A list separated by commas or white space."""
    return text(name, default).replace(",", " ").split()


def origin(name: str) -> str:
    """A scheme, a host and perhaps a port, spelt as a browser would send them. Blank if unset."""
    value = text(name).rstrip("/").lower()
    if value and not re.fullmatch(r"https?://([a-z0-9._-]+|\[[0-9a-f:.]+\])(:[0-9]{1,5})?", value):
        raise SettingError(f"{name} must look like https://moorage.example.com, with no path.")
    return value.removesuffix(":443" if value.startswith("https") else ":80")
