"""What holds for every endpoint: the error shape, limits, idempotency keys, scopes, discovery and switches."""

import base64

import pytest
import time_machine
from django.test import Client

from console.api import switches
from console.errors import SettingError
from console.history import changes
from console.models.clusters import Cluster
from console.models.history import AuditEntry
from console.models.tokens import IdempotentRequest

TYPES = "/api/v1/resource-types/"


@pytest.fixture
def cluster(db):
    return changes.create(Cluster(name="prod"))


@pytest.mark.parametrize(
    ("method", "path", "body", "content_type", "status"),
    [
        ("GET", "/api/v2/", "", "", 404),
        ("GET", "/api/v1/nodes", "", "", 404),
        ("GET", "/api/v1/nodes/99999999999999999999999/", "", "", 404),
        ("GET", "/api/v1/clusters/%00/", "", "", 404),
        ("PUT", "/api/v1/nodes/", "", "", 405),
        ("OPTIONS", "/api/v1/nodes/", "", "", 405),
        ("POST", TYPES, "name=x", "application/x-www-form-urlencoded", 415),
        ("POST", TYPES, "{", "application/json", 400),
        ("POST", TYPES, "[]", "application/json", 400),
        ("POST", TYPES, '{"nmae": "a.b.c"}', "application/json", 400),
        ("POST", TYPES, '{"name": "a.b.c", "schema": {"title": "\\u0000"}}', "application/json", 400),
        ("POST", TYPES, '{"name": "a.b.c", "schema": {"title": "\\ud800"}}', "application/json", 400),
        ("POST", TYPES, '{"name": "a.b.c", "schema": {"maximum": NaN}}', "application/json", 400),
        pytest.param("POST", TYPES, "[" * 100_000, "application/json", 400, id="deep"),
        pytest.param("POST", TYPES, " " * (2**21 + 1), "application/json", 413, id="large"),
    ],
)
def test_every_error_has_one_shape(api, method, path, body, content_type, status):
    response = api.generic(method, path, body, content_type, headers={"Accept": "text/html"})
    assert response.status_code == status
    error = response.json()["error"]
    assert error.keys() == {"status", "code", "message", "fields"}
    assert error["status"] == status


def test_an_unknown_host_is_refused_in_that_shape_but_on_pages_with_a_page(api):
    refusal, page = (api.get(path, headers={"Host": "not=a;host"}) for path in (TYPES, "/nodes/"))
    assert (refusal.status_code, page.status_code) == (400, 400)
    assert "MOORAGE_ALLOWED_HOSTS" in refusal.json()["error"]["message"]
    assert "<code>MOORAGE_ALLOWED_HOSTS</code>" in page.text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_body_is_read_as_an_editor_saved_it(api, encoding):
    assert api.generic("POST", TYPES, '{"name": "a.b.c"}\r\n'.encode(encoding), "application/json").status_code == 201


def test_a_token_is_held_to_its_rate_for_the_rest_of_the_minute(api, api_as, settings):
    assert settings.API_RATE >= 3000
    settings.API_RATE = 3
    with time_machine.travel(1_900_000_040, tick=False) as clock:
        assert [api.get("/version").status_code for _ in range(4)] == [200, 200, 200, 429]
        assert api.get("/version")["Retry-After"] == "40"
        assert api_as("viewer").get("/version").status_code == 200
        clock.shift(40)
        assert api.get("/version").status_code == 200


def test_a_repeated_key_gets_the_first_answer_and_does_nothing(api, api_as, cluster):
    key = {"Idempotency-Key": "one"}
    first, second = (api.post("/api/v1/clusters/prod/sync/", headers=key) for _ in range(2))
    assert (second.status_code, second.json(), second["Idempotency-Replayed"]) == (202, first.json(), "true")
    assert AuditEntry.objects.filter(action="sync", actor="admin", via="api").count() == 1
    assert api.post("/api/v1/clusters/prod/pause/", headers=key).status_code == 409
    assert "Idempotency-Replayed" not in api_as("operator").post("/api/v1/clusters/prod/sync/", headers=key)


