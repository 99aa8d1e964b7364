"""A pod's log is its own, bounded, audited, and explained where there is none."""

import re

import pytest

from console.models.history import AuditEntry
from console.models.mesos import Task
from providers.simulator.kubernetes import manifests
from tests.filling import Page
from tests.fixtures.mirrored_cluster import synced

INIT = {"initContainers": [{"name": "migrate", "image": "registry.example/migrate:1"}]}


def read(api, pod, query=""):
    answer = api.get(f"/api/v1/tasks/{pod.pk}/log/?{query}")
    return answer.json()["text"] if answer.status_code == 200 else answer.json()["error"]["message"]


@pytest.mark.slow
def test_any_container_and_either_run_can_be_read_and_each_is_audited(any_kubernetes, store_kubernetes, api):
    any_kubernetes.apply(manifests.pod("shop/web", state="crash", **INIT))
    any_kubernetes.wait("it to crash", lambda: any_kubernetes.get("pods", "shop/web")["status"]["phase"] == "Running")
    synced(store_kubernetes(any_kubernetes))
    pod = Task.objects.get()
    assert read(api, pod, "lines=1") == read(api, pod, "lines=1") == "shop/web/web current run, line 500\n"
    assert read(api, pod, "lines=1&previous=true") == "shop/web/web previous run, line 500\n"
    assert read(api, pod, "lines=1&container=migrate&since=2020-01-01T00:00:00Z").startswith("shop/web/migrate current")
    assert "has no previous run" in read(api, pod, "container=migrate&previous=true")
    assert "It has migrate and web." in read(api, pod, "container=../x")
    whole = api.get(f"/api/v1/tasks/{pod.pk}/download-log/?previous=true")
    assert whole["Content-Disposition"] == 'attachment; filename="shop_web_web_previous.log"'
    assert whole.getvalue().count(b"previous run") == 500
    assert list(AuditEntry.objects.filter(kind="tasks").order_by("pk").values_list("action", "detail")) == [
        ("read log", "web"),
        ("read log", "web, previous run"),
        ("read log", "migrate"),
        ("download log", "web, previous run"),
    ]


@pytest.mark.slow
def test_a_successors_log_is_never_shown_as_its_own(workloads, kubernetes, api, signed_in):
    workloads.add(manifests.stateful_set("shop/db"))
    pod = workloads.pod("shop/db")

    def overtake(request, answer):
        if request.path.endswith("/log"):
            kubernetes.delete("pods", "shop/db-0")
        return answer(request)

    kubernetes.http.around = overtake
    assert read(api, pod).endswith("now belongs to a newer pod.")
    workloads.sync()
    page = signed_in("operator").get(f"/tasks/{pod.pk}/log/")
    assert (page.status_code, "line 500" in page.text) == (404, False)
    assert f"/tasks/{workloads.pod('shop/db').pk}/log/" in page.text
    kubernetes.delete("statefulsets", "shop/db")
    assert "keeps no log of a deleted pod" in read(api, pod)


@pytest.mark.long
def test_where_there_is_no_log_it_says_why(any_kubernetes, store_kubernetes, api):
    kubernetes = any_kubernetes
    kubernetes.apply(
        manifests.pod("shop/big", cpu="64"),
        manifests.pod("shop/web", nodeName="node-1"),
        manifests.pod("shop/typo", state="no-image", nodeName="node-2"),
    )
    kubernetes.wait("the pods", lambda: "containerStatuses" in kubernetes.get("pods", "shop/typo")["status"])
    kubernetes.wait("the pods", lambda: kubernetes.ready("shop/web"))
    synced(store_kubernetes(kubernetes, "blind", kubernetes.token(manifests.least_rights(without=["pods/log"]))))
    assert "Give it the right to get pods/log." in read(api, Task.objects.get(name="web"))
    kubernetes.stop_kubelet("node-1")
    synced(cluster := store_kubernetes(kubernetes))
    pods = {pod.name: pod for pod in cluster.tasks.all()}
    assert "has not been scheduled" in read(api, pods["big"])
    assert "has not started (ImagePullBackOff)" in read(api, pods["typo"])
    assert "kept on node-1, which is not ready" in read(api, pods["web"])
    assert "A pod has no sandbox" in api.get(f"/api/v1/tasks/{pods['web'].pk}/file/").json()["error"]["message"]
    assert not AuditEntry.objects.filter(kind="tasks").exists()


@pytest.mark.long
def test_a_large_log_is_cut_and_says_so(workloads, kubernetes, api):
    workloads.add(manifests.pod("shop/web"))
    url = f"/api/v1/tasks/{workloads.pod().pk}"
    kubernetes.logs["web"] = "".join(f"{number} {'é' * 5000}\n" for number in range(5500))
    tail = api.get(f"{url}/log/").json()
    assert re.fullmatch(r"(\d+ é+\n)+5499 é+\n", tail["text"])
    assert len(tail["text"].encode()) <= 2**20
    assert tail["note"] == "The text is cut to its last 1 MB."
    assert "the newest are missing" in api.get(f"{url}/log/?lines=10000").json()["note"]
    assert api.get(f"{url}/log/?lines=10001").status_code == 400
    assert api.get(f"{url}/download-log/").getvalue().endswith(b"[Moorage cut the log here, at 50 MB.]\n")


@pytest.mark.slow
def test_a_crash_loop_leads_to_the_crashed_runs_log_as_text(workloads, kubernetes, signed_in):
    workloads.add(manifests.deployment("shop/web", state="crash", **INIT))
    kubernetes.logs["web"] = "<script>alert(1)</script>\n"
    client, pod = signed_in("operator"), workloads.pod()
    link = f"/tasks/{pod.pk}/log/?container=web&amp;previous=1"
    for row in (pod, workloads.app()):
        assert link in client.get(row.get_absolute_url()).text
    assert "&lt;script&gt;alert(1)" in client.get(link.replace("&amp;", "&")).text
    assert kubernetes.http.requests[-2].query["previous"] == "true"
    assert "from 1 to 10,000" in Page.open(client, f"/tasks/{pod.pk}/log/?lines=-1").text
    assert "/log/" not in signed_in("viewer").get(pod.get_absolute_url()).text
