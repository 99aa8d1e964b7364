"""Through the real program, since a restore swaps the database under its process."""

import errno
import gzip
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from django.core.management import call_command

import console
from console.backups.reading import Backup
from console.backups.writing import write_backup
from console.crypto import sealing
from console.errors import Refused, SettingError
from console.history import audit
from console.sources.clusters.setup import add_cluster
from tests.labs.servers import sql
from tests.product import Product
from tests.waiting import until

HEARTBEATS = "SELECT * FROM console_heartbeat"

NEXT_RELEASE = """
from django.db import migrations, models

class Migration(migrations.Migration):
    dependencies = [("console", "{last}")]
    operations = [
        migrations.AddField("cluster", "added_later", models.TextField(null=True)),
        migrations.RunSQL("UPDATE console_cluster SET added_later = 'filled in'"),
    ]
"""


def contents(path):
    """Without the header, and without the audit table, to which a restore adds."""
    found = {}
    for value in map(json.loads, gzip.decompress(path.read_bytes()).splitlines()[1:-1]):
        if isinstance(value, dict):
            rows = found[value["table"]] = [value]
        else:
            rows += value
    del found["console_auditentry"]
    return found


def refusal(product, *arguments):
    done = product.run(*arguments)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    return done.stderr


@pytest.fixture
def small_backup(transactional_db, tmp_path):
    add_cluster({"name": "prod", "endpoint": "http://user:hunter2@127.0.0.1:1"}, audit.SYSTEM)
    write_backup(path := tmp_path / "backup.gz")
    return path


def test_a_backup_is_private_holds_no_secret_and_overwrites_nothing(small_backup):
    text = gzip.decompress(small_backup.read_bytes()).decode()
    assert ('"prod"' in text, "hunter2" in text, sealing.keys()[0] in text) == (True, False, False)
    assert small_backup.stat().st_mode & 0o777 == 0o600
    with pytest.raises(Refused, match="already exists"):
        write_backup(small_backup)


def test_a_folder_that_is_missing_is_not_taken_for_a_file(transactional_db, tmp_path):
    with pytest.raises(Refused, match="There is no folder"):
        call_command("backup", f"{tmp_path}/nightly/")
    assert not list(tmp_path.iterdir())


