"""Sign-ins and log reads in the audit, and who may read what of it."""

import csv
import io
import json
from datetime import timedelta
from ipaddress import ip_network

import pytest
from django.db import OperationalError, connection
from django.db.models import F, Sum
from django.test import Client
from django.utils import timezone

from console.accounts import users
from console.history import audit_access
from console.history.audit import SYSTEM
from console.models.clusters import Cluster
from console.models.history import FAILED_SIGN_IN, READ_FILE, AuditEntry
from console.models.users import User
from console.rights import Actor, client_address
from console.sources.clusters.setup import add_cluster, edit_cluster
from console.sources.removal import remove_source
from tests.fixtures.commands import call_command

PASSWORD = "a long enough password"
ADDRESS = "203.0.113.9"


def sign_in(name, password, path="/login/", **headers):
    return Client().post(path, {"username": name, "password": password}, **{"REMOTE_ADDR": ADDRESS, **headers})


def entries(**filters):
    return AuditEntry.objects.filter(**filters).order_by("pk")


def body(response):
    return b"".join(response.streaming_content).decode() if response.streaming else response.text


@pytest.fixture
def ann(db):
    return users.add_user("ann", "admin", PASSWORD, SYSTEM)


@pytest.fixture
def one_hour(monkeypatch):
    """So that no test straddles the end of an hour."""
    now = timezone.now()
    monkeypatch.setattr(timezone, "now", lambda: now)


def test_a_sign_in_leaves_an_entry_with_the_address_that_a_trusted_proxy_gives(ann, settings):
    settings.TRUSTED_PROXIES = [ip_network("10.0.0.0/8")]
    sign_in("Ann", PASSWORD, HTTP_X_FORWARDED_FOR="198.51.100.1")
    sign_in("ann", PASSWORD, "/admin/login/", REMOTE_ADDR="10.0.0.1", HTTP_X_FORWARDED_FOR="198.51.100.1")
    found = entries(action="sign in").values_list("actor", "via", "address", "object_id")
    assert list(found) == [("ann", "page", ADDRESS, ann.pk), ("ann", "admin", "198.51.100.1", ann.pk)]


def test_failures_are_counted_and_keep_no_name_but_a_users(ann, one_hour):
    for _ in range(7):
        sign_in("ANN", "typed-password")
    sign_in("typed-into-the-wrong-box", "x")
    Client().get("/login/oidc/callback/?state=typed-state&error=typed-error")
    own, unknown = entries(action=FAILED_SIGN_IN)
    assert (own.actor, own.name, own.count, own.detail) == ("", "ann", 7, "Wrong password. Too many attempts.")
    assert (unknown.name, unknown.count) == ("", 2)
    assert "typed" not in json.dumps(list(AuditEntry.objects.values()), default=str)


def test_a_flood_adds_twelve_entries_an_hour_and_says_how_many_there_were(db, one_hour):
    people = User.objects.bulk_create(User(username=f"user{number}") for number in range(25))
    for number in range(90):
        token = client_address.set(f"198.51.100.{number}")
        audit_access.failed_sign_in(people[number % 25] if number % 3 else None, "page", "Wrong password.")
        client_address.reset(token)
    assert (entries().count(), entries().aggregate(all=Sum("count"))["all"]) == (12, 90)
    further = entries(name="further users").get()
    assert (further.count, len(further.changes["users"][1]), len(further.changes["addresses"][1])) == (50, 20, 20)
    entries().update(at=F("at") - timedelta(hours=1))
    audit_access.failed_sign_in(None, "page", "Wrong password.")
    assert entries().last().count == 1


def test_a_read_is_recorded_again_for_another_file_reader_or_hour(ann):
    cluster, reader = add_cluster({"name": "prod"}, SYSTEM), Actor("ann", "page", address=ADDRESS)
    for actor, file in [(reader, "stdout")] * 3 + [(reader, "stderr"), (Actor("ann", "page"), "stdout")]:
        audit_access.log_was_read(actor, READ_FILE, cluster, file)
    assert entries(action=READ_FILE).count() == 3
    entries().update(at=F("at") - timedelta(minutes=61))
    audit_access.log_was_read(reader, READ_FILE, cluster, "stdout")
    assert entries(action=READ_FILE).count() == 4


def test_a_read_that_cannot_be_recorded_goes_to_the_log(db, caplog):
    def full_disk(execute, sql, *rest):
        if sql.startswith("INSERT"):
            raise OperationalError("database or disk is full")
        return execute(sql, *rest)

    cluster = add_cluster({"name": "prod"}, SYSTEM)
    with connection.execute_wrapper(full_disk):
        audit_access.log_was_read(Actor("ann", "page", address=ADDRESS), READ_FILE, cluster, "stdout")
    assert f"Not audited: ann from {ADDRESS}" in caplog.text


