"""What a rollout adds for each node, through the real processes, and how long the preview of a large one takes."""

import statistics
import time
from datetime import datetime

import requests

from providers.simulator.power import PowerLink
from tests.benchmarks.bench import World
from tests.benchmarks.pages import PASSWORD, RUNS
from tests.product import signed_in_session
from tests.stack import Stack
from tests.waiting import until

NODES = 10
"""Of each action, one at a time."""
ACTIONS = ("drain", "reboot")


class PromptWorld:
    """Makes a world do at once all that a request sets going, and notes when the simulators were at work."""

    def __init__(self, world):
        self.mesos, self.marathon, self.cloud = world.mesos, world.marathon, world.cloud
        self.power = PowerLink(self.mesos, self.cloud)
        self.spans = []
        for server in (self.mesos.leader, self.marathon.http, self.cloud.http):
            server.around = self._answer

    def seconds_at_work(self, since, until):
        """Requests that overlap count once."""
        total, reached = 0, since
        for began, ended in sorted(self.spans):
            if (ended := min(ended, until)) > max(began, reached):
                total, reached = total + ended - max(began, reached), ended
        return total

    def _answer(self, request, answer):
        began = time.time()
        reply = answer(request)
        if b"DRAIN_AGENT" in request.body:
            self._relaunch()
        elif b'"reboot"' in request.body:
            self.power.tick()
        self.spans.append((began, time.time()))
        return reply

    def _relaunch(self):
        with self.mesos.lock:
            short = [app for app in self.marathon.apps.values() if not all(each.ready for each in app.instances)]
            self.marathon.tick(2, only=short)


def run_nodes(bench):
    for share in (10, 1):
        world = World(bench, bench.agents // share, bench.tasks // share)
        _time_nodes(bench, world)


def _time_nodes(bench, world):
    product, size = world.product, len(world.mesos.agents)
    world.sync()
    prompt = PromptWorld(world)
    product.env["MOORAGE_APP_GRACE"] = "0"
    api = _api(product)
    product.up()
    url = f"{product.url}/api/v1"
    until(lambda: world.mesos.subscribers, 120, "the event stream")
    for number, action in enumerate(ACTIONS):
        agents = world.mesos.agents[number * NODES :][:NODES]
        for agent in agents:
            world.mesos.serve_sandboxes(agent)
        reply = api.post(f"{url}/rollouts/", json={"action": action, "nodes": [each.hostname for each in agents]})
        assert reply.status_code == 202, reply.text
        rollout = _wait_for(api, f"{url}/rollouts/{reply.json()['id']}/")
        assert (rollout["state"], rollout["nodes_done"]) == ("succeeded", len(agents)), rollout
        began, ended = (datetime.fromisoformat(rollout[name]).timestamp() for name in ("created_at", "finished_at"))
        whole, theirs = (ended - began) / len(agents), prompt.seconds_at_work(began, ended) / len(agents)
        note = f"{whole:.2f} s in all, {theirs:.2f} s of it the simulator's"
        bench.report(f"A {action}, among {size:,} nodes", whole - theirs, "s a node", at_most=2, note=note)
    product.down()


def _wait_for(api, url):
    """It asks seldom, so as to take little from the two cores."""
    while (rollout := api.get(url, timeout=120).json())["state"] == "running":
        time.sleep(2)
    return rollout


def _api(product):
    product.must("user", "add", "ann", "--role", "operator", "--password-stdin", stdin=PASSWORD)
    session = requests.Session()
    session.headers["Authorization"] = f"Bearer {product.must('token', 'create', 'ann').strip()}"
    return session


def run_preview(bench):
    world = World(bench, bench.agents, bench.tasks)
    world.sync()
    yardstick, api = world.yardstick.seconds, _api(world.product)
    site = bench.stack.enter_context(Stack(world.product)).web().url
    browser = signed_in_session(site, PASSWORD, "ann")
    asked = {"action": "drain", "filter": {"cluster": "main"}, "at_once": 10}
    ways = {
        "page": lambda: browser.get(f"{site}/rollouts/-/start/", params={"cluster": "main"}, timeout=300),
        "API": lambda: api.post(f"{site}/api/v1/rollouts/-/preview/", json=asked, timeout=300),
    }
    assert len(ways["API"]().json()["nodes"]) == bench.agents
    assert f"{bench.agents:,} nodes" in ways["page"]().text
    for name, ask in ways.items():
        seconds = statistics.median(_time(ask) for _ in range(RUNS))
        label, note = f"The preview of {bench.agents:,} nodes, by {name}", f"{seconds * 1000:.0f} ms"
        bench.report(label, seconds / yardstick, "x yardstick", at_most=0.3, note=note)


def _time(ask):
    began = time.perf_counter()
    assert ask().status_code == 200
    return time.perf_counter() - began
