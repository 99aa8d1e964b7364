"""Drains and a rollout against a real control plane, whose budgets and evictions are Kubernetes's own."""

import io
from datetime import timedelta

import pytest

from console.errors import Conflict
from providers.simulator.kubernetes.manifests import budget
from tests.fixtures.commands import call_command

pytestmark = pytest.mark.long


def test_a_drain_and_a_rollout_on_the_lab(kubernetes_lab, store_kubernetes, settings):
    lab, settings.APP_GRACE = kubernetes_lab, timedelta(0)
    lab.seed()
    store_kubernetes(lab)

    def run(*arguments):
        call_command(*arguments, stdout=(out := io.StringIO()))
        return out.getvalue()

    def cordoned():
        return [each["metadata"]["name"] for each in lab.items("nodes") if each["spec"].get("unschedulable")]

    def web():
        return {pod["metadata"]["uid"]: pod["spec"].get("nodeName") for pod in lab.pods("shop/web")}

    first = min(web().values())
    assert "Done. Evicted" in run("node", "drain", first)
    assert (cordoned(), first in web().values()) == ([first], False)

    lab.wait("the replacements", lambda: lab.ready("shop/web") == 3)
    before = web()
    run("rollout", "start", "node-1", "node-2", "node-3", "--action", "drain", "--at-once", "3")
    assert (cordoned(), before.keys() & web().keys(), lab.ready("shop/web")) == ([first], set(), 3)
    run("node", "uncordon", first)

    lab.apply(budget("shop/web", minAvailable=3))
    lab.wait("the budget", lambda: lab.get("poddisruptionbudgets", "shop/web")["status"]["desiredHealthy"] == 3)
    with pytest.raises(Conflict, match="shop/web needs 3 ready of 3 pods"):
        run("node", "drain", min(web().values()), "--accept-downtime", "shop/web")
    assert cordoned() == []
