"""Every action that the code records, and every change to every kind, reads as a sentence."""

import ast
import gzip
import itertools
import json
import re
import sqlite3
from pathlib import Path

import pytest
from django.db import models

from console.history.namesakes import REMOVAL
from console.history.subjects import tracked_models
from console.models.history import ACCESS_ACTIONS, SIGN_IN, AuditEntry, Event
from console.models.operations import Operation
from console.operations.registry import all_procedures
from console.reports.action_sentences import DEEDS, REQUESTS, tell_action
from console.reports.event_sentences import bookkeeping_of, tell_event
from console.reports.event_wording import WORDING
from console.vocabulary import VOCABULARIES
from tests.releases import HERE

CONSOLE = Path(__file__).parents[3] / "console"
# A note shows as the action of writing it.
KINDS = sorted(tracked_models().keys() - {"notes"})
# What the parts of an action can be, where the code works them out.
COMPUTED = {
    "namesakes.REMOVAL": [REMOVAL],
    "SIGN_IN": [SIGN_IN],
    "noun": ["cluster", "cloud"],
    "stored._meta.model_name": ["cluster", "cloud"],
    "verb": [Operation(kind=kind).verb(words) for kind in all_procedures() for words in VOCABULARIES.values()],
}


def calls(tree, name):
    return [each for each in ast.walk(tree) if isinstance(each, ast.Call) and ast.unparse(each.func).endswith(name)]


def texts(node, function, module):
    """All that an expression can be. A parameter is whatever its own module passes for it."""
    parameters = [each.arg for each in function.args.args if each.arg != "self"]
    match node:
        case ast.Constant():
            return [node.value]
        case ast.IfExp():
            return texts(node.body, function, module) + texts(node.orelse, function, module)
        case ast.JoinedStr():
            return list(map("".join, itertools.product(*(texts(each, function, module) for each in node.values))))
        case ast.FormattedValue():
            return texts(node.value, function, module)
        case ast.Name() if node.id in parameters:
            return [call.args[parameters.index(node.id)].value for call in calls(module, function.name)]
    return COMPUTED[ast.unparse(node)]


def test_every_action_in_the_code_has_a_sentence():
    actions = set(ACCESS_ACTIONS)
    for source in (path.read_text() for path in CONSOLE.rglob("*.py")):
        # Its callers are in other modules, and pass one of `ACCESS_ACTIONS`.
        source = source.partition("def log_was_read")[0]
        module = ast.parse(source if "audit.record(" in source else "")
        for function in (each for each in ast.walk(module) if isinstance(each, ast.FunctionDef)):
            for call in calls(function, "audit.record"):
                actions.update(texts(call.args[1], function, module))
    assert len(actions) > 80
    assert actions - {*DEEDS, *REQUESTS} == set()


def action(what, kind="", name="", detail="", **options):
    entry = AuditEntry(actor="root", via="page", action=what, kind=kind, name=name, detail=detail)
    deed = tell_action(entry, "root", **options)
    return " | ".join(filter(None, [str(deed.sentence), deed.detail]))


@pytest.mark.parametrize(
    ("entry", "told"),
    [
        (("create token", "tokens", "t"), "root created the token t"),
        (("add user", "users", "{who}", "As viewer."), "root added the user {who} | As viewer."),
        (("snooze finding", "findings", "App down: web"), "root snoozed the finding “App down: web”"),
        (("pause rollout", "rollouts", "Rollout 3"), "root paused rollout 3"),
        (("remove note",), "root removed a note from an object that is gone"),
        (("restore", "", "", "From a backup."), "root restored the console from a backup | From a backup."),
        (
            ("restore", "snapshots", "s", "Operation 1: Restore s to v (1 GB)"),
            "root asked to restore the snapshot s to v (1 GB)",
        ),
        (
            ("move", "volumes", "data", "Operation 5: Move data from a.example to b. Disk full. Again"),
            "root asked to move the volume data from a.example to b | Disk full. Again",
        ),
        (("drain", "nodes", "n1", "Operation 5: Drain n1"), "root asked to drain the node n1"),
        (("mark gone", "nodes", "n1", "Operation 5: Mark n1 gone. Dead"), "root asked to mark the node n1 gone | Dead"),
        (
            ("create", "operations", "Create v (1 GB)", "Operation 2: Create v (1 GB). For db"),
            "root asked to create the volume v (1 GB) | For db",
        ),
        (("kill", "apps", "web", "Operation 2: Kill web.1"), "root asked to kill a task of the app web | Kill web.1"),
        (("reboot", "servers", "s", "Operation 2: Hard reboot s"), "root asked to reboot the server s | Hard reboot s"),
        (("polish", "nodes", "n1"), "root did “polish” to the node n1"),
    ],
)
def test_an_action_says_who_did_what_to_which(entry, told):
    assert action(*entry) == told


