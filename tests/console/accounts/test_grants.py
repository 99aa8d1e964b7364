"""Giving and ending grants, from every entry point."""

from io import StringIO

import pytest
from django.db import IntegrityError, transaction

from console.accounts import grants, tokens, users
from console.errors import Forbidden, NotFound, Refused
from console.history.audit import SYSTEM
from console.models.clouds import Cloud
from console.models.grants import StoredGrant, all_grants
from console.models.history import AuditEntry, Event
from console.models.users import User
from console.reports.action_sentences import tell_action
from console.rights import may, user_actor
from console.sources.clusters.setup import add_cluster
from console.sources.removal import remove_source
from tests.filling import Page
from tests.fixtures.commands import call_command, here_and_afar


@pytest.fixture
def prod(db):
    return add_cluster({"name": "prod"}, SYSTEM)


@pytest.fixture
def cloud(db):
    return Cloud.objects.create(name="os", auth_url="http://127.0.0.1:1/v3", paused=True)


@pytest.fixture
def bo(db):
    return users.add_user("bo", "viewer", None, SYSTEM)


def operates(name, source):
    return may(user_actor(User.objects.get(username=name), "page"), "operator", source)


def audited():
    return list(AuditEntry.objects.filter(kind="grants").order_by("pk").values_list("action", "name"))


def user_command(*arguments):
    call_command("user", *arguments, stdout=(out := StringIO()))
    return out.getvalue()


def test_a_grant_covers_its_source_alone_and_a_repeat_leaves_no_trace(prod, cloud, bo):
    grant, is_new = grants.add_grant(bo, "operator", prod, SYSTEM)
    version = Event.objects.count()
    assert (is_new, grants.add_grant(bo, "operator", prod, SYSTEM)) == (True, (grant, False))
    assert Event.objects.count() == version
    assert (operates("bo", prod), operates("bo", cloud)) == (True, False)
    assert [grants.remove_grant(grant, SYSTEM) for _ in range(2)] == [True, False]
    assert not operates("bo", prod)
    assert audited() == [(action, "operator on the cluster prod for bo") for action in ("add grant", "remove grant")]


def test_only_an_admin_grants_and_takes_back(prod, bo):
    grant, _ = grants.add_grant(bo, "operator", prod, SYSTEM)
    for person in (bo, users.add_user("ops", "operator", None, SYSTEM)):
        with pytest.raises(Forbidden):
            grants.add_grant("sre", "operator", prod, user_actor(person, "page"))
        with pytest.raises(Forbidden):
            grants.remove_grant(grant, user_actor(person, "page"))
    assert list(all_grants()) == [grant]


def test_what_cannot_be_granted(prod):
    for group, role, why in [
        ("sre", "admin", "Only the operator role"),
        ("sre", "viewer", "Only the operator role"),
        ("*", "operator", "everyone at the sign-in provider"),
        *((name, "operator", "A group's name") for name in ("", " sre", "a\nb", "a\0", "\ud800", "g" * 256)),
    ]:
        with pytest.raises(Refused, match=why):
            grants.add_grant(group, role, prod, SYSTEM)
    assert not all_grants()


def test_the_database_takes_no_grant_without_one_holder_and_one_source(prod, cloud, bo):
    grants.add_grant(bo, "operator", prod, SYSTEM)
    grants.add_grant("sre", "operator", cloud, SYSTEM)
    for columns in (
        {"user": bo},
        {"cluster": prod},
        {"group": "x", "cluster": prod, "cloud": cloud},
        {"user": bo, "group": "x", "cloud": cloud},
        {"user": bo, "cluster": prod},
        {"group": "sre", "cloud": cloud},
    ):
        with pytest.raises(IntegrityError), transaction.atomic():
            StoredGrant.objects.create(**columns)


