"""The folder that holds an installation's keys, and its database and broker when those are embedded."""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from console.config import environment
from console.errors import SettingError

_is_wanted = True


def do_without() -> None:
    """Have the settings make no home, key or database: for help, and for working through another machine's console."""
    global _is_wanted
    _is_wanted = False


def is_wanted() -> bool:
    return _is_wanted


def locate() -> Path:
    default = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share", "moorage")
    return Path(environment.text("MOORAGE_HOME") or default).expanduser().resolve()


def prepare() -> Path:
    home = locate()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SettingError(f"The home folder {home} (MOORAGE_HOME) cannot be made: {error.strerror}.") from None
    return home


def key(path: Path, make: Callable[[], str]) -> str:
    """Read a key file, making it first, readable by its owner alone, if there is none."""
    try:
        if not path.exists():
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
                draft.write(make() + "\n")
                draft.flush()
                os.fsync(draft.fileno())
                # Linking never replaces, so processes that start together agree on one key.
                with suppress(FileExistsError):
                    os.link(draft.name, path)
        value = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise SettingError(f"The key file {path} cannot be used: {error.strerror}.") from None
    if not value:
        raise SettingError(f"The key file {path} is empty. Restore it from a backup.")
    return value
