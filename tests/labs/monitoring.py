"""Debian's Prometheus and Alertmanager, each started for a test on a free port, with data of its own."""

import subprocess
from contextlib import suppress

import requests
import yaml

from tests.labs.servers import _Server
from tests.labs.tools import apt_install


def promtool(*arguments, stdin=""):
    """Its complaints, or nothing."""
    apt_install(Prometheus.package, services=Prometheus.services)
    done = subprocess.run(["promtool", *arguments], input=stdin, capture_output=True, text=True, timeout=120)
    return (done.stdout + done.stderr or "It failed with no word.") if done.returncode else ""


class _Monitor(_Server):
    prefix = ""

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}{self.prefix}"

    def prepare(self):
        (self.folder / "config.yml").write_text(yaml.safe_dump(self.config))

    def command(self):
        return [self.package, "--config.file=config.yml", f"--web.listen-address=127.0.0.1:{self.port}", *self.options]

    def answers(self):
        with suppress(requests.RequestException):
            return requests.get(f"{self.url}/-/ready", timeout=5).ok
        return False

    def get(self, path, **query):
        reply = requests.get(f"{self.url}/api/{path}", query, timeout=30)
        assert reply.ok, reply.text
        return reply.json()


class Prometheus(_Monitor):
    package = "prometheus"
    services = (package,)
    options = ("--storage.tsdb.path=data",)

    def __init__(self, config):
        super().__init__()
        self.config = {"global": {"scrape_interval": "2s", "evaluation_interval": "2s"}, **config}

    def query(self, expression):
        return self.get("v1/query", query=expression)["data"]["result"]


class Alertmanager(_Monitor):
    """It passes every change on to the webhook `receiver` within a second. It keeps no alert across a restart."""

    package = "prometheus-alertmanager"
    services = (package,)

    def __init__(self, receiver, prefix=""):
        super().__init__()
        self.prefix = prefix
        # An empty address turns off the cluster's listener, which would be on every interface.
        self.options = ("--storage.path=data", "--cluster.listen-address=", f"--web.external-url={self.url}")
        self.config = {
            "route": {"receiver": "hook", "group_by": ["alertname"], "group_wait": "1s", "group_interval": "1s"},
            "receivers": [{"name": "hook", "webhook_configs": [{"url": receiver, "send_resolved": True}]}],
        }

    @property
    def channel_url(self):
        return self.url.replace("http", "alertmanager", 1)

    def firing(self):
        return self.get("v2/alerts")
