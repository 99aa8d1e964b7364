"""The sections `users` and `groups`, each entry with its grants."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rest_framework import serializers

from console.accounts import grants, users
from console.db.validation import Invalid
from console.errors import Refused
from console.models.grants import MAX_GROUP_LENGTH, StoredGrant, all_grants
from console.models.users import HashedPassword, Role, User
from console.rights import Actor
from console.serializers.users import GrantFields, NewUser, UserChange
from console.setup_files.matching import Entry, Run
from console.setup_files.passwords import MAX_PASSWORDS, Passwords
from console.setup_files.subjects import Secret, Subject, Values
from providers.formats.setup_file.places import inside


class _UserEntry(NewUser, UserChange):
    oidc_identity = serializers.CharField(
        max_length=1000, required=False, help_text="The issuer, a space, the subject."
    )

    def get_fields(self) -> dict[str, Any]:
        """A new user needs only what the API needs to add one."""
        fields = super().get_fields()
        for name in fields.keys() - NewUser().fields.keys():
            fields[name].required = False
        return fields


class _GroupEntry(serializers.Serializer[None]):
    name = serializers.CharField(max_length=MAX_GROUP_LENGTH)


def _user_settings(user: User) -> Values:
    found: Values = {"name": user.username, "role": user.role, "active": user.is_active, "time_zone": user.time_zone}
    if user.oidc_identity:
        return found | {"oidc_identity": user.oidc_identity}
    return found | ({"password": Secret(user.password)} if user.password and user.has_usable_password() else {})


def _save_user(user: User | None, values: Values, actor: Actor) -> User:
    identity = values.get("oidc_identity", "")
    if identity and (holder := User.objects.filter(oidc_identity=identity).first()) != user:
        problem = f"This is {holder}'s." if holder else f"{user} exists, and signs in as someone else."
        raise Invalid({"oidc_identity": problem})
    password = values.get("password")
    if user is None:
        with _blaming("password" if password else "name"):
            user = users.add_user(values["name"], values["role"], None if identity else password, actor, identity)
        password = password if identity else None
    if password:
        with _blaming("password"):
            users.set_password(user, password, actor)
    with _blaming("role" if values.get("role", user.role) != user.role else "active"):
        if (values.get("role", user.role), values.get("active", user.is_active)) != (user.role, user.is_active):
            users.change_user(user, actor, role=values.get("role"), active=values.get("active"))
    with _blaming("time_zone"):
        users.set_time_zone(user, values.get("time_zone", user.time_zone))
    return user


@contextmanager
def _blaming(field: str) -> Iterator[None]:
    try:
        yield
    except Refused as error:
        raise Invalid({field: str(error)}) from None


def _grant_settings(grant: StoredGrant) -> Values:
    return {"role": grant.role, "cluster" if grant.cluster_id else "cloud": grant.source.name}


def _save_grant(_: None, values: Values, actor: Actor) -> StoredGrant:
    return grants.add_grant(values["holder"], values["role"], values["source"], actor)[0]


_USER = Subject(
    "user",
    _UserEntry,
    _user_settings,
    _save_user,
    checks={"name": lambda name: User._meta.get_field("username").run_validators(User.normalize_username(name))},
    stand_ins={"role": Role.VIEWER, "password": HashedPassword("a stand-in for a password")},
)
_GROUP = Subject("group", _GroupEntry, dict, lambda *_: None, checks={"name": grants.check_group})
_GRANT = Subject("grant", GrantFields, _grant_settings, _save_grant, checks={"role": grants.check_role})


def match_users(run: Run, given: Any, passwords: Passwords) -> None:
    if len(passwords.given) > MAX_PASSWORDS:
        run.refuse("users", f"A set-up holds at most {MAX_PASSWORDS} passwords. Split it into several files.")
        return
    entries = run.named(_USER, "users", given, nested=["grants"], key=lambda name: _spelt(name).lower())
    held = _held_grants()
    # New admins come before those who step down, or the last of those would be refused.
    for entry in sorted(entries, key=_may_step_down):
        name = _spelt(entry.values["name"])
        stored = User.objects.filter(username__iexact=name).first()
        if stored:
            entry.values["name"] = stored.username
        if (text := entry.values.pop("password", None)) and not (stored and passwords.is_current(text, stored)):
            entry.values["password"] = passwords.hashed(name, text)
        if stored and entry.values.get("oidc_identity") and entry.values.pop("role", stored.role) != stored.role:
            run.notes.append(f"{stored} keeps the role {stored.role}, which follows their groups.")
        user = run.match(entry, stored, f"user {stored or name}")
        _match_grants(run, entry, user, held[stored.pk] if stored else [])


def match_groups(run: Run, given: Any) -> None:
    held = _held_grants()
    for entry in run.named(_GROUP, "groups", given, nested=["grants"]):
        _match_grants(run, entry, entry.values["name"], held[entry.values["name"]])


def _spelt(name: str) -> str:
    return User.normalize_username(name)


def _may_step_down(entry: Entry) -> bool:
    return entry.values.get("role", Role.ADMIN) != Role.ADMIN or not entry.values.get("active", True)


def _held_grants() -> dict[int | str, list[StoredGrant]]:
    """By the user's id, or the group's name."""
    held: dict[int | str, list[StoredGrant]] = defaultdict(list)
    for grant in sorted(all_grants(), key=str):
        held[grant.user_id or grant.group].append(grant)
    return held


def _match_grants(run: Run, parent: Entry, holder: grants.Holder | None, held: list[StoredGrant]) -> None:
    """`holder` is None for a user who was refused, whose grants are only checked."""
    if "grants" not in parent.given:
        return
    unlisted = {(grant.role, grant.source): grant for grant in held}
    for place, given in run.entries(inside(parent.place, "grants"), parent.given["grants"]):
        entry = run.read(_GRANT, place, given)
        sources = [name for name in ("cluster", "cloud") if entry.values.get(name) or name in entry.doubted]
        if len(sources) != 1:
            run.refuse(place, "A grant names one cluster or one cloud. For both, write two.")
        elif run.require(entry, "role", *sources) and holder:
            key = entry.values["role"], entry.values[sources[0]]
            if run.is_first(place, (parent.place, key)) and not unlisted.pop(key, None):
                entry.values |= {"holder": holder, "source": key[1]}
                run.match(entry, None, f"grant to {'the group ' * isinstance(holder, str)}{holder}")
    run.notes += [f"The grant of {grant} stays, though it is not listed." for grant in unlisted.values()]


def exported_accounts() -> dict[str, list[Values]]:
    held = {holder: list(map(_grant_settings, found)) for holder, found in _held_grants().items()}
    return {
        "users": [_user_settings(user) | {"grants": held.get(user.pk, [])} for user in User.objects.all()],
        "groups": [{"name": name, "grants": held[name]} for name in held if isinstance(name, str)],
    }
