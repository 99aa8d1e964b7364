"""Quantities, and what is said of a pod and counted for it."""

import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from providers.kubernetes.errors import Expired, KubernetesError
from providers.kubernetes.listing import read_change, read_page
from providers.kubernetes.node_wire import server_id_in
from providers.kubernetes.pod_status import requests_of, status_of, trouble_of, was_stopped
from providers.kubernetes.pod_wire import PODS, Pod
from providers.kubernetes.quantities import amount
from tests.providers.kubernetes.odd_pods import PRINTED, ended, pod, waiting


def decoded(found):
    return msgspec.json.decode(json.dumps(found), type=Pod)


def test_quantities_round_up():
    texts = ("1k", "129e6", "1536Mi", "107374182400m", "0.1Gi", "1E", "1E3", ".5")
    assert list(map(amount, texts)) == [1000, 129_000_000, 1536 * 2**20, 107_374_183, 107_374_183, 10**18, 1000, 1]
    assert [amount(text, 1000) for text in ("500m", "2", "0.1", "100u")] == [500, 2000, 100, 1]
    assert not any(map(amount, ("", "-1", "1Kb", "1e999")))


@given(st.integers(0, 10**9), st.text("0123456789.+-eEimkKMG", max_size=12))
def test_every_spelling_of_an_amount_agrees_and_no_text_breaks_it(number, text):
    assert amount(f"{number}k") == amount(f"{number}e3") == amount(f"{number}000000m") == number * 1000
    assert amount(f"{number}Mi") == amount(f"{number * 1024}Ki") == number * 2**20
    assert 0 <= amount(text) < 2**63


def test_the_status_is_kubectls():
    assert [status_of(decoded(found)) for found, _, _ in PRINTED] == [(word, count) for _, word, count in PRINTED]


def asking(millis, **more):
    return {"resources": {"requests": {"cpu": f"{millis}m"}}, **more}


@given(
    st.lists(st.integers(0, 4000), min_size=1, max_size=3),
    st.lists(st.tuples(st.integers(0, 9000), st.booleans()), max_size=4),
    st.integers(0, 100),
)
def test_a_pod_requests_the_most_that_runs_at_one_time(main, init, overhead):
    moments, sidecars = [], 0
    for millis, stays in init:
        moments.append(sidecars + millis)
        sidecars += millis * stays
    spec = {
        "containers": [asking(millis) for millis in main],
        "initContainers": [asking(millis, restartPolicy="Always" * stays) for millis, stays in init],
        "overhead": {"cpu": f"{overhead}m"},
    }
    assert requests_of(decoded({"metadata": {}, "spec": spec})).cpu == max([*moments, sidecars + sum(main)]) + overhead


def test_a_pods_own_requests_and_a_resize_count():
    spec = {"containers": [{"name": "a", "resources": {"requests": {"cpu": "1", "memory": "1Ki"}}}]}
    assert requests_of(decoded({"metadata": {}, "spec": spec | asking(3000)}))[:2] == (3000, 1024)
    shrinking = {"containerStatuses": [asking(2000, name="a")]}
    assert requests_of(decoded({"metadata": {}, "spec": spec, "status": shrinking})).cpu == 2000
    refused = {
        "containerStatuses": [asking(500, name="a")],
        "conditions": [{"type": "PodResizePending", "reason": "Infeasible"}],
    }
    assert requests_of(decoded({"metadata": {}, "spec": spec, "status": refused})).cpu == 500


@pytest.mark.parametrize(("finished", "stopped"), [("2025-12-31T23:59:40Z", True), ("2025-12-31T23:00:00Z", False)])
def test_a_deleted_pod_was_stopped_unless_it_had_ended_before(finished, stopped):
    found = pod("Succeeded", [{"state": {"terminated": {"finishedAt": finished}}}], deleted=True)
    found["metadata"]["deletionGracePeriodSeconds"] = 30
    assert was_stopped(decoded(found)) == stopped


def test_nothing_that_can_hold_a_secret_is_read():
    found = pod("Running", [waiting("RunContainerError", lastState=ended(1, "StartError")["state"])])
    found["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": "hunter2"}
    found["spec"]["containers"][0] |= {"env": [{"value": "hunter2"}], "command": ["hunter2"], "args": ["hunter2"]}
    container = found["status"]["containerStatuses"][0]
    container["lastState"]["terminated"]["message"] = "hunter2"
    assert "hunter2" not in repr(decoded(found))
    container["state"]["waiting"]["message"] = 'exec: "hunter2": not found'
    assert trouble_of(decoded(found)) == ("StartError", "The container c0 ended with exit code 1.")


@pytest.mark.parametrize(
    ("metadata", "rest"),
    [
        ({}, {"spec": 7}),
        ({"name": "od\0d"}, {}),
        ({"uid": "x" * 65}, {}),
        ({"creationTimestamp": "0001-01-01T00:00:00+14:00"}, {}),
        ({"deletionTimestamp": "2025-03-01T03:00:00"}, {}),
        ({}, {"status": {"startTime": "9999-12-31T23:59:59-14:00"}}),
        ({}, {"status": {"conditions": [{"lastTransitionTime": "9999-12-31T23:59:59Z"}]}}),
    ],
)
def test_one_odd_object_spoils_no_page(metadata, rest):
    items = [{"metadata": {"name": "good"}}, {"metadata": {"name": "odd", "namespace": "a"} | metadata, **rest}]
    page, _ = read_page(PODS, json.dumps({"metadata": {"resourceVersion": "9"}, "items": items}).encode())
    assert (page.version, [each.metadata.name for each in page.items], page.unreadable) == (9, ["good"], ["a/odd"])


@pytest.mark.parametrize("body", [b"", b"<html>", b"{}", b'{"metadata": {"resourceVersion": "x"}, "items": []}'])
def test_what_is_no_list_is_not_an_empty_one(body):
    with pytest.raises(KubernetesError):
        read_page(PODS, body)


def test_an_error_event_is_raised():
    with pytest.raises(Expired):
        read_change(PODS, b'{"type": "ERROR", "object": {"kind": "Status", "code": 410}}')


def test_provider_ids():
    given_ids = ("openstack:///AB-1", "openstack://iad3/ab-1", "openstack://ab-1", "aws:///z/i-1", "openstack:///", "")
    assert list(map(server_id_in, given_ids)) == ["ab-1"] * 3 + [""] * 3
