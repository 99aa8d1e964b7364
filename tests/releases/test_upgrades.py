"""What users stored with any release opens whole in this one."""

import gzip
import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from django.core.management import call_command

from console import VERSION
from tests.releases import HERE, PASSWORD, every_row

RELEASES = sorted(path.parent.name for path in HERE.glob("*/rows.json.gz"))
STILL_WORKS = """
from console.crypto.sealing import unseal
assert User.objects.get(username="admin").check_password({password!r})
assert unseal(Cloud.objects.get().credentials)["password"]
"""


def counters(product, change=""):
    with closing(sqlite3.connect(product.home / "moorage.sqlite3")) as database:
        database.executescript(change)
        return dict(database.execute("SELECT name, seq FROM sqlite_sequence"))


def test_this_release_has_its_installation_saved():
    assert VERSION in RELEASES
    assert (HERE / VERSION / "surface.json.gz").exists()


@pytest.mark.django_db
def test_the_migrations_describe_the_models():
    call_command("makemigrations", "--check", "--dry-run", verbosity=0)


@pytest.mark.slow
@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("form", ["database", "backup"])
@pytest.mark.empty_home
def test_an_installation_opens_whole(release, form, product):
    saved = HERE / release
    shutil.copyfile(saved / "encryption.key", product.home / "encryption.key")
    if form == "backup":
        product.must("restore", saved / "backup.gz")
    else:
        (product.home / "moorage.sqlite3").write_bytes(gzip.decompress((saved / "moorage.sqlite3.gz").read_bytes()))
        # As if the newest rows of every table had been deleted.
        counters(product, "UPDATE sqlite_sequence SET seq = seq + 1000")

    now = every_row(product)
    for kind, rows in json.loads(gzip.decompress((saved / "rows.json.gz").read_bytes())).items():
        # A later release may add fields, and a restore adds to the audit log.
        assert [{name: new[name] for name in old} for old, new in zip(rows, now[kind], strict=False)] == rows, kind
    if form == "database":
        assert all(counters(product)[f"console_{table}"] > 1000 for table in ("cluster", "node", "task", "user"))
    product.must("shell", "-v0", "-c", STILL_WORKS.format(password=PASSWORD))


TELL = """
import time_machine
from django.utils import timezone
from console.history.audit import SYSTEM
from console.history.changes import create, update
from console.crypto.sealing import seal
from console.notifications.channels import edit_channel
from console.notifications.sending import send_news

def minutes_pass():
    for _ in range(3):
        clock.shift(60)
        send_news(channel.pk)

def open_and_close(name):
    values = dict(cluster=Cluster.objects.get(), kind=name, title=name, severity="high", subject_id=1)
    cause = create(Finding(key="1", subject="host", harm=1, **values))
    effect = create(Finding(key="2", subject="app", cause=cause, **values))
    minutes_pass()
    for finding in (cause, effect):
        update(finding, state="closed", gone_at=timezone.now())
    minutes_pass()

channel = Channel.objects.get()
# The release was stopped when it had nothing left to send.
Channel.objects.update(credentials=seal(dict(url={url!r})), version=Event.objects.latest("version").version)
with time_machine.travel(max(timezone.now(), channel.next_look_at)) as clock:
    minutes_pass()
    open_and_close("Before")
    edit_channel(channel, dict(send_resolved=True, fold_effects=True), SYSTEM)
    update(Finding.objects.get(kind="crash_loop"), state="closed", gone_at=timezone.now())
    open_and_close("After")
"""


@pytest.mark.slow
@pytest.mark.empty_home
def test_a_channel_of_the_first_release_repeats_nothing_and_folds_and_closes_only_once_asked(product, webhook):
    saved = HERE / "1.0.0"
    shutil.copyfile(saved / "encryption.key", product.home / "encryption.key")
    (product.home / "moorage.sqlite3").write_bytes(gzip.decompress((saved / "moorage.sqlite3.gz").read_bytes()))
    product.must("shell", "-v0", "-c", TELL.format(url=webhook.apprise_url))
    assert [(message["title"], message["type"]) for message in webhook.messages] == [
        ("2 new problems: Before: host (shop, high), and more", "failure"),
        ("After: host (shop, high)", "failure"),
        ("Over: After: host (shop, high)", "success"),
    ]
    assert {"version", "title", "message", "attachments", "type"} < set(webhook.messages[0])
