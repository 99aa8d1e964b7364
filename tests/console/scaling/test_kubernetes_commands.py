"""The commands on a Kubernetes cluster, simulated and real, with the least rights and no worker."""

import io

import pytest
from django.core.management import call_command

from console.errors import Refused
from console.models.mesos import Task
from providers.simulator.kubernetes import manifests

pytestmark = pytest.mark.long


def command(*arguments):
    call_command(*arguments, "--yes", stdout=(out := io.StringIO()))
    return out.getvalue()


@pytest.mark.parametrize("make", [manifests.deployment, manifests.stateful_set, manifests.daemon_set])
def test_each_command_returns_only_once_the_pods_show_it(any_kubernetes, store_kubernetes, make):
    kubernetes, cluster = any_kubernetes, store_kubernetes(any_kubernetes)

    def uids():
        return {pod["metadata"]["uid"] for pod in kubernetes.pods("shop/web")}

    kubernetes.apply(make("shop/web"))
    if make is manifests.daemon_set:
        kubernetes.wait("its pods", lambda: kubernetes.ready("shop/web") == 3)
    else:
        for count in (4, 3):
            assert f"Done. shop/web has {count} pods available." in command("app", "scale", "shop/web", str(count))
            assert kubernetes.ready("shop/web") == len(uids()) == cluster.apps.get().available == count
    before = uids()
    assert "has 3 new pods available" in command("app", "restart", "shop/web")
    assert (kubernetes.ready("shop/web"), before & uids()) == (3, set())

    pod = Task.objects.filter(ended_at=None, gone_at=None).first()
    assert "It was replaced by shop/web-" in command("task", "kill", pod.task_id)
    assert pod.uid not in uids()


def test_yes_is_no_consent_to_a_loss(any_kubernetes, store_kubernetes):
    store_kubernetes(any_kubernetes)
    any_kubernetes.apply(manifests.pod("shop/bare"))
    with pytest.raises(Refused, match="give --accept-data-loss"):
        command("task", "kill", "shop/bare")
    assert "nothing replaces it" in command("task", "kill", "shop/bare", "--accept-data-loss")
    assert any_kubernetes.get("pods", "shop/bare") is None


def test_a_rollout_that_passes_its_deadline_fails(kubernetes_lab, store_kubernetes):
    store_kubernetes(kubernetes_lab)
    kubernetes_lab.apply(manifests.deployment("shop/web", spec={"progressDeadlineSeconds": 3}, state="crash"))
    with pytest.raises(Refused, match="ProgressDeadlineExceeded"):
        command("app", "restart", "shop/web")
