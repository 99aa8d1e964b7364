"""When a workload is done, and what the API server makes of a write that comes too late."""

import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from providers.kubernetes.client import KubernetesClient
from providers.kubernetes.connection import Connection
from providers.kubernetes.errors import Conflict, Uncertain
from providers.kubernetes.eviction import evict
from providers.kubernetes.scaling import parse_progress, read_progress, restart, scale
from providers.simulator.kubernetes import manifests

DONE = {"observedGeneration": 2, "replicas": 3, "updatedReplicas": 3, "availableReplicas": 3}
ROLLING = {"currentRevision": "a", "updateRevision": "b"}


def body(spec, status):
    metadata = {"uid": "u", "resourceVersion": "9", "generation": 2}
    return json.dumps({"metadata": metadata, "spec": {"template": {}, "replicas": 3} | spec, "status": status}).encode()


@pytest.mark.parametrize(
    ("spec", "status", "is_done"),
    [
        ({}, {}, True),
        ({}, {"observedGeneration": 1}, False),
        ({}, {"replicas": 4}, False),
        ({}, {"availableReplicas": 2}, False),
        ({}, {"updatedReplicas": 2}, False),
        ({}, ROLLING, False),
        ({"paused": True}, {"updatedReplicas": 0}, True),
        ({"updateStrategy": {"type": "OnDelete"}}, ROLLING | {"updatedReplicas": 0}, True),
        ({"updateStrategy": {"rollingUpdate": {"partition": 1}}}, ROLLING | {"updatedReplicas": 2}, True),
        ({"updateStrategy": {"rollingUpdate": {"partition": 1}}}, ROLLING | {"updatedReplicas": 1}, False),
    ],
)
def test_done_goes_by_the_generation_the_counts_and_the_revisions(spec, status, is_done):
    assert parse_progress(body(spec, DONE | status), "StatefulSet").is_done == is_done


ODD = st.none() | st.integers() | st.text(max_size=3) | st.just({}) | st.just([{}])


@given(
    st.dictionaries(st.sampled_from(["template", "replicas", "paused", "strategy", "volumeClaimTemplates"]), ODD),
    st.dictionaries(st.sampled_from([*DONE, "conditions"]), ODD),
)
def test_an_odd_reply_is_read_or_refused(spec, status):
    with contextlib.suppress(Uncertain):
        assert parse_progress(body(spec, status), "Deployment").uid == "u"


@pytest.mark.slow
def test_a_late_write_changes_nothing(any_kubernetes):
    kubernetes = any_kubernetes
    kubernetes.apply(manifests.deployment("shop/web", 2), manifests.budget("shop/web", minAvailable=2))
    kubernetes.wait("its pods", lambda: kubernetes.ready("shop/web") == 2)
    client = KubernetesClient(Connection(kubernetes.url, kubernetes.token(), ca_certificate=kubernetes.ca_pem))
    pod = kubernetes.pods("shop/web")[0]["metadata"]
    assert evict(client, "shop", pod["name"], pod["uid"]).verdict == "later"
    assert evict(client, "shop", "nothing", pod["uid"]).verdict == "gone"
    kubernetes.delete("poddisruptionbudgets", "shop/web")
    assert evict(client, "shop", pod["name"], "another").verdict == "replaced"

    seen = read_progress(client, "Deployment", "shop", "web")
    kubernetes.patch("deployments", "shop/web/scale", {"spec": {"replicas": 3}})
    with pytest.raises(Conflict):
        scale(client, seen, 0)
    with pytest.raises(Conflict):
        restart(client, seen, "now")
    now = read_progress(client, "Deployment", "shop", "web")
    assert (now.wanted, now.restarted_at) == (3, "")
    assert "deletionTimestamp" not in kubernetes.get("pods", f"shop/{pod['name']}")["metadata"]
