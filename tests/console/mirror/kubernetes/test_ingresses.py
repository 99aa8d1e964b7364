import pytest

from console.models.mesos import Task
from console.models.routes import PublishedRoute
from console.routes.impact import routes_emptied_by, routes_of_task
from console.routes.lookup import serving
from providers.simulator.kubernetes import manifests as m
from tests.console.mirror.kubernetes.looking import findings, sync, text_of

pytestmark = pytest.mark.slow


def routes(cluster):
    sync(cluster)
    columns = ("rule", "state", "app", "backend_count", "left_out_count")
    return {row[0]: row[1:] for row in cluster.routes.filter(gone_at=None).values_list(*columns)}


def listed(source, count):
    slices = lambda: source.items("endpointslices", "shop")  # noqa: E731
    source.wait("the endpoints", lambda: sum(len(each.get("endpoints") or ()) for each in slices()) == count)


def test_an_ingress_leads_to_its_ready_pods_and_is_never_published(any_kubernetes, store_kubernetes, viewer, api):
    source, cluster = any_kubernetes, store_kubernetes(any_kubernetes, domain="apps.example")
    source.seed()
    source.apply(m.ingress("shop/absent", "absent.example"), m.ingress("shop/agent", "agent.example"))
    source.apply(m.service("shop/agent", ports=[{"name": "other", "port": 81}]))
    listed(source, 7)
    assert routes(cluster) == {
        "web.shop.example/": ("serving", "shop/web", 3, 0),
        "flaky.shop.example/": ("down", "shop/flaky", 0, 1),
        "absent.example/": ("unrouted", "", 0, 0),
        "agent.example/": ("unrouted", "", 0, 0),
    }
    assert findings("route_down", "ingress_broken", "bad_label") == {
        "shop/flaky": "Nothing serves flaky.shop.example/. 1 pod left out. The pod is not ready: CrashLoopBackOff.",
        "shop/absent": "Nothing serves absent.example/. The Service shop/absent does not exist.",
        "shop/agent": "Nothing serves agent.example/. The Service shop/agent has no port http.",
    }
    assert not PublishedRoute.objects.exists()
    for document in ("traefik", "prometheus"):
        reply = api.get(f"/api/v1/clusters/k8s/{document}/")
        assert (reply.status_code, b"shop" in reply.content) == (200, False)
    pod = Task.objects.filter(app="shop/web").first()
    assert f"sends web.shop.example/ to {pod.address}:8080" in text_of(viewer, pod)
    for page in (*cluster.routes.all(), pod, "/routes/", "/routes/-/lookup/?url=flaky.shop.example"):
        assert "Traefik" not in text_of(viewer, page)
    everywhere = cluster.nodes.values_list("pk", flat=True)
    assert [route.name for route in routes_emptied_by(everywhere)] == ["shop/web"]

    source.patch("deployments", "shop/web/scale", {"spec": {"replicas": 0}})
    source.delete("ingresses", "shop/flaky")
    source.apply(m.service("shop/agent"))
    listed(source, 4)
    found = routes(cluster)
    assert (found["web.shop.example/"], "flaky.shop.example/" in found) == (("down", "shop/web", 0, 0), False)
    assert findings("route_down")["shop/web"].endswith("shop/web is scaled to 0.")
    assert findings("ingress_broken").keys() == {"shop/absent"}


def test_a_request_goes_to_the_closest_rule_even_if_that_has_no_backend(kubernetes, kubernetes_cluster):
    def rule(host, path, kind="Prefix", service="web"):
        backend = {"service": {"name": service, "port": {"number": 80}}}
        return {"host": host, "http": {"paths": [{"path": path, "pathType": kind, "backend": backend}]}}

    rules = [rule("a.test", "/"), rule("a.test", "/api/", service="none"), rule("a.test", "/api/x", "Exact")]
    default = {"service": {"name": "outside", "port": {"number": 443}}}
    canary = m.deployment("shop/canary")
    canary["spec"]["template"]["metadata"]["labels"] = canary["spec"]["selector"]["matchLabels"] = {
        "app": "web",
        "v": "2",
    }
    kubernetes.apply(m.deployment("shop/web", 2), canary, m.service("shop/web"))
    kubernetes.apply(m.manifest("Service", "shop/outside", spec={"type": "ExternalName", "externalName": "far.test"}))
    kubernetes.apply(m.ingress("shop/all", "", rules=[*rules, rule("*.test", "/api/long/er")], defaultBackend=default))
    assert routes(kubernetes_cluster)["a.test/"] == ("serving", "shop/web", 3, 0)
    answers = {
        "a.test/apix": ("a.test/", True),
        "a.test/api": ("a.test/api/", False),
        "a.test/api/x": ("a.test/api/x", True),
        "a.test/api/long/er": ("a.test/api/", False),
        "b.test/api/long/er/": ("*.test/api/long/er", True),
        "c.b.test/api/long/er": ("any other request", True),
    }
    assert {url: [(each.route.rule, each.serves) for each in serving(url) if each.meant] for url in answers} == {
        url: [answer] for url, answer in answers.items()
    }
    assert len(routes_of_task(Task.objects.get(app="shop/canary"))) == 3


def test_backends_that_cannot_be_read_are_unknown_and_mend_nothing(kubernetes, kubernetes_cluster, viewer):
    kubernetes.access.forbidden.add("ingresses")
    kubernetes.seed()
    assert routes(kubernetes_cluster) == {}
    assert "the Ingresses of k8s cannot be read" in text_of(viewer, "/routes/")
    kubernetes.access.forbidden.clear()
    before = routes(kubernetes_cluster)
    kubernetes.access.forbidden.add("endpointslices")
    assert {row[0] for row in routes(kubernetes_cluster).values()} == {"unknown"}
    assert findings("route_down").keys() == {"shop/flaky"}
    assert "cannot read endpointslices" in text_of(viewer, kubernetes_cluster.routes.first())
    kubernetes.access.forbidden.clear()
    assert routes(kubernetes_cluster) == before


def test_two_ingresses_of_one_class_that_claim_the_same_requests_clash(kubernetes, kubernetes_cluster, viewer):
    kubernetes.apply(
        m.ingress("shop/web", "a.test", "/cart"),
        m.ingress("team/other", "a.test", "/cart/"),
        m.ingress("shop/path", "a.test", "/card"),
        m.ingress("shop/host", "b.test", "/cart"),
        m.ingress("shop/class", "a.test", "/cart", ingressClassName="internal"),
        m.ingress("shop/same", "c.test"),
        m.ingress("shop/twin", "", rules=m.ingress("shop/same", "c.test")["spec"]["rules"]),
    )
    sync(kubernetes_cluster)
    assert findings("ingress_clash") == {
        "shop/web": "Requests for a.test/cart are also claimed by team/other. The controller may choose either.",
        "team/other": "Requests for a.test/cart/ are also claimed by shop/web. The controller may choose either.",
    }
    assert "also claimed by team/other" in text_of(viewer, kubernetes_cluster.routes.get(name="shop/web"))
    kubernetes.delete("ingresses", "team/other")
    sync(kubernetes_cluster)
    assert findings("ingress_clash") == {}
