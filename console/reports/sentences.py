"""A sentence about one object, in three parts, so that a page can link the object's name."""

from typing import NamedTuple

from console.history.subjects import tracked_models
from console.vocabulary import USUAL_WORDS, Vocabulary

_NAME_LENGTH = 80
_NOUNS = {"channels": "channel", "resources": "record", "resource-types": "record type", "users": "user"}
# Their names are phrases of their own.
_QUOTED = ("findings", "operations", "grants")
# Their names, such as "Rollout 3", say what they are.
_NUMBERED = ("rollouts", "silences")


class Sentence(NamedTuple):
    before: str
    name: str = ""
    after: str = ""

    def __str__(self) -> str:
        return "".join(self)


def noun_of(kind: str) -> str:
    model = tracked_models().get(kind)
    return _NOUNS.get(kind) or (str(model._meta.verbose_name) if model else kind.removesuffix("s") or "object")


def about(
    kind: str, name: str, pattern: str, *, own: bool = False, words: Vocabulary = USUAL_WORDS, **values: str
) -> Sentence:
    """Fill in a pattern, in which `{it}` stands for the object. On its `own` page that is "this node"."""
    before, has_subject, after = pattern.partition("{it}")
    before, after, noun = before.format(**values), after.format(**values), words.say(noun_of(kind))
    name = name if len(name) <= _NAME_LENGTH else name[: _NAME_LENGTH - 1] + "…"
    if not has_subject:
        return Sentence(before)
    article = "the" if before else "The"
    if kind in _NUMBERED and name:
        noun, name = name.split()[0].lower(), name.lower() if before else name
    if own or not name:
        it = f"this {noun}" if own else f"{'an' if noun[0] in 'aeio' else 'a'} {noun} that is gone"
        return Sentence(before + (it if before else it.capitalize()) + after)
    if kind in _QUOTED:
        return Sentence(f"{before}{article} {noun} “", name, f"”{after}")
    return Sentence(before if kind in _NUMBERED else f"{before}{article} {noun} ", name, after)
