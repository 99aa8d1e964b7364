"""Compares and hashes users' passwords before the transaction, since each takes a good part of a second by design."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from django.contrib.auth.hashers import check_password, make_password

from console.accounts.users import MAX_PASSWORD_LENGTH
from console.models.users import HashedPassword, User

MAX_PASSWORDS = 200
_THREADS = 4


class Passwords:
    def __init__(self, entries: Any) -> None:
        """`entries` is the section `users`, which has not been checked yet."""
        stored = {name.lower(): encoded for name, encoded in User.objects.values_list("username", "password")}
        self.given = [
            (User.normalize_username(entry["name"].strip()).lower(), entry["password"])
            for entry in (entries if isinstance(entries, list) else [])
            if isinstance(entry, dict) and all(isinstance(entry.get(key), str) for key in ("name", "password"))
        ]
        usable = [each for each in self.given[:MAX_PASSWORDS] if len(each[1]) <= MAX_PASSWORD_LENGTH]
        pairs = [(text, stored[name]) for name, text in usable if name in stored]
        with ThreadPoolExecutor(_THREADS) as pool:
            self._matches = dict(zip(pairs, pool.map(lambda pair: check_password(*pair), pairs), strict=True))
        self._new = [(name, text) for name, text in usable if not self._matches.get((text, stored.get(name, "")))]
        self._hashes: dict[tuple[str, str], str] | None = None

    def hash_new(self) -> None:
        """Only a run that will be kept needs real hashes."""
        with ThreadPoolExecutor(_THREADS) as pool:
            self._hashes = dict(zip(self._new, pool.map(make_password, [text for _, text in self._new]), strict=True))

    def is_current(self, text: str, user: User) -> bool:
        known = self._matches.get((text, user.password))
        return check_password(text, user.password) if known is None else known

    def hashed(self, name: str, text: str) -> HashedPassword:
        password = HashedPassword(text)
        if self._hashes is not None:
            password.encoded = self._hashes.pop((name.lower(), text), "") or make_password(text)
        return password
