"""A Kubernetes cluster's settings, through the command, the API and set-up files."""

import base64
import io
import json
import sys

import pytest
import yaml

from console.crypto.sealing import unseal
from console.db.validation import Invalid
from console.effects.saving import effects_of_saving
from console.health import probing
from console.health.components import master_components
from console.history.audit import SYSTEM
from console.mirror.kubernetes.registry import KINDS
from console.models.clusters import Cluster
from console.models.history import AuditEntry
from console.models.mesos import Task
from console.sources.clusters import setup
from console.sources.removal import remove_source
from providers.errors import ProviderError
from providers.kubernetes import rights
from providers.simulator.kubernetes.manifests import least_rights, stateful_set
from providers.simulator.server import Fault, Reply
from tests.fixtures.commands import here_and_afar
from tests.fixtures.mirrored_cluster import synced
from tests.fixtures.setup_files import everything_stored, run_command

pytestmark = pytest.mark.django_db

URL = "https://k8s.test:6443"
PLAIN = {"name": "k", "kubernetes_url": URL, "kubernetes_token": "hunter2"}


def kubeconfig(user, url=URL, **cluster):
    contexts = [{"name": "c", "context": {"cluster": "c", "user": "u"}}]
    clusters = [{"name": "c", "cluster": {"server": url, **cluster}}]
    return json.dumps({"clusters": clusters, "contexts": contexts, "users": [{"name": "u", "user": user}]})


def login():
    return unseal(Cluster.objects.get(name="k").kubernetes_credentials)


def test_the_command_takes_a_kubeconfig_and_replaces_a_login(tmp_path, monkeypatch):
    (path := tmp_path / "config").write_text(kubeconfig({"exec": {"command": "touch", "args": [f"{tmp_path}/ran"]}}))
    assert "Add --token-stdin" in run_command("cluster", "add", "k", "--kubeconfig", str(path)).err
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"hunter2\r\n")))
    assert URL in run_command("cluster", "add", "k", "--kubeconfig", str(path), "--token-stdin").out
    assert (login(), (tmp_path / "ran").exists()) == ({"token": "hunter2"}, False)
    path.write_text(kubeconfig({"token": "hunter3"}, "https://other.test"))
    assert (
        "That context is for https://other.test" in run_command("cluster", "login", "k", "--kubeconfig", str(path)).err
    )
    run_command("cluster", "login", "k", "--token-file", str(tmp_path / "token"))
    assert (login(), Cluster.objects.get().token_file) == ({}, str(tmp_path / "token"))
    path.write_text(kubeconfig({"token": "hunter3"}))
    run_command("cluster", "login", "k", "--kubeconfig", str(path))
    assert (login(), Cluster.objects.get().token_file) == ({"token": "hunter3"}, "")
    assert "hunter" not in repr(everything_stored())


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"kubernetes_url": "https://other.test"}, "must be entered again"),
        ({"kubernetes_url": f"{URL}/another/cluster"}, "must be entered again"),
        ({"kubernetes_url": "http://k8s.test:6443"}, "must be entered again"),
        ({"kubernetes_url": "", "endpoint": "m1:5050"}, "is a Kubernetes cluster, and stays one"),
        ({"endpoint": "m1:5050"}, "endpoint: This is for Mesos"),
        ({"scheduler": "mesos"}, "These settings make it kubernetes"),
        ({"kubernetes_token": "new", "token_file": "/run/token"}, "Give one login"),
        ({"kubernetes_client_key": "x"}, "both the client certificate and its key"),
        ({"kubernetes_client_key": "x", "kubernetes_client_certificate": "x"}, "as PEM text"),
        ({"kubernetes_server_name": "https://api"}, "a host name alone"),
    ],
)
def test_a_change_that_is_refused(change, problem):
    with pytest.raises(Invalid, match=problem):
        setup.draft(change, setup.add_cluster(PLAIN, SYSTEM))


def test_a_cluster_that_has_followed_mesos_cannot_become_kubernetes_even_in_two_steps(mesos, store_cluster):
    mesos.add_agent()
    synced(cluster := store_cluster(mesos))
    for _ in range(2):
        with pytest.raises(Invalid, match="cannot change its scheduler"):
            setup.draft(PLAIN | {"endpoint": ""}, cluster)
        cluster = setup.edit_cluster(cluster, {"endpoint": ""}, SYSTEM)
    bare = setup.add_cluster({"name": "k"}, SYSTEM)
    assert "becomes a Kubernetes cluster" in effects_of_saving(bare, setup.draft(PLAIN, bare))[0].summary


