"""The pages of a Kubernetes cluster speak its words, and those of a console with both schedulers speak each one's."""

import csv
import html
import io
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from console.history.audit import SYSTEM
from console.models.apps import App
from console.models.clouds import Volume
from console.models.findings import Finding
from console.models.mesos import Task
from console.models.nodes import Node
from console.models.routes import Route
from console.refresh.runner import sync_now
from console.scaling import app_actions
from providers.simulator.kubernetes import manifests
from tests.console.web.test_apps import words
from tests.console.web.test_query_counts import MOST_QUERIES, SLACK
from tests.crawling import crawl

MESOS_WORDS = re.compile(r".{0,50}(?:\b(?:agents?|frameworks?|mesos|marathon|tasks?)\b|TASK_).{0,50}", re.IGNORECASE)
# Django admin shows the tables as they are, and a new cluster may be of either kind.
NOT_ITS_PAGES = re.compile(r"export=|/download/|^/(api|static|go|registration|admin)/|^/clusters/-/add/")


def visible_text(page):
    """With what a pointer or a screen reader brings out."""
    hints = re.findall(r'\b(?:title|aria-label|placeholder|data-label|alt)="([^"]*)"', page)
    return " ".join(html.unescape(" ".join([re.sub("<[^>]+>", " ", page), *hints])).split())


@pytest.fixture
def troubled(clock, kubernetes_shop):
    """The database's node is dead, another is cordoned, an app was scaled, and pods are in every kind of trouble."""
    shop, kubernetes = kubernetes_shop, kubernetes_shop.kubernetes
    kubernetes.apply(
        manifests.deployment("shop/flaky", state="crash", nodeName=shop.other_nodes[0]),
        manifests.deployment("shop/typo", state="no-image", nodeName=shop.other_nodes[0]),
        manifests.deployment("shop/huge", cpu="64"),
        manifests.job("shop/report", state="failed", spec={"backoffLimit": 0}),
        manifests.pod("shop/stray"),
    )
    kubernetes.cloud.add_volume("by-hand", attached_to=kubernetes.kubelets[shop.other_nodes[0]].server)
    shop.sync()
    kubernetes.delete("pods", "shop/stray")
    scaling = app_actions.scale(SYSTEM, App.objects.get(name="shop/web"), 4, reason="A sale")
    clock.turn()
    shop.sync()
    assert (clock.run(scaling).state, scaling.error) == ("succeeded", "")
    kubernetes.patch("nodes", shop.other_nodes[1], {"spec": {"unschedulable": True}})
    kubernetes.stop_kubelet(shop.db_node)
    shop.sync()
    kubernetes.pass_time(301)
    shop.sync()
    return shop


def every_page(get):
    rows = [row for model in (Finding, App, Node, Route, Volume) for row in model.objects.all()]
    rows += {(pod.status, pod.healthy): pod for pod in Task.objects.all()}.values()
    starts = ["/", "/search/?q=shop&labels=1", "/search/?q=node&labels=1", "/events/?kind=tasks"]
    starts += [f"/events/?kind={kind}" for kind in ("agents", "nodes", "apps", "frameworks")]
    starts += ["/tasks/?gone=true&framework_id=shop&state=TASK_RUNNING&state=TASK_KILLED", "/tasks/?q=nothing"]
    # No link leads here, but a bookmark or a guess may.
    starts += ["/clusters/k8s/routing/edit/"]
    every_node = "".join(f"&node={node.pk}" for node in Node.objects.all())
    starts += [f"/maintenance/?action={action}{every_node}" for action in ("drain", "reactivate", "evacuate")]
    return list(crawl(get, (*starts, *(row.get_absolute_url() for row in rows)), skip=NOT_ITS_PAGES))


@pytest.mark.long
def test_the_crawl_hears_mesos_on_the_pages_of_a_mesos_cluster(mesos, store_cluster, admin):
    mesos.launch("web", mesos.add_agent())
    assert sync_now(store_cluster(mesos, name="k8s")).error == ""
    heard = set()

    def get(url):
        page = admin.get(url, follow=True).text
        heard.update(" ".join(MESOS_WORDS.findall(visible_text(page))).lower().split())
        return page

    every_page(get)
    assert heard >= {"agent", "agents", "framework", "task", "tasks", "mesos"}
    assert MESOS_WORDS.findall(visible_text('<b title="TASK_LOST">Deleted</b>')) == ["Deleted TASK_LOST"]


