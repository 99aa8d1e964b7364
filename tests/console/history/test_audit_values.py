"""What an entry keeps of a change."""

import json
from contextlib import suppress
from datetime import timedelta

import pytest
from django.utils import timezone

from console.accounts import grants, single_sign_on, tokens, users
from console.balancers import setup as balancers
from console.errors import Refused
from console.findings import handling, silencing
from console.history import audit, changes, notes
from console.history.audit import SYSTEM
from console.history.audit_values import LONGEST_VALUE
from console.maintenance import node_actions
from console.maintenance.retiring import retire
from console.mirror import schedule
from console.models.apps import App
from console.models.clouds import Cloud, Volume
from console.models.clusters import Cluster
from console.models.findings import Finding
from console.models.history import AuditEntry, Event
from console.models.nodes import Node
from console.models.operations import Operation
from console.models.rollouts import Rollout
from console.models.silences import Silence
from console.nodes.registration import register
from console.notifications import channels
from console.operations import lifecycle
from console.records import objects, types
from console.reports.action_sentences import DEEDS
from console.rights import Actor
from console.rollouts import actions as rollouts
from console.rollouts import hooks
from console.routes import setup as routing
from console.scaling import app_actions
from console.sources.clouds.setup import add_cloud, confirm_disappearance, edit_cloud
from console.sources.clusters.setup import add_cluster, edit_cluster
from console.sources.removal import remove_source
from console.volumes import giving, volume_actions

ANN = Actor("ann", "page")
HASH = "$apr1$H6uskkkW$IgXLP6ewTrSuBkTrqE8wj/"


def last(action):
    return AuditEntry.objects.filter(action=action).latest("pk")


def cluster_named(name, **values):
    return add_cluster({"name": name, "endpoint": "http://127.0.0.1:1", **values}, ANN)


def a_cloud(**values):
    settings = {"auth_url": "http://127.0.0.1:1/v3", "username": "ops", "project_name": "shop", "password": "first"}
    return add_cloud({"name": "metro", "user_domain_name": "Default", **settings, **values}, ANN)


def test_an_edit_keeps_its_values_after_its_event_has_gone(db):
    cluster, cloud = cluster_named("prod"), a_cloud()
    edit_cluster(cluster, {"interval": 5, "cloud": cloud, "password": "hunter2", "username": "ops"}, ANN)
    Event.objects.all().delete()
    entry = last("edit cluster")
    assert entry.changes == {
        "interval": [30, 5],
        "cloud": [None, "metro"],
        "username": ["", "ops"],
        "credentials": None,
    }
    assert (entry.cluster, entry.cluster_id, entry.cloud) == ("prod", cluster.pk, "")


def test_each_change_in_one_transaction_has_its_own_values_and_one_that_fails_has_none(db):
    cluster = cluster_named("prod")
    with audit.acting(ANN):
        edit_cluster(cluster, {"interval": 5}, ANN)
        with suppress(Refused), audit.acting(ANN):
            changes.update(cluster, timeout=1)
            raise Refused
        edit_cluster(cluster, {"interval": 6}, ANN)
        audit.record(ANN, "sync", cluster)
    kept = AuditEntry.objects.exclude(action="add cluster").order_by("pk").values_list("changes", flat=True)
    assert list(kept) == [{"interval": [30, 5]}, {"interval": [5, 6]}, {}]


def test_a_long_value_is_cut_and_still_shows_that_it_changed(db):
    cluster = cluster_named("prod")
    for ending in ("a", "b"):
        with audit.acting(ANN):
            changes.update(cluster, static_nodes="x" * LONGEST_VALUE + ending, ca_certificate=f"PEM {ending}")
            audit.record(ANN, "edit cluster", cluster)
    kept = last("edit cluster").changes
    for before, after in kept.values():
        assert before != after
        assert "SHA-256" in after
    assert (len(kept["static_nodes"][1]) < LONGEST_VALUE + 60, "PEM" in kept["ca_certificate"][1]) == (True, False)