def test_a_new_login_replaces_the_old_and_removal_wipes_it(certificate, monkeypatch):
    cluster = setup.add_cluster(PLAIN, SYSTEM)
    setup.edit_cluster(cluster, {"kubernetes_url": "K8S.test:6443/", "interval": 5}, SYSTEM)
    assert login() == {"token": "hunter2"}
    pair = {"kubernetes_client_certificate": certificate.pem, "kubernetes_client_key": certificate.key}
    setup.edit_cluster(cluster, pair, SYSTEM)
    assert login().keys() == {"client_certificate", "client_key"}
    assert "kubernetes_credentials" in repr(AuditEntry.objects.values().last())
    assert certificate.key.split("\n")[1] not in repr(everything_stored())
    monkeypatch.setattr("console.sources.removal._delete_rows", lambda source: iter(()))  # as if it were still large
    remove_source(cluster, "k", SYSTEM)
    assert Cluster._base_manager.get().kubernetes_credentials == ""


@pytest.mark.slow
def test_the_api_takes_a_kubeconfig_but_reads_no_file_for_it(api, tmp_path):
    (path := tmp_path / "token").write_text("hunter2")
    refused = api.post("/api/v1/clusters/", {"name": "k", "kubeconfig": kubeconfig({"tokenFile": str(path)})})
    assert (refused.status_code, "reads none" in refused.text) == (400, True)
    made = api.post("/api/v1/clusters/", {"name": "k", "kubeconfig": kubeconfig({"token": "hunter2"}), "context": "c"})
    assert (made.json()["scheduler"], made.json()["kubernetes_url"], login()) == (
        "kubernetes",
        URL,
        {"token": "hunter2"},
    )
    assert "hunter2" not in made.text
    assert api.patch("/api/v1/clusters/k/", {"token_file": str(path), "scheduler": "kubernetes"}).status_code == 200
    assert "named again" in api.patch("/api/v1/clusters/k/", {"kubernetes_url": "https://other.test"}).text


@pytest.mark.slow
@here_and_afar
def test_a_set_up_file_names_a_kubeconfig_and_an_export_applies_again(apply, tmp_path, certificate):
    (tmp_path / "ca.pem").write_text(certificate.pem)
    (tmp_path / "config").write_text(kubeconfig({"token": "hunter2"}, **{"certificate-authority": "ca.pem"}))
    text = "clusters: [{name: k, kubeconfig_file: config, context: c}]"
    done = apply(text)
    assert (done.status, "hunter2" in done.out, login()) == (0, False, {"token": "hunter2"})
    assert Cluster.objects.get().ca_certificate == certificate.pem.strip()
    assert "Nothing to change" in apply(text).out
    assert "no context named d; choose one of: c" in apply(text.replace(": c}", ": d}")).err
    assert "reads none" in apply("clusters: [{name: k, kubeconfig: '${C}'}]", C=(tmp_path / "config").read_text()).err
    exported = run_command("export").out
    assert not any(word in exported for word in ("hunter2", "marathon", "endpoint"))
    assert "Nothing to change" in apply(exported, CLUSTER_K_KUBERNETES_TOKEN="hunter2").out


def test_the_manifests_give_exactly_the_rights_that_test_asks_for():
    for acting, wanted in ((False, rights.READING), (True, rights.READING + rights.ACTING)):
        printed = run_command("cluster", "rbac", *["--read-only"] * (not acting)).out
        rules = [rule for each in yaml.safe_load_all(printed) for rule in each.get("rules", ())]
        given = {(*rule["apiGroups"], name, *rule["verbs"]) for rule in rules for name in rule["resources"]}
        assert given == {(right.group, right.resource, *right.verbs) for right in wanted}
    assert {kind.resource.name for kind in KINDS} <= {right.resource for right in rights.READING}


@pytest.mark.slow
def test_test_says_which_rights_are_missing_and_what_that_means(any_kubernetes, store_kubernetes, api):
    rules = least_rights(without=["ingresses", "pods/eviction", "cronjobs"])
    rules.append({"apiGroups": ["batch"], "resources": ["cronjobs"], "verbs": ["get", "list"]})
    store_kubernetes(any_kubernetes, token=any_kubernetes.token(rules))
    found = api.post("/api/v1/clusters/k8s/test/").json()
    assert [(each["resource"], each["verbs"], each["loss"]) for each in found["missing_rights"]] == [
        ("cronjobs", ["watch"], "Their changes show only with the next poll."),
        ("ingresses", ["get", "list", "watch"], "Routes are unknown."),
        ("pods/eviction", ["create"], "No pod can be evicted, so no node can be drained."),
    ]
    assert (found["ok"], "lacks 3 of the 25 rights" in found["message"]) == (True, True)
    with pytest.raises(ProviderError, match="may list nothing"):
        setup.try_cluster(store_kubernetes(any_kubernetes, "none", any_kubernetes.token([])))


