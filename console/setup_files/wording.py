"""Puts a plan into lines of text. It is given stored values only, with each secret wrapped."""

import json
from collections.abc import Iterator
from typing import Any

from console.setup_files.matching import Change
from console.setup_files.subjects import Secret

_SHOWN_ITEMS = 20
_LONGEST_VALUE = 200


def plan_lines(changes: list[Change]) -> Iterator[str]:
    for change in changes:
        yield f"{'~' if change.stored else '+'} {change.subject}"
        for name, (before, after) in change.fields.items():
            yield from _field(name, before, after, is_new=not change.stored)
        for effect in change.effects:
            yield f"    {'!' if effect.harmful else '*'} {effect.summary}"
            yield from (f"        {item}" for item in effect.items[:_SHOWN_ITEMS])
            if more := len(effect.items[_SHOWN_ITEMS:]):
                yield f"        and {more:,} more"


def _field(name: str, before: Any, after: Any, is_new: bool) -> Iterator[str]:
    # A certificate is no secret, but a private key may have been pasted beside it.
    if isinstance(before, Secret) or isinstance(after, Secret) or name.endswith("certificate"):
        yield f"    {name}: ({'changed' if before and after else 'set' if after else 'erased'}, not shown)"
    elif "\n" in f"{before}{after}":
        old, new = ([line for line in (text or "").splitlines() if line.strip()] for text in (before, after))
        gone, come = sorted(set(old) - set(new)), sorted(set(new) - set(old))
        yield f"    {name}:" + ("" if gone or come else " (the same lines, in another order or spacing)")
        for sign, lines in (("-", gone), ("+", come)):
            yield from (f"      {sign} {_shown(line)}" for line in lines[:_SHOWN_ITEMS])
            if more := len(lines[_SHOWN_ITEMS:]):
                yield f"      {sign} and {more:,} more"
    else:
        yield f"    {name}: {'' if is_new else f'{_shown(before)} -> '}{_shown(after)}"


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value))}]"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = value if isinstance(value, str) and value else json.dumps(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
