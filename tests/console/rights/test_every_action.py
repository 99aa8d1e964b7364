"""Every action of the pages, the API and Django admin, sent as a valid request by each kind of user."""

import copy
import json
import logging
import re
from contextlib import contextmanager

import pytest
from django.contrib import admin as django_admin
from django.contrib import messages
from django.db import connection, transaction
from django.urls import resolve

from console.api.registry import REGISTRY
from console.api.views import all_endpoints, path_of
from console.models.history import AuditEntry
from tests.console.rights.actions import ACTIONS, ADMIN, GRANTED, NOT_ACTIONS
from tests.console.rights.world import PASSWORD, World
from tests.filling import Page
from tests.fixtures.everything import all_routes

CHANGING = ("POST", "PUT", "PATCH", "DELETE")
# Django's own addresses for each model. `test_every_form` holds that nothing is deleted through them.
MODEL_ADMINS_OWN = re.compile(r"admin/console/\w+/(|add/|<path:object_id>/(|history/|delete/|change/))")
# Any request may note when its token was last used.
WRITE = re.compile(r'\s*(INSERT|UPDATE|DELETE)(?! "console_token" SET "last_used_at")')


def any_url(template):
    return re.sub(r"\{\w+\}|<[^>]+>", "1", template.replace("<group:group>", "ops.example.com")).partition("?")[0]


def name_of(action):
    """As `actions_of_the_site` names it."""
    route = resolve(any_url(action.url)).route
    if "_selected_action" in action.data:
        return f"the action {action.data['action']} of /{route}"
    return f"{action.method} /{route}" + (" with preview=true" if action.data.get("preview") is True else "")


def actions_of_the_site(admin):
    """Whatever takes a method that changes things, has a preview, or takes an operator to read."""
    for route in all_routes():
        if route.startswith("admin/") and not is_added_to_django_admin(route):
            continue
        view = resolve(url := any_url(f"/{route}")).func
        if hasattr(view, "view_class") and route.startswith("api/"):
            methods = [method for method in CHANGING if hasattr(view.view_class, method.lower())]
        else:
            # A view that turns no method away takes POST too.
            methods = admin.options(url).headers.get("Allow", "POST").split(", ")
        is_guarded_reading = getattr(view, "required_role", "") == "operator" and "POST" not in methods
        yield from (f"{method} /{route}" for method in methods if method in CHANGING)
        yield from [f"GET /{route}"] * is_guarded_reading
    for endpoint in all_endpoints():
        if endpoint.method == "GET" and endpoint.role == "operator":
            yield f"GET /{path_of(endpoint)}"
        if endpoint.handler in REGISTRY.previews and endpoint.role == "operator":
            yield f"{endpoint.method} /{path_of(endpoint)} with preview=true"
    request = admin.get("/admin/").wsgi_request
    for model, model_admin in django_admin.site._registry.items():
        start = f"/admin/console/{model._meta.model_name}/"
        yield from (f"the action {action} of {start}" for action in model_admin.get_actions(request))
        yield from [f"POST {start}add/"] * model_admin.has_add_permission(request)
        yield from [f"POST {start}<path:object_id>/change/"] * model_admin.has_change_permission(request)


def is_added_to_django_admin(route):
    return route == "admin/password_change/" or (
        route.startswith("admin/console/") and not MODEL_ADMINS_OWN.fullmatch(route)
    )


def test_every_action_has_a_request_to_try(admin):
    found = set(actions_of_the_site(admin))
    missing = sorted(found - NOT_ACTIONS - set(map(name_of, ACTIONS)))
    assert not missing, (
        "Add a valid request, and who may make it, to tests/console/rights/actions.py for each of:\n"
        + ("\n".join(missing))
    )
    assert found > NOT_ACTIONS


class Try:
    """One user's request. It notes what was written and called meanwhile."""

    def __init__(self, world, client, action):
        self.world, self.client, self.action, self.writes = world, client, action, []

    @contextmanager
    def undone(self):
        cookies = copy.deepcopy(self.client.cookies)
        with transaction.atomic():
            if self.action.given:
                self.action.given(self.world, self.client)
            self.calls, self.audited = self.world.calls_made(), AuditEntry.objects.count()
            with connection.execute_wrapper(self._note):
                yield self
            transaction.set_rollback(True)
        self.client.cookies = cookies

    def _note(self, execute, sql, *rest):
        self.writes += [sql[:60]] * bool(WRITE.match(sql))
        return execute(sql, *rest)

    def filled(self, value):
        if isinstance(value, dict):
            return {self.filled(name): self.filled(each) for name, each in value.items()}
        if isinstance(value, list):
            return [self.filled(each) for each in value]
        return value.format_map(self.world.names) if isinstance(value, str) else value

    def open_form(self):
        return self.client.get(self.filled(self.action.url))

    def values_of(self, page):
        """Less its stamp and its CSRF token, with which it would first be shown again for review."""
        url = self.filled(self.action.url)
        form = next(form for form in Page(self.client, page, url).forms if any_url(form.url) == any_url(url))
        return {name: value for name, value in form.values.items() if name not in ("seen", "csrfmiddlewaretoken")}

    def send(self, prefilled):
        method, url, data = self.action.method, self.filled(self.action.url), prefilled | self.filled(self.action.data)
        if method == "GET":
            return self.client.get(url)
        if url.startswith("/api/"):
            return self.client.generic(method, url, json.dumps(data), "application/json")
        return self.client.post(url, data)

    def why_not_allowed(self, response):
        if response.status_code >= 400 or "login/?next" in response.headers.get("Location", ""):
            return f"it answered {response.status_code}: {gist(response)}"
        if errors := [str(each) for each in told(response) if each.level >= messages.ERROR]:
            return f"it said: {errors[0]}"
        if self.action.audited and AuditEntry.objects.count() == self.audited:
            return f"it answered {response.status_code}, but audited nothing: {gist(response)}"
        return ""

    def why_not_refused(self, response):
        # Django admin sends them to its login, which answers 403.
        if response.status_code != 403 and not response.headers.get("Location", "").startswith("/admin/login/"):
            return f"it answered {response.status_code}"
        if self.writes:
            return f"it was refused, but after {self.writes[0]}"
        return "" if self.world.calls_made() == self.calls else "it was refused, but after a call to the outside"


