"""Who had access in a period. The audit log never expires, so it also tells of users who have been removed."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from django.db.models import Count, Max

from console.history.namesakes import REMOVAL, Namesakes
from console.models.history import ACCESS_ACTIONS, FAILED_SIGN_IN, SIGN_IN, AuditEntry
from console.models.tokens import Token
from console.models.users import ROLES, User
from console.reports.period.deeds import ABOUT_ACCESS, of_entry
from console.reports.period.scope import ReportScope
from console.reports.period.shapes import MOST_ITEMS, ReportAccess, ReportHolder, ReportRight

MOST_ENTRIES = 100_000
_ON_USERS = ("add user", "change role", "enable user", "disable user", REMOVAL)
_ON_RIGHTS = ("add grant", "remove grant", "create token", "revoke token", "remove cluster")
# Entries of earlier releases have these in words alone.
_ROLE = re.compile(rf"\b({'|'.join(ROLES)})\b")
_TOKEN = re.compile(r"For (.+), with the scope (\w+)\.")
_GRANT = re.compile(r"(.+? on the \w+ \S+) for (.+)")


@dataclass
class _Holder:
    name: str
    type: Literal["user", "group", "cluster"]
    pk: int | None = None
    removed_at: datetime | None = None
    rights: list[ReportRight] = field(default_factory=list)
    tokens: list[ReportRight] = field(default_factory=list)


class _Holders:
    """Finds who had a name at a time, since a removed user's may have gone to another."""

    def __init__(self, users: Iterable[_Holder]) -> None:
        self.by_name: dict[str, list[_Holder]] = defaultdict(list)
        for user in sorted(users, key=lambda user: user.pk or 0):
            self.by_name[user.name].append(user)

    def named(self, name: str, at: datetime) -> _Holder:
        for holder in self.by_name[name]:
            if holder.removed_at is None or at <= holder.removed_at:
                return holder
        if name.startswith("the group "):
            holder = _Holder(name.removeprefix("the group "), "group")
        elif name.startswith("the cluster "):
            holder = _Holder(name.removeprefix("the cluster "), "cluster")
        else:
            holder = _Holder(name, "user")
        self.by_name[name].append(holder)
        return holder


def access_in_period(scope: ReportScope, namesakes: Namesakes) -> ReportAccess:
    if max(scope.start, scope.first_day) >= scope.end:
        return ReportAccess([], [])
    log = AuditEntry.objects.filter(action__in=(*_ON_USERS, *_ON_RIGHTS)).order_by("-pk")
    history: dict[str, dict[int | None, list[AuditEntry]]] = defaultdict(lambda: defaultdict(list))
    for entry in scope.first(list(log[: MOST_ENTRIES + 1]), "access", "the {} newest changes", MOST_ENTRIES)[::-1]:
        history[entry.kind][entry.object_id].append(entry)

    users: dict[int | None, User] = {user.pk: user for user in User.objects.all()}
    holders = _Holders(_user(pk, users.get(pk), history[User.KIND][pk]) for pk in users.keys() | history[User.KIND])
    _add_grants(holders, history["grants"].values())
    _add_tokens(holders, history)

    own = AuditEntry.objects.filter(ABOUT_ACCESS, at__gte=scope.start, at__lt=scope.end).order_by("-pk")
    counts = own.filter(action=SIGN_IN).order_by().values_list("object_id").annotate(Count("pk"), Max("at"))
    sign_ins = {pk: (count, last) for pk, count, last in counts}
    found = []
    for holder in (holder for same in holders.by_name.values() for holder in same):
        rights, tokens = _in_period(holder.rights, scope), _in_period(holder.tokens, scope)
        # A disabled user's grants and tokens do nothing.
        if any(right.what in ROLES for right in rights) if holder.pk else rights or tokens:
            name = namesakes.label(holder.name, holder.removed_at) if holder.removed_at else holder.name
            found.append(ReportHolder(name, holder.type, rights, tokens, *sign_ins.get(holder.pk or 0, (0, None))))
    found.sort(key=_most_powerful_first)

    changes = list(own.exclude(action__in=ACCESS_ACTIONS)[: MOST_ITEMS + 1])
    newest = scope.first(changes, "access", "the {} newest changes of access")
    # Limited apart, so that a flood of them pushes out no change.
    failures = list(own.filter(action=FAILED_SIGN_IN)[: MOST_ITEMS + 1])
    newest += scope.first(failures, "access", "the {} newest entries of failed sign-ins")
    newest.sort(key=lambda entry: entry.pk, reverse=True)
    return ReportAccess(
        scope.first(found, "access", "the {} users with the most rights"),
        [of_entry(entry, namesakes) for entry in reversed(newest)],
    )