def test_a_backup_can_go_to_a_share_that_has_no_hard_links(transactional_db, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr("os.link", refuse)
    call_command("backup", f"{tmp_path}/")
    [written] = tmp_path.iterdir()
    Backup(written).verify(check_key=True)


def test_a_damaged_foreign_or_newer_file_is_refused_before_anything_is_touched(small_backup, tmp_path, settings):
    packed = small_backup.read_bytes()
    text = gzip.decompress(packed)

    def verify(content):
        (path := tmp_path / "other").write_bytes(content)
        Backup(path).verify(check_key=True)

    verify(text)
    flipped = packed[:-6] + bytes([packed[-6] ^ 1]) + packed[-5:]
    cut_at_a_line = b"".join(text.splitlines(keepends=True)[:-1])
    for content in (b"", b"SQLite format 3\0", b"{}", b"\x1f\x8b", packed[:-30], flipped, cut_at_a_line):
        with pytest.raises(Refused, match="not a Moorage backup"):
            verify(content)
    with pytest.raises(Refused, match=r"absent cannot be read: No such file"):
        Backup(tmp_path / "absent")
    with pytest.raises(SettingError, match="newer release"):
        verify(text.replace(b'"migrations":[', b'"migrations":["9999_future",', 1))
    settings.ENCRYPTION_KEYS = [sealing.new_key()]
    with pytest.raises(SettingError, match="another key"):
        verify(packed)


@pytest.mark.real
@pytest.mark.empty_home
def test_an_installation_moves_to_postgresql_and_back_unchanged(product, postgres, demo_world, tmp_path):
    (config := tmp_path / "clouds.yaml").write_text(demo_world.cloud.clouds_yaml())
    product.must("cloud", "add", "dfw", "--config", config)
    product.must("cluster", "add", "prod", demo_world.mesos.endpoint, "--cloud", "dfw", "--domain", "shop.example")
    product.must("sync")
    product.must("user", "add", "bo", "--role", "viewer")
    product.must("user", "grant", "bo", "--cluster", "prod")
    product.must("user", "grant", "--group", "sre", "--cloud", "dfw")
    product.must("backup", first := tmp_path / "first.gz")
    assert len(contents(first)["console_task"]) > 50

    moved = Product(tmp_path / "moved", MOORAGE_DATABASE_URL=postgres.new_database())
    assert "another key" in refusal(moved, "restore", first)
    assert sql(moved.env["MOORAGE_DATABASE_URL"], "SELECT * FROM pg_tables WHERE schemaname = 'public'") == []
    shutil.copy(product.home / "encryption.key", moved.home)
    moved.must("restore", first)
    moved.must("backup", second := tmp_path / "second.gz")
    assert contents(second) == contents(first)
    assert [(grant["user"], grant["group"]) for grant in moved.list("grants")] == [("bo", None), (None, "sre")]

    # The credentials still open, and new rows get new ids.
    demo_world.mesos.launch("after-the-move", demo_world.mesos.add_agent())
    moved.must("sync")
    assert "--replace" in refusal(moved, "restore", first)
    kept = Path(moved.must("restore", first, "--replace").split()[-1])
    assert moved.list("tasks", "name=after-the-move") == []

    (product.home / "moorage.sqlite3").write_bytes(b"damaged" * 1000)
    assert Path(product.must("restore", kept, "--replace").split()[-1]).read_bytes().startswith(b"damaged")
    product.must("backup", third := tmp_path / "third.gz")
    assert contents(third) == contents(kept)
    assert len(product.list("tasks", "name=after-the-move")) == 1


@pytest.fixture
def next_release(tmp_path):
    """Settings under which the program has one more migration."""
    source = Path(console.__file__).parent
    shutil.copytree(source, copy := tmp_path / "next" / "console")
    last = max(path.stem for path in (copy / "migrations").glob("0*.py"))
    (copy / "migrations" / "9999_later.py").write_text(NEXT_RELEASE.format(last=last))
    return {"PYTHONPATH": str(copy.parent)}


@pytest.mark.real
@pytest.mark.long
def test_a_later_release_upgrades_and_restores_and_its_database_is_then_refused(
    product, postgres, stack, next_release, tmp_path
):
    url = product.env["MOORAGE_DATABASE_URL"] = postgres.new_database()
    product.must("cluster", "add", "prod")
    later = Product(product.home, MOORAGE_DATABASE_URL=url, **next_release)
    assert "needs upgrading" in refusal(later, "list", "clusters")
    later.must("backup", old := tmp_path / "old.gz")
    later.must("migrate")
    for command in (["list", "clusters"], ["migrate"], ["up", "--bind", "127.0.0.1:0"]):
        assert "newer release" in refusal(product, *command)
    parts = [
        stack.start("gunicorn", "-c", "python:console.processes.gunicorn", "-b", "127.0.0.1:0"),
        stack.worker("sync"),
        stack.beat(),
    ]
    assert [part.wait(120) for part in parts] == [1, 1, 1]
    assert product.log.count("newer release") == 3

    elsewhere = Product(tmp_path / "elsewhere", **next_release)
    elsewhere.must("restore", old)
    with closing(sqlite3.connect(elsewhere.home / "moorage.sqlite3")) as restored:
        assert restored.execute("SELECT name, added_later FROM console_cluster").fetchall() == [("prod", "filled in")]


@pytest.mark.long
def test_a_running_console_can_be_backed_up_but_not_restored(product, stack, tmp_path):
    product.must("cluster", "add", "prod")
    beat = stack.beat()
    until(lambda: sqlite3.connect(product.home / "moorage.sqlite3").execute(HEARTBEATS).fetchone(), 120)
    product.must("backup", backup := tmp_path / "backup.gz")
    assert "Stop it first" in refusal(product, "restore", backup, "--replace")
    stack.kill(beat)
    product.must("restore", backup, "--replace")
    assert [cluster["name"] for cluster in product.list("clusters")] == ["prod"]
