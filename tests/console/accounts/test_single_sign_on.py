from urllib.parse import parse_qs, urlsplit

import pytest
import requests
from django.test import Client

from console.accounts import tokens, users
from console.accounts.single_sign_on import role_for, user_for
from console.errors import Conflict, Refused
from console.history.audit import SYSTEM
from console.models.history import AuditEntry
from console.models.users import User
from providers import oidc
from providers.simulator.server import Reply, Server, json_reply
from tests.labs.oidc import OidcProvider

CALLBACK = "http://localhost/login/oidc/callback/"


@pytest.fixture(autouse=True)
def groups(settings, db):
    settings.OIDC_GROUPS = {"admin": ["platform"], "operator": ["on call", "sre"], "viewer": ["staff"]}


@pytest.fixture(scope="module")
def running_provider(tmp_path_factory):
    with OidcProvider(tmp_path_factory.mktemp("oidc"), CALLBACK) as provider:
        yield provider


@pytest.fixture
def provider(running_provider, settings):
    settings.PUBLIC_URL, settings.OIDC_ISSUER, settings.OIDC_SCOPES = "http://localhost", running_provider.issuer, []
    settings.OIDC_CLIENT_ID, settings.OIDC_CLIENT_SECRET = running_provider.client_id, running_provider.client_secret
    return running_provider


def way_back(provider, browser, name, then="/"):
    url = provider.approve(name, browser.get("/login/oidc/", {"next": then})["Location"])
    assert url.startswith(CALLBACK)
    return url


def sign_in(provider, name, then="/"):
    browser = Client()
    return browser, browser.get(way_back(provider, browser, name, then))


@pytest.mark.real
def test_groups_give_the_role_at_each_sign_in_and_losing_them_ends_access(provider):
    provider.put_user("ops", ["staff", "platform"])
    assert "Use single sign-on" in Client().get("/login/").text
    first, reply = sign_in(provider, "ops", "/users/")
    assert (reply["Location"], first.get("/users/").status_code) == ("/users/", 200)
    token, _ = tokens.create_token(User.objects.get(username="ops@example.test"), SYSTEM)

    provider.put_user("ops", ["on call"])
    assert sign_in(provider, "ops", "https://elsewhere.test/")[1]["Location"] == "/"
    assert (User.objects.get().role, first.get("/users/").status_code) == ("operator", 403)

    provider.put_user("ops", ["alumni"])
    assert "none of the groups" in sign_in(provider, "ops")[1].text
    token.refresh_from_db()
    assert (token.state, first.get("/account/").status_code) == ("revoked", 302)
    told = AuditEntry.objects.filter(kind="users", name="ops@example.test").order_by("pk")
    assert [each.detail for each in told if "sign" in each.action] == [
        *["By single sign-on."] * 2,
        "Single sign-on gave no access.",
    ]
    assert told.get(action="change role").changes == {"role": ["admin", "operator"]}


@pytest.mark.real
def test_the_way_back_works_once_and_only_in_the_browser_that_began(provider):
    provider.put_user("dev", ["staff"])
    browser, stranger = Client(), Client()
    url = way_back(provider, browser, "dev")
    assert "not begun in this browser" in stranger.get(url).text
    assert [browser.get(url).status_code for _ in range(2)] == [302, 400]
    assert (browser.get("/account/").status_code, stranger.get("/account/").status_code) == (200, 302)


@pytest.mark.real
def test_the_providers_signed_user_info_is_read(provider):
    """Glewlwyd signs it only if the URL asks for that, which its discovery does not."""
    provider.put_user("kim", ["staff"])
    metadata = requests.get(f"{provider.issuer}/.well-known/openid-configuration", timeout=30).json()
    metadata["userinfo_endpoint"] += "?format=jwt"
    client = oidc.Client(provider.issuer, provider.client_id, provider.client_secret, (), CALLBACK)
    attempt = oidc.Attempt()
    [code] = parse_qs(urlsplit(provider.approve("kim", oidc.authorization_url(client, attempt))).query)["code"]
    issued = oidc._flow(client, metadata).fetch_token(
        metadata["token_endpoint"], code=code, code_verifier=attempt.verifier
    )
    login = {"Authorization": f"Bearer {issued['access_token']}"}
    assert requests.get(metadata["userinfo_endpoint"], headers=login, timeout=30).text.count(".") == 2
    keys = requests.get(metadata["jwks_uri"], timeout=30).json()
    assert oidc._user_info(client, metadata, keys, issued["access_token"])["groups"] == ["staff"]


