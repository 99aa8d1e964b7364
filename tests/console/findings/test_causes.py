"""A dead host, and all that follows from it, is one problem."""

import pytest

from console.models.findings import Finding

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def no_grace(settings):
    settings.APP_GRACE *= 0


def problems():
    """The urgent causes, each with its effects."""
    urgent = Finding.objects.filter(gone_at=None, cause=None).exclude(severity="low").exclude(kind="quorum_at_risk")
    assert not Finding.objects.filter(gone_at=None, awaits_cause=True)
    return {name(cause): sorted(map(name, cause.effects.filter(gone_at=None))) for cause in urgent}


def name(finding):
    return f"{finding.kind} {finding.subject}"


def test_a_dead_host_explains_its_volumes_apps_and_routes(outage):
    outage.add("/shop", labels={"traefik.enable": "true"}, constraints=[["hostname", "CLUSTER", "a"]])
    outage.kill()
    effects = ["app_down db", "app_down shop", "route_down db", "route_down shop"]
    assert problems() == {"node_not_ready a": [*effects, "volume_stranded db-data", "volume_stranded held"]}
    assert Finding.objects.get(kind="node_not_ready").services == ["db", "shop"]
