from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from console.history import changes
from console.history.audit import SYSTEM
from console.models.clusters import Cluster
from console.models.findings import Finding, Severity
from console.notifications import channels
from console.notifications.sending import send_news, wake_due_channels
from console.queue import broker


@pytest.fixture
def prod(db):
    return changes.create(Cluster(name="prod"))


@pytest.fixture
def channel(prod, manager, settings):
    settings.PUBLIC_URL = "https://moorage.test"
    return channels.add_channel({"name": "pager", "url": manager.channel_url}, SYSTEM)


@pytest.fixture
def wait(channel, monkeypatch):
    """Lets seconds pass, in steps, with a turn for the channel whenever beat would wake a worker for it."""
    monkeypatch.setattr(broker, "wake", lambda job, *pks, **_: job == "moorage.notify" and send_news(*pks))
    with time_machine.travel(timezone.now(), tick=False) as clock:

        def wait(*steps):
            for seconds in steps or (4, 4):
                clock.shift(timedelta(seconds=seconds))
                wake_due_channels()

        wait.clock = clock
        yield wait


@pytest.fixture
def find(prod):
    def find(subject="a", kind="node_not_ready", severity="high", **values):
        values = {"cluster": prod, "title": "Trouble", "subject_kind": "nodes", "subject_id": 1} | values
        key, rank = str(Finding.objects.count()), Severity.values.index(severity)
        return changes.create(Finding(kind=kind, key=key, subject=subject, severity=severity, rank=rank, **values))

    return find


@pytest.fixture
def committed(django_capture_on_commit_callbacks):
    return lambda: django_capture_on_commit_callbacks(execute=True)