@pytest.mark.real
def test_a_wrong_client_secret_is_named_but_not_shown(provider, settings):
    provider.put_user("cy", ["staff"])
    settings.OIDC_CLIENT_SECRET = "mistyped-secret"
    _, reply = sign_in(provider, "cy")
    assert "token endpoint answered 40" in reply.text
    assert "mistyped-secret" not in reply.text
    assert not User.objects.exists()


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (Reply(503), "discovery endpoint answered 503"),
        (Reply(200, b"<html>"), "did not answer with a JSON object"),
        (json_reply({"issuer": "https://other.test"}), "calls itself https://other.test"),
    ],
)
def test_a_failing_provider_is_explained_beside_the_password_form(settings, client, answer, words):
    with Server(lambda _: answer) as server:
        settings.OIDC_ISSUER = server.url
        text = client.get("/login/oidc/").text
    assert words in text
    assert 'name="password"' in text


def test_it_is_off_unless_set_up(client):
    assert "single sign-on" not in client.get("/login/").text
    assert client.get("/login/oidc/").status_code == client.get("/login/oidc/callback/?code=1").status_code == 400


def test_a_name_never_leads_into_an_existing_account():
    local = users.add_user("admin", "admin", "a good long password", SYSTEM)
    claims = {"iss": "https://id.test", "sub": "1", "preferred_username": "Admin", "groups": ["staff"]}
    user = user_for(claims)
    assert (user.username, user.role, user != local) == ("Admin-2", "viewer", True)
    assert user_for(claims | {"preferred_username": "renamed"}) == user
    with pytest.raises(Conflict):
        users.set_password(user, "a good long password", SYSTEM)
    users.change_user(user, SYSTEM, active=False)
    with pytest.raises(Refused, match="disabled"):
        user_for(claims)


@pytest.mark.parametrize(
    ("claim", "claims", "role"),
    [
        ("groups", {"groups": "sre"}, "operator"),
        ("groups", {"groups": [{"name": "platform"}, "Staff"]}, None),
        ("groups", {}, None),
        ("realm_access.roles", {"realm_access": {"roles": ["staff", "platform"]}}, "admin"),
        ("https://id.test/groups", {"https://id.test/groups": ["staff"]}, "viewer"),
    ],
)
def test_where_groups_are_found(settings, claim, claims, role):
    settings.OIDC_GROUPS_CLAIM = claim
    assert role_for(claims) == role


@pytest.mark.parametrize("marker", [{"_claim_names": {"groups": "src1"}}, {"hasgroups": True}], ids=list)
def test_groups_that_are_left_out_take_nothing_away_and_give_only_what_everyone_has(settings, marker):
    claims = {"iss": "https://id.test", "sub": "1"}
    token, _ = tokens.create_token(user_for(claims | {"groups": ["sre"]}), SYSTEM)
    for everyone in ([], ["*"]):
        settings.OIDC_GROUPS["viewer"] = everyone
        with pytest.raises(Refused, match="left your groups out"):
            user_for(claims | marker)
    token.refresh_from_db()
    assert (token.revoked_at, User.objects.get().role) == (None, "operator")
    assert user_for(claims | marker | {"sub": "2"}).role == "viewer"


@pytest.mark.real
def test_a_sign_in_that_is_given_up_leaves_a_short_session_and_shortens_no_later_one(provider):
    users.add_user("bo", "viewer", "a good long password", SYSTEM)
    browser = Client()
    assert browser.get("/login/oidc/").status_code == 302
    assert browser.session.get_expiry_age() <= 1800
    browser.post("/login/", {"username": "bo", "password": "a good long password"})
    assert browser.session.get_expiry_age() == 14 * 86_400
