"""Recoveries of a Kubernetes node with seeded faults, judged by the simulators' own record.

Requests and replies are lost, workers die before and after a request, the API server restarts, the controllers and the
driver pause, and the cut-off kubelet comes back.
"""

import random

import pytest

from console.errors import Conflict
from console.operations.turns import Turn
from console.refresh.runner import sync_now
from providers.simulator.server import Fault, Reply

pytestmark = pytest.mark.long


class Killed(BaseException):
    """Nothing of the console's catches it, so the turn's unsaved work is lost, as it is when a worker dies."""


def make_trouble(outage, chance):
    kubernetes = outage.kubernetes
    for part in ("apiserver", "controllers", "attacher"):
        (kubernetes.stop if chance.random() < 0.15 else kubernetes.start)(part)
    for server in (kubernetes.http, outage.cloud.http):
        server.faults.clear()
        if chance.random() < 0.35:
            how = chance.choice([{"lose_reply": True}, {"lose_request": True}, {"reply": Reply(502)}])
            server.faults.append(Fault(chance.choice(["^GET", "^(PATCH|POST)"]), times=1, **how))
    if chance.random() < 0.05:
        kubernetes.start_kubelet("node-1")


def calm(outage):
    for part in ("apiserver", "controllers", "attacher"):
        outage.kubernetes.start(part)
    outage.kubernetes.http.faults.clear()
    outage.cloud.http.faults.clear()
    outage.sync()


@pytest.mark.parametrize("seed", range(12))
def test_no_taint_on_a_running_host_and_no_false_result(kubernetes_outage, monkeypatch, seed):
    outage, chance, save = kubernetes_outage, random.Random(seed), Turn.save

    def save_or_die(turn, **values):
        if chance.random() < 0.1:
            raise Killed
        save(turn, **values)
        if chance.random() < 0.1:
            raise Killed

    outage.kill()
    operation = outage.recover()
    with monkeypatch.context() as patched:
        patched.setattr(Turn, "save", save_or_die)
        for _ in range(12):
            make_trouble(outage, chance)
            try:
                outage.turn(operation)
            except Killed:
                operation.refresh_from_db()
            if chance.random() < 0.2:
                sync_now(chance.choice([outage.cluster, outage.cluster.cloud]))
            if operation.finished:
                break
    if operation.state == "succeeded":
        assert outage.kubernetes.ready("shop/db") == 1
    calm(outage)
    outage.turn(operation)
    if outage.run(operation).state != "succeeded":
        assert operation.finished, operation.latest
        outage.sync()
        try:
            operation = outage.run(outage.recover())
        except Conflict:  # it came back, and so keeps all that it had
            assert (outage.server.status, outage.holders, outage.tainted_while) == ("ACTIVE", ["node-1"], [])
            return

    assert operation.state == "succeeded", operation.latest
    assert outage.tainted_while == ["SHUTOFF"]
    assert outage.holders == [outage.kubernetes.get("pods", "shop/db-0")["spec"]["nodeName"]] != ["node-1"]
    assert set(outage.sent()) == {"stop"}
    assert [entry.step for entry in outage.cloud.log if entry.stage == "done"][-3:] == ["stop", "detach", "attach"]
