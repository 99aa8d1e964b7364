"""Reads YAML into texts, lists and mappings, with the line of each.

No value is given a type here: YAML would make False of the name `no`, and 8 of the password `010`. The field that
takes a text knows what it should be.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from providers.formats.setup_file.places import MAX_MISTAKES, Mistake, around, inside

MAX_DEPTH = 10
MAX_VALUES = 50_000

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULLS = ("", "~", "null", "Null", "NULL")
_HARMLESS_TAGS = (None, "!", *(f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "map", "seq")))
_SECRET_KEY = re.compile(r"(password|secret|api_key|token|login)\Z")
_TOO_DEEP = f"The file is nested more than {MAX_DEPTH} deep."
_QUOTE = "If this is a text, put it in quotes."


@dataclass
class Document:
    data: Any = field(default=None, repr=False)
    lines: dict[str, int] = field(default_factory=dict)
    mistakes: list[Mistake] = field(default_factory=list)

    def line_of(self, place: str) -> int:
        """Its own line or, for what the file leaves out, that of the nearest thing around it."""
        while place and place not in self.lines:
            place = around(place)
        return self.lines.get(place, 1)

    def refuse(self, place: str, message: str, line: int | None = None) -> None:
        if len(self.mistakes) < MAX_MISTAKES:
            self.mistakes.append(Mistake(place, message, line or self.line_of(place)))


@dataclass
class _Node:
    """An alias shares its anchor's node, so `size` and `depth` say what writing it out would take."""

    line: int
    value: "str | list[_Node] | dict[str, _Node] | None"
    size: int = 1
    depth: int = 0


class _Unreadable(Exception):
    def __init__(self, place: str, message: str, line: int) -> None:
        self.mistake = Mistake(place, message, line)


def parse(text: str) -> Document:
    """The file's one document. After a mistake that leaves the rest in doubt, its `data` is None."""
    document = Document()
    # Web pages indent with no-break spaces, which YAML would take for part of a key.
    text = re.sub(r"(?m)^[ \xa0-]*(?:[\w.-]+:\xa0)?", lambda start: start[0].replace("\xa0", " "), text)
    try:
        root = _Parser(text, document).read()
    except _Unreadable as error:
        document.mistakes.append(error.mistake)
    except yaml.YAMLError as error:
        document.mistakes.append(_explain(error, text))
    else:
        document.data = _written_out(root, "", document.lines)
    return document


