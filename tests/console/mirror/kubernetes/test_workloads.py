import pytest

from console.models.mesos import Task
from console.workloads.budgets import Budgets
from console.workloads.disruption import covering
from providers.kubernetes.selectors import fits_node, tolerates
from providers.simulator.kubernetes import manifests as m
from tests.console.mirror.kubernetes.looking import findings, sync

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def no_grace(settings):
    settings.APP_GRACE *= 0


def apps(cluster, *columns):
    sync(cluster)
    return {row[0]: row[1:] for row in cluster.apps.filter(gone_at=None).values_list("name", *columns)}


def ready(source, **counts):
    source.wait("the pods", lambda: all(source.ready(f"shop/{app}") == count for app, count in counts.items()))


def test_each_kind_of_workload_is_an_app(any_kubernetes, store_kubernetes):
    source, cluster = any_kubernetes, store_kubernetes(any_kubernetes)
    source.apply(m.deployment("shop/twin", 2), m.stateful_set("shop/twin"), m.job("shop/twin"), m.pod("shop/bare"))
    source.apply(
        m.daemon_set("shop/agent"), m.job("shop/once"), m.cron_job("shop/nightly"), m.deployment("shop/off", 0)
    )
    ready(source, twin=4, agent=3, bare=1, once=1)
    expected = {
        "shop/twin": ("Deployment", "ok", 3, 3, 2),
        "shop/bare": ("Pod", "ok", None, 1, 1),
        "shop/agent": ("DaemonSet", "ok", 3, 3, 2),
        "shop/once": ("Job", "job", None, 1, None),
        "shop/nightly": ("CronJob", "job", None, 0, None),
        "shop/off": ("Deployment", "stopped", 0, 0, None),
    }
    columns = ("workload_kind", "state", "wanted", "available", "minimum")
    source.wait("the apps", lambda: sync(cluster) or cluster.apps.filter(state="deploying").count() == 0)
    assert apps(cluster, *columns) == expected
    assert cluster.apps.get(name="shop/twin").definition().namesakes == ["StatefulSet shop/twin", "Job shop/twin"]
    everywhere = list(cluster.nodes.values_list("pk", flat=True))
    assert "shop/agent" not in {loss.app.name for loss in Budgets(cluster, everywhere).losses(everywhere)}

    for kind, name in (("deployments", "twin"), ("jobs", "twin"), ("cronjobs", "nightly"), ("pods", "bare")):
        source.delete(kind, f"shop/{name}")
    source.wait("the pods to go", lambda: len(source.pods("shop/twin")) == 1 and not source.pods("shop/bare"))
    del expected["shop/nightly"]
    expected |= {"shop/twin": ("StatefulSet", "ok", 1, 1, 1), "shop/bare": ("Pod", "stopped", None, 0, None)}
    assert apps(cluster, *columns) == expected


def test_the_minimum_comes_from_a_label_or_else_from_the_budgets(any_kubernetes, store_kubernetes):
    source, cluster = any_kubernetes, store_kubernetes(any_kubernetes)
    counts = {"half": 3, "one": 1, "two": 4, "a": 3, "b": 2, "noted": 3, "free": 3}
    source.apply(*(m.deployment(f"shop/{name}", count, cpu="1m") for name, count in counts.items()))
    both = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["a", "b"]}]}
    source.apply(
        m.budget("shop/half", minAvailable="50%"),
        m.budget("shop/one", maxUnavailable="10%"),
        m.budget("shop/two", minAvailable=1),
        m.budget("shop/again", maxUnavailable=2, selector={"matchLabels": {"app": "two"}}),
        m.budget("shop/both", minAvailable=4, selector=both),
        m.budget("shop/noted", minAvailable=1),
        m.budget("shop/nothing", minAvailable=9, selector=None),
        m.budget("other/all", minAvailable=9, selector={}),
    )
    source.patch("deployments", "shop/noted", {"metadata": {"annotations": {"moorage.minimum": "3"}}})
    ready(source, **counts)
    minimums = {"half": 2, "one": 0, "two": 2, "a": 2, "b": 1}
    expected = {f"shop/{name}": (count, "budget") for name, count in minimums.items()}
    expected |= {"shop/noted": (3, "label"), "shop/free": (2, "wanted")}
    assert apps(cluster, "minimum", "minimum_source") == expected
    covered = covering(cluster.pk, Task.objects.filter(app__in=["shop/two", "shop/free"]))
    assert [[each.name for each in own] for own in covered.values()] == [["again", "two"]] * 4

    # Neither change touches a pod of the app whose minimum moves.
    source.patch("deployments", "shop/a/scale", {"spec": {"replicas": 2}})
    source.delete("poddisruptionbudgets", "shop/one")
    assert apps(cluster, "minimum", "minimum_source") == expected | {"shop/b": (2, "budget"), "shop/one": (1, "wanted")}