def test_no_entry_holds_a_secret(db):
    cloud = a_cloud(password="canary-1")
    edit_cloud(cloud, {"password": "canary-2"}, ANN)
    cluster = cluster_named("prod", endpoint="http://ops:canary-3@127.0.0.1:1")
    edit_cluster(cluster, {"marathon_urls": "http://ops:canary-4@127.0.0.1:2", "password": "canary-5"}, ANN)
    hooks.set_hook(ANN, cluster, "http://127.0.0.1:3/canary-6?key=canary-7")
    hooks.remove_hook(ANN, cluster)
    channel = channels.add_channel({"name": "pager", "url": "json://ops:canary-8@127.0.0.1:4/canary-9"}, ANN)
    channels.edit_channel(channel, {"url": "json://127.0.0.1:4/canary-10"}, ANN)
    notes.remove_note(notes.add_note(channel, "canary-11", ANN), ANN)
    notes.remove_note(notes.add_note(cluster, f"Try https://ops:canary-12@example.com, or ops:{HASH}", ANN), ANN)
    user = users.add_user("bob", "viewer", "canary-13-long-enough", ANN)
    hashes = [user.password]
    users.set_password(user, "canary-14-long-enough", ANN)
    token, secret = tokens.create_token(user, ANN)
    spec = {"db": {"adminPassword": "canary-15", "url": "pg://u:canary-16@db"}, "users": [f"ops:{HASH}"], "row": 1}
    rack = objects.add_resource(types.add_type("rack.ops.example.com", ANN), "r1", spec, ANN)
    objects.merge_into_resource(rack, {"db": {"adminPassword": "canary-17"}}, None, ANN)
    sealed = [Cluster.objects.get().credentials, Cloud.objects.get().credentials, channel.credentials]
    channels.remove_channel(channel, ANN)
    users.remove_user(user, ANN)
    remove_source(cluster, "prod", ANN)
    remove_source(cloud, "metro", ANN)

    kept = json.dumps(list(AuditEntry.objects.values()), default=str)
    planted = ["canary", HASH, secret, token.digest, "gAAAA", "pbkdf2", "md5$", *sealed, *hashes, user.password]
    assert [each for each in planted if each in kept] == []
    assert last("change resource").changes == {"spec": None}
    assert '"row": 1' in last("add resource").changes["spec"][1]
    assert last("remove cloud").changes["credentials"] is None


# These set nothing on their subject: they ask, consent, report, or act on the console as a whole.
WITHOUT_VALUES = {
    *("sync", "test channel", "write note", "abandon alerts", "hook done", "hook failed", "attest host is off"),
    *("ignore apps", "accept downtime", "accept data loss", "rotate key", "forget credentials"),
    *("release after restore", "set balancer monitor", "add balancer members", "remove balancer members"),
    *("sign in", "read file", "download file", "read console log", "apply set-up", "skip node"),
    *("read log", "download log"),
}
# These give their own values, which the tests of sign-ins and of backups check.
TESTED_ELSEWHERE = {"failed sign-in", "backup"}


