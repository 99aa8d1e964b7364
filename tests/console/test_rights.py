"""The use cases check rights themselves, whichever entry point calls them."""

import ast
import importlib
import inspect
from pathlib import Path

import pytest

import console
from console.errors import Forbidden
from console.models.history import AuditEntry, Event
from console.models.operations import Operation
from console.rights import Actor, Grant
from console.volumes import volume_actions

SOURCE = Path(console.__file__).parent
VIEWER = Actor("vi", "api", [Grant("viewer")])
CHECKS = ("console.rights", "console.needs", "console.web.access")
# These take an actor only to name it, are steps of a use case that has checked, or are open to every user.
UNCHECKED = {
    "console.accounts.grants.end_grants",
    "console.accounts.users.change_own_password",
    "console.backups.auditing.record_backup",
    "console.backups.restoring.mark_restored",
    "console.history.audit.acting",
    "console.history.audit.record",
    "console.history.audit_access.log_was_read",
    "console.maintenance.actions.record_consent",
    "console.maintenance.retiring.retire",
    "console.mirror.schedule.store_edit",
    "console.operations.lifecycle.replayed",
}


def syntax_trees():
    for path in sorted(SOURCE.rglob("*.py")):
        yield ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts), ast.parse(path.read_text())


def use_cases():
    for module, tree in syntax_trees():
        for node in tree.body if module not in CHECKS else ():
            is_public = isinstance(node, ast.FunctionDef) and not node.name.startswith("_")
            if is_public and "actor" in [argument.arg for argument in node.args.args + node.args.kwonlyargs]:
                yield f"{module}.{node.name}", getattr(importlib.import_module(module), node.name)


@pytest.mark.slow
def test_every_use_case_refuses_a_viewer_and_changes_nothing(everything):
    rows, operation = everything.rows, everything.rows["operations"]
    node = rows["clusters"].nodes.filter(agent_state="active").earliest("pk")
    Operation.objects.update(batch="b")
    by_name = {kind.removesuffix("s"): row for kind, row in rows.items()} | {
        **{name: {} for name in ("values", "settings", "setup", "spec", "patch")},
        **dict.fromkeys(["size", "hours", "count", "minimum", "version", "length", "minutes", "duration"], 1),
        **dict.fromkeys(["name", "text", "reason", "password", "confirmation", "path", "backup", "url"], "x"),
        "accepted": [],
        "holder": "sre",
        "wanted": [],
        "grants": [rows["grants"]],
        "apps": [rows["apps"]],
        "actor": VIEWER,
        "role": "viewer",
        "paused": True,
        "release": False,
        "offset": 0,
        "batch": "b",
        "action": "drain",
        "node": node,
        "nodes": [node],
        "subject": node,
        "member": rows["rollouts"].members.first(),
        "source": rows["clusters"],
        "type_": rows["resource-types"],
        "volume": operation.volume,
        "target": operation.target,
        "confirm": str(operation.volume),
        "draft": operation,
        "obstacle": lambda: "",
        "key": "",
        "operation": operation,
    }
    written = (Event.objects.count(), AuditEntry.objects.count())
    let_through, found = [], dict(use_cases())
    for name in found.keys() - UNCHECKED:
        parameters = inspect.signature(found[name]).parameters.values()
        needed = {one.name for one in parameters if one.default is one.empty and one.kind != one.VAR_KEYWORD}
        try:
            values = by_name | ({"action": "stop"} if ".server_actions." in name else {})
            found[name](**{parameter: values[parameter] for parameter in needed | {"actor"}})
        except Forbidden:
            continue
        let_through.append(name)
    assert let_through == []
    assert found.keys() > UNCHECKED
    assert (Event.objects.count(), AuditEntry.objects.count()) == written


@pytest.mark.slow
def test_every_actor_that_the_console_makes_is_given_its_grants():
    made = [
        (module, len(node.args) + len(node.keywords))
        for module, tree in syntax_trees()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == "Actor"
    ]
    assert made
    assert [module for module, arguments in made if arguments < 3] == []


def test_an_actor_made_with_no_grants_is_unrestricted(site):
    assert volume_actions.attach(Actor("script", "command"), site["free"], site["b"]).state == "queued"
