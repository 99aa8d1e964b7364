from datetime import timedelta

import pytest
from django.utils import timezone

from console.models.apps import App
from console.models.clouds import Cloud, Server, Volume
from console.models.clusters import Cluster
from console.models.mesos import Framework
from console.models.mounts import Mount
from console.models.nodes import Node
from console.models.notifications import Channel
from console.models.operations import Operation
from console.models.silences import Silence
from console.notifications.audience import covered_operations, heard_findings, labels_of
from tests.fixtures.alerts import close_finding, open_finding


@pytest.fixture
def sources(db):
    """Two clusters on one cloud. Each source has findings and operations that are named for what they concern."""
    cloud, now = Cloud.objects.create(name="os"), timezone.now()
    found = {"os": cloud}
    open_finding(cloud, "os"), Operation.objects.create(title="os", cloud=cloud)
    for name in ("prod", "test"):
        cluster = found[name] = Cluster.objects.create(name=name, cloud=cloud)
        server = Server.objects.create(cloud=cloud, server_id=name)
        node = Node.objects.create(cluster=cluster, name=name, server=server)
        framework = Framework.objects.create(cluster=cluster)
        app = App.objects.create(cluster=cluster, framework=framework, state_since=now)
        volume = Volume.objects.create(cloud=cloud, volume_id=name)
        Mount.objects.create(app=app, volume=volume)
        Operation.objects.create(title=name, cluster=cluster, cloud=cloud)
        Operation.objects.create(title=f"{name} node", cloud=cloud, target=server)
        snapshot = Operation.objects.create(title=f"{name} app", cloud=cloud, volume=volume)
        open_finding(cluster, name), open_finding(cloud, f"{name} node", node=node)
        open_finding(cloud, f"{name} app", subject_kind="volumes", subject_id=volume.pk)
        open_finding(cloud, f"{name} app", subject_kind="operations", subject_id=snapshot.pk)
    return found


def subjects(findings):
    return [finding.subject for finding in findings]


PROD, TEST = ({name, f"{name} node", f"{name} app"} for name in ("prod", "test"))


@pytest.mark.parametrize(
    ("clusters", "clouds", "expected"),
    [
        ([], [], {"os"} | PROD | TEST),
        (["prod"], [], PROD),
        (["prod"], ["os"], {"os"} | PROD),
        ([], ["os"], {"os"} | (PROD | TEST) - {"prod", "test"}),
    ],
)
def test_a_channel_hears_of_its_own_clusters_and_clouds(sources, clusters, clouds, expected):
    channel = Channel.objects.create(name="chat")
    channel.clusters.set(map(sources.get, clusters)), channel.clouds.set(map(sources.get, clouds))
    assert set(subjects(heard_findings(channel))) == expected
    assert {operation.title for operation in covered_operations(channel)} == expected


def test_an_effect_is_heard_of_whatever_keeps_its_cause_from_the_channel(db):
    cluster = Cluster.objects.create(name="prod")
    silence = Silence.objects.create(kind="app_down", ends_at=timezone.now() + timedelta(hours=1))
    causes = [
        open_finding(cluster, "heard", harm=3),
        open_finding(cluster, "low", "low"),
        open_finding(cluster, "other kind", kind="route_down"),
        open_finding(cluster, "silent", silence=silence),
        open_finding(cluster, "awaiting", awaits_cause=True),
        open_finding(cluster, "closed"),
    ]
    for cause in reversed(causes):
        open_finding(cluster, f"by {cause.subject}", cause=cause)
    close_finding(causes[-1])
    channel = Channel.objects.create(name="chat", kinds=["app_down"])
    alone = [f"by {cause.subject}" for cause in causes[1:]]
    assert subjects(heard_findings(channel)) == ["heard", "by heard", *alone]
    assert labels_of(causes[0]) == {"alertname": "app_down", "severity": "high", "subject": "heard", "cluster": "prod"}