def test_a_key_is_free_after_a_refusal_and_taken_while_its_request_runs(api):
    key = {"Idempotency-Key": "one"}
    assert api.post(TYPES, {"name": "bad"}, headers=key).status_code == 400
    assert api.post(TYPES, {"name": "a.b.c"}, headers=key).status_code == 201
    IdempotentRequest.objects.update(status=None, reply=None)
    assert "still running" in api.post(TYPES, {"name": "a.b.c"}, headers=key).json()["error"]["message"]


def test_a_source_can_be_paused_and_resumed(api, cluster):
    assert api.post("/api/v1/clusters/prod/pause/").json()["paused"] is True
    assert api.post("/api/v1/clusters/prod/resume/").json()["paused"] is False


def test_a_scope_lowers_a_role_and_never_raises_it(api_as, cluster):
    assert api_as("admin", scope="viewer").post("/api/v1/clusters/prod/sync/").status_code == 403
    assert api_as("viewer", scope="operator").post("/api/v1/clusters/prod/sync/").status_code == 403
    assert api_as("admin", scope="operator").post("/api/v1/clusters/prod/sync/").status_code == 202


def test_a_token_for_one_cluster_serves_no_other_and_basic_serves_only_documents(api_as, api, cluster):
    changes.create(Cluster(name="other"))
    scoped = api_as("admin", scope="routes", cluster=cluster)

    def basic(client):
        return Client(headers={"Authorization": f"Basic {base64.b64encode(f'x:{client.secret}'.encode()).decode()}"})

    for client in (scoped, basic(scoped)):
        assert client.get("/api/v1/clusters/prod/prometheus/").status_code == 503
        assert client.get("/api/v1/clusters/other/prometheus/").status_code == 403
    assert basic(api).get("/api/v1/clusters/").status_code == 401


def served(api):
    groups = api.get("/api/").json()["groups"]
    return {(group["name"], one["name"]): one for group in groups for one in group["versions"][0]["resources"]}


def test_everything_that_discovery_lists_is_served(api):
    api.post(TYPES, {"name": "rack.ops.example.com"})
    resources = served(api)
    assert resources["core", "clusters"]["verbs"] == ["list", "watch", "get", "create", "update", "delete"]
    sync = {"name": "sync", "method": "POST", "path": "/api/v1/clusters/{name}/sync/", "role": "operator"}
    assert sync in resources["core", "clusters"]["actions"]
    assert api.get("/api/ops.example.com/").json()["preferred_version"] == "v1"
    assert api.get("/api/ops.example.com/v1/").json()["resources"] == [resources["ops.example.com", "racks"]]
    for resource in resources.values():
        reply = api.get(resource["path"] + "?q=web" * (resource["name"] == "search"))
        assert reply.status_code == 200, resource["path"]
        assert "list" not in resource["verbs"] or "results" in reply.json()


def test_what_is_switched_off_is_404_and_unlisted_and_its_data_is_kept(api, cluster, settings):
    for name in ("rack.ops.example.com", "room.ops.example.com", "owner.people.example.com"):
        api.post(TYPES, {"name": name})
    api.post("/api/ops.example.com/v1/racks/", {"name": "r1"})
    before = served(api).keys()
    settings.API_DISABLED = ["core/clusters", "ops.example.com/racks", "people.example.com"]
    switches.check()
    assert before - served(api).keys() == {
        ("core", "clusters"),
        ("ops.example.com", "racks"),
        ("people.example.com", "owners"),
    }
    for path in ("v1/clusters/", "ops.example.com/v1/racks/r1/", "people.example.com/", "people.example.com/v1/"):
        assert api.get(f"/api/{path}").status_code == 404
    assert api.post("/api/v1/clusters/prod/sync/").status_code == 404
    assert not [path for path in api.get("/api/schema/").json()["paths"] if path.startswith("/api/v1/clusters/")]
    settings.API_DISABLED = ["core"]
    assert {group for group, _ in served(api)} == {"ops.example.com", "people.example.com"}
    assert api.get("/api/ops.example.com/v1/racks/r1/").status_code == 200


@pytest.mark.parametrize("name", ["core/taks", "tasks", "example.com/v1/racks"])
def test_a_misspelt_switch_is_refused(settings, name):
    settings.API_DISABLED = [name]
    with pytest.raises(SettingError, match="core/tasks"):
        switches.check()
