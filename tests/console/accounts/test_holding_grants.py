"""How grants reach sessions and tokens, a user's own and those of their groups."""

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from console.accounts import grants, tokens, users
from console.accounts.single_sign_on import MOST_GROUPS, user_for
from console.errors import Forbidden, Refused
from console.history.audit import SYSTEM
from console.models.history import AuditEntry
from console.models.routes import PublishedRoute, RoutingStatus
from console.models.users import User
from console.rights import may, token_actor, user_actor
from console.sources.clusters.setup import add_cluster
from tests.filling import Page
from tests.fixtures.api import ApiClient
from tests.granting import user_with


@pytest.fixture
def clusters(db, settings):
    settings.OIDC_GROUPS = {"admin": [], "operator": ["sre"], "viewer": ["staff"]}
    return [add_cluster({"name": name}, SYSTEM) for name in ("prod", "test", "lab")]


def sign_in(groups=None, **claims):
    named = {} if groups is None else {"groups": groups}
    return user_for({"iss": "https://id.test", "sub": "1", "preferred_username": "bo", **named, **claims})


def reach(secret, clusters):
    actor = token_actor(tokens.authenticate(secret))
    return [cluster.name for cluster in clusters if may(actor, "operator", cluster)]


def group_changes():
    return list(AuditEntry.objects.filter(action="change groups").order_by("pk").values_list("detail", flat=True))


def test_a_token_has_no_more_than_its_scope_its_cluster_and_its_user_allow(clusters):
    prod, test, _ = clusters
    bo = user_with("operator", on=[prod, test])
    made = {
        scope: tokens.create_token(bo, SYSTEM, scope=scope)[1] for scope in ("full", "operator", "viewer", "metrics")
    }
    made["register"] = tokens.create_token(bo, SYSTEM, scope="register", cluster=prod)[1]
    both = ["prod", "test"]
    assert [reach(secret, clusters) for secret in made.values()] == [both, both, [], [], ["prod"]]
    grants.remove_grant(bo.grants.get(cluster=prod), SYSTEM)
    assert [reach(secret, clusters) for secret in made.values()] == [["test"], ["test"], [], [], []]
    users.change_user(bo, SYSTEM, active=False)
    assert not may(user_actor(bo, "page"), "operator", test)


def test_tokens_for_traefik_and_hosts_are_made_only_for_a_granted_cluster(clusters):
    prod, test, _ = clusters
    bo = user_with("operator", on=[prod])
    for scope, cluster in (("routes", None), ("routes", test), ("register", test)):
        with pytest.raises(Forbidden, match="operator role on"):
            tokens.create_token(bo, user_actor(bo, "page"), scope=scope, cluster=cluster)
    with pytest.raises(Forbidden, match="operator role on test"):
        tokens.create_token(bo, SYSTEM, scope="register", cluster=test)


@pytest.mark.parametrize("by_an_admin", [False, True])
def test_tokens_for_traefik_and_hosts_stop_with_the_grant(clusters, by_an_admin):
    prod, test, _ = clusters
    bo = user_with("operator", on=[prod, test])
    maker = SYSTEM if by_an_admin else user_actor(bo, "page")
    routes, register = (
        ApiClient(tokens.create_token(bo, maker, scope=scope, cluster=prod)[1]) for scope in ("routes", "register")
    )
    RoutingStatus.objects.update_or_create(cluster=prod, defaults={"ready": True})

    def statuses():
        host = {"name": "web-01"}
        replies = routes.get("/api/v1/clusters/prod/traefik/"), register.post("/api/v1/clusters/prod/register/", host)
        return [200 if reply.status_code < 300 else reply.status_code for reply in replies]

    assert statuses() == [200, 200]
    grants.remove_grant(bo.grants.get(cluster=prod), SYSTEM)
    assert statuses() == [401, 403]


@pytest.mark.slow
def test_password_hashes_in_routes_follow_the_clusters_grant(three_clusters, api_as):
    east, west = three_clusters["east"].cluster, three_clusters["west"].cluster
    assert PublishedRoute.objects.update(holds_secrets=True)
    client = api_as("operator", on=[east, west.cloud])
    shown = ["web.apps.test" in client.get(f"/api/v1/clusters/{name}/traefik/").text for name in ("east", "west")]
    assert shown == [True, False]