def test_a_rollout_is_deploying_until_kubernetes_gives_it_up(kubernetes, kubernetes_cluster):
    kubernetes.apply(m.deployment("shop/web", 2), m.stateful_set("shop/db", 2), m.autoscaler("shop/web", 2, 5))
    assert apps(kubernetes_cluster, "state") == {"shop/web": ("ok",), "shop/db": ("ok",)}
    recreate = {"strategy": {"type": "Recreate", "rollingUpdate": None}}
    kubernetes.apply(m.deployment("shop/web", 2, recreate, cpu="64"), m.stateful_set("shop/db", 2, state="unready"))
    assert apps(kubernetes_cluster, "state") == {"shop/web": ("deploying",), "shop/db": ("deploying",)}
    kubernetes.pass_time(601)
    assert apps(kubernetes_cluster, "state")["shop/web"] == ("down",)
    why = findings("app_down")["shop/web"]
    assert "Its rollout has passed its deadline" in why
    assert "Insufficient cpu" in why
    definition = kubernetes_cluster.apps.get(name="shop/web").definition()
    assert (definition.update_strategy, definition.cpus, definition.mem) == ("Recreate", 64, 256)
    assert definition.autoscaler == {"name": "web", "least": 2, "most": 5}


def test_a_fault_after_a_first_start_is_no_deployment_and_an_unread_kind_removes_nothing(
    kubernetes, kubernetes_cluster
):
    kubernetes.apply(m.deployment("shop/web"), m.stateful_set("shop/db", state="unready"))
    assert apps(kubernetes_cluster, "state") == {"shop/web": ("ok",), "shop/db": ("deploying",)}
    kubernetes.set_state("shop/db-0", "")
    assert apps(kubernetes_cluster, "state")["shop/db"] == ("ok",)
    kubernetes.set_state("shop/db-0", "crash")
    kubernetes.set_state(f"shop/{kubernetes.pods('shop/web')[0]['metadata']['name']}", "crash")
    kubernetes.access.forbidden.add("deployments")
    assert apps(kubernetes_cluster, "state", "wanted") == {"shop/web": ("down", 1), "shop/db": ("down", 1)}


def test_the_rules_of_placement_are_kept_for_packing(kubernetes, kubernetes_cluster):
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    terms = [
        {"matchExpressions": [{"key": "cores", "operator": "Gt", "values": ["8"]}]},
        {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["big"]}]},
        {},
    ]
    shunned = [{"topologyKey": key, "labelSelector": {"matchLabels": {"app": key}}} for key in ("web", "db")]
    affinity = {"nodeAffinity": {required: {"nodeSelectorTerms": terms}}, "podAntiAffinity": {required: shunned}}
    rules = {
        "affinity": affinity,
        "nodeSelector": {"disk": "ssd"},
        "tolerations": [{"key": "gpu", "operator": "Exists"}],
    }
    kubernetes.apply(m.deployment("shop/web", 0, **rules))
    sync(kubernetes_cluster)
    stored = kubernetes_cluster.app_definitions.get()
    nodes = [("a", {"disk": "ssd", "cores": "16"}), ("big", {"disk": "ssd"}), ("big", {}), ("a", {"disk": "ssd"})]
    assert [fits_node(stored.node_terms, *node) for node in nodes] == [True, True, False, False]
    assert [tolerates(stored.tolerations, (key, "x", "NoSchedule")) for key in ("gpu", "old")] == [True, False]
    assert (stored.apart_by, stored.other_rules) == (["web"], ["pod anti-affinity by db"])
