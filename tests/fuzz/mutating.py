"""Damages a valid text, or a JSON value, in ways that parsers get wrong."""

import copy
import json

PIECES = [
    *"\0\t\n\r \"'`\\/:;,.=#$%&*+-?@!|~^<>()[]{}_0é٣²ß\u2028\ufeff\x85\U0001f600",
    *(
        "\\u0000",
        "\\ud800",
        "\\x",
        "%00",
        "%zz",
        "${",
        "$(",
        "&a ",
        "*a",
        "<<: ",
        "!!binary ",
        "!!int ",
        "!!set ",
        "? ",
    ),
    *("---\n", "- ", ": ", "://", "[::", "..", "{a:", "(?P<", "(?i)", "{1000}", "xn--", "null", "true", "NaN", "inf"),
    *(
        "-1",
        "65536",
        "1e999",
        "1e-999",
        "0x",
        "9" * 19,
        "9" * 400,
        "9" * 5000,
        "0001-01-01",
        "9999-12-31",
        "2026-02-30",
    ),
]
VALUES = [
    *(None, True, 0, -1, 0.5, 2**31, 2**63, -(2**63) - 1, 10**30, 1e308, "", "0", "-1", "²", "9" * 5000, "a\0b"),
    *("x" * 3000, "0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-14:00", [], [None], [[]], [{}], {}, {"": None}),
]
LONGEST = 200_000


def mutate_text(dice, text):
    for _ in range(dice.choice([1, 1, 2, 3, 6])):
        start = dice.randint(0, len(text))
        if dice.random() < 0.5:  # at the start of a word
            start = next((at for at in range(start, 0, -1) if not text[at - 1].isalnum()), 0)
        end = start + dice.choice([0, 0, 1, 2, 5, 20, len(text)])
        if dice.random() < 0.3:  # to the end of that word
            end = next((at for at in range(start, len(text)) if not text[at].isalnum()), len(text))
        other = dice.randint(0, len(text))
        piece = dice.choice([dice.choice(PIECES)] * 3 + ["", text[other : other + dice.choice([1, 3, 10, 60])]])
        # A long run finds deep recursion, and work that grows faster than the text.
        times = dice.choices([1, 2, 50, 3000, 40_000], [90, 4, 3, 2, 1])[0]
        text = text[:start] + piece * min(times, LONGEST // (len(piece) or 1)) + text[end:]
    return text[:LONGEST]


def mutate_value(dice, value):
    root = [copy.deepcopy(value)]
    for _ in range(dice.choice([1, 1, 2, 4])):
        holder, key = dice.choice(list(_places(root)))
        chance = dice.random()
        if chance < 0.15 and holder is not root:
            del holder[key]
        elif chance < 0.6 and isinstance(holder[key], str):
            holder[key] = mutate_text(dice, holder[key])
        else:
            holder[key] = copy.deepcopy(dice.choice(VALUES))
    return root[0]


def mutate(dice, sample):
    """A text stays a text, and bytes stay bytes. Any other sample is a JSON value, and becomes its bytes."""
    if isinstance(sample, str):
        return mutate_text(dice, sample)
    if isinstance(sample, bytes):
        damaged = bytearray(mutate_text(dice, sample.decode("latin-1")).encode("latin-1", "replace"))
        if damaged and dice.random() < 0.3:
            damaged[dice.randrange(len(damaged))] = dice.randrange(256)
        return bytes(damaged)
    return mutate(dice, intact(sample)) if dice.random() < 0.2 else json.dumps(mutate_value(dice, sample)).encode()


def intact(sample):
    return sample if isinstance(sample, str | bytes) else json.dumps(sample).encode()


def _places(value):
    for key in range(len(value)) if isinstance(value, list) else value:
        yield value, key
        if isinstance(value[key], list | dict):
            yield from _places(value[key])
