"""Reads amounts such as 500m, 1536Mi and 129e6."""

import functools
import math
import re
from fractions import Fraction

_SUFFIXES = {
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)},
    **{f"{letter}i": Fraction(1024**power) for power, letter in enumerate("KMGTPE", 1)},
}
_QUANTITY = re.compile(r"\+?([0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})(?:[eE]([+-]?[0-9]{1,2})|([a-zA-Z]{0,2}))")
_MOST = 2**63 - 1


@functools.lru_cache(maxsize=4096)
def amount(text: str, scale: int = 1) -> int:
    """A quantity times `scale`, rounded up as the scheduler does. It is 0 for text that is no amount of a resource."""
    found = _QUANTITY.fullmatch(text)
    if not found:
        return 0
    number, exponent, suffix = found.groups()
    factor = Fraction(10) ** int(exponent) if exponent else _SUFFIXES.get(suffix, 0)
    return min(math.ceil(Fraction(number) * factor * scale), _MOST)
