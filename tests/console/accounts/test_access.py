"""Nobody keeps, sees or inherits more than their present role gives."""

import json

import pytest
from django.test import Client

from console.accounts import tokens, users
from console.history import audit, changes, notes
from console.history.audit import SYSTEM
from console.history.subjects import tracked_models
from console.kinds import kinds_hidden_from
from console.models.clusters import Cluster
from console.models.history import Note
from console.models.tokens import Token
from console.models.users import User
from console.notifications.channels import add_channel
from console.rights import ALL_RIGHTS, Actor, user_actor


@pytest.fixture
def prod(db):
    return changes.create(Cluster(name="prod"))


def test_enabling_a_user_revives_no_session(operator):
    for active in (False, True):
        users.change_user(operator.user, SYSTEM, active=active)
    assert operator.get("/nodes/").status_code == 302
    anew = Client()
    anew.force_login(User.objects.get(username="operator"))
    users.change_user(operator.user, SYSTEM, role="viewer")
    assert anew.get("/nodes/").status_code == 200


def test_only_an_admin_is_offered_every_users_name(viewer, operator, admin, prod):
    quiet = users.add_user("quiet-colleague", "operator", None, SYSTEM)
    assert ["quiet-colleague" in one.get("/events/").text for one in (viewer, operator, admin)] == [False, False, True]
    notes.add_note(prod, "by a colleague", user_actor(quiet, "page"))
    assert "by a colleague" in viewer.get("/events/?person=quiet-colleague").text
    assert "by a colleague" not in viewer.get("/events/?person=admin").text


def test_notes_on_what_only_admins_read_are_for_admins(api, api_as, operator):
    assert kinds_hidden_from("operator") & tracked_models().keys() == Note.PRIVATE_KINDS
    channel, other = add_channel({"name": "pager", "url": "json://127.0.0.1:9/"}, SYSTEM), api_as("operator")
    for subject in (channel, api.token):
        body = {"kind": subject.KIND, "object_id": subject.pk, "text": "the key is in the safe"}
        assert other.post("/api/v1/notes/", body).status_code == 403
        assert operator.post(f"/notes/on/{subject.KIND}/{subject.pk}/", body).status_code == 403
        note = api.post("/api/v1/notes/", body).json()
        assert other.get(f"/api/v1/notes/{note['id']}/").status_code == 404
    assert api.delete(f"/api/v1/notes/{note['id']}/").status_code == 204
    assert "the safe" in api.get("/api/v1/notes/").text
    assert [kind for kind in ("notes", "events", "audit") if "the safe" in other.get(f"/api/v1/{kind}/").text] == []


@pytest.mark.parametrize("kind", ["users", "audit"])
def test_a_demoted_admins_watch_sends_nothing_more(api, watch, kind):
    users.add_user("second", "admin", "a good long password", SYSTEM)
    watching = watch(f"/api/v1/{kind}/")
    watching.news()
    users.change_user(api.token.user, SYSTEM, role="viewer")
    users.add_user("newcomer", "viewer", None, SYSTEM)
    line = next(watching.lines)
    assert (line["type"], line["object"].get("status"), line["version"]) == ("ERROR", 403, watching.version)


@pytest.mark.slow
def test_a_new_user_inherits_nothing_of_a_removed_namesake(admin, signed_in, prod):
    first = users.add_user("bo", "operator", None, SYSTEM)
    note = notes.add_note(prod, "by the first", user_actor(first, "page"))
    users.remove_user(first, SYSTEM)
    assert "by the first" in admin.get("/events/?person=bo").text
    second = users.add_user("bo", "operator", None, SYSTEM)
    audit.record(user_actor(second, "page"), "sync", prod, "by the second")

    def done_by(person):
        rows = json.loads(admin.get("/events/", {"person": person, "export": "json"}).getvalue())
        return [(row["person"], row["detail"]) for row in rows]

    assert done_by("bo") == [("bo", "by the second")]
    assert done_by("bo (removed)") == [("bo (removed)", "by the first")]
    bo = signed_in("bo")
    assert f"/notes/{note.pk}/remove/" not in bo.get("/clusters/prod/").text
    assert "Only bo (removed) or an admin" in bo.post(f"/notes/{note.pk}/remove/", follow=True).text
    assert Note.objects.count() == 1


def test_a_viewer_makes_no_token_whose_scope_cannot_work(viewer, api_as, api, prod):
    own = api_as("viewer")
    for body in ({"scope": "operator"}, {"scope": "routes"}, {"scope": "register", "cluster": "prod"}):
        assert f'value="{body["scope"]}"' not in viewer.get("/account/tokens/add/").text
        assert "operator role" in own.post("/api/v1/tokens/", body).json()["error"]["message"]
    assert api.post("/api/v1/tokens/", body | {"user": "viewer"}).status_code == 403
    viewer.post("/account/tokens/add/", {"name": "scraper", "scope": "metrics"})
    assert set(Token.objects.values_list("scope_name", flat=True)) == {"full", "metrics"}


def test_a_user_is_found_by_name_as_by_id(admin, api, api_as):
    bo = users.add_user("Bo@example.com", "viewer", None, SYSTEM)
    assert admin.get("/users/bo@example.com/")["Location"] == f"/users/{bo.pk}/"
    assert admin.get("/users/nobody/").status_code == 404
    assert api.patch("/api/v1/users/bo@example.com/", {"role": "operator"}).json()["id"] == bo.pk
    viewer = api_as("viewer")
    assert [viewer.get(f"/api/v1/users/{name}/").status_code for name in ("viewer", bo.username)] == [200, 404]
    assert api.delete(f"/api/v1/users/{bo.username}/").status_code == 204


def test_a_unix_account_is_not_the_user_of_the_same_name(viewer):
    shell = Actor("viewer", "command", ALL_RIGHTS)
    assert tokens.create_token(viewer.user, shell, scope="routes")[0].given_to_viewer