def test_a_groups_grant_and_its_end_reach_open_sessions_and_tokens_at_once(clusters):
    bo, browser = sign_in(["staff", "payments"]), Client()
    browser.force_login(bo)
    secret = tokens.create_token(bo, SYSTEM)[1]

    def rights():
        return browser.post("/clusters/prod/sync/").status_code != 403, reach(secret, clusters)

    grants.add_grant("Payments", "operator", clusters[0], SYSTEM)
    assert rights() == (False, [])
    grant, _ = grants.add_grant("payments", "operator", clusters[0], SYSTEM)
    assert rights() == (True, ["prod"])
    assert "cluster prod through the group payments" in Page.open(browser, "/account/").text
    grants.remove_grant(grant, SYSTEM)
    assert rights() == (False, [])


def test_leaving_a_group_counts_from_the_next_sign_in(clusters):
    grants.add_grant("payments", "operator", clusters[0], SYSTEM)
    bo = sign_in(["staff", "payments"])
    own, _ = grants.add_grant(bo, "operator", clusters[0], SYSTEM)
    assert "still operate it, through the group payments" in grants.take_back(own, SYSTEM)
    secret = tokens.create_token(bo, SYSTEM)[1]
    sign_in(["staff", "payments", "choir"])
    assert reach(secret, clusters) == ["prod"]
    sign_in(["staff", " payments", "payments\0", {"name": "payments"}])
    assert reach(secret, clusters) == []
    assert group_changes() == ["Gained the grants of payments.", "Lost the grants of payments."]


def test_a_groups_grant_lets_nobody_in(clusters):
    grants.add_grant("payments", "operator", clusters[0], SYSTEM)
    with pytest.raises(Refused, match="payments has a grant here, but is not among the groups"):
        sign_in(["payments"])
    assert not User.objects.exists()
    bo = sign_in(["staff", "payments"])
    with pytest.raises(Refused, match="groups"):
        sign_in(["payments"])
    assert not bo.memberships.exists()


def test_a_sign_in_without_its_groups_has_none_of_their_grants(clusters, settings):
    settings.OIDC_GROUPS["viewer"] = ["*"]
    grants.add_grant("payments", "operator", clusters[0], SYSTEM)
    secret = tokens.create_token(sign_in(["payments"]), SYSTEM)[1]
    sign_in(hasgroups=True)
    assert reach(secret, clusters) == []
    assert group_changes()[-1] == "Lost the grants of payments. The sign-in provider left the groups out."
    sign_in("payments")
    assert reach(secret, clusters) == ["prod"]


def test_of_very_many_groups_those_with_a_grant_are_kept(clusters):
    grants.add_grant("zoo", "operator", clusters[0], SYSTEM)
    bo = sign_in(["staff", "zoo", "x" * 300, *(f"g{number}" for number in range(2 * MOST_GROUPS))])
    assert bo.memberships.count() == MOST_GROUPS
    assert may(user_actor(bo, "page"), "operator", clusters[0])


def test_a_local_user_gets_nothing_from_a_group_of_their_name(clusters):
    grants.add_grant("viewer", "operator", clusters[0], SYSTEM)
    sign_in(["staff", "viewer"])
    assert not may(user_actor(user_with("viewer"), "page"), "operator", clusters[0])


@pytest.mark.slow
def test_rights_cost_one_query_a_request_and_none_for_those_who_operate_everywhere(three_clusters, signed_in, api_as):
    east = three_clusters["east"]
    node = east.node("data-01").get_absolute_url()

    def reads(send, url):
        with CaptureQueriesContext(connection) as queries:
            assert send(url).status_code < 400
        return sum("console_storedgrant" in query["sql"] for query in queries)

    for role, on, expected in (("admin", [], 0), ("operator", [], 0), ("operator", [east.cluster, east.cloud], 1)):
        browser, api = signed_in(role, on), api_as(role, on)
        counts = [reads(browser.get, url) for url in ("/", "/nodes/", node, east.volume.get_absolute_url())]
        counts += [reads(api.get, "/api/v1/nodes/"), reads(api.post, "/api/v1/clusters/east/sync/")]
        assert counts == [expected] * 6, (role, on)
    assert reads(api_as("operator", [east.cluster], scope="viewer").get, "/api/v1/nodes/") == 0
