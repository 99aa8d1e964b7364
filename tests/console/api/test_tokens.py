from datetime import timedelta
from io import StringIO

import pytest
import time_machine
from django.core.management import call_command
from django.utils import timezone

from console.errors import Refused
from console.models.tokens import IdempotentRequest, Token
from tests.fixtures.api import ApiClient


def command(*arguments):
    call_command("token", *arguments, stdout=(output := StringIO()))
    return output.getvalue()


def test_the_command_prints_only_a_working_token_and_stores_only_its_hash(viewer):
    secret, after = command("create", "viewer").split("\n")
    assert after == ""
    assert ApiClient(secret).get("/api/v1/events/").status_code == 200
    assert secret[12:] not in str(list(Token.objects.values()))
    command("revoke", secret)
    assert ApiClient(secret).get("/api/v1/events/").json()["error"]["message"] == "The token was revoked."


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nobody"], "nobody"),
        (["viewer", "--scope", "register"], "regist"),
        (["viewer", "--cluster", "none"], "none"),
        (["viewer", "--days", "0"], "days"),
    ],
)
def test_the_command_refuses(viewer, arguments, cause):
    with pytest.raises(Refused, match=cause):
        command("create", *arguments)
    assert not Token.objects.exists()


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer moor_wrong", "Basic !", "Bearer \xe9"])
def test_no_token_gives_401_even_with_a_session(admin, header):
    response = admin.get("/api/v1/events/", headers={"Authorization": header})
    assert (response.status_code, response.json()["error"]["code"]) == (401, "unauthenticated")
    assert response["WWW-Authenticate"].startswith("Bearer")


def test_a_token_ends_with_its_expiry_and_with_its_user(api_as):
    client = api_as("viewer", expires_at=timezone.now() + timedelta(hours=1))
    assert client.get("/api/v1/events/").status_code == 200
    with time_machine.travel(timezone.now() + timedelta(hours=2)):
        assert client.get("/api/v1/events/").status_code == 401
    client.token.user.is_active = False
    client.token.user.save()
    assert client.get("/api/v1/events/").status_code == 401


def test_users_see_and_revoke_only_their_own_tokens(api, api_as):
    viewer = api_as("viewer")
    assert [row["user"] for row in viewer.get("/api/v1/tokens/").json()["results"]] == ["viewer"]
    assert viewer.get("/api/v1/tokens/?user=admin").json()["results"] == []
    assert viewer.post(f"/api/v1/tokens/{api.token.pk}/revoke/").status_code == 404
    assert api.post(f"/api/v1/tokens/{viewer.token.pk}/revoke/").json()["state"] == "revoked"


def test_a_token_cannot_make_a_stronger_one(api, api_as):
    assert api_as("admin", scope="operator").post("/api/v1/tokens/").status_code == 403
    assert api_as("viewer").post("/api/v1/tokens/", {"user": "admin"}).status_code == 403
    short = api_as("admin", expires_at=timezone.now() + timedelta(hours=1))
    made = short.post("/api/v1/tokens/", {"expires_at": "2999-01-01T00:00:00Z"}).json()
    assert Token.objects.get(pk=made["id"]).expires_at == short.token.expires_at


def test_a_new_token_is_not_kept_for_a_repeated_request(api):
    headers = {"Idempotency-Key": "one"}
    secret = api.post("/api/v1/tokens/", headers=headers).json()["token"]
    assert api.post("/api/v1/tokens/", headers=headers).status_code == 409
    assert Token.objects.count() == 2
    assert secret not in str(list(IdempotentRequest.objects.values()))


def test_events_of_kinds_that_a_role_cannot_read_are_hidden_from_it(api, api_as):
    [event] = api.get("/api/v1/events/?kind=tokens").json()["results"]
    operator = api_as("operator")
    assert operator.get("/api/v1/events/?kind=tokens").json()["results"] == []
    assert operator.get(f"/api/v1/events/{event['version']}/").status_code == 404
