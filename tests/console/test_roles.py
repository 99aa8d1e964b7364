"""Every route and method of the site, as nobody and as each role, against the table in roles.txt."""

import copy
from pathlib import Path

import pytest
from django.db import transaction
from django.test import Client

from tests.fixtures.everything import all_routes

METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
ROLES = ("nobody", "viewer", "operator", "admin")
SCOPES = ("routes", "register", "metrics")


def read_table():
    """{route: {method: (role, scope)}}"""
    table = {}
    for line in Path(__file__).with_name("roles.txt").read_text().splitlines():
        if line and not line.startswith("#"):
            role, methods, route, *scope = line.split()
            for method in methods.split(","):
                table.setdefault(route[1:], {})[method] = (role, *(scope or [None]))
    return table


TABLE = read_table()


def in_admin(route):
    return route.startswith("admin/") and route not in TABLE


def takes_token(route):
    return route.startswith(("api/", "metrics", "version")) and route != "api/docs/"


def test_the_table_knows_every_route():
    routes = {route for route in all_routes() if not in_admin(route)}
    assert sorted(routes ^ TABLE.keys()) == [], "Add these to roles.txt, or remove them from it."


def outcome(client, method, url):
    """Whatever the request does is undone, signing out included."""
    cookies = copy.deepcopy(client.cookies)
    with transaction.atomic():
        response = client.generic(method, url)
        transaction.set_rollback(True)
    client.cookies = cookies
    asks_for_login = "login/?next=" in response.headers.get("Location", "")
    return "login" if asks_for_login else response.status_code


def expected(route, method, role, scope=None):
    """The refusals that would be right, or None if the request must get through."""
    allowed = TABLE[route].get("GET" if method == "HEAD" else method)
    if TABLE[route].get("POST") == ("hook", None):  # it takes the token of one call, and nobody's own
        return {401} if method == "POST" else {405}
    if route == "admin/login/" and role in ("viewer", "operator"):
        return {403}
    if method == "HEAD" and route.startswith("login/oidc/"):  # a link's preview must not use up a sign-in
        return {405}
    if method == "OPTIONS" and route.endswith(("login/", "logout/")):  # Django's own views answer it
        return {200, "login"}
    if allowed and allowed[0] == "nobody":
        return None
    if role == "nobody":
        is_open = all(least == "nobody" for least, _ in TABLE[route].values())
        return {405} if is_open else {401} if takes_token(route) else {401, 405} if route == "pulse/" else {"login"}
    if allowed is None:
        return {403, 405}
    if scope:
        return None if scope == allowed[1] else {403}
    return None if ROLES.index(role) >= ROLES.index(allowed[0]) else {403}


@pytest.mark.real
def test_every_route_and_method_as_every_role(everything, signed_in, api_as, settings):
    settings.API_RATE = 10**6
    pages = {(role, None): signed_in(role) if role != "nobody" else Client() for role in ROLES}
    api = {(role, None): api_as(role) if role != "nobody" else Client() for role in ROLES}
    for scope in SCOPES:
        api["admin", scope] = api_as(
            "admin", scope=scope, cluster=everything.shop.cluster if scope == "register" else None
        )
    wrong = []
    for route in TABLE.keys() - {"api/anything-else/"}:
        url = everything.url(route)
        for (role, scope), client in (api if takes_token(route) else pages).items():
            for method in METHODS:
                got, refusals = outcome(client, method, url), expected(route, method, role, scope)
                if got in ("login", 401, 403, 405, 500) if refusals is None else got not in refusals:
                    wrong.append(f"{method} {url} as {scope or role}: {got}, not {refusals or 'let through'}")
    assert not wrong, "\n".join(sorted(wrong))


@pytest.mark.real
def test_django_admin_is_for_admins_alone(everything, signed_in):
    others, admin = [Client(), signed_in("viewer"), signed_in("operator")], signed_in("admin")
    routes = list(filter(in_admin, all_routes()))
    assert len(routes) > 100
    for route in routes:
        url = everything.url(route)
        for method in ("GET", "POST", "PUT", "PATCH", "DELETE"):
            # Logging out of the admin only leads back to its front page, and so to its login.
            refusals = ("login", 403, *([302] if route == "admin/logout/" else []))
            assert all(outcome(client, method, url) in refusals for client in others), f"{method} {url}"
        got = outcome(admin, "GET", url)
        assert got == 200 if route.count("/") == 3 and "<" not in route else got not in ("login", 500), url


def test_a_session_is_no_token_and_a_token_is_no_session(admin, api):
    assert outcome(admin, "GET", "/api/v1/nodes/") == outcome(admin, "POST", "/api/anything-else/") == 401
    assert outcome(api, "GET", "/nodes/") == outcome(api, "GET", "/admin/") == "login"
