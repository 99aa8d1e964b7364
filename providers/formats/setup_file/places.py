"""Names a place in a set-up, such as `clusters[1].endpoint`, and what is wrong there."""

import re
from dataclasses import dataclass

MAX_MISTAKES = 500


@dataclass(frozen=True)
class Mistake:
    place: str
    """Blank for the set-up as a whole."""
    message: str
    line: int | None = None


def inside(place: str, key: str | int) -> str:
    if isinstance(key, int):
        return f"{place}[{key}]"
    # A slip of the hand can turn a secret into a key, so only what looks like a field's name is shown.
    shown = key if re.fullmatch(r"[\w -]{1,40}", key) else "?"
    return f"{place}.{shown}" if place else shown


def around(place: str) -> str:
    """The place that holds this one."""
    return re.sub(r"(\[\d+\]|\.?[^.\[\]]*)\Z", "", place, count=1)