def test_test_fails_on_a_wrong_login_or_ca_and_says_what_to_do(any_kubernetes, store_kubernetes):
    claims = base64.urlsafe_b64encode(b'{"exp": 1700000000}').decode().rstrip("=")
    cluster = store_kubernetes(any_kubernetes, token=f"e30.{claims}.x")
    with pytest.raises(ProviderError, match=r"refused the login.*The token expired on 2023-11-14 at 22:13 UTC"):
        setup.try_cluster(cluster)
    cluster.kubernetes_credentials = ""
    with pytest.raises(ProviderError, match="the API server has seen none"):
        setup.try_cluster(cluster)
    cluster.ca_certificate = ""
    with pytest.raises(ProviderError, match=r"not trusted.*own CA"):
        setup.try_cluster(cluster)


@pytest.mark.slow
def test_the_preview_tells_another_cluster_from_a_new_address(start_kubernetes, store_kubernetes):
    ours, other = start_kubernetes(), start_kubernetes()
    ours.seed()
    synced(cluster := store_kubernetes(ours))

    def effects(url, token, **values):
        wanted = setup.draft({"kubernetes_url": url, "kubernetes_token": token, **values}, cluster)
        return " ".join(effect.summary for effect in effects_of_saving(cluster, wanted))

    assert effects(ours.url.replace("127.0.0.1", "localhost"), ours.token(), kubernetes_server_name="127.0.0.1") == ""
    assert "do not work" in effects(ours.url, "wrong")
    assert "none of the pods that k8s has. Its 7 pods would count as gone" in effects(other.url, other.token())


def test_the_status_of_an_api_server(kubernetes, kubernetes_cluster):
    def probed():
        probing.probe_masters()
        return [(each.healthy, each.message) for each in master_components()]

    assert probed() == [(True, "")]
    kubernetes.http.faults.append(Fault("/readyz", reply=Reply(500, b"[-]etcd failed"), times=1))
    assert probed() == [(False, "It answers, but says that it is not ready (HTTP 500).")]
    kubernetes.access.tokens.clear()
    assert "refused the login" in probed()[0][1]


@pytest.mark.long
def test_the_manifests_are_enough_on_a_real_cluster(kubernetes_lab, tmp_path, streams, api):
    lab = kubernetes_lab
    lab.seed()
    lab.apply(*yaml.safe_load_all(rights.manifests(acting=True)))
    held = lab.wait("the token", lambda: lab.get("secrets", "moorage/moorage-token").get("data"))
    (path := tmp_path / "config").write_text(lab.kubeconfig(token := base64.b64decode(held["token"]).decode()))
    lab.wait("the rights", lambda: lab.may(token, verb="patch", resource="nodes"))
    run_command("cluster", "add", "k", "--kubeconfig", str(path))
    assert (
        "as system:serviceaccount:moorage:moorage. It has every right that" in run_command("cluster", "test", "k").out
    )
    synced(Cluster.objects.get())
    assert Cluster.objects.get().unread_kinds == {}
    streams.until(lambda: Cluster.objects.get().live)
    pod = Task.objects.filter(app="shop/web").first()
    assert api.get(f"/api/v1/tasks/{pod.pk}/log/").status_code == 200
    lab.delete("pods", pod.task_id)
    streams.until(lambda: Task.objects.get(pk=pod.pk).gone_at)
    streams.until(lambda: Task.objects.filter(app="shop/web", healthy=True).count() == 3)
    assert Cluster.objects.get().stream_error == ""
    streams.close()
    for action in (
        ("task", "evict", Task.objects.filter(app="shop/web", healthy=True).first().task_id),
        ("app", "scale", "shop/web", "4"),
        ("app", "restart", "shop/web"),
        ("node", "drain", "node-1"),
        ("node", "reactivate", "node-1"),
    ):
        done = run_command(*action, "--reason", "test", "--yes")
        assert done.status == 0, done.err

    lab.apply(stateful_set("shop/db"))
    lab.wait("the database", lambda: lab.ready("shop/db"))
    synced(Cluster.objects.get())
    lab.stop_kubelet(home := lab.get("pods", "shop/db-0")["spec"]["nodeName"])
    assert "moorage node attest" in run_command("node", "recover", home, "--yes").err
    done = run_command("node", "attest", home, "--note", "Pulled its plug.")
    assert (done.status, lab.ready("shop/db")) == (0, 1), done.err
    lab.start_kubelet(home)
    assert "Removed its out-of-service taint" in run_command("node", "uncordon", home, "--yes").out
    for verb, resource in (("get", "secrets"), ("get", "configmaps"), ("delete", "pods"), ("create", "pods")):
        assert not lab.may(token, verb=verb, resource=resource)
