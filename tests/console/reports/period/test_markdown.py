"""Text from outside stays text, as a CommonMark parser with GitHub's tables reads the result."""

import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from console.reports.period.layout import Block, Item, Layout, Section, Span
from console.reports.period.markdown import as_markdown

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [
    *"\\`*_[]()<>|~&#@$!:-+=. \n\t1a“",
    "<b>",
    "&amp;",
    "](x)",
    "http://a.test",
    "www.a.test",
    "---",
    ":x:",
    "1. ",
]


def parsed(text):
    line = [Span("a "), Span(text, "/nodes/1/", True), Span(f" in {text}.")]
    items = [Item("", "high", line, [f"{text} a"], [Item("02:40", "", line)], f"{text} a")]
    blocks = [Block("Open", items), Block(columns=["App", "When"], rows=[[line[1:], [Span(text)]]], more=f"{text} a")]
    layout = Layout("today", f"{text} a", [f"{text} a"], [Section("apps", "Apps", "None.", blocks)])
    return PARSER.parse(as_markdown(layout, "https://console.test"))


def structure(tokens):
    flat = [each for token in tokens for each in (token, *(token.children or ()))]
    return [(each.type, each.attrs) for each in flat if each.type not in ("text", "code_inline")]


def words(tokens):
    return [" ".join("".join(each.content for each in token.children).split()) for token in tokens if token.children]


@pytest.mark.slow
@settings(max_examples=600, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join).filter(str.strip))
@example("ask @channel, see [this](http://a.test) | <img src=x>\n# Done")
def test_outside_text_changes_no_structure_and_loses_no_character(text):
    tokens, plain = parsed(text), parsed("WORD")
    assert structure(tokens) == structure(plain)
    assert words(tokens) == [" ".join(each.replace("WORD", text).split()) for each in words(plain)]
    outside_code = " ".join(each.content for token in tokens for each in token.children or () if each.type == "text")
    assert not re.search(r"[@#$]|://|www\.|:x:", outside_code)


def test_ordinary_words_are_left_alone_and_escapes_are_spelled_out():
    layout = Layout("today", "app_down on db-01.prod (at 02:40:10), ask @bo. \x1b[2J", [], [])
    assert as_markdown(layout).splitlines()[2] == r"app_down on db-01.prod (at 02:40:10), ask `@bo`. `\x1b[2J`"