@pytest.fixture
def changed(ann, api_as):
    """A change by token, a sign-in, a failed one and a log read, all from one address."""
    cluster, api = add_cluster({"name": "prod"}, SYSTEM), api_as("admin", name="deploy")
    assert api.patch("/api/v1/clusters/prod/", {"interval": 77}, REMOTE_ADDR=ADDRESS).status_code == 200
    sign_in("ann", PASSWORD)
    sign_in("ann", "wrong")
    audit_access.log_was_read(Actor("ann", "page", address=ADDRESS), READ_FILE, cluster, "private-file")
    return api


@pytest.mark.slow
def test_an_admin_reads_the_token_the_address_and_the_values(changed, admin):
    (entry,) = changed.get(f"/api/v1/audit/?address={ADDRESS}&token={changed.token.prefix}").json()["results"]
    label = f"deploy ({changed.token.prefix})"
    assert (entry["token"], entry["cluster"], entry["changes"]) == (label, "prod", {"interval": [30, 77]})
    for path in ("/audit/", f"/audit/{entry['id']}/", "/audit/?export=csv"):
        assert all(part in body(admin.get(path)) for part in (label, ADDRESS, "77")), path
    found = csv.DictReader(io.StringIO(body(admin.get("/audit/?access=true&export=csv"))))
    assert [row["action"] for row in found] == ["read file", "failed sign-in", "sign in"]
    timeline = json.loads(body(admin.get("/events/?only=actions&export=json")))
    assert {row["what"] for row in timeline} == {"add user", "add cluster", "create token", "edit cluster"}


@pytest.mark.slow
@pytest.mark.parametrize("role", ["viewer", "operator"])
def test_others_read_the_change_and_nothing_of_access(changed, signed_in, api_as, watch, laptop, role):
    page, api, edit = signed_in(role), api_as(role), entries(action="edit cluster").get()
    laptop.sign_in(page.user)
    call_command("list", "audit", "--json", stdout=(listed := io.StringIO()))
    shown = [body(page.get(f"/audit/{tail}")) for tail in ("", f"{edit.pk}/", "?export=csv", "?export=json")]
    shown += [api.get(f"/api/v1/audit/{tail}").text for tail in ("", f"{edit.pk}/")]
    shown += [json.dumps(watch(f"/api/v1/audit/?{query}", api).news()) for query in ("", "since=0")]
    shown.append(listed.getvalue())
    assert all("77" in text and "nterval" in text for text in shown)
    shown += [body(page.get(path)) for path in ("/events/", "/events/?export=json", "/audit/?access=true&export=json")]
    for text in shown:
        assert [each for each in (ADDRESS, changed.token.prefix, "private-file", "Wrong pass") if each in text] == []
    for query in (f"address={ADDRESS}", "token=moor", "sort=address", "sort=-token"):
        assert (page.get(f"/audit/?{query}").status_code, api.get(f"/api/v1/audit/?{query}").status_code) == (400, 400)
    assert api.get(f"/api/v1/audit/?q={ADDRESS}").json()["results"] == []
    private = entries(action__in=("sign in", FAILED_SIGN_IN, READ_FILE, "add user", "create token"))
    assert {FAILED_SIGN_IN, READ_FILE, "create token"} <= {entry.action for entry in private}
    for entry in private:
        assert page.get(f"/audit/{entry.pk}/").status_code == api.get(f"/api/v1/audit/{entry.pk}/").status_code == 404


@pytest.mark.slow
def test_a_cluster_is_found_by_every_name_that_it_had(api, admin):
    first, _, _ = (add_cluster({"name": name}, SYSTEM) for name in ("prod", "east", "west"))
    old = AuditEntry.objects.create(
        actor="ann", via="page", action="pause", kind="clusters", object_id=first.pk, name="prod"
    )
    edit_cluster(first, {"name": "legacy"}, SYSTEM)

    def found(name):
        return [(one["action"], one["cluster"]) for one in api.get(f"/api/v1/audit/?cluster={name}").json()["results"]]

    history = [("edit cluster", "legacy"), ("pause", None), ("add cluster", "prod")]
    assert found("prod") == found("legacy") == history
    remove_source(Cluster.objects.get(name="legacy"), "legacy", SYSTEM)
    assert found("prod") == found("legacy") == [("remove cluster", "legacy"), *history]
    page = admin.get("/audit/?cluster=prod").text
    assert ("once called prod" in page, page.count('<tr id="row-')) == (True, 4)
    assert "ann paused the syncs" in admin.get(old.get_absolute_url()).text
    assert api.get("/api/v1/audit/?cluster=typo").status_code == admin.get("/audit/?cluster=typo").status_code == 400
