import sqlite3
from contextlib import closing
from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import call_command
from django.utils import timezone

from console.errors import Conflict, Refused
from console.history import changes
from console.history.audit import SYSTEM
from console.models.history import AuditEntry
from console.models.operations import Operation
from console.models.restores import RestoreHold
from console.models.tokens import Token
from console.notifications import channels
from console.notifications.sending import send_news
from console.operations import engine, lifecycle
from console.volumes import volume_actions
from providers.simulator.cloud.balancers import Balancing
from tests.fixtures.estate import ADMIN


def hold():
    last = Token.objects.order_by("pk").last()
    RestoreHold.objects.create(backup_made_at=timezone.now() - timedelta(days=1), last_token_id=last.pk if last else 0)


@pytest.fixture
def held(site):
    """A console restored with two operations pending."""
    attach = volume_actions.attach(ADMIN, site["free"], site["b"])
    detach = volume_actions.detach(ADMIN, site["held"])
    hold()
    return attach, detach


def test_a_held_console_mirrors_and_runs_no_operation(site, held, operator):
    assert [engine.advance(operation.pk) for operation in held] == [False, False]
    assert not lifecycle.due().exists()
    with pytest.raises(Conflict, match="restored from a backup"):
        next(engine.follow(held[0]))
    site.simulated.add_volume("new")
    site.sync()
    with pytest.raises(Conflict, match="restored from a backup"):
        volume_actions.attach(ADMIN, site["new"], site["c"])
    assert site.sent() == []
    assert "was restored from a backup" in operator.get("/volumes/").text


def test_only_the_chosen_operations_go_on(site, held, admin, clock):
    attach, detach = held
    page = admin.get("/status/release/").text
    assert str(attach) in page
    assert str(detach) in page
    answer = admin.post("/status/release/", {"go_on": attach.pk}, follow=True).text
    assert "1 operation continued, 1 stopped" in answer
    assert "was restored from a backup" not in answer
    assert clock.run(attach).state == "succeeded"
    detach.refresh_from_db()
    assert (detach.state, detach.resolved_by, site["held"].status) == ("failed", "admin", "in-use")
    assert AuditEntry.objects.filter(action="release after restore", actor="admin").count() == 1
    assert "already been released" in admin.post("/status/release/", follow=True).text


def test_restored_tokens_wait_for_the_review(api_as):
    kept, leaked = api_as("viewer"), api_as("operator")
    hold()
    new = api_as("admin")
    assert [client.get("/api/v1/nodes/").status_code for client in (kept, leaked, new)] == [401, 401, 200]
    assert "came from a backup" in kept.get("/api/v1/nodes/").json()["error"]["message"]
    call_command("release", "--confirm", "--revoke", str(leaked.token.pk), stdout=StringIO())
    assert [client.get("/api/v1/nodes/").status_code for client in (kept, leaked, new)] == [200, 401, 200]


def test_the_command_changes_nothing_without_confirmation_or_with_a_wrong_id(held):
    call_command("release", stdout=(shown := StringIO()))
    assert f"{held[0].pk}  {held[0]}, by admin" in shown.getvalue()
    with pytest.raises(Refused, match="no unfinished operation 999"):
        call_command("release", "--confirm", "--continue", "999")
    assert (RestoreHold.objects.count(), lifecycle.unfinished().count()) == (1, 2)


@pytest.mark.parametrize(("flags", "sent"), [((), 0), (("--send-alerts",), 1)])
def test_no_alert_is_sent_while_held_nor_afterwards_unless_asked(clock, webhook, flags, sent):
    channel = channels.add_channel({"name": "chat", "url": webhook.apprise_url}, SYSTEM)
    changes.update(changes.create(Operation(kind="attach", title="Attach")), state="failed", error="Refused.")
    hold()
    clock.pass_seconds(60)
    send_news(channel.pk)
    with pytest.raises(Conflict, match="restored from a backup"):
        channels.send_test(channel, ADMIN)
    assert webhook.messages == []
    call_command("release", "--confirm", *flags, stdout=StringIO())
    send_news(channel.pk)
    assert len(webhook.messages) == sent


def test_no_balancer_is_changed_while_held(simulated_openstack, store_cloud, bind_balancer):
    binding = bind_balancer(store_cloud(simulated_openstack), Balancing(simulated_openstack).add_balancer("web").id)
    binding.set_nodes([1])
    hold()
    binding.round()
    assert binding.row.checked_at is None
    call_command("release", "--confirm", stdout=StringIO())
    binding.settle()
    assert [member["address"] for member in binding.row.members] == ["10.0.0.1"]


@pytest.mark.real
def test_a_restore_holds_the_console_and_keeps_later_revocations(product, tmp_path):
    def column(query):
        with closing(sqlite3.connect(product.home / "moorage.sqlite3")) as database:
            return [value for (value,) in database.execute(query)]

    product.must("user", "add", "ops", "--role", "admin", "--password-stdin", stdin="a long enough password")
    product.must("token", "create", "Ops")
    product.must("backup", backup := tmp_path / "backup.gz")
    product.must("token", "revoke", *column("SELECT id FROM console_token"))
    assert "moorage release" in product.must("restore", backup, "--replace")
    assert column("SELECT last_token_id FROM console_restorehold") == [1]
    assert column("SELECT revoked_at IS NOT NULL FROM console_token") == [1]
    product.must("restore", backup, "--replace", "--release")
    assert "not held" in product.run("release").stderr


@pytest.mark.slow
def test_heartbeats_that_the_hold_refuses_count_against_no_node(estate):
    estate.register("a")
    estate.wait(20, beating=["a"])
    hold()
    estate.wait(120)
    call_command("release", "--confirm", stdout=StringIO())
    estate.wait(20)
    assert (estate.node("a").ready, estate.findings("node_not_ready")) == ("true", [])
    estate.wait(40)
    assert estate.node("a").ready != "true"