@pytest.mark.slow
def test_grants_end_with_their_source_or_user_and_no_namesake_inherits_them(prod, cloud, bo, admin):
    for holder in (bo, "sre"):
        for source in (prod, cloud):
            grants.add_grant(holder, "operator", source, SYSTEM)
    remove_source(prod, "prod", SYSTEM)
    assert not operates("bo", add_cluster({"name": "prod"}, SYSTEM))
    with pytest.raises(NotFound, match="prod has been removed"):
        grants.add_grant(bo, "operator", prod, SYSTEM)
    users.remove_user(bo, SYSTEM)
    namesake = users.add_user("bo", "viewer", None, SYSTEM)
    assert not operates("bo", cloud)
    assert "add grant" not in admin.get(namesake.get_absolute_url()).text
    assert [str(grant) for grant in all_grants()] == ["operator on the cloud os for the group sre"]
    ends = AuditEntry.objects.filter(action="remove grant").order_by("pk").values_list("detail", flat=True)
    assert list(ends) == ["The cluster was removed."] * 2 + ["The user was removed."]


@pytest.mark.slow
def test_an_admin_grants_and_takes_back_on_pages(prod, cloud, bo, admin):
    form = Page.open(admin, f"/grants/-/add/?source=clusters-{prod.pk}&next=/clusters/prod/")
    assert "either a user or a group" in form.send().text
    assert "either a user or a group" in Page.open(admin, form.url).send(user=bo.pk, group="sre").text
    page = Page.open(admin, form.url).send(user=bo.pk)
    assert (page.url, operates("bo", prod)) == ("/clusters/prod/", True)
    assert "by a grant: bo Take back" in page.text
    assert "already a grant" in Page.open(admin, form.url).send(user=bo.pk).text
    assert "own grant, from admin" in Page.open(admin, bo.get_absolute_url()).text
    told = tell_action(AuditEntry.objects.get(action="add grant"), "admin").sentence
    assert str(told) == "admin added the grant “operator on the cluster prod for bo”"

    other_tab = Page.open(admin, "/clusters/prod/")
    assert "Took back operator on the cluster prod from bo." in page.form("?next=/clusters/prod/").send().text
    assert "has been removed since" in other_tab.form("?next=/clusters/prod/").send().text
    assert not operates("bo", prod)
    assert "remove grant of operator on the cluster prod for bo" in Page.open(admin, bo.get_absolute_url()).text

    elsewhere = Page.open(admin, "/grants/-/add/?next=//elsewhere.test/")
    page = elsewhere.send(group="<b>sre</b>", source=f"clouds-{cloud.pk}")
    assert (page.url, "<b>sre" in page.response.text) == ("/grants/", False)
    assert "nobody is in that group" in page.text


@pytest.mark.slow
def test_a_form_left_open_grants_nothing_on_a_later_cluster_of_the_same_name(prod, bo, admin):
    form = Page.open(admin, f"/grants/-/add/?source=clusters-{prod.pk}&user={bo.pk}")
    remove_source(prod, "prod", SYSTEM)
    add_cluster({"name": "prod"}, SYSTEM)
    assert "Select a valid choice" in form.send().text
    assert not all_grants()


@pytest.mark.slow
def test_others_learn_whether_they_may_operate_but_no_names(prod, cloud, bo, signed_in):
    grants.add_grant(bo, "operator", prod, SYSTEM)
    grants.add_grant("night-shift", "operator", prod, SYSTEM)
    client = signed_in("operator", on=[cloud])
    text = Page.open(client, "/clusters/prod/").text
    assert "by a grant 1 user and 1 group. You may not." in text
    assert "You may." in Page.open(client, "/clouds/os/").text
    assert "cloud os own grant" in Page.open(client, "/account/").text
    for url in ("/clusters/prod/", "/", "/events/", "/events/?cluster=prod", "/search/?q=night"):
        page = Page.open(client, url)
        assert (page.status, {"bo", "night-shift"} & set(page.text.split())) == (200, set()), url


@pytest.mark.slow
def test_django_admin_takes_back_and_sends_to_the_form_to_add(prod, bo, admin):
    grant, _ = grants.add_grant(bo, "operator", prod, SYSTEM)
    assert admin.get("/admin/console/storedgrant/add/")["Location"] == "/grants/-/add/"
    admin.post("/admin/console/storedgrant/", {"action": "take_back", "_selected_action": grant.pk})
    assert not operates("bo", prod)
    assert AuditEntry.objects.get(action="remove grant").via == "admin"


