"""Whatever a parser is given, only its own error comes out, soon and in little memory."""

import gzip
import socket

import pytest

from console.api.paging import Cursor, read_cursor, write_cursor
from console.backups.reading import Backup
from console.errors import Refused, SettingError
from console.kinds import all_kinds
from console.reports.search import search
from console.reports.timeline_query import read_selection
from providers.errors import ConfigError
from tests.fixtures.commands import call_command
from tests.fuzz import running, samples
from tests.fuzz.parsers import PARSERS
from tests.fuzz.running import Parser, faults_of

COUNT = 4000
long = pytest.mark.long


@pytest.fixture(autouse=True)
def no_connections(monkeypatch):
    """A damaged file can name any address."""

    def refuse(*_, **__):
        raise ConnectionRefusedError

    for owner, name in ((socket, "getaddrinfo"), (socket.socket, "connect"), (socket.socket, "connect_ex")):
        monkeypatch.setattr(owner, name, refuse)


@long
@pytest.mark.parametrize("name", PARSERS)
def test_a_parser(name):
    assert faults_of(PARSERS[name], COUNT) == []


@long
def test_apply_files(apply):
    def check(text):
        done = apply(text, "--check", **samples.ENVIRONMENT)
        assert text != samples.SETUP or not done.err, done.err

    assert faults_of(Parser(check, ConfigError, [samples.SETUP], 8), COUNT) == []


@long
def test_backups(transactional_db, tmp_path):
    def read(data):
        (tmp_path / "damaged").write_bytes(data)
        Backup(tmp_path / "damaged").verify(check_key=True)

    call_command("user", "add", "ann", "--role", "viewer")
    call_command("backup", str(tmp_path / "backup"))
    packed = (tmp_path / "backup").read_bytes()
    # That of release 1 has no checksum to catch the damage first.
    old = (samples.CAPTURES.parents[1] / "releases/1.0.0/backup.gz").read_bytes()
    old = b"".join(line for line in gzip.decompress(old).splitlines(True) if line.startswith(b"{"))
    assert faults_of(Parser(read, (Refused, SettingError), [packed, gzip.decompress(packed), old], 20), COUNT) == []


@long
def test_filters_sorts_and_cursors(db):
    def select(kind, name):
        return lambda text: (list(kind.select({name: [text]})[:1]), kind.predicate({name: [text]}))

    faults, tried = [], 0
    for kind in all_kinds().values():
        for name in kind.all_filters:
            texts = ["7", "true", "1.5", "2026-01-02T03:04:05Z", "a=b", "web"]
            faults += faults_of(Parser(_excusing(select(kind, name)), (), texts), 25, seed=(tried := tried + 1))
    nodes = all_kinds()["nodes"]
    faults += faults_of(Parser(nodes.ordering, Refused, ["-name"]), COUNT)
    cursor = write_cursor(Cursor(1, "a", 2), nodes, "name")
    faults += faults_of(Parser(lambda text: read_cursor(text, nodes, "name"), Refused, [cursor]), COUNT)
    assert tried > 200
    assert faults == []


def _excusing(read):
    """No one sample suits every filter."""

    def excused(text):
        try:
            read(text)
        except Refused:
            return

    return excused


@long
def test_search_and_the_timeline(db):
    def select(text):
        return read_selection(dict(part.partition("=")[::2] for part in text.split("&")), "admin", [])

    queries = ["after=2026-01-02&before=2026-01-03T03:10&node=7", "last=1h&only=people&q=a&after=2026-01-02T03:00Z"]
    searches = ["web-1.example", "127.0.0.1:80", "https://a.example/b", "zone=a", "shop/web"]
    assert faults_of(Parser(select, Refused, queries), COUNT) == []
    assert faults_of(Parser(lambda text: search(text, labels=True), Refused, searches, 10), COUNT) == []


@pytest.mark.parametrize(
    ("harm", "verdict"),
    [
        (int, "ValueError"),
        (lambda _: bytes(2**30), "MemoryError"),
        (lambda _: any(False for _ in iter(int, 1)), "TooSlow"),
    ],
)
def test_the_fuzzer_notices_another_error_too_much_memory_and_too_much_time(monkeypatch, harm, verdict):
    monkeypatch.setattr(running, "SECONDS_FOR_ONE", 0.05)
    faults = faults_of(Parser(lambda text: text == "a" or harm(text), KeyError, ["a"]), 2)
    assert {fault.split()[0] for fault in faults} == {verdict}
