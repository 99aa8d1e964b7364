"""Whose token Traefik has, and what is said when it no longer gets its routes."""

import html
import re
from datetime import timedelta

import pytest
import time_machine
import yaml
from django.db.migrations.loader import MigrationLoader
from django.test import Client
from django.utils import timezone

from console.accounts import tokens, users
from console.findings.engine import refresh_findings
from console.history.audit import SYSTEM
from console.models.routes import RoutingStatus
from console.models.tokens import Token
from console.models.users import User
from console.routes.setup import snippets
from providers.simulator.mesos.containers import docker_volume
from tests.labs.traefik import RELEASES, Traefik
from tests.providers.formats.traefik.building import USER
from tests.waiting import until


def client_with(secret):
    return Client(headers={"Authorization": f"Bearer {secret}"})


def seen_by(client):
    """The hidden fields of the page's form that revokes a token."""
    form = client.get("/clusters/east/routing/").text.partition("/revoke/")[2].partition("</form>")[0]
    return {name: html.unescape(value) for name, value in re.findall(r'name="([^"]+)" value="([^"]*)"', form)}


def trouble(routed):
    refresh_findings(routed.cluster)
    finding = routed.findings("traefik_not_fetching").get("east")
    return finding.message if finding else ""


@pytest.fixture(autouse=True)
def guarded_app(routed):
    routed.launch(labels={"frontend.auth.basic": USER})
    routed.sync()


def test_the_snippets_token_is_the_clusters_and_outlasts_its_maker(routed, admin):
    snippet = yaml.safe_load(admin.post("/clusters/east/routing/token/").context["snippets"]["traefik_3"])
    traefik, token = Client(headers=snippet["providers"]["http"]["headers"]), Token.objects.get(user=None)
    other = Client()
    other.force_login(users.add_user("other", "admin", "only-for-this-test", SYSTEM))
    maker = User.objects.get(username=token.made_by)
    users.change_user(maker, SYSTEM, active=False)
    assert "no longer an admin" in other.get("/clusters/east/routing/").text
    users.remove_user(maker, SYSTEM)
    assert USER in routed.fetch(traefik).text
    assert traefik.post("/api/v1/tokens/", {}, "application/json").status_code == 403
    assert not trouble(routed)
    assert "Revoking cannot be undone" in other.post(f"/tokens/{token.pk}/revoke/", seen_by(other)).text


def test_only_an_admin_makes_or_revokes_a_clusters_token(api, api_as):
    body = {"user": None, "scope": "routes", "cluster": "east"}
    operator = api_as("operator")
    assert operator.post("/api/v1/tokens/", body).status_code == 403
    assert api.post("/api/v1/tokens/", body | {"scope": "full"}).status_code == 400
    made = api.post("/api/v1/tokens/", body).json()
    assert api.get(f"/api/v1/tokens/{made['id']}/").json()["user"] is None
    assert operator.post(f"/api/v1/tokens/{made['id']}/revoke/").status_code == 404
    assert api.post(f"/api/v1/tokens/{made['id']}/revoke/").json()["state"] == "revoked"


@pytest.mark.parametrize(
    ("end", "words"),
    [
        (lambda token: tokens.revoke_token(token, SYSTEM), "was revoked"),
        (lambda token: users.change_user(token.user, SYSTEM, active=False), "user is disabled"),
        (lambda token: users.change_user(token.user, SYSTEM, role="viewer"), "no longer an operator"),
        (lambda token: users.remove_user(token.user, SYSTEM), "was removed"),
    ],
)
def test_a_traefik_that_is_locked_out_is_a_finding_and_no_page_says_routed(routed, viewer, end, words):
    token, secret = tokens.create_token(users.add_user("bo", "operator", None, SYSTEM), SYSTEM, scope="routes")
    assert USER in routed.fetch(client_with(secret)).text
    end(token)
    assert words in trouble(routed)
    assert routed.fetch(client_with(secret)).status_code == 401
    task = routed.cluster.tasks.get().get_absolute_url()
    for page in (task, "/routes/", routed.route().get_absolute_url(), "/apps/east/?app=web", "/clusters/east/routing/"):
        text = viewer.get(page).text
        assert ("Traefik is locked out" in text, ">routed<" in text) == (True, False), page
    with time_machine.travel(timezone.now() + timedelta(minutes=3)):
        routed.fetch()
        assert not trouble(routed)


def test_one_traefik_that_is_turned_away_is_not_hidden_by_another_that_fetches(routed):
    token, secret = tokens.create_token(None, SYSTEM, scope="routes", cluster=routed.cluster)
    tokens.revoke_token(token, SYSTEM)
    routed.fetch()
    client_with(secret).get("/api/v1/clusters/east/traefik/", headers={"User-Agent": "curl/8.5.0"})
    assert not trouble(routed)
    routed.fetch(client_with(secret))
    assert f"The token was revoked. It begins with {token.prefix}." in trouble(routed)


def test_a_persons_look_at_the_document_is_no_fetch_and_hides_no_silence(routed):
    def look():
        assert routed.api.get("/api/v1/clusters/east/traefik/", headers={"User-Agent": "curl/8.5.0"}).status_code == 200

    look()
    assert (RoutingStatus.objects.get().fetched_at, trouble(routed)) == (None, "")
    routed.fetch()
    with time_machine.travel(timezone.now() + timedelta(minutes=6)):
        look()
        assert "has not fetched" in trouble(routed)
        routed.fetch()
        assert not trouble(routed)


@pytest.mark.long
def test_an_upgrade_sorts_out_the_routes_tokens_and_reads_tasks_volumes(routed, upgrade_from):
    routed.launch("db", container=docker_volume("data"))
    routed.sync()
    for name, role in (("clicked", "admin"), ("service", "viewer"), ("demoted", "operator")):
        options = {"name": "Traefik for east", "scope": "routes", "cluster": routed.cluster}
        tokens.create_token(users.add_user(name, role, None, SYSTEM), SYSTEM, **options)
    users.change_user(User.objects.get(username="demoted"), SYSTEM, role="viewer")
    [migration] = [each for (_, name), each in MigrationLoader(None).disk_migrations.items() if "tokens_of_cl" in name]
    upgrade_from(migration.dependencies[0][1])
    found = {token.owner: bool(token.refusal) for token in Token.objects.filter(scope_name="routes")}
    assert found == {"the cluster east": False, "service": False, "demoted": True}
    routed.sync()
    assert routed.cluster.tasks.get(app="db").volumes == ["data"]


@pytest.mark.real
@pytest.mark.parametrize("version", RELEASES)
def test_real_traefik_is_known_by_its_fetches_and_its_lockout_is_seen(routed, live_server, version):
    token, secret = tokens.create_token(None, SYSTEM, scope="routes", cluster=routed.cluster)
    snippet = yaml.safe_load(snippets(routed.cluster, live_server.url, secret)[f"traefik_{version}"])
    with Traefik(version, config=snippet) as traefik:
        until(lambda: traefik.send("web.example.test").status == 401, 60, "the guarded route")
        until(RoutingStatus.objects.filter(fetched_version=version, fetched_token=token).exists, 60, "the fetch")
        tokens.revoke_token(token, SYSTEM)
        until(RoutingStatus.objects.filter(refusal__contains="revoked").exists, 60, "the refusal")
        assert traefik.send("web.example.test").status == 401
    assert "locked out" in trouble(routed)