def _most_powerful_first(holder: ReportHolder) -> tuple[int, int, str]:
    highest = max((ROLES.index(right.what) for right in holder.rights if right.what in ROLES), default=-1)
    return -highest, -any(right.what not in ROLES for right in holder.rights), holder.name.lower()


def _user(pk: int | None, user: User | None, entries: Sequence[AuditEntry]) -> _Holder:
    """Undoes a user's entries, newest first, which gives each role that they had while they were enabled."""
    holder = _Holder(user.username if user else entries[-1].name, "user", pk)
    told = [each for each in entries if each.action in ("add user", "change role")]
    switches = [each.action for each in entries if each.action in ("enable user", "disable user")]
    role = user.role if user else _roles(told[-1])[-1] if told else ROLES[0]
    is_active = user.is_active if user else switches[-1:] != ["disable user"]
    until, exists = None, user is not None
    for entry in reversed(entries):
        if exists and is_active:
            holder.rights.append(ReportRight(role, entry.at, until))
        until, exists = entry.at, entry.action != "add user"
        holder.removed_at = entry.at if entry.action == REMOVAL else holder.removed_at
        role = _roles(entry)[0] if entry.action == "change role" else role
        is_active = {"enable user": False, "disable user": True}.get(entry.action, is_active)
    if exists and is_active:
        holder.rights.append(ReportRight(role, None, until))
    holder.rights.reverse()
    return holder


def _roles(entry: AuditEntry) -> list[str]:
    return _ROLE.findall(entry.detail) or [ROLES[0]]


def _add_grants(holders: _Holders, histories: Iterable[Sequence[AuditEntry]]) -> None:
    for entries in histories:
        times = {entry.action: entry.at for entry in entries}
        if found := _GRANT.fullmatch(entries[0].name):
            right = ReportRight(found[1], times.get("add grant"), times.get("remove grant"))
            holders.named(found[2], entries[0].at).rights.append(right)


def _add_tokens(holders: _Holders, history: dict[str, dict[int | None, list[AuditEntry]]]) -> None:
    stored = list(Token.objects.select_related("user", "cluster").order_by("pk"))
    for token in stored:
        until = min(filter(None, [token.revoked_at, token.expires_at]), default=None)
        right = ReportRight(f"{token} ({token.scope_name})", token.created_at, until)
        holders.named(token.owner, token.created_at).tokens.append(right)
    # A token is deleted with its user or its cluster.
    removals = sorted(entries[-1].at for entries in history["clusters"].values())
    for pk in sorted(filter(None, history[Token.KIND].keys() - {token.pk for token in stored})):
        made, *revoked = history[Token.KIND][pk]
        if found := _TOKEN.match(made.detail):
            holder = holders.named(found[1], made.at)
            deleted_by = holder.removed_at or (removals[-1] if removals else None)
            expiry = (made.changes.get("expires_at") or [None])[-1]
            ends = [revoked[0].at if revoked else deleted_by, expiry and datetime.fromisoformat(expiry)]
            until = min(filter(None, ends), default=None)
            holder.tokens.append(ReportRight(f"{made.name} ({found[2]}, deleted since)", made.at, until))


def _in_period(rights: Iterable[ReportRight], scope: ReportScope) -> list[ReportRight]:
    start, end = scope.start, scope.end
    clipped = ((each.what, max(each.since or start, start), min(each.until or end, end)) for each in rights)
    return [
        ReportRight(what, since if since > start else None, until if until < end else None)
        for what, since, until in clipped
        if since < until
    ]
