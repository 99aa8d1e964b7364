"""Writes a report as Markdown, for a ticket, a chat or a postmortem. Text from outside stays text in it."""

import re
from collections.abc import Iterator
from itertools import groupby

from console.reports.period.layout import Block, Item, Layout, Line, Span
from providers.text import for_terminal

# What CommonMark, GitHub or a chat would act on: markup, mentions, references, emoji, formulas and bare addresses.
_ACTIVE = re.compile(r"[\\`*\[\]<>|~&#@$]|(?<![^\W_])_|_(?![^\W_])|://|www\.|:[a-z+-][\w+-]*:|![0-9]", re.IGNORECASE)
_PUNCTUATED = re.compile(r"([(“]*)(.*?)([.,:;)”]*)")
_OPENS_A_BLOCK = re.compile(r"^([0-9]+(?=[.)](?: |$))|(?=[-+=:]))")


def as_markdown(layout: Layout, site: str = "") -> str:
    """`site` is the console's address. Without it there are no links."""
    parts = [f"# Report, {layout.title}", _paragraph(layout.lead), *_limits(layout.limits)]
    for section in layout.sections:
        parts += [f"## {section.title}", _paragraph(section.lead), *_limits(section.limits)]
        parts += [part for block in section.blocks for part in _block(block, site)]
    return "\n\n".join(parts) + "\n"


def _limits(texts: list[str]) -> list[str]:
    return [f"> {_paragraph(text)}" for text in texts]


def _block(block: Block, site: str) -> Iterator[str]:
    if block.title:
        yield f"### {block.title}"
    if block.items:
        yield "\n".join(line for item in block.items for line in _item(item, site))
    if block.rows:
        cells = [[_line(cell, site).replace("|", r"\|") for cell in row] for row in block.rows]
        yield "\n".join(f"| {' | '.join(row)} |" for row in (block.columns, ["---"] * len(block.columns), *cells))
    if block.more:
        yield _paragraph(block.more)


def _item(item: Item, site: str) -> Iterator[str]:
    head = " ".join(filter(None, [item.label, item.state and f"**{item.state}**"]))
    yield f"- {head} {_line(item.line, site)}"
    yield from (f"  - {_paragraph(detail)}" for detail in item.details if detail.strip())
    yield from (f"  {line}" for effect in item.inside for line in _item(effect, site))
    if item.more:
        yield f"  - {_paragraph(item.more)}"


def _line(line: Line, site: str) -> str:
    parts = []
    # Plain neighbours are escaped as one, since a word may run across them.
    for url, spans in groupby(line, lambda span: span.url if site and span.text.strip() else ""):
        text = _text("".join(span.text for span in spans))
        parts.append(f"[{text}]({site}{url})" if url else text)
    return "".join(parts).strip()


def _paragraph(text: str) -> str:
    return _OPENS_A_BLOCK.sub(r"\1\\", _line([Span(text)], ""))


def _text(text: str) -> str:
    """One line, with each word that could act in a code span. A backslash would stop neither a mention nor a link."""
    return " ".join(_word(for_terminal(word)) for word in re.split(r"\s+", text))


def _word(word: str) -> str:
    found = _PUNCTUATED.fullmatch(word)
    if not (found and _ACTIVE.search(word)):
        return word
    before, core, after = found.groups()
    fence = "`" * (max(map(len, re.findall("`+", core)), default=0) + 1)
    padding = " " * ("`" in core)
    return f"{before}{fence}{padding}{core}{padding}{fence}{after}"
