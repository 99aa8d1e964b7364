import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from console.history.audit import SYSTEM
from console.volumes import volume_actions
from tests.chaos.judge import violations


@pytest.mark.parametrize("count", [pytest.param(40, marks=pytest.mark.real), pytest.param(300, marks=pytest.mark.long)])
def test_no_false_success_double_attach_duplicate_volume_or_lost_operation(product, count):
    command = [sys.executable, "-m", "tests.chaos", "--operations", str(count), "--seed", "1"]
    done = subprocess.run(command, env=product.env, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    print(done.stdout, done.stderr[-4000:])
    report = json.loads(done.stdout)
    assert (report["violations"], report["operations"]) == ([], count)
    assert report["states"]["succeeded"] > count / 2
    assert all(report["damage"][name] for name in ("workers killed", "messages dropped", "messages repeated"))
    assert report["replies"]["lost"]
    assert "unexpected error" not in done.stderr


def test_the_judge_notices_each_kind_of_wrong(site, clock):
    attach = clock.run(volume_actions.attach(SYSTEM, site["free"], site["b"]))
    create = clock.run(volume_actions.create(SYSTEM, site.cloud, "new", 1))
    log, names = list(site.simulated.log), {volume.id: volume.name for volume in site.simulated.volumes.values()}

    def verdict(entries, *more):
        return {line.partition(":")[0] for line in violations([attach, create, *more], entries, names, {})}

    assert verdict(log) == set()
    assert verdict([entry for entry in log if entry.stage != "done"]) == {"false success"}
    assert "double attach" in verdict([*log, replace(log[1], server_id=site.c.id)])
    assert verdict([*log, log[2]]) == {"duplicate volume"}
    assert verdict(log, volume_actions.detach(SYSTEM, site["held"])) == {"operation lost"}
