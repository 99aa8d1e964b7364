"""A state has one colour, wherever it is shown."""

import re
from pathlib import Path

import pytest
from django.apps import apps
from django.template.base import Lexer, TokenType

from console.kinds import all_kinds
from console.models.nodes import Node
from console.tones import TONE_OF, TONES, tone_of, word_of

ROOT = Path(__file__).parents[3]
TEMPLATES = {str(path.relative_to(ROOT)): path.read_text() for path in (ROOT / "templates").rglob("*.html")}
ANY_TONE = "|".join(TONES)
BADGE = re.compile(rf'class="state ({ANY_TONE})">([^<]*)<')


def badge_arguments():
    for name, text in TEMPLATES.items():
        for token in Lexer(text).tokenize():
            if token.token_type == TokenType.BLOCK and token.contents.startswith("state "):
                yield name, token.split_contents()[1:]


def is_listed(word):
    return word_of(word).replace(" ", "_") in TONE_OF


def test_no_word_has_two_tones():
    assert sum(len(words.split()) for words in TONES.values()) == len(TONE_OF)


def test_no_template_picks_a_states_tone():
    assert [(name, given) for name, given in badge_arguments() if len(given) != 1] == []
    by_hand = re.compile(rf'class="(state|source|gauge) ({ANY_TONE}|\{{% if)\b')
    assert [name for name, text in TEMPLATES.items() if by_hand.search(text)] == []


def test_no_code_picks_a_states_tone():
    picks = re.compile(r'(return \(?|else |: |, )"(good|warn|bad)"(?![:)])|(?<!== )"(good|warn|bad)" if ')
    sources = [path for path in (ROOT / "console").rglob("*.py") if path.name != "tones.py"]
    assert [str(path.relative_to(ROOT)) for path in sources if picks.search(path.read_text())] == []


def test_every_state_that_we_name_is_in_the_table():
    literals = [given[0] for _, given in badge_arguments() if re.fullmatch(r'"[^"]*"|.*\|yesno:".*"', given[0])]
    words = [word for literal in literals for word in literal.split('"')[-2].split(",")]
    words += [word for text in TEMPLATES.values() for word in re.findall(r"'([\w ]+)'\|tone", text)]
    fields = [field for model in apps.get_app_config("console").get_models() for field in model._meta.concrete_fields]
    words += [value for field in fields if field.name in ("state", "severity") for value, _ in field.choices or ()]
    assert len(words) > 100
    assert {word for word in words if not is_listed(word)} == set()


def test_each_tone_has_a_mark_of_its_own():
    styles = (ROOT / "console/static/moorage/tones.css").read_text()
    marks = dict(re.findall(r'^\.(\w+) \{.*--mark: "(.)"', styles, re.MULTILINE))
    assert marks.keys() == TONES.keys()
    assert len(set(marks.values())) == len(TONES)


@pytest.mark.slow
@pytest.mark.django_db
def test_pages_the_map_and_django_admin_agree(everything, admin):
    pages = ["/", "/status/", "/capacity/", "/search/?q=data"]
    for name, kind in all_kinds().items():
        if kind.menu and hasattr(row := everything.rows[name], "get_absolute_url"):
            pages += [row.get_absolute_url(), row.get_absolute_url().rstrip("/").rpartition("/")[0] + "/"]
    in_admin = sorted(set(re.findall(r'href="(/admin/console/\w+/)"', admin.get("/admin/").text)))
    texts = {url: admin.get(url).text for url in pages + in_admin}
    shown = {(url, word, tone) for url, text in texts.items() for tone, word in BADGE.findall(text)}
    assert {(url, word) for url, word, tone in shown if tone != tone_of(word) and not word[0].isdigit()} == set()
    for urls in (pages, in_admin):
        seen = {(word, tone) for url, word, tone in shown if url in urls}
        assert {("not ready", "bad"), ("drained", "warn"), ("running", "good"), ("in progress", "busy")} <= seen

    tiles = re.findall(r'id="tile-(\d+)"[^>]* class="(\w+)"[^>]*>([^<]*)<', texts["/"])
    nodes = Node.objects.in_bulk()
    drawn = {(nodes[int(pk)].condition.lower(), tone, mark) for pk, tone, mark in tiles}
    assert {("ready", "good", ""), ("drained", "warn", "–"), ("not ready", "bad", "✕")} <= drawn
    assert all(tone == tone_of(word) for word, tone, _ in drawn)
