"""The dashboard and rules in deploy/, on a real Prometheus that scrapes the demo. It needs no browser."""

import json
import math
import re
from pathlib import Path

import pytest
import requests
import yaml

from tests.labs.monitoring import Prometheus, promtool
from tests.waiting import until

pytestmark = pytest.mark.real

ROOT = Path(__file__).parents[2]
RULES = ROOT / "deploy/prometheus/moorage.rules.yml"
DASHBOARD = json.loads((ROOT / "deploy/grafana/moorage.json").read_text())


@pytest.fixture(scope="module")
def token(demo):
    return demo.must("token", "create", "admin", "--scope", "metrics").strip()


@pytest.fixture(scope="module")
def prometheus(demo, token, tmp_path_factory):
    """Set up as docs/monitoring.md says."""
    demo.must("backup", tmp_path_factory.mktemp("backups"))
    config = yaml.safe_load(re.search(r"```yaml\n(.*?)```", (ROOT / "docs/monitoring.md").read_text(), re.S)[1])
    [job] = config["scrape_configs"]
    job |= {"scheme": "http", "static_configs": [{"targets": [demo.url.removeprefix("http://")]}]}
    job["authorization"]["credentials"] = token
    with Prometheus(config | {"rule_files": [str(RULES)]}) as server:
        until(lambda: server.query("rate(moorage_requests_total[1m])"), 120, "two scrapes", 0.5)
        yield server


def test_every_query_of_the_dashboard_returns_data(prometheus):
    chosen = {"$__rate_interval": "1m"}

    def query(expression):
        return prometheus.query(re.sub(r"\$\w+", lambda name: chosen[name[0]], expression))

    for variable in DASHBOARD["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        offered = sorted({sample["metric"][label] for sample in query(series)})
        assert offered == ["shop", "shop-k8s"] if label == "cluster" else len(offered) == 1
        chosen[f"${variable['name']}"] = offered[0]
    targets = [target for panel in DASHBOARD["panels"] for target in panel["targets"]]
    assert len(targets) > 15
    for cluster in (chosen["$cluster"], DASHBOARD["templating"]["list"][-1]["allValue"]):
        chosen["$cluster"] = cluster
        for target in targets:
            samples = query(target["expr"])
            assert samples, target["expr"]
            assert all(math.isfinite(float(sample["value"][1])) for sample in samples), target["expr"]
            labels = {label for sample in samples for label in sample["metric"]}
            assert set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))) <= labels | {"cloud"}, target["expr"]


def test_the_rules_name_only_series_that_exist_and_all_evaluate(prometheus):
    assert set(re.findall(r"moorage_\w+", RULES.read_text())) <= set(prometheus.get("v1/label/__name__/values")["data"])

    def healths():
        return {rule["health"] for group in prometheus.get("v1/rules")["data"]["groups"] for rule in group["rules"]}

    until(lambda: healths() == {"ok"}, what="every rule to be evaluated", interval=0.5)


def test_promtool_finds_no_fault_in_the_metrics(demo, token):
    reply = requests.get(f"{demo.url}/metrics", auth=("prometheus", token), timeout=60)
    assert "moorage_app_instances_wanted{" in reply.text
    assert promtool("check", "metrics", stdin=reply.text) == ""