class _Parser:
    def __init__(self, text: str, document: Document) -> None:
        self._events: Iterator[Any] = yaml.parse(text, _LOADER)
        self._lines = re.split("[\n\x85\u2028\u2029]", text)
        self._document = document
        self._anchors: dict[str, _Node] = {}
        self._count = 0

    def read(self) -> _Node:
        root = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and (node := self._node(event, "", 0)).value is not None:
                if root:
                    raise _Unreadable("", "A second YAML document begins here. Join them into one.", node.line)
                root = node
        if root is None:
            raise _Unreadable("", "The file holds no settings.", 1)
        return root

    def _node(self, event: Any, place: str, depth: int) -> _Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise _Unreadable(place, f"A * refers to an anchor, and none above has that name. {_QUOTE}", line)
            node = self._anchors[event.anchor]
            self._spend(node.size, depth + node.depth, line)
            return node
        if event.tag not in _HARMLESS_TAGS:
            raise _Unreadable(place, f"A ! begins a YAML tag, which means nothing here. {_QUOTE}", line)
        before = self._count
        self._spend(1, depth + (not isinstance(event, yaml.ScalarEvent)), line)
        if isinstance(event, yaml.ScalarEvent):
            is_null = not event.style and not event.tag and event.value in _NULLS
            node = _Node(line, None if is_null else event.value)
        else:
            is_list = isinstance(event, yaml.SequenceStartEvent)
            value = self._list(place, depth + 1) if is_list else self._mapping(place, depth + 1, event.flow_style)
            children = value.values() if isinstance(value, dict) else value
            node = _Node(line, value, self._count - before, 1 + max((child.depth for child in children), default=0))
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _spend(self, size: int, depth: int, line: int) -> None:
        self._count += size
        if self._count > MAX_VALUES:
            raise _Unreadable("", f"The file has over {MAX_VALUES:,} values, with its aliases written out.", line)
        if depth > MAX_DEPTH:
            raise _Unreadable("", _TOO_DEEP, line)

    def _list(self, place: str, depth: int) -> list[_Node]:
        items: list[_Node] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.append(self._node(event, inside(place, len(items)), depth))
        return items

    def _mapping(self, place: str, depth: int, in_braces: bool) -> dict[str, _Node]:
        own: dict[str, _Node] = {}
        merged: dict[str, _Node] = {}
        while not isinstance(key := next(self._events), yaml.MappingEndEvent):
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarEvent):
                raise _Unreadable(place, f"A field's name must be a plain word. {_QUOTE}", line)
            event, is_merge = next(self._events), key.value == "<<" and not key.style
            at = place if is_merge else inside(place, key.value)
            node = self._node(event, at, depth)
            if in_braces and node.value is None and not self._after(key).lstrip().startswith(":"):
                # It is the rest of the value before it, and so may be part of a secret.
                advice = "Quote a value that holds a comma, and put a space after each colon."
                self._document.refuse(place, f"Something in these braces is no `field: value`. {advice}", line)
            elif is_merge:
                merged = self._to_merge(node, place, line) | merged
            elif key.value in own:
                self._document.refuse(at, f"This is given twice: on line {own[key.value].line} too.", line)
            else:
                own[key.value] = _Node(line, node.value, node.size, node.depth)
                if _SECRET_KEY.search(key.value) and self._is_cut_short(event):
                    self._document.refuse(at, "A # begins a comment, and cuts this short. Put it in quotes.", line)
        return merged | own

    def _to_merge(self, node: _Node, place: str, line: int) -> dict[str, _Node]:
        found: dict[str, _Node] = {}
        for each in node.value if isinstance(node.value, list) else [node]:
            if isinstance(each.value, dict):
                found = each.value | found
            else:
                self._document.refuse(place, "<< takes a mapping, or a list of mappings.", line)
        return found

    def _is_cut_short(self, event: Any) -> bool:
        is_plain = isinstance(event, yaml.ScalarEvent) and not event.style
        return is_plain and bool(re.match(r"[ \t]+#\S", self._after(event)))

    def _after(self, event: Any) -> str:
        """The next few characters on its line."""
        end = event.end_mark
        return self._lines[end.line][end.column : end.column + 80] if end.line < len(self._lines) else ""


def _written_out(node: _Node, place: str, lines: dict[str, int]) -> Any:
    lines.setdefault(place, node.line)
    if isinstance(node.value, dict):
        return {key: _written_out(inner, inside(place, key), lines) for key, inner in node.value.items()}
    if isinstance(node.value, list):
        return [_written_out(inner, inside(place, index), lines) for index, inner in enumerate(node.value)]
    return node.value


def _explain(error: yaml.YAMLError, text: str) -> Mistake:
    """In our own words, since the parser's quote the text, which may be a secret."""
    if isinstance(error, yaml.reader.ReaderError):
        found = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, found.start() if found else 0) + 1
        return Mistake("", "This line holds a control character.", line)
    mark, opening = getattr(error, "problem_mark", None), getattr(error, "context_mark", None)
    lines = text.removesuffix("\n").split("\n")
    line = min(mark.line + 1 if mark else 1, len(lines))
    if "nesting" in str(getattr(error, "problem", "")):  # libyaml looks ahead, and may meet its own limit first
        return Mistake("", _TOO_DEEP, line)
    if re.match(r"[ -]*\t", lines[line - 1]):
        return Mistake("", "This line is indented with a tab. YAML takes only spaces.", line)
    if mark and lines[line - 1][max(mark.column - 1, 0) :].startswith("${"):
        return Mistake("", 'Between braces or brackets, put quotes around a variable: "${NAME}".', line)
    since = f", in what begins on line {opening.line + 1}" if opening and opening.line + 1 < line else ""
    advice = "Check the indentation, quotes and brackets, and quote a value that holds any of : # * & ! % @ { ["
    return Mistake("", f"This is not valid YAML{since}. {advice}", line)
