from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from django.utils import timezone

from console.history import audit, changes
from console.models.apps import App
from console.models.clusters import Cluster
from console.models.findings import Finding
from console.models.mesos import Framework
from console.models.usage import UsageSample
from console.reports.period.building import build_report
from console.reports.period.layout import lay_out
from console.reports.period.markdown import as_markdown
from console.reports.period.times import Period


class Night:
    """One cluster, whose rows a test writes itself. Times are minutes after midnight, and the clock stands between."""

    MIDNIGHT = datetime(2025, 3, 1, tzinfo=UTC)

    def __init__(self, traveller):
        self.traveller = traveller
        self.cluster = changes.create(Cluster(name="prod", endpoint="http://127.0.0.1:1"))
        self.framework = changes.create(Framework(cluster=self.cluster, framework_id="f", name="marathon"))
        audit.record(audit.SYSTEM, "add cluster", self.cluster)

    def time(self, minute):
        return self.MIDNIGHT + timedelta(minutes=minute)

    def at(self, minute):
        self.traveller.move_to(self.time(minute))
        return self

    def watch(self, minutes):
        sizes = dict.fromkeys(("cpus", "used_cpus", "mem", "used_mem"), 1)
        UsageSample.objects.bulk_create(UsageSample(cluster=self.cluster, at=self.time(m), **sizes) for m in minutes)

    def app(self, name, **values):
        columns = {"cluster": self.cluster, "framework": self.framework, "state": "ok", "state_since": timezone.now()}
        return changes.create(App(name=name, **columns | values))

    def open(self, subject, **values):
        columns = {"kind": "app_down", "key": subject, "title": "Down", "severity": "high", "subject_id": 1}
        return changes.create(Finding(cluster=self.cluster, subject=subject, **columns | values))

    def close(self, finding):
        changes.update(finding, state="closed", gone_at=timezone.now())

    def report(self, start, end, role="admin", **options):
        return build_report(Period(self.time(start), self.time(end)), role, **options)

    def text(self, *period, **options):
        return as_markdown(lay_out(self.report(*period, **options), UTC))


@pytest.fixture
def night(db):
    with time_machine.travel(Night.MIDNIGHT, tick=False) as traveller:
        yield Night(traveller)
