"""Whatever happens to findings and to sends, a receiver's view of what is open ends up true."""

import itertools
import random
from datetime import timedelta

import pytest
from django.utils import timezone

from console.findings import handling
from console.history import changes
from console.history.audit import SYSTEM
from console.models.clusters import Cluster
from console.models.findings import Finding
from console.models.notifications import Notice
from console.models.silences import Silence
from console.notifications import sending
from console.notifications.audience import heard_findings
from console.notifications.channels import add_channel, edit_channel
from providers.simulator.server import Fault, Reply
from tests.fixtures.alerts import close_finding, let_pass, open_finding

pytestmark = pytest.mark.slow

ENDS = ("over", "eased")


class Killed(BaseException):
    pass


class World:
    """Each `do_` method is one thing that can happen. `unsure` lets sends fail in ways that hide their outcome."""

    def __init__(self, seed, clock, receiver, url, unsure, monkeypatch):
        self.random, self.clock, self.receiver, self.unsure = random.Random(seed), clock, receiver, unsure
        self.monkeypatch, self.numbers = monkeypatch, itertools.count()
        self.clusters = [Cluster.objects.create(name=name) for name in ("prod", "other")]
        self.silence = Silence.objects.create(kind="app_down", ends_at=timezone.now() + timedelta(days=1))
        self.channel = add_channel({"name": "hook", "url": url, "clusters": self.clusters[:1]}, SYSTEM)

    def run(self, steps):
        moves = [getattr(self, name) for name in dir(self) if name.startswith("do_")]
        for _ in range(steps):
            self.random.choice([*moves, self.do_open, self.do_open, self.do_close, *[self.do_wait] * 4])()
        self.receiver.faults.clear()
        open_finding(self.clusters[0], "last", "high")  # by chance, a run may have had nothing to tell
        for finding in self.open():
            changes.update(finding, awaits_cause=False)
        let_pass(self.clock, 1200, step=300)

    def open(self, **filters):
        return list(Finding.objects.filter(gone_at=None, **filters).order_by("pk"))

    def some(self, **filters):
        rows = self.open(**filters)
        return self.random.sample(rows, min(len(rows), 1))

    def do_open(self):
        cluster = self.random.choices(self.clusters, [4, 1])[0]
        cause = self.random.choice([None, None, *self.some(cause=None)])
        severity, awaits = self.random.choice(["high", "medium", "low"]), self.random.random() < 0.15
        open_finding(cluster, f"{cluster}-{next(self.numbers)}", severity, cause=cause, awaits_cause=awaits)

    def do_close(self):
        for finding in self.some():
            close_finding(finding)

    def do_explain(self):
        for finding in self.open():
            changes.update(
                finding, awaits_cause=False, cause=None if finding.cause and finding.cause.gone_at else finding.cause
            )

    def do_fold(self):
        for effect in self.some(effects=None):
            changes.update(effect, cause=next((one for one in self.some(cause=None) if one != effect), None))

    def do_silence(self):
        for finding in self.some():
            changes.update(finding, silence=None if finding.silence_id else self.silence)

    def do_change_severity(self):
        for finding in self.some():
            rank = self.random.randrange(3)
            changes.update(finding, rank=rank, severity=("high", "medium", "low")[rank])

    def do_snooze(self):
        for finding in self.some():
            handling.snooze(finding, SYSTEM, 0.01)

    def do_edit(self):
        values = {"fold_effects": self.random.random() < 0.8, "findings": self.random.choice(["high", "low"])}
        edit_channel(self.channel, values, SYSTEM)

    def do_fail(self):
        faults = [{"reply": Reply(503)}, {"reply": Reply(429)}, {"reply": Reply(400)}]
        faults += [{"lose_reply": True}, {"lose_request": True}] * self.unsure
        self.receiver.faults.append(Fault("POST", times=self.random.randint(1, 2), **self.random.choice(faults)))

    def do_kill_the_worker(self):
        def die(*_):
            raise Killed

        if self.unsure:
            with self.monkeypatch.context() as patch:
                patch.setattr(sending, self.random.choice(["_send", "_record"]), die)  # before or after the request
                try:
                    self.do_wait()
                except Killed:
                    self.clock.pass_seconds(1)

    def do_wait(self):
        handling.wake_snoozed()
        seconds = self.random.choice([3, 31, 70])
        let_pass(self.clock, seconds, step=seconds)

    def due(self):
        """The ids of the findings that the receiver should know of by now."""
        self.channel.refresh_from_db()
        heard = {finding.pk: finding for finding in heard_findings(self.channel)}
        return {pk for pk, finding in heard.items() if finding.state == "open" and finding.cause_id not in heard}

    def end_all(self):
        for finding in self.open():
            close_finding(finding)
        let_pass(self.clock, 80, step=40)
        assert not Notice.objects.exists()


@pytest.mark.parametrize("unsure", [False, True])
@pytest.mark.parametrize("seed", [*range(3), *(pytest.param(n, marks=pytest.mark.long) for n in range(3, 40))])
def test_each_problem_told_is_told_as_over_exactly_once(seed, unsure, clock, webhook, monkeypatch):
    world = World(seed, clock, webhook, webhook.url, unsure, monkeypatch)
    world.run(120)

    def said():
        return [(one["id"], one["reason"]) for message in webhook.messages for one in message["problems"]]

    def firing():
        return {pk for pk, reason in dict(said()).items() if reason not in ENDS}

    told = {pk for pk, reason in said() if reason not in ENDS}
    assert world.due() <= firing() <= {finding.pk for finding in world.open()}
    world.end_all()
    assert (bool(told), firing()) == (True, set())
    assert "other" not in str(webhook.messages).replace("other problem", "")
    for pk in told:
        for before, after in itertools.pairwise(reason for each, reason in said() if each == pk):
            # A closing message whose reply is lost has to be sent again. Only what has eased can come back.
            assert unsure or not (before in ENDS and after in ENDS)
            assert before != "over" or after == "over"
    assert unsure or {pk for pk, _ in said()} == told


@pytest.mark.parametrize("seed", [*range(2), *(pytest.param(n, marks=pytest.mark.long) for n in range(2, 20))])
def test_each_problem_opens_one_incident_and_resolves_it(seed, clock, pagerduty, monkeypatch):
    world = World(seed, clock, pagerduty, pagerduty.channel_url, True, monkeypatch)
    world.run(120)
    incidents = {int(key.split("-")[2]) for key in pagerduty.open}
    assert world.due() <= incidents <= {finding.pk for finding in world.open()}
    world.end_all()
    assert (pagerduty.open, pagerduty.refusals) == ({}, [])
    assert 0 < len(set(pagerduty.opened)) == len({key.split("-")[2] for key in pagerduty.opened})