def told(response):
    return getattr(getattr(response.wsgi_request, "_messages", None), "_queued_messages", ())


def gist(response):
    text = "" if response.streaming else response.text
    errors = re.findall(r'class="[^"]*error[^"]*"[^>]*>(.*?)</(?:p|ul|div)>', text, re.DOTALL)
    return " ".join(re.sub(r"<[^>]*>", " ", " ".join(errors) or text.rpartition("<main")[2]).split())[:300]


def failures_of(action, world, clients):
    allowed, refused = action.who
    prefilled = {}
    for name in (*allowed, "admin", *refused):
        with Try(world, clients[name], action).undone() as attempt:
            if action.is_prefilled and not prefilled:  # Everyone sends what the first user's form held.
                prefilled = attempt.values_of(attempt.open_form())
            response = attempt.send(prefilled)
            if why := attempt.why_not_refused(response) if name in refused else attempt.why_not_allowed(response):
                yield f"{action} must {'be refused to' if name in refused else 'succeed for'} {name}, but {why}"
            response.getvalue()  # which closes a download


def failures_of_form(action, world, clients):
    allowed, refused = action.who
    for name in (*allowed, *refused):
        with Try(world, clients[name], action).undone() as attempt:
            page = attempt.open_form()
            if name in refused and (why := attempt.why_not_refused(page)):
                yield f"The form of {action} must be refused to {name}, but {why}"
            if name in allowed and page.status_code != 200:
                yield f"The form of {action} must open for {name}, but it answered {page.status_code}"


@pytest.fixture
def world(simulated_openstack, mesos, marathon, webhook, store_cloud, store_cluster, clock):
    logging.disable(logging.WARNING)  # Django formats a traceback for each refusal.
    yield World(simulated_openstack, mesos, marathon, webhook, store_cloud, store_cluster, clock)
    logging.disable(logging.NOTSET)


@pytest.fixture
def try_all(world, signed_in, api_as, settings):
    """`try_all(check, actions)` gives what `check` finds wrong with them, a line for each."""
    settings.API_RATE = 10**6
    users = {role: (role, ()) for role in ("viewer", "operator", "admin")}
    users |= {name: ("operator", [world.rows[each] for each in on]) for name, on in GRANTED.items()}
    pages = {name: signed_in(*user) for name, user in users.items()}
    api = {name: api_as(*user) for name, user in users.items()}
    for name, client in pages.items():
        api[name].user = client.user
        api[name].raise_request_exception = client.raise_request_exception = False
        client.user.set_password(PASSWORD)
        client.user.save()
        client.force_login(client.user)
        assert name == "admin" or client.get("/admin/login/").status_code == 403

    def run(check, actions):
        assert actions
        return [line for each in actions for line in check(each, world, api if each.url.startswith("/api/") else pages)]

    return run


def first_cases():
    first = {}
    for action in ACTIONS:
        first.setdefault(name_of(action), action)
    return list(first.values())


def entry_point_of(action):
    return {"api": "API", "admin": "Django admin"}.get(action.url.split("/")[1], "pages")


@pytest.mark.slow
@pytest.mark.parametrize("entry_point", ["pages", "API", "Django admin"])
def test_every_action_succeeds_for_those_who_may_and_changes_nothing_for_the_rest(try_all, entry_point):
    failures = try_all(failures_of, [action for action in first_cases() if entry_point_of(action) == entry_point])
    assert not failures, "\n".join(failures)


@pytest.mark.slow
def test_the_other_cases_of_each_action_and_every_operators_form(try_all):
    first = first_cases()
    failures = try_all(failures_of, [action for action in ACTIONS if action not in first])
    failures += try_all(failures_of_form, [action for action in ACTIONS if action.has_form and action.who is not ADMIN])
    assert not failures, "\n".join(failures)