def test_the_api_grants_lists_and_takes_back(prod, cloud, bo, api, api_as):
    body = {"user": "bo", "role": "operator", "cluster": "prod"}
    first, again = (api.post("/api/v1/grants/", body) for _ in range(2))
    assert (first.status_code, again.status_code, again.json()) == (201, 200, first.json())
    assert api.post("/api/v1/grants/", {"group": "sre", "role": "operator", "cloud": "os"}).status_code == 201
    for wrong in ({"cloud": "os"}, {"cluster": None}, {"group": "sre"}, {"role": "admin"}, {"cluster": "prdo"}):
        assert api.post("/api/v1/grants/", body | wrong).status_code == 400, wrong
    assert api.get("/api/v1/users/bo/").json()["grants"] == [{"role": "operator", "cluster": "prod"}]
    own = api_as("operator", on=[cloud]).get("/api/v1/grants/").json()["results"]
    assert [(grant["user"], grant["cloud"]) for grant in own] == [("operator-clouds.os", "os")]
    assert api.delete(f"/api/v1/grants/{first.json()['id']}/").status_code == 204
    assert api.get("/api/v1/users/bo/").json()["grants"] == []


def test_a_users_grants_are_written_as_they_are_read_and_all_or_nothing(prod, cloud, api):
    on_prod, on_cloud = {"role": "operator", "cluster": "prod"}, {"role": "operator", "cloud": "os"}
    body = {"name": "cy", "role": "viewer"}
    assert api.post("/api/v1/users/", body | {"grants": [on_prod, on_cloud | {"role": "admin"}]}).status_code == 400
    assert api.post("/api/v1/users/", body | {"grants": [on_prod]}).json()["grants"] == [on_prod]
    assert api.patch("/api/v1/users/cy/", {"time_zone": "UTC"}).json()["grants"] == [on_prod]
    assert api.patch("/api/v1/users/cy/", {"grants": [{"cloud": "os"}]}).status_code == 400
    assert api.patch("/api/v1/users/cy/", {"grants": [on_cloud]}).json()["grants"] == [on_cloud]
    assert [action for action, _ in audited()] == ["add grant", "add grant", "remove grant"]


@here_and_afar
def test_commands_grant_list_and_take_back(prod, cloud, bo):
    grant = ("grant", "bo", "--role", "operator", "--cluster", "prod")
    assert user_command(*grant) == "Granted operator on the cluster prod to bo.\n"
    assert "already" in user_command(*grant)
    assert "to the group on call." in user_command("grant", "--group", "on call", "--cloud", "os")
    assert user_command("grants", "bo") == "viewer everywhere\noperator on the cluster prod\n"
    assert user_command("grants").splitlines() == [name for _, name in audited()]
    with pytest.raises(Refused, match="Known: prod"):
        user_command("grant", "bo", "--cluster", "prdo")
    with pytest.raises(Refused, match="names one cluster"):
        user_command(*grant, "--cluster", "test")
    with pytest.raises(Refused, match="bo has no own grant on os"):
        user_command("revoke", "bo", "--cloud", "os")
    user_command("role", "bo", "operator")
    assert "They still operate it, as an operator." in user_command("revoke", *grant[1:])
    user_command("revoke", "--group", "on call", "--cloud", "os")
    assert user_command("grants") == "There are no grants.\n"


@pytest.mark.slow
def test_taking_back_asks_first_if_traefik_would_be_locked_out(prod, bo, admin, api):
    grant, _ = grants.add_grant(bo, "operator", prod, SYSTEM)
    tokens.authenticate(tokens.create_token(bo, SYSTEM, name="edge", scope="routes", cluster=prod)[1])
    [effect] = api.delete(f"/api/v1/grants/{grant.pk}/?preview=true").json()["effects"]
    assert "The token edge was used" in effect["summary"]
    question = Page.open(admin, "/grants/").form("?next=/grants/").send()
    assert ("follows no task any more" in question.text, operates("bo", prod)) == (True, True)
    question.send()
    assert not operates("bo", prod)
