import json
import subprocess
import sys
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

from console.models.operations import Operation
from console.operations.registry import all_procedures
from tests.chaos.siege import claims
from tests.chaos.siege.history import History

# For each world, how many runs of how many operations.
RUNS = {"openstack": (8, 450), "rackspace": (8, 450), "mesos": (4, 350), "kubernetes": (4, 350)}
_ON_CLOUDS = {"attach", "detach", "move", "create", "delete", "snapshot", "restore", "delete_snapshot"}
_ON_CLUSTERS = {"deactivate", "drain", "reactivate", "evacuate", "scale", "restart", "kill", "recover", "rollout"}
_ON_SERVERS = {"start", "stop", "reboot"}
KINDS = {
    "openstack": _ON_CLOUDS | _ON_SERVERS | {"extend"},
    "rackspace": _ON_CLOUDS | _ON_SERVERS,
    "mesos": _ON_CLUSTERS | _ON_SERVERS | {"rollout_node", "mark_gone"},
    "kubernetes": _ON_CLUSTERS | _ON_SERVERS | {"rollout_node"},
}
HARMS = {"workers killed before the reply", "workers killed before the request", "replies lost", "requests lost"}


def test_the_runs_add_up_to_10_000_operations_of_every_kind():
    assert sum(runs * count for runs, count in RUNS.values()) >= 10_000
    assert set().union(*KINDS.values()) == set(all_procedures())


@pytest.mark.long
@pytest.mark.parametrize(("world", "seed"), [(world, seed) for world in RUNS for seed in range(RUNS[world][0])])
def test_no_false_result_and_no_second_writer(product, world, seed):
    count = RUNS[world][1]
    product.must("migrate")
    command = [sys.executable, "-m", "tests.chaos.siege", world, f"--seed={seed}", f"--operations={count}", "--story"]
    done = subprocess.run(command, env=product.env, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    print(done.stdout, done.stderr)
    report = json.loads(done.stdout)
    assert report["violations"] == []
    assert "Traceback" not in done.stderr
    # A siege in which little was done, or little went wrong, would prove little.
    succeeded = Counter({key.split()[0]: n for key, n in report["outcomes"].items() if key.endswith("succeeded")})
    assert report["operations"] >= count
    assert succeeded.total() > 0.7 * count
    assert {key.split()[0] for key in report["outcomes"]} >= KINDS[world]
    assert report["damage"].keys() >= HARMS


def test_the_judge_of_clusters_notices_each_kind_of_wrong():
    def at(second):
        return datetime.fromtimestamp(second, UTC)

    def verdict(state, **facts):
        record = History()
        usual = {"open": [(0, True)], "power": [(0, True)], "holders": [(0, [""])], "writers": [(0, [""])]}
        record.history |= {(fact.replace("_", " "), ""): changes for fact, changes in (usual | facts).items()}
        cordon = Operation(kind="deactivate", state=state, created_at=at(10), acted_at=at(11), finished_at=at(60))
        return {line.partition(":")[0] for line in claims.violations(record, SimpleNamespace(log=[]), [cordon])}

    cordoned = [(0, True), (12, False)]
    assert verdict("succeeded", open=cordoned) == verdict("failed") == set()
    assert verdict("succeeded") == {"false success"}
    assert verdict("failed", open=cordoned) == {"false failure"}
    assert verdict("running") == {"operation lost"}
    assert verdict("failed", writers=[(0, [""]), (20, ["", "b"])]) == {"two writers"}
    assert verdict("failed", holders=[(0, [""]), (20, [])]) == {"taken from a writer"}
    assert verdict("failed", given_up=[(0, False), (20, True)]) == {"given up while it ran"}
