"""Drives the installed `moorage` program from outside, as a user would."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import psutil
import requests

from tests.empty_database import copy_empty_database
from tests.waiting import until

PROGRAM = Path(sys.executable).with_name("moorage")


class Product:
    """One installation, with a home of its own. With `migrated`, its SQLite database need not be made first."""

    def __init__(self, home, program=PROGRAM, migrated=False, **settings):
        self.migrated = migrated
        self.home = Path(home)
        self.home.mkdir(parents=True, exist_ok=True)
        self.program = program
        ours = ("MOORAGE_", "DJANGO_")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        self.env |= {"MOORAGE_HOME": str(home), "MOORAGE_WEB_PROCESSES": "1", "MOORAGE_SYNC_WORKERS": "2", **settings}
        self.log_path = self.home.with_name(f"{self.home.name}.log")
        self.process = self.url = self.password = None

    def _provide_database(self, arguments):
        folder = self.home / "demo" if "--demo" in arguments else self.home
        if self.migrated and not self.env.get("MOORAGE_DATABASE_URL") and not (folder / "moorage.sqlite3").exists():
            folder.mkdir(mode=0o700, exist_ok=True)
            copy_empty_database(folder / "moorage.sqlite3")

    def run(self, *arguments, stdin=""):
        self._provide_database(arguments)
        command = [self.program, *map(str, arguments)]
        return subprocess.run(
            command, env=self.env, cwd=self.home, input=stdin, capture_output=True, text=True, timeout=400
        )

    def must(self, *arguments, stdin=""):
        done = self.run(*arguments, stdin=stdin)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def list(self, kind, *filters):
        return json.loads(self.must("list", kind, *filters, "--json"))

    @property
    def log(self):
        return self.log_path.read_text()

    def up(self, *arguments, bind="127.0.0.1:0"):
        """Start the whole stack. If it makes the user `admin`, `password` is that user's."""
        self._provide_database(arguments)
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen(
                [self.program, "up", "--bind", bind, *arguments],
                env=self.env,
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        until(lambda: "Ctrl-C" in self.log or self.process.poll() is not None, 180, "moorage up")
        assert self.process.poll() is None, self.log
        self.url = re.search(r"running at (\S+)/", self.log)[1]
        if shown := re.search(r"Password: (\S+)", self.log):
            self.password = shown[1]
        return self

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def child(self, word):
        """The supervised process whose command line has this word, such as `beat` or `--queues=sync`."""
        return next((one for one in psutil.Process(self.process.pid).children() if word in _command(one)), None)

    def down(self):
        if self.process:
            self.process.terminate()
            self.process.wait(60)
            self.process = None


def signed_in_session(url, password, user="admin"):
    session = requests.Session()
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', session.get(f"{url}/login/", timeout=60).text)[1]
    form = {"username": user, "password": password, "csrfmiddlewaretoken": token}
    assert session.post(f"{url}/login/", form, timeout=60).url == f"{url}/", "the login was refused"
    return session


def _command(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []
