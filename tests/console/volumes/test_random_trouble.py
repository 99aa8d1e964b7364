"""Seeded runs of operations through crashes and lost messages, on a fake clock, judged by the cloud's own log."""

import contextlib
import random

import pytest

from console.history.audit import SYSTEM
from console.models.operations import Operation
from console.operations.turns import Turn
from console.volumes import volume_actions
from providers.simulator.server import Fault
from tests.chaos.judge import violations


class Crash(BaseException):
    """Nothing catches it, so nothing more of the turn is stored."""


@pytest.mark.slow
def test_whatever_is_lost_the_claims_match_what_the_cloud_did(either_site, clock, monkeypatch):
    site, chance, save = either_site, random.Random(4), Turn.save
    cloud, crashes = site.simulated, []

    def save_or_crash(turn, **values):
        moment = chance.choices(["before", "after", None], [1, 1, 10])[0]
        if moment != "before":
            save(turn, **values)
        if moment:
            crashes.append(moment)
            raise Crash

    monkeypatch.setattr(Turn, "save", save_or_crash)
    cloud.failure_rate = 0.5
    for _ in range(12):
        trouble = chance.choice([{}, {"lose_reply": True}, {"lose_request": True}])
        cloud.http.faults[:] = [Fault("(POST|DELETE) /compute", times=1, **trouble)]
        volume, target = site[chance.choice(["held", "free"])], site[chance.choice("abc")]
        detaching = chance.random() < 0.25
        operation = volume_actions.detach(SYSTEM, volume) if detaching else volume_actions.move(SYSTEM, volume, target)
        for _ in range(40):
            with contextlib.suppress(Crash):
                if not clock.turn():
                    break
            clock.pass_seconds(45)
        operation.refresh_from_db()
        assert operation.finished, operation.latest

    names = {volume.id: volume.name for volume in cloud.volumes.values()}
    assert list(violations(Operation.objects.all(), cloud.log, names, {site.held.id: [site.a.id]})) == []
    assert set(crashes) == {"before", "after"}
    assert set(Operation.objects.values_list("state", flat=True)) == {"succeeded", "failed"}
