"""Applies a set-up: all of it, or nothing.

The use cases decide what is right, and what a value becomes once it is stored. So a set-up is checked by applying it
in a transaction that is rolled back, which leaves no row, event or job. What it would do to routes, nodes and balancers
is worked out next, with no lock held. Only then is it applied for good, to the console as it is by then.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from django.db import transaction

from console.history import audit
from console.models.restores import RestoreHold
from console.models.users import Role
from console.rights import Actor, require
from console.setup_files.accounts import match_groups, match_users
from console.setup_files.channels import load_services, match_channels
from console.setup_files.checking import TooMuch
from console.setup_files.matching import Change, Run
from console.setup_files.passwords import Passwords
from console.setup_files.previewing import add_effects
from console.setup_files.sources import match_clouds, match_clusters
from providers.formats.setup_file.places import Mistake

SECTIONS = ("clouds", "clusters", "users", "groups", "channels")
API_RESOURCES = ("clouds", "clusters", "balancers", "users", "grants", "channels")


@dataclass
class Outcome:
    mistakes: list[Mistake] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    """Those that were made, or with `check` would be. None are, if there is a mistake."""
    notes: list[str] = field(default_factory=list)


def apply_setup(
    setup: Mapping[str, Any],
    actor: Actor,
    *,
    check: bool = False,
    offline: bool = False,
    reason: str = "",
    agree: Callable[[list[Change]], None] | None = None,
) -> Outcome:
    """Make the console match a set-up, whose variables and files have been resolved already.

    With `check` it changes nothing, and with `offline` it asks neither Mesos nor a cloud. `agree` is shown the plan
    before anything is changed, and may raise.
    """
    require(actor, Role.ADMIN)
    passwords = Passwords(setup.get("users"))
    if setup.get("channels"):
        load_services()
    with audit.acting(actor):
        run = _run(setup, actor, passwords)
        transaction.set_rollback(True)
    if mistakes := run.mistakes or ([] if offline else add_effects(run.changes)):
        return Outcome(mistakes)
    if run.changes and not check:
        if agree:
            agree(run.changes)
        effects = {change.place: change.effects for change in run.changes}
        passwords.hash_new()
        with audit.acting(actor):
            run = _run(setup, actor, passwords)
            if run.mistakes:  # somebody has changed the console meanwhile
                transaction.set_rollback(True)
                return Outcome(run.mistakes)
            if run.changes:
                audit.record(actor, "apply set-up", detail=f"{tally(run.changes)}. {reason}".strip())
        for change in run.changes:
            change.effects = effects.get(change.place, [])
    if run.changes and RestoreHold.objects.exists():
        run.notes.append("This console was restored, and is on hold. No balancer or channel acts until it is released.")
    return Outcome([], run.changes, run.notes)


def tally(changes: list[Change]) -> str:
    """Such as "3 added, 1 changed"."""
    counts = Counter("changed" if change.stored else "added" for change in changes)
    return ", ".join(f"{count:,} {verb}" for verb, count in sorted(counts.items()))


def _run(setup: Mapping[str, Any], actor: Actor, passwords: Passwords) -> Run:
    """Each section comes after those that it refers to, whatever their order in the set-up."""
    run = Run(actor)
    with suppress(TooMuch):
        sections = run.known("", dict(setup), SECTIONS)
        match_clouds(run, sections.get("clouds"))
        match_clusters(run, sections.get("clusters"))
        match_users(run, sections.get("users"), passwords)
        match_groups(run, sections.get("groups"))
        match_channels(run, sections.get("channels"))
    return run
