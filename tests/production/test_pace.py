"""Polls keep their pace, whatever the clock or other sources do."""

import threading

import pytest

from providers.simulator.server import Reply, Server
from tests.production.test_recovery import add_cluster, becomes, sees, start_whole
from tests.waiting import until


@pytest.mark.real
@pytest.mark.long
def test_masters_that_hang_hold_up_no_other_cluster(stack, mesos):
    release, held = threading.Event(), []

    def hang(request):
        if request.path.endswith("/state"):
            held.append(request)
            release.wait(600)
        return Reply(404)

    site = start_whole(stack)
    with Server(hang) as hanging:
        try:
            for number in range(6):
                body = {"name": f"hangs{number}", "endpoint": hanging.url, "timeout": 500, "streaming": False}
                stack.send("POST", f"{site}/api/v1/clusters/", body)
            # Three times as many as the worker has processes.
            until(lambda: len(held) >= 6, 120, "every fetch to begin")
            add_cluster(stack, site, mesos)
            sees(stack, site, "first")
            running = [run for run in stack.rows(f"{site}/api/v1/syncs/") if run["state"] == "running"]
            assert {run["cluster"] for run in running} >= {f"hangs{number}" for number in range(6)}
        finally:
            release.set()
        until(lambda: all(row["last_error"] for row in stack.rows(f"{site}/api/v1/clusters/?q=hangs")), 60, interval=1)


FAKE_CLOCK = """
import os, threading, time, time_machine

def follow():
    while not os.path.exists({mark!r}):
        time.sleep(0.2)
    time_machine.travel(time.time() - 3600).start()

def begin():
    if not time_machine.escape_hatch.is_travelling():
        threading.Thread(target=follow, daemon=True).start()

begin()
os.register_at_fork(after_in_child=begin)
"""


@pytest.mark.long
def test_work_goes_on_when_every_processs_clock_is_set_back(stack, mesos, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(FAKE_CLOCK.format(mark=str(mark := tmp_path / "set-back")))
    site = start_whole(stack, PYTHONPATH=str(tmp_path))
    stack.start("moorage", "stream")
    add_cluster(stack, site, mesos, interval=5)
    sees(stack, site, "first")
    master = f"master:prod:{mesos.leader.address}"
    for component in (master, "stream"):
        becomes(stack, site, component, True)

    def checked_at():
        return stack.send("GET", f"{site}/api/v1/status/{master}/")["checked_at"]

    before = checked_at()
    mark.touch()
    until(lambda: "clock was set back" in stack.product.log, 60)
    mesos.launch("afterwards", mesos.add_agent())
    sees(stack, site, "afterwards")
    until(lambda: checked_at() < before, 90, "a periodic job", 1)
    for component in ("beat", "sync-worker", "operations-worker", "stream"):
        becomes(stack, site, component, True)