@pytest.mark.slow
def test_every_audited_change_says_what_it_changed(everything, settings):
    cluster, cloud = Cluster.objects.get(), Cloud.objects.get()
    node = Node.objects.filter(agent_state="active").exclude(server=None).earliest("pk")
    app = App.objects.filter(wanted__gt=1).earliest("pk")
    spare = Volume.objects.filter(status="available").latest("pk")
    expected = {}

    def did(action, field, *values):
        expected[action] = (last(action).changes.get(field, "missing"), list(values) or None)

    did("add cloud", "name", None, cloud.name)
    did("add cluster", "cloud", None, cloud.name)
    did("add user", "role", None, "viewer")
    did("create token", "user", None, "someone")
    did("add channel", "credentials")
    did("add resource type", "plural", None, "racks")
    did("add resource", "spec", None, '{"row": 4}')
    did("add silence", "reason", None, "New fans.")
    rollout = Rollout.objects.get()
    rollouts.pause(ANN, rollout)
    did("pause rollout", "state", "running", "paused")
    rollouts.resume(ANN, rollout)
    did("resume rollout", "state", "paused", "running")
    rollouts.cancel(ANN, rollout)
    assert last("cancel rollout").changes
    lifecycle.cancel(ANN, Operation.objects.get(kind="attach"))
    assert last("cancel operation").changes
    app_actions.scale(ANN, app, 9)
    did("scale", "instances", app.wanted, 9)
    app_actions.set_minimum(ANN, app, 1)
    did("change minimum", "minimum_setting", None, 1)
    volume_actions.protect(ANN, spare)
    did("protect volume", "protected", False, True)
    volume_actions.unprotect(ANN, spare)
    did("unprotect volume", "protected", True, False)
    giving.give_volume(ANN, spare, app)
    did("give volume", "apps", [], [app.name])
    giving.take_back_volume(ANN, spare, app)
    did("take back volume", "apps", [app.name], [])
    volume_actions.extend(ANN, spare, spare.size + 1)
    did("extend", "size", spare.size, spare.size + 1)
    finding = Finding.objects.filter(gone_at=None).earliest("pk")
    handling.acknowledge(finding, ANN)
    did("acknowledge finding", "state", "open", "acknowledged")
    handling.snooze(finding, ANN, 1)
    did("snooze finding", "state", "acknowledged", "snoozed")
    handling.reopen(finding, ANN)
    did("reopen finding", "state", "snoozed", "open")
    silencing.edit_silence(ANN, Silence.objects.get(hold=False), reason="New disks.")
    did("edit silence", "reason", "New fans.", "New disks.")
    silencing.end_silence(ANN, Silence.objects.get(hold=False))
    did("end silence", "ended_by", "", "ann")
    hold = silencing.hold_node(ANN, Node.objects.get(name__startswith="data-01."), timedelta(hours=1), "Dead.")
    did("hold node", "hold", None, True)
    silencing.end_silence(ANN, hold)
    did("end hold", "ended_by", "", "ann")
    changes.update(recovery := Operation.objects.get(kind="recover"), state="needs_attention")
    lifecycle.resolve(ANN, recovery, "By hand.")
    assert last("resolve operation").changes["state"][0] == "needs_attention"
    changes.update(cluster, brake_since=timezone.now())
    node_actions.confirm_retirements(cluster, 0, ANN)
    assert last("confirm retirements").changes["brake_since"][1] is None
    changes.update(cloud, held=(held := {"servers": {"missing": 40, "of": 42}}))
    confirm_disappearance(cloud, ANN)
    did("confirm disappearance", "held", held, {})
    server = node.server.name
    node_actions.pin_match(node, None, ANN)
    did("pin match", "server", server, None)
    node_actions.unpin_match(node, ANN)
    did("unpin match", "server", None, server)
    node_actions.change_settings(cluster, {"heartbeat_grace": 50}, ANN)
    did("change node settings", "heartbeat_grace", 40, 50)
    register(cluster, ANN, "new-host")
    did("register node", "registered_name", None, "new-host")
    with changes.writing():
        retire(cluster, Node.objects.get(name="new-host"), "Scrapped.", SYSTEM)
    did("retire node", "gone_reason", "", "Scrapped.")
    domain = cluster.domain
    routing.edit_settings(cluster, {name: getattr(cluster, name) for name in routing.SETTINGS} | {"domain": "a.b"}, ANN)
    did("edit routing", "domain", domain, "a.b")
    hooks.set_hook(ANN, cluster, f"http://{everything.hook.address}/x")
    did("change hook", "hook_origin", "", f"http://{everything.hook.address}")
    hooks.remove_hook(ANN, cluster)
    did("remove hook", "hook_credentials")
    for paused, action in ((True, "pause"), (False, "resume")):
        schedule.set_paused(cloud, paused, ANN)
        did(action, "paused", not paused, paused)
    edit_cloud(cloud, {"volume_limit": 3}, ANN)
    did("edit cloud", "volume_limit", None, 3)
    edit_cluster(cluster, {"name": "renamed"}, ANN)
    did("edit cluster", "name", cluster.name, "renamed")
    balancer = everything.rows["balancers"]
    did("bind balancer", "port", None, balancer.port)
    balancers.edit(balancer, {"paused": True}, ANN)
    did("edit balancer", "paused", False, True)
    balancers.unbind(balancer, ANN)
    did("unbind balancer", "port", balancer.port, None)
    channel = everything.rows["channels"]
    channels.edit_channel(channel, {"clusters": [Cluster.objects.get()]}, ANN)
    did("edit channel", "cluster_names", [], ["renamed"])
    channels.remove_channel(channel, ANN)
    did("remove channel", "name", "pager", None)
    notes.remove_note(everything.rows["notes"], ANN)
    did("remove note", "note", "Loud fan.", None)
    rack = everything.rows["resources"]
    objects.change_resource(rack, {"row": 5}, None, ANN)
    did("change resource", "spec", '{"row": 4}', '{"row": 5}')
    objects.delete_resource(rack, None, ANN)
    did("delete resource", "spec", '{"row": 5}', None)
    types.edit_type(rack.type, ANN, description="Racks")
    did("edit resource type", "description", "", "Racks")
    types.remove_type(rack.type, rack.type.name, ANN)
    did("remove resource type", "description", "Racks", None)
    user = users.user_named("someone")
    grant, _ = grants.add_grant(user, "operator", cloud, ANN)
    did("add grant", "user", None, "someone")
    grants.remove_grant(grant, ANN)
    did("remove grant", "cloud", cloud.name, None)
    settings.OIDC_GROUPS = {"admin": [], "operator": [], "viewer": ["*"]}
    grants.add_grant("sre", "operator", cloud, ANN)
    single_sign_on.user_for({"iss": "provider", "sub": "cy", "groups": ["sre", "choir"]})
    did("change groups", "groups_with_grants", [], ["sre"])
    tokens.revoke_token(user.tokens.get(), ANN)
    assert last("revoke token").changes["revoked_at"][1].endswith("Z")
    users.change_user(user, ANN, role="operator", active=False)
    did("change role", "role", "viewer", "operator")
    did("disable user", "active", True, False)
    users.change_user(user, ANN, active=True)
    did("enable user", "active", False, True)
    users.set_password(user, "another long password", ANN)
    did("set password", "password")
    users.remove_user(user, ANN)
    did("remove user", "role", "operator", None)
    remove_source(cluster_named("other"), "other", ANN)
    did("remove cluster", "endpoint", "http://127.0.0.1:1", None)
    remove_source(a_cloud(), "metro", ANN)
    did("remove cloud", "username", "ops", None)

    assert {action: pair for action, pair in expected.items() if pair[0] != pair[1]} == {}
    with_values = {entry.action for entry in AuditEntry.objects.all() if entry.changes}
    assert DEEDS.keys() - with_values - TESTED_ELSEWHERE == WITHOUT_VALUES
    for action in ("scale", "pin match", "give volume", "recover", "pause rollout", "add silence"):
        assert (action, last(action).cluster_id) == (action, cluster.pk)
    # A volume names no cluster, and has that of the node that holds it.
    volume_actions.protect(ANN, Volume.objects.get(name="grafana-data"))
    assert last("protect volume").cluster == "renamed"
    target = Node.objects.filter(server=Operation.objects.get(kind="attach").target).first()
    assert last("attach").cluster_id == (target and target.cluster_id)
    assert (last("attach").cloud, last("recover").cloud, last("add grant").cloud) == (cloud.name,) * 3