@pytest.mark.long
def test_no_page_speaks_of_mesos_or_makes_more_queries_for_more_pods(troubled, admin):
    said, counts = {}, {}

    def get(url):
        with CaptureQueriesContext(connection) as queries:
            reply = admin.get(url, follow=True)
        assert reply.status_code < 500, url
        counts[url] = len(queries)
        for phrase in MESOS_WORDS.findall(visible_text(reply.text)):
            said.setdefault(phrase, url)
        return reply.text

    urls = every_page(get)
    assert len(urls) > 90
    assert said == {}
    # The preview of a drain places every pod twice, and is held only to not growing.
    assert {url: count for url, count in counts.items() if count > MOST_QUERIES and "/maintenance/?" not in url} == {}

    before = dict(counts)
    for number in range(6):
        troubled.kubernetes.add_node(f"spare-{number}", f"127.0.2.{number + 1}")
        name = f"team-{number}/flaky"
        crashing = manifests.deployment(name, 2, state="crash", cpu="10m")
        troubled.kubernetes.apply(crashing, manifests.service(name), manifests.ingress(name, f"{number}.example"))
    troubled.kubernetes.apply(manifests.deployment("shop/web", 9))
    troubled.sync()
    for url in urls:
        get(url)
    assert {url: (before[url], count) for url, count in counts.items() if count > before[url] + SLACK} == {}


@pytest.mark.slow
def test_pods_and_nodes_read_as_kubectl_has_them_and_the_api_keeps_its_states(troubled, admin, api):
    def page_of(row):
        return visible_text(admin.get(row.get_absolute_url()).text)

    flaky = Task.objects.get(app="shop/flaky")
    assert "This pod is in CrashLoopBackOff" in page_of(flaky)
    assert "Container State Ready Restarts flaky CrashLoopBackOff No 7" in page_of(flaky)
    assert "Requests 0.25 CPUs, 256 MB" in page_of(flaky)
    assert "Claim db-data" in page_of(Task.objects.get(task_id="shop/db-0"))
    assert "db Last seen as Running Unknown" in page_of(Task.objects.get(task_id="shop/db-0"))
    assert "This pod was deleted" in page_of(Task.objects.get(task_id="shop/stray"))
    dead = Node.objects.get(name=troubled.db_node)
    assert "Cordoned Yes" in page_of(Node.objects.get(name=troubled.other_nodes[1]))
    assert "kubernetes.io/unreachable:NoExecute" in words(admin.get(dead.get_absolute_url()))
    for url in ("/", "/tasks/", "/events/", "/capacity/", "/findings/", "/report/", flaky.get_absolute_url()):
        assert MESOS_WORDS.findall(visible_text(admin.get(url).text)) == [], url
    assert "k8s has no routing settings" in admin.get("/clusters/k8s/routing/edit/", follow=True).text

    export = admin.get("/tasks/?status=CrashLoopBackOff&export=csv")
    (row,) = csv.DictReader(io.StringIO(b"".join(export.streaming_content).decode()))
    assert (row["state"], row["status"], row["restarts"]) == ("TASK_RUNNING", "CrashLoopBackOff", "7")
    served = api.get(f"/api/v1/tasks/{flaky.pk}/").json()
    assert served["containers"] == [{"name": "flaky", "ready": False, "restarts": 7, "state": "CrashLoopBackOff"}]


@pytest.mark.slow
def test_a_console_with_both_schedulers_follows_the_switcher_and_each_object(
    kubernetes, kubernetes_cluster, mesos, store_cluster, admin
):
    kubernetes.apply(manifests.pod("shop/web"))
    mesos.launch("web", mesos.add_agent())
    old = store_cluster(mesos, name="old")
    for cluster in (old, kubernetes_cluster):
        assert sync_now(cluster).error == ""

    def menu(url):
        return re.findall(r'<a href="/(?:tasks|frameworks|agents)/[^>]*>([^<]+)</a></li>', admin.get(url).text)

    assert menu("/") == ["Tasks and pods", "Frameworks and namespaces", "Agents and kubelets"]
    assert menu("/?cluster=k8s") == ["Pods", "Namespaces", "Kubelets"]
    assert menu("/?cluster=old") == ["Tasks", "Frameworks", "Agents"]
    assert "This pod is running" in words(admin.get(kubernetes_cluster.tasks.get().get_absolute_url()))
    assert "This task is running" in words(admin.get(old.tasks.get().get_absolute_url()))
    timeline = words(admin.get("/events/"))
    assert ("The pod shop/web appeared" in timeline, "The namespace shop appeared" in timeline) == (True, True)
    assert re.search(r"The agent \S+ registered", timeline)


def test_the_welcome_page_offers_both_schedulers(admin):
    page = words(admin.get("/"))
    assert ("a Mesos or Kubernetes cluster" in page, "--kubeconfig FILE" in page) == (True, True)