def event(kind, changes, name="x", **options):
    type_, changes = (changes, {}) if isinstance(changes, str) else ("MODIFIED", changes)
    told = tell_event(Event(type=type_, kind=kind, name=name, changes=changes), {"id-1": "db-01"}, **options)
    return " | ".join(filter(None, [str(told.sentence), *map(str, told.facts), told.detail]))


@pytest.mark.parametrize(
    ("kind", "changes", "told"),
    [
        ("findings", "ADDED", "The finding “x” opened"),
        ("findings", {"state": ["open", "closed"], "gone_at": [None, "now"], "harm": [3, 0]}, "The finding “x” closed"),
        ("findings", {"cause_id": [None, 4], "harm": [3, 0]}, "The finding “x” was put down to another finding"),
        (
            "nodes",
            {"ready": ["true", "false"], "ready_since": ["a", "b"], "ready_reason": ["", "Mesos cannot reach it."]},
            "The node x stopped being ready | Mesos cannot reach it.",
        ),
        ("servers", {"disk": [40, 80]}, "The disk of the server x changed from 40\xa0GB to 80\xa0GB"),
        ("volumes", {"attached_to": [[{"server_id": "id-1"}], []]}, "The volume x was detached from db-01"),
        ("apps", {"wanted": [3, 1]}, "The app x now wants 1 instance instead of 3"),
        ("apps", {"wanted": [3, 0]}, "The app x now wants 0 instances instead of 3"),
        ("clusters", {"interval": [10, 5]}, "The settings of the cluster x changed | interval: 10 -> 5"),
        ("clouds", {"last_error": ["", "Timed out"]}, "A sync of the cloud x failed | Timed out"),
        ("tasks", {"state": ["TASK_RUNNING", "TASK_FAILED"], "statuses": None}, "The task x failed"),
        ("racks", {"row_name": ["a", "b"]}, "The row name of the rack x changed from a to b"),
    ],
)
def test_an_event_says_what_happened_to_which(kind, changes, told):
    assert event(kind, changes) == told


def test_an_objects_own_history_does_not_repeat_its_name():
    assert event("nodes", {"ready": ["false", "true"]}, own=True) == "This node became ready"
    assert action("write note", "nodes", "n1", own=True) == "root wrote a note on this node"


def is_good(text):
    sentence = text.partition(" | ")[0]
    return sentence[0].isupper() and not re.search(r"[_{}\[\]]|  | $|\b(None|True|False|TASK)\b", sentence)


def samples(field):
    if field.name == "attached_to":
        return [[], [{"server_id": "id-1"}]]
    if field.choices:
        return [value for value, _ in field.choices]
    if isinstance(field, models.BooleanField):
        return [False, True]
    if isinstance(field, models.JSONField):
        return [[], ["a"]]
    return ["", "a"] if isinstance(field, models.CharField | models.TextField) else [None, 2]


@pytest.mark.parametrize("kind", KINDS)
def test_every_change_to_every_kind_has_a_sentence_or_is_bookkeeping(kind):
    wording, fields = WORDING[kind], {each.attname: each for each in tracked_models()[kind]._meta.concrete_fields}
    assert {*wording.phrases, *wording.asides.split(), *wording.bookkeeping.split()} - fields.keys() == set()
    told = [event(kind, "ADDED", "X 1"), event(kind, "DELETED", "X 1")]
    for column in fields.keys() - bookkeeping_of(kind):
        field, phrases = fields[column], wording.phrases.get(column)
        if phrases is None and not wording.has_settings:
            # "The locked of the server changed from no to yes" is no sentence.
            assert not isinstance(field, models.BooleanField | models.ForeignKey | models.JSONField), column
        if phrases and field.choices:
            assert all(value in phrases or True in phrases for value, _ in field.choices), column
        told += [event(kind, {column: list(pair)}, "X 1") for pair in itertools.permutations(samples(field), 2)]
    assert [text for text in told if not is_good(text)] == []


@pytest.mark.parametrize("saved", sorted(HERE.glob("*/moorage.sqlite3.gz")), ids=lambda path: path.parent.name)
def test_what_a_release_stored_reads_as_sentences(saved):
    database = sqlite3.connect(":memory:")
    stored = bytearray(gzip.decompress(saved.read_bytes()))
    stored[18:20] = b"\1\1"  # a database in memory can have no write-ahead log
    database.deserialize(stored)
    actions = database.execute("SELECT action, kind, 'x', detail FROM console_auditentry").fetchall()
    events = database.execute("SELECT kind, type, changes FROM console_event WHERE kind != 'notes'").fetchall()
    database.close()
    assert {what for what, *_ in actions} <= {*DEEDS, *REQUESTS}
    assert min(len(actions), len(events)) > 5
    told = [event(kind, json.loads(changes) if type_ == "MODIFIED" else type_) for kind, type_, changes in events]
    assert [text for text in told + [action(*each).capitalize() for each in actions] if not is_good(text)] == []
