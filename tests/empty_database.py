"""A migrated SQLite database with nothing in it, made once. Migrating takes seconds, and copying takes none."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import django

from tests.labs.tools import TOOLS, exclusive

_ROOT = Path(__file__).parents[1]


def copy_empty_database(target):
    migrations = b"".join(path.read_bytes() for path in sorted((_ROOT / "console/migrations").glob("*.py")))
    name = f"empty-{django.__version__}-{hashlib.sha256(migrations).hexdigest()[:16]}"
    kept = TOOLS / f"{name}.sqlite3"
    with exclusive(name):
        if not kept.exists():
            with tempfile.TemporaryDirectory(dir=TOOLS) as home:
                env = {key: value for key, value in os.environ.items() if not key.startswith(("MOORAGE_", "DJANGO_"))}
                command = [sys.executable, "-m", "console", "migrate"]
                subprocess.run(
                    command,
                    env=env | {"MOORAGE_HOME": home},
                    cwd=_ROOT,
                    stdout=subprocess.DEVNULL,
                    timeout=600,
                    check=True,
                )
                Path(home, "moorage.sqlite3").rename(kept)
    shutil.copy(kept, target)
