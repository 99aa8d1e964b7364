"""The installed program on a machine that has no home, with MOORAGE_URL and MOORAGE_TOKEN."""

import json
import os
import re
import signal
import subprocess

import pytest

from console.config import remote
from console.errors import SettingError
from tests.product import PROGRAM
from tests.waiting import until

TOKEN = "moor_" + "5" * 48


class Shell:
    def __init__(self, home):
        self.home = home
        home.mkdir()
        self.env = {"HOME": str(home), "PATH": os.environ["PATH"]}

    def start(self, *arguments):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        # A test run in the background ignores SIGINT, and so would its children.
        program = ["env", "--default-signal=INT", PROGRAM, *map(str, arguments)]
        return subprocess.Popen(program, env=self.env, cwd=self.home, text=True, **pipes)

    def run(self, *arguments):
        with self.start(*arguments) as process:
            try:
                out, err = process.communicate(timeout=240)
            finally:
                process.kill()
        return process.returncode, out, err


@pytest.fixture
def shell(tmp_path):
    yield (made := Shell(tmp_path / "laptop"))
    assert list(made.home.iterdir()) == []


@pytest.fixture
def variables(monkeypatch):
    def choose(**values):
        for name in ("URL", "TOKEN", "TOKEN_FILE", "CA_FILE", "CLUSTER"):
            monkeypatch.setenv(f"MOORAGE_{name}", str(values.get(name, "")))

    return choose


def test_the_settings_are_checked_and_never_quoted(variables, tmp_path):
    (file := tmp_path / "token").write_text(f"\ufeff{TOKEN}\r\n")
    variables(URL="HTTPS://m.test:8443/", TOKEN_FILE=file)
    assert (remote.console().url, remote.console().token) == ("https://m.test:8443", TOKEN)
    assert TOKEN not in repr(remote.console())
    for values, words in [
        ({"URL": "https://m.test"}, "MOORAGE_URL is set, but MOORAGE_TOKEN (or MOORAGE_TOKEN_FILE) is not"),
        ({"TOKEN_FILE": file}, "MOORAGE_TOKEN is set, but MOORAGE_URL is not"),
        ({"URL": TOKEN, "TOKEN": "https://m.test"}, "MOORAGE_URL must look like"),
        ({"URL": "m.test", "TOKEN": TOKEN}, "MOORAGE_URL must look like"),
        ({"URL": f"https://bo:{TOKEN}@m.test", "TOKEN": TOKEN}, "with no login"),
        ({"URL": "https://m.test", "TOKEN": f"Bearer {TOKEN}"}, "must be one token"),
        ({"URL": "https://m.test", "TOKEN_FILE": TOKEN}, "MOORAGE_TOKEN_FILE"),
        ({"URL": "https://m.test", "TOKEN": TOKEN, "CA_FILE": file}, "MOORAGE_CA_FILE cannot be used"),
    ]:
        variables(**values)
        assert remote.is_meant()
        with pytest.raises(SettingError, match=re.escape(words)) as caught:
            remote.console()
        assert TOKEN not in str(caught.value)


def test_the_node_helpers_settings_leave_the_consoles_own_machine_as_it_was(variables, monkeypatch, tmp_path):
    variables(URL="https://m.test", CLUSTER="prod")
    assert not remote.is_meant()
    monkeypatch.setenv("MOORAGE_HOME", str(tmp_path / "none"))
    assert remote.is_meant()


@pytest.mark.slow
def test_help_mistakes_and_the_consoles_own_commands_make_no_home(shell):
    assert "MOORAGE_URL" in shell.run("--help")[1]
    shell.env["MOORAGE_URL"] = "http://127.0.0.1:1"
    assert "MOORAGE_TOKEN (or MOORAGE_TOKEN_FILE) is not" in shell.run("list", "nodes")[2]
    shell.env["MOORAGE_TOKEN"] = TOKEN
    assert shell.run("node", "drain", "--help")[1].startswith("usage: moorage node drain")
    status, _, err = shell.run("node", "drain")
    assert (status, err.startswith("usage: moorage node drain")) == (2, True)
    for line in ("up --demo", "backup copy.gz", "migrate"):
        status, _, err = shell.run(*line.split())
        assert (status, "works only on the console's own machine" in err) == (1, True)


@pytest.mark.real
@pytest.mark.long
def test_a_laptop_works_the_demo_and_ctrl_c_or_a_restart_stops_no_operation(product, shell):
    product.up("--demo")
    product.env["MOORAGE_HOME"] = str(product.home / "demo")
    token = product.must("token", "create", "admin", "--name", "laptop").strip()
    shell.env |= {"MOORAGE_URL": f"{product.url}/", "MOORAGE_TOKEN": token}
    until(lambda: shell.run("sync")[0] == 0, 120, "a sync")
    for line in (
        "list servers --csv",
        "list servers",
        "list sewers",
        "node drain nosuch",
        "volume move",
        "sync nosuch",
    ):
        here = product.run(*line.split())
        assert shell.run(*line.split()) == (here.returncode, here.stdout, here.stderr)

    with shell.start("volume", "create", "scratch", "--size", "100") as process:
        number = re.match(r"Operation (\d+): ", process.stdout.readline())[1]
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=60)[1]
    assert said == f"moorage: Operation {number} goes on. To follow it: `moorage operation follow {number}`.\n"
    assert process.returncode == 1
    status, out, _ = shell.run("operation", "follow", number)
    assert (status, out.splitlines()[-1][:5]) == (0, "Done.")

    with shell.start("volume", "extend", "scratch", "--size", "120") as process:
        assert process.stdout.readline().startswith("Operation ")
        web = product.child("gunicorn")
        for each in (*web.children(), web):
            each.kill()
        out, err = process.communicate(timeout=240)
    # It may notice nothing: the supervisor keeps the socket, so a request made after the kill waits for the new server.
    assert (process.returncode, "it has 120 GB" in out) == (0, True), err
    entries = json.loads(shell.run("list", "audit", "name=scratch", "--json")[1])
    assert {(each["actor"], each["via"]) for each in entries} == {("admin", "command")}
