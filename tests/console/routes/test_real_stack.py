"""Real Mesos, the whole console, and real Traefik and Prometheus, set up with the console's own snippets."""

import collections
import contextlib
import subprocess
import sys
import threading

import pytest
import requests
import yaml

from tests.labs.tools import conda_program
from tests.labs.traefik import RELEASES, Traefik
from tests.waiting import free_port, until

pytestmark = pytest.mark.real

HOST = "web.example.test"


class Stack:
    def __init__(self, product, lab):
        product.must("cluster", "add", "lab", lab.endpoint, "--domain", "example.test")
        product.up()
        self.api = requests.Session()
        self.api.headers["Authorization"] = f"Bearer {product.must('token', 'create', 'admin').strip()}"
        self.url = f"{product.url}/api/v1"
        token = product.must("token", "create", "admin", "--scope", "routes", "--cluster", "lab").strip()
        snippets = self.get("clusters/lab/routing/")["snippets"]
        self.snippets = {name: yaml.safe_load(text.replace("TOKEN", token)) for name, text in snippets.items()}

    def get(self, path):
        return self.api.get(f"{self.url}/{path}", timeout=30).json()


def launch_site(lab, agent, text, **options):
    """A web server that answers with `text`, at / and at /metrics."""
    serve = f"exec {sys.executable} -m http.server --bind 127.0.1.{agent} $PORT0"
    return lab.launch("web", agent, cmd=f"echo '{text}' | tee index.html metrics; {serve}", **options)


def answers(proxy, count=6):
    return {proxy.send(HOST).body.decode().strip() for _ in range(count)}


@contextlib.contextmanager
def steady_requests(proxies):
    statuses, stop = collections.Counter(), threading.Event()

    def send():
        while not stop.wait(0.02):
            for proxy in proxies:
                try:
                    statuses[proxy.send(HOST).status] += 1
                except OSError as error:
                    statuses[repr(error)] += 1

    thread = threading.Thread(target=send)
    thread.start()
    try:
        yield statuses
    finally:
        stop.set()
        thread.join()


@pytest.mark.long
def test_traefik_follows_a_real_cluster_through_sickness_and_a_failover(mesos_lab, product, tmp_path):
    stack, alive = Stack(product, mesos_lab), tmp_path / "alive"
    alive.touch()
    # With polls this rare, only the event stream can bring the changes.
    stack.api.patch(f"{stack.url}/clusters/lab/", json={"interval": 3600}, timeout=30).raise_for_status()
    with contextlib.ExitStack() as running:
        proxies = [running.enter_context(Traefik(n, config=stack.snippets[f"traefik_{n}"])) for n in RELEASES]

        def all_answer(*texts):
            until(lambda: all(answers(proxy) == set(texts) for proxy in proxies), 90, f"answers from {texts}", 0.2)

        launch_site(mesos_lab, 1, "steady", health="true")
        launch_site(mesos_lab, 2, "frail", health=f"test -e {alive}")
        all_answer("steady", "frail")
        alive.unlink()
        all_answer("steady")
        assert [task["not_routed"] for task in stack.get("tasks/?healthy=false")["results"]] == ["unhealthy"]

        old_leader = stack.get("clusters/lab/")["leader"]
        with steady_requests(proxies) as statuses:
            mesos_lab.stop(mesos_lab.leading_part())

            def sync_until_whole():
                # Syncs back to back meet the failover's phases, which a poll every 30 s might miss.
                stack.api.post(f"{stack.url}/clusters/lab/sync/", timeout=30)
                cluster = stack.get("clusters/lab/")
                return cluster["leader"] not in (None, old_leader) and not cluster["recovering"]

            until(sync_until_whole, 180, "the new leader", 0.2)
            # A wrong document would by now be stored; wait until it would also have reached Traefik.
            fetched = stack.get("clusters/lab/routing/")["fetched_at"]
            until(lambda: stack.get("clusters/lab/routing/")["fetched_at"] != fetched, 60, "another fetch", 0.5)
        assert statuses.keys() == {200}
        assert statuses[200] > 20
        launch_site(mesos_lab, 3, "new")
        all_answer("steady", "new")
    assert stack.get("clusters/lab/routing/")["fetched_by"] == "admin"


def test_real_prometheus_scrapes_a_task_and_lists_the_nodes(start_mesos_lab, product, tmp_path):
    lab = start_mesos_lab(masters=1, agents=1)
    launch_site(lab, 1, "lab_answer 42", labels={"prometheus.scrape": "true"})
    settings = Stack(product, lab).snippets["prometheus"] | {"global": {"scrape_interval": "1s"}}
    tasks, nodes = (job["http_sd_configs"][0] for job in settings["scrape_configs"])
    tasks["refresh_interval"] = nodes["refresh_interval"] = "1s"
    nodes["url"] += f"&node_port={free_port()}"
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(settings))
    address = f"127.0.0.1:{free_port()}"

    def query(expression):
        with contextlib.suppress(requests.RequestException):
            reply = requests.get(f"http://{address}/api/v1/query", {"query": expression}, timeout=10)
            return reply.json()["data"]["result"]

    command = [conda_program("prometheus", "2.34.0"), f"--web.listen-address={address}", "--log.level=warn"]
    with subprocess.Popen(command, cwd=tmp_path) as prometheus:
        try:
            [sample] = until(lambda: query("lab_answer"), 90, "a scrape", 0.3)
            [node] = until(lambda: query('up{job="lab-nodes"}'), 90, "the node", 0.3)
        finally:
            prometheus.kill()
    assert (sample["metric"]["app"], sample["metric"]["cluster"], sample["value"][1]) == ("web", "lab", "42")
    assert node["metric"]["node"] == sample["metric"]["node"] == "agent-1.mesos.test"
