import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.product import Product

SEEDS, SECONDS = (1, 2, 3, 4), 150


@pytest.fixture(scope="module")
def storm(tmp_path_factory):
    """Runs a seed on a copy of one empty installation, and returns its report once that has no violation."""
    empty = Product(tmp_path_factory.mktemp("storm") / "empty")
    empty.list("clusters")

    def run(seed, seconds):
        product = Product(shutil.copytree(empty.home, empty.home.with_name(f"{seed}-{seconds}")))
        command = [sys.executable, "-m", "tests.chaos.repairs", f"--seed={seed}", f"--seconds={seconds}", "--story"]
        done = subprocess.run(command, env=product.env, cwd=Path(__file__).parents[3], capture_output=True, text=True)
        print(done.stdout, done.stderr)
        report = json.loads(done.stdout)
        assert report["violations"] == []
        assert "Traceback" not in done.stderr
        return report

    return run


@pytest.mark.long
def test_a_short_storm(storm):
    report = storm(seed=1, seconds=30)
    assert report["operations"]["rollout_node succeeded"]
    # Whether its one host comes back first is luck. The long storm demands recoveries that succeed.
    assert any(outcome.startswith("recover ") for outcome in report["operations"])
    assert report["damage"]["workers killed before the reply"]
    assert report["damage"]["replies lost"]


@pytest.mark.long
def test_no_two_writers_no_app_below_its_minimum_and_no_false_result(storm):
    reports = [storm(seed, SECONDS) for seed in SEEDS]
    operations, damage, on_call = (
        sum((Counter(report[part]) for report in reports), Counter()) for part in ("operations", "damage", "on call")
    )
    # A storm in which little was done, or little went wrong, would prove little.
    assert operations["rollout_node succeeded"] >= 15
    assert operations["recover succeeded"] >= 4
    assert sum(report["at a minimum"] for report in reports) >= 20
    assert {"drain succeeded", "detach succeeded", "move succeeded", "rollout succeeded"} <= operations.keys()
    assert {"roll out a reboot", "call back", "drain, refused", "resume"} <= on_call.keys()
    assert {"workers killed before the reply", "workers killed before the request", "replies lost"} <= damage.keys()
    assert {"failovers", "hosts lost by partition", "hosts back", "slow replies"} <= damage.keys()
