"""Label selectors, node affinity and tolerations, in a form that can be stored as JSON."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec

Requirement = tuple[str, str, tuple[str, ...]]
"""A key, an operator and values."""

NODE_NAME = "metadata.name"
"""The key by which a node's term names the node itself, rather than a label."""

_NUMBER = re.compile(r"[+-]?[0-9]{1,18}")


class Expression(msgspec.Struct):
    key: str = ""
    operator: str = ""
    values: tuple[str, ...] | None = None


class Selector(msgspec.Struct, rename="camel"):
    """A label selector, or one term of a node selector, as the API server gives it."""

    match_labels: dict[str, str] | None = None
    match_expressions: tuple[Expression, ...] | None = None
    match_fields: tuple[Expression, ...] | None = None

    def requirements(self) -> tuple[Requirement, ...]:
        expressions = (*(self.match_expressions or ()), *(self.match_fields or ()))
        return *equalities(self.match_labels), *((each.key, each.operator, each.values or ()) for each in expressions)


class NodeSelector(msgspec.Struct, rename="camel"):
    node_selector_terms: tuple[Selector, ...] | None = None

    def terms(self) -> tuple[tuple[Requirement, ...], ...]:
        # Unlike an empty label selector, an empty term matches nothing.
        return tuple(term.requirements() or ((NODE_NAME, "In", ()),) for term in self.node_selector_terms or ())


def equalities(labels: Mapping[str, str] | None) -> tuple[Requirement, ...]:
    return tuple((key, "In", (value,)) for key, value in sorted((labels or {}).items()))


def matches(requirements: Iterable[Sequence[Any]], labels: Mapping[str, str]) -> bool:
    """Whether the labels meet every requirement. One with an unknown operator is never met."""
    return all(_meets(labels.get(key), operator, values) for key, operator, values in requirements)


def fits_node(terms: Sequence[Iterable[Sequence[Any]]], name: str, labels: Mapping[str, str]) -> bool:
    """Whether a node meets any one of the terms. With none, every node does."""
    return not terms or any(matches(term, {**labels, NODE_NAME: name}) for term in terms)


def tolerates(tolerations: Iterable[Sequence[str]], taint: Sequence[str]) -> bool:
    """A toleration is a key, an operator, a value and an effect. A taint is a key, a value and an effect."""
    key, value, effect = taint
    return any(
        own_key in ("", key) and own_effect in ("", effect) and (operator == "Exists" or own_value == value)
        for own_key, operator, own_value, own_effect in tolerations
    )


def _meets(value: str | None, operator: str, values: Sequence[str]) -> bool:
    if operator in ("In", "NotIn"):
        return (value in values) == (operator == "In")
    if operator in ("Exists", "DoesNotExist"):
        return (value is not None) == (operator == "Exists")
    if operator in ("Gt", "Lt") and value and len(values) == 1 and all(map(_NUMBER.fullmatch, (value, values[0]))):
        return int(value) > int(values[0]) if operator == "Gt" else int(value) < int(values[0])
    return False
