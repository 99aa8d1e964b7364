"""`moorage backup --verify`."""

import gzip
import io
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext

from console.backups.writing import write_backup
from console.crypto import sealing
from console.errors import Refused, SettingError
from console.history.audit import SYSTEM
from console.models.clusters import Cluster
from console.models.heartbeats import Heartbeat
from console.models.history import AuditEntry
from console.models.restores import RestoreHold
from console.sources.clusters.setup import add_cluster
from tests.labs.servers import sql
from tests.product import Product

RELEASE_1 = Path(__file__).parents[2] / "releases" / "1.0.0"


def backup(*arguments):
    call_command("backup", *map(str, arguments), stdout=(out := io.StringIO()))
    return out.getvalue()


def lines_of(path):
    return gzip.decompress(path.read_bytes()).splitlines(keepends=True)


@pytest.fixture
def prod(transactional_db):
    return add_cluster({"name": "prod", "endpoint": "http://user:hunter2@127.0.0.1:1"}, SYSTEM)


@pytest.mark.slow
def test_a_new_backup_is_restored_elsewhere_and_audited(prod, tmp_path):
    said = backup("--verify", tmp_path)
    assert ("checksum matches" in said, "1 secret opened" in said) == (True, True)
    (file,) = tmp_path.iterdir()
    entry = AuditEntry.objects.latest("pk")
    assert (entry.action, entry.changes, "was verified" in entry.detail) == (
        "backup",
        {"file": [None, str(file)]},
        True,
    )
    assert (RestoreHold.objects.count(), AuditEntry.objects.filter(action="restore").count()) == (0, 0)
    with pytest.raises(Refused, match="--verify-only"):
        backup("--verify", file)


@pytest.mark.slow
def test_a_new_backup_whose_key_is_lost_is_kept_and_does_not_count(prod, tmp_path):
    Cluster.objects.update(marathon_credentials=sealing.Fernet(sealing.new_key()).encrypt(b"{}").decode())
    with pytest.raises(SettingError, match="1 of the backup's 2 secrets, such as that of the cluster prod, were enc"):
        backup("--verify", file := tmp_path / "new.gz")
    assert (file.exists(), Heartbeat.objects.count()) == (True, 0)
    assert "did not pass" in AuditEntry.objects.latest("pk").detail


@pytest.mark.slow
def test_a_file_that_is_cut_or_altered_fails_with_the_cause(prod, tmp_path):
    write_backup(good := tmp_path / "good.gz")
    lines = lines_of(good)
    (row,) = (line for line in lines if b"127.0.0.1:1" in line and b"gAAAA" in line)
    cases = {
        "cut short": [good.read_bytes()[:-40], b"".join(lines[:-1]), lines[0].replace(b'"at"', b'"to"')],
        "altered after it was written": [
            gzip.compress(b"".join(lines).replace(b'"prod"', b'"prud"')),
            b"".join(line for line in lines if line != row),
            b"".join([*lines[:-2], lines[-1]]),
            b"".join([lines[0].replace(b'"at":"2', b'"at":"1'), *lines[1:]]),
        ],
    }
    for cause, contents in cases.items():
        for content in contents:
            (bad := tmp_path / "bad").write_bytes(content)
            with pytest.raises(Refused, match=cause):
                backup("--verify-only", bad)


@pytest.mark.slow
def test_release_1s_backup_verifies_without_a_query_of_the_live_database(db, settings):
    settings.ENCRYPTION_KEYS = (RELEASE_1 / "encryption.key").read_text().split()
    with CaptureQueriesContext(connection) as queries:
        said = backup("--verify-only", RELEASE_1 / "backup.gz")
    assert all(words in said for words in ("no checksum", "migrations to reach", "secrets opened"))
    assert len(queries) == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("table", "change", "cause"),
    [
        ("console_cluster", lambda head, rows: [head], "does not restore: IntegrityError"),
        ("console_note", lambda head, rows: [], "lacks the table console_note"),
        ("console_user", lambda head, rows: [head, [[str(row[0]), *row[1:]] for row in rows]], "other values"),
    ],
)
def test_a_whole_file_with_no_checksum_fails_if_it_does_not_restore(db, tmp_path, table, change, cause):
    values = [json.loads(line) for line in lines_of(RELEASE_1 / "backup.gz")]
    at = next(index for index, value in enumerate(values) if isinstance(value, dict) and value.get("table") == table)
    values[at : at + 2] = change(*values[at : at + 2])
    (bad := tmp_path / "bad").write_text("".join(json.dumps(value) + "\n" for value in values))
    with pytest.raises(Refused, match=cause):
        backup("--verify-only", bad)


@pytest.mark.slow
@pytest.mark.empty_home
def test_a_database_that_awaits_its_upgrade_is_backed_up_and_audited(product, tmp_path):
    database = product.home / "moorage.sqlite3"
    database.write_bytes(gzip.decompress((RELEASE_1 / "moorage.sqlite3.gz").read_bytes()))
    shutil.copy(RELEASE_1 / "encryption.key", product.home)
    product.must("backup", tmp_path / "before.gz")
    with closing(sqlite3.connect(database)) as old:
        assert old.execute("SELECT action FROM console_auditentry ORDER BY id DESC").fetchone() == ("backup",)


@pytest.mark.real
@pytest.mark.long
def test_a_postgresql_installation_verifies_and_leaves_nothing_behind(postgres, demo_world, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    product = Product(tmp_path / "home", MOORAGE_DATABASE_URL=(url := postgres.new_database()), TMPDIR=str(scratch))
    (config := tmp_path / "clouds.yaml").write_text(demo_world.cloud.clouds_yaml())
    product.must("cloud", "add", "dfw", "--config", config)
    product.must("cluster", "add", "prod", demo_world.mesos.endpoint, "--cloud", "dfw", "--domain", "shop.example")
    product.must("sync")
    said = product.must("backup", "--verify", file := tmp_path / "backup.gz")
    assert "secrets opened" in said
    assert (sql(url, "SELECT * FROM console_restorehold"), list(scratch.iterdir())) == ([], [])

    keyless = Product(tmp_path / "elsewhere").run("backup", "--verify-only", file)
    assert (keyless.returncode, "need their key" in keyless.stderr) == (1, True)
    assert {path.name for path in (tmp_path / "elsewhere").iterdir()} <= {"secret.key"}
