"""The OpenAPI document, and schemathesis against it."""

import contextlib
import json
import re
import socket
from collections import Counter
from types import SimpleNamespace
from unittest import SkipTest
from urllib.parse import urlsplit

import hypothesis
import pytest
import schemathesis
from django.core.handlers.wsgi import WSGIHandler
from django.core.signals import request_finished, request_started
from django.db import close_old_connections, transaction
from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.validation import validate_schema
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi import checks

from console.api import schema
from console.api.views import all_endpoints
from providers.simulator.server import Reply
from providers.simulator.server import Server as HttpServer

CHECKS = [checks.status_code_conformance, checks.content_type_conformance, checks.response_schema_conformance]


@pytest.mark.slow
def test_the_document_is_valid_and_whole_and_the_docs_page_shows_it_with_nothing_from_outside(viewer):
    document = viewer.get("/api/schema/").json()
    validate_schema(document)
    assert not GENERATOR_STATS, "drf-spectacular complained: see stderr"
    operations = [operation for methods in document["paths"].values() for operation in methods.values()]
    assert len({operation["operationId"] for operation in operations}) == len(operations) > len(all_endpoints())
    assert [operation["operationId"] for operation in operations if not operation.get("description")] == []
    page = viewer.get("/api/docs/").text
    assert all(path in page for path in document["paths"])
    assert 'src="http' not in page
    assert 'href="http' not in page


def test_a_preview_is_a_documented_reply(api):
    document = schema.document()
    reply = api.post("/api/v1/clusters/?preview=true", {"name": "east"})
    documented = {
        method: document["paths"][path][method]["responses"]["200"]["content"]["application/json"]["schema"]["$ref"]
        for path, method in (("/api/v1/clusters/", "post"), ("/api/v1/clusters/{name}/", "patch"))
    }
    assert [ref.rpartition("/")[2] for ref in documented.values()] == ["WritePreview", "ClusterOrPreview"]
    assert reply.json().keys() == document["components"]["schemas"]["WritePreview"]["properties"].keys()


@pytest.fixture
def application(db):
    """The real WSGI application, but leaving the test's connection open."""
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    yield WSGIHandler()
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


def aim(case, everything, number):
    """Mostly at rows that exist, and at no address or file but the test's own."""
    if number % 4 != 3 and case.path_parameters:
        real = everything.path_values(case.path)
        case.path_parameters = {name: real[name] for name in case.path_parameters}
    if case.query:
        case.query.pop("watch", None)  # it would not end
    if isinstance(case.body, dict):
        for name, value in own_places(everything).items():
            # A number counts too, since the API takes it as text.
            if isinstance(case.body.get(name), str | int | float):
                case.body[name] = value


def own_places(everything):
    """A value for each field that names an address or a file. The fixture refuses every other connection besides."""
    shop, hook = everything.shop, everything.hook
    return {
        "endpoint": shop.mesos.url,
        "marathon_urls": shop.marathon.url,
        "kubernetes_url": hook.url,
        "auth_url": shop.cloud.auth_url,
        "url": everything.channel_url,
        "console_url": hook.url,
        "token_file": "",
        "marathon_token_file": "",
    }


@pytest.mark.slow
def test_the_fuzzer_fills_in_every_field_that_names_an_address_or_a_file(everything):
    document = schema.document()
    bodies = json.dumps([each.get("requestBody") for path in document["paths"].values() for each in path.values()])
    fields = {
        field
        for name in re.findall(r'"#/components/schemas/(\w+)"', bodies)
        for field in document["components"]["schemas"][name].get("properties", ())
    }
    places = {field for field in fields if re.search("(urls?|uri|endpoint|host|_file|path)$", field)}
    assert places == own_places(everything).keys()
    case = SimpleNamespace(path_parameters={}, query={}, body=dict.fromkeys(places, "fuzzed") | {"url": 7})
    aim(case, everything, 0)
    assert {urlsplit(value).hostname for value in case.body.values() if value} == {"127.0.0.1"}


@pytest.mark.slow
def test_an_address_inside_a_fuzzed_text_cannot_be_reached_either(everything):
    with HttpServer(lambda request: Reply()) as other:
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection((other.host, other.port), 5)
        with pytest.raises(socket.gaierror):
            socket.create_connection(("localhost", everything.hook.port), 5)
    socket.create_connection(("127.0.0.1", everything.hook.port), 5).close()


@pytest.mark.parametrize(
    ("examples", "share"),
    [
        pytest.param(4, slice(None), marks=pytest.mark.real, id="4"),
        # Two parts of the long run have four shares each.
        *(pytest.param(40, slice(n, None, 8), marks=pytest.mark.long, id=f"{'ab'[n % 2]}{n}") for n in range(8)),
    ],
)
def test_schemathesis_finds_no_500_and_no_breach_of_the_schema(everything, application, api, settings, examples, share):
    settings.API_RATE = 10**6
    loaded = schemathesis.openapi.from_dict(schema.document())
    loaded.app = application
    faults, statuses = {}, []

    def try_operation(operation, mode):
        @hypothesis.seed(5)
        @hypothesis.settings(max_examples=examples, phases=[hypothesis.Phase.generate])
        @hypothesis.given(operation.as_strategy(generation_mode=mode))
        def try_case(case):
            aim(case, everything, len(statuses))
            with transaction.atomic():
                response = case.call(headers={"Authorization": f"Bearer {api.secret}"})
                transaction.set_rollback(True)
            statuses.append(response.status_code)
            sent = f"{case.path_parameters} {case.query} {case.body!r}"[:600]
            try:
                case.validate_response(response, checks=CHECKS)
            except FailureGroup as group:
                faults[operation.label] = f"{sent} gave {response.status_code}: {group.exceptions[0]}"[:1200]

        with contextlib.suppress(hypothesis.errors.Unsatisfiable, SkipTest):  # nothing about it can be made wrong
            try_case()

    for operation in list(loaded.get_all_operations())[share]:
        for mode in schemathesis.GenerationMode:
            try_operation(operation.ok(), mode)
    print(sorted(Counter(statuses).items()))
    assert not faults, "\n\n".join(f"{label} {fault}" for label, fault in faults.items())
    assert 500 not in statuses
    assert sum(status < 300 for status in statuses) > len(all_endpoints()[share]) / 2
