import csv
import gzip
import io
import subprocess

import pytest

from console.backups.reading import Backup
from console.history import changes
from console.models.clouds import Volume
from tests.fixtures.commands import call_command, here_and_afar

STEERING = "\x1b]0;title\x07\x9b2J\r\u202e"


@here_and_afar
def test_no_name_steers_the_terminal_and_a_piped_export_stays_exact(site, capsys):
    call_command("volume", "create", "new", "--size", "1")
    volume = Volume.objects.get(name="new")
    changes.update(volume, name=f"data{STEERING}")
    call_command("list", "volumes", f"volume_id={volume.volume_id}", "--csv", stdout=(piped := io.StringIO(newline="")))
    piped.seek(0)
    assert next(csv.DictReader(piped))["name"] == f"data{STEERING}"
    call_command("volume", "detach", volume.volume_id)
    said = capsys.readouterr().out
    assert r"data\x1b]0;title\x07\x9b2J\r\u202e" in said
    assert said.replace("\n", "").isprintable()


@pytest.mark.real
def test_a_backup_goes_to_standard_output(product, tmp_path):
    product.must("user", "add", "bo", "--role", "viewer")
    done = subprocess.run([product.program, "backup", "-"], env=product.env, cwd=product.home, capture_output=True)
    assert b"rows to standard output" in done.stderr
    assert b'"bo"' in gzip.decompress(done.stdout)
    (copy := tmp_path / "copy").write_bytes(done.stdout)
    Backup(copy).verify(check_key=False)
    assert [path.name for path in product.home.iterdir() if path.name == "-" or "backup" in path.name] == []
