"""Reading and rights, on the simulator and on the lab. Where they differ, the simulator is wrong."""

import json
import ssl
import urllib.error
import urllib.request

import pytest

from providers.simulator.kubernetes import manifests
from providers.simulator.kubernetes.kinds import KINDS, name_of

NODES = KINDS["nodes"].path()


def opened(kube, path, token=None, **headers):
    """A GET over real TLS, whose body has not been read."""
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    secure = urllib.request.HTTPSHandler(context=ssl.create_default_context(cadata=kube.ca_pem))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), secure)
    try:
        return opener.open(urllib.request.Request(kube.url + path, headers=headers), timeout=60)
    except urllib.error.HTTPError as refusal:
        return refusal


def read(kube, path, token=None, **headers):
    with opened(kube, path, token, **headers) as reply:
        return reply.status, json.load(reply)


def label(kube, node, value):
    return kube.patch("nodes", node, {"metadata": {"labels": {"rack": value}}})


def test_the_pages_of_a_list_are_of_one_moment(any_kubernetes):
    kube, token = any_kubernetes, any_kubernetes.token()
    _, first = read(kube, f"{NODES}?limit=2", token)
    label(kube, "node-3", "late")
    _, rest = read(kube, f"{NODES}?limit=2&continue={first['metadata']['continue']}", token)

    assert [name_of(node) for node in first["items"] + rest["items"]] == ["node-1", "node-2", "node-3"]
    assert (first["kind"], first["metadata"]["remainingItemCount"]) == ("NodeList", 1)
    assert rest["metadata"] == {"resourceVersion": first["metadata"]["resourceVersion"]}
    assert "rack" not in rest["items"][0]["metadata"]["labels"]
    assert "kind" not in rest["items"][0]
    assert len(read(kube, f"{NODES}?limit=1&resourceVersion=0", token)[1]["items"]) == 3
    assert read(kube, f"{NODES}?limit=1&continue=x", token)[0] == 400


def test_a_watch_goes_on_from_a_list_and_follows_a_selector(any_kubernetes):
    kube, token = any_kubernetes, any_kubernetes.token()
    version = read(kube, NODES, token)[1]["metadata"]["resourceVersion"]
    label(kube, "node-2", "a")

    with opened(kube, f"{NODES}?watch=1&resourceVersion={version}&labelSelector=rack", token) as watch:
        changed = label(kube, "node-2", "b")
        label(kube, "node-2", None)
        events = [json.loads(watch.readline()) for _ in range(3)]

    assert [event["type"] for event in events] == ["ADDED", "MODIFIED", "DELETED"]
    assert events[1]["object"] == changed


def test_a_restarted_api_server_cuts_watches_off_and_calls_their_versions_too_old(any_kubernetes):
    kube, token = any_kubernetes, any_kubernetes.token()
    path = f"{NODES}?watch=1&resourceVersion={read(kube, NODES, token)[1]['metadata']['resourceVersion']}"
    label(kube, "node-1", "a")
    with opened(kube, path, token) as watch:
        kube.stop("apiserver")
        with pytest.raises(Exception, match=r"IncompleteRead|reset|EOF"):
            watch.read()
    with pytest.raises(OSError, match="refused"):
        opened(kube, NODES, token)
    kube.start("apiserver")
    kube.wait("its caches", lambda: read(kube, f"{NODES}?resourceVersion=0", token)[0] == 200)

    status, event = read(kube, path, token)

    assert (status, event["type"], event["object"]["code"], event["object"]["reason"]) == (200, "ERROR", 410, "Expired")


def test_the_least_rights_read_every_kind_and_one_can_be_missing(any_kubernetes):
    kube = any_kubernetes
    token = kube.token(manifests.least_rights(act=False, without=["ingresses"]))

    replies = {plural: read(kube, KINDS[plural].path(), token) for plural in (*manifests.READ_KINDS, "secrets")}

    assert {plural for plural, (status, _) in replies.items() if status != 200} == {"ingresses", "secrets"}
    refusal = replies["ingresses"][1]
    assert (refusal["code"], refusal["details"]) == (403, {"group": "networking.k8s.io", "kind": "ingresses"})
    assert refusal["message"].startswith('ingresses.networking.k8s.io is forbidden: User "system:serviceaccount:')
    assert refusal["message"].endswith(
        'list resource "ingresses" in API group "networking.k8s.io" at the cluster scope'
    )
    _, review = kube.send("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {}, token)
    assert f'"{review["status"]["userInfo"]["username"]}"' in refusal["message"]
    assert kube.may(token, verb="get", resource="pods", subresource="log")
    assert not kube.may(token, verb="create", resource="pods", subresource="eviction")
    assert kube.send("PATCH", f"{NODES}/node-1", {"spec": {"unschedulable": True}}, token)[0] == 403


def test_the_version_needs_no_login_and_a_bad_token_opens_nothing(any_kubernetes):
    kube = any_kubernetes

    assert read(kube, "/version")[1]["gitVersion"] == "v1.34.3"
    assert [read(kube, NODES)[0], read(kube, NODES, "wrong")[0], read(kube, "/version", "wrong")[0]] == [403, 401, 401]


def test_a_patch_replaces_the_taints_and_is_refused_for_an_old_version(any_kubernetes):
    kube = any_kubernetes
    old = kube.get("nodes", "node-1")["metadata"]["resourceVersion"]
    for key in ("first", "second"):
        node = kube.patch("nodes", "node-1", {"spec": {"taints": [{"key": key, "effect": "NoSchedule"}]}})

    status, refusal = kube.send("PATCH", f"{NODES}/node-1", {"metadata": {"resourceVersion": old}, "spec": {}})

    assert node["spec"]["taints"] == [{"key": "second", "effect": "NoSchedule"}]
    assert (status, refusal["reason"]) == (409, "Conflict")
    assert "unschedulable" not in kube.patch("nodes", "node-1", {"spec": {"unschedulable": False}})["spec"]


def test_logs(any_kubernetes):
    kube, pair = any_kubernetes, manifests.pod("shop/pair")
    pair["spec"]["containers"].append({"name": "proxy", "image": "proxy"})
    kube.apply(pair, manifests.pod("shop/crash", state="crash"), manifests.pod("shop/huge", cpu="64"))
    kube.wait("the pods", lambda: sum(pod["status"]["phase"] == "Running" for pod in kube.items("pods")) == 2)

    def log(name, query=""):
        return kube.send("GET", KINDS["pods"].path(f"shop/{name}/log?tailLines=1&{query}"))

    assert log("pair", "container=proxy") == (200, "shop/pair/proxy current run, line 500\n")
    assert log("crash", "previous=true") == (200, "shop/crash/crash previous run, line 500\n")
    assert log("pair")[1]["message"] == "a container name must be specified for pod pair, choose one of: [pair proxy]"
    assert log("pair", "container=x")[1]["message"] == "container x is not valid for pod pair"
    status, refusal = log("pair", "container=pair&previous=true")
    assert (status, refusal["message"]) == (400, 'previous terminated container "pair" in pod "pair" not found')
    assert log("huge")[0] == 204
    assert read(kube, KINDS["pods"].path("shop/crash/log"), kube.token(), Accept="text/plain")[0] == 406
