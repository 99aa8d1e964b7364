"""An operation that fails or is stuck heeds silences, is one problem with its step, and has an end."""

from datetime import timedelta

import pytest
from django.utils import timezone

from console.findings import silencing
from console.findings.engine import refresh_findings
from console.history import changes
from console.history.audit import SYSTEM
from console.models.clouds import Cloud, Server
from console.models.clusters import Cluster
from console.models.nodes import Node
from console.models.notifications import Notice
from console.models.operations import Operation
from console.notifications.channels import add_channel, edit_channel
from console.silences.drafts import draft_silence
from tests.fixtures.alerts import let_pass

pytestmark = pytest.mark.slow


@pytest.fixture
def node(clock):
    cloud = Cloud.objects.create(name="os")
    server = Server.objects.create(cloud=cloud, server_id="1", name="a")
    return Node.objects.create(cluster=Cluster.objects.create(name="prod", cloud=cloud), name="a", server=server)


@pytest.fixture
def heard(node, webhook, manager, clock):
    """Lets time pass, and gives what a webhook was told meanwhile, and what an Alertmanager has firing."""

    def heard(seconds=40, step=10):
        webhook.messages.clear()
        let_pass(clock, seconds, step)
        told = [problem for message in webhook.messages for problem in message["problems"]]
        return sorted(f"{problem['reason']} {problem['labels']['subject']}" for problem in told), manager.firing()

    heard.hook = add_channel({"name": "hook", "url": webhook.url}, SYSTEM)
    add_channel({"name": "manager", "url": manager.channel_url}, SYSTEM)
    heard(10)
    return heard


def end(title, state="failed", kind="drain", **links):
    operation = changes.create(Operation(title=title, kind=kind, **links))
    changes.update(operation, state=state, finished_at=None if state == "needs_attention" else timezone.now())
    return operation


def silence(seconds=3600, **names):
    return silencing.add_silence(SYSTEM, draft_silence(**names), timedelta(seconds=seconds), "Expected")


@pytest.mark.parametrize(
    ("names", "sent"),
    [
        ({"cluster": "prod"}, ["elsewhere"]),
        ({"node": "a"}, ["elsewhere", "rollout"]),
        ({"cloud": "os"}, ["drain", "elsewhere", "rollout"]),
        ({"kind": "operation_failed"}, []),
        ({"kind": "app_down"}, ["drain", "elsewhere", "rollout", "stop"]),
    ],
)
def test_a_failure_that_a_silence_covers_is_never_sent(node, heard, names, sent):
    silence(20, **names)
    end("drain", cluster=node.cluster, node=node), end("rollout", cluster=node.cluster)
    end("stop", cloud=node.server.cloud, source=node.server)
    end("elsewhere", cluster=Cluster.objects.create(name="lab"))
    assert heard(60) == ([f"new {title}" for title in sent], sent)


def test_a_silence_that_was_over_before_it_failed_does_not_cover_it(node, heard):
    silence(5, cluster="prod")
    heard(10)
    end("drain", cluster=node.cluster)
    assert heard() == (["new drain"], ["drain"])


def test_a_stuck_operation_is_silent_before_it_has_its_finding_too(node, heard):
    edit_channel(heard.hook, {"fold_effects": False}, SYSTEM)
    quiet = silence(node="a")
    end("drain", "needs_attention", cluster=node.cluster, node=node)
    assert heard() == ([], [])
    refresh_findings(node.cluster)
    silencing.end_silence(SYSTEM, quiet)
    assert ["silence_ended drain" in heard()[0], "drain" in heard()[1]] == [True, True]


def test_an_operation_and_the_step_that_it_fails_or_sticks_with_are_one_problem(node, heard):
    end("move", kind="move", cloud=node.server.cloud, parent=end("evacuate", cluster=node.cluster))
    assert heard() == (["new move"], ["move"])
    parent = end("recover", "needs_attention", cluster=node.cluster)
    end("release", "needs_attention", cloud=node.server.cloud, parent=parent)
    assert heard(10)[0] == []
    refresh_findings(node.cluster)
    assert [each for each in heard()[0] if each.startswith("new re")] == ["new release"]


def test_a_failure_is_over_when_a_later_try_succeeds_and_else_is_let_go_after_an_hour(node, heard):
    other = Node.objects.create(cluster=node.cluster, name="b")
    end("earlier", "succeeded", cluster=node.cluster, node=other)
    end("a", cluster=node.cluster, node=node), end("b", cluster=node.cluster, node=other)
    assert heard() == (["new a", "new b"], ["a", "b"])
    end("again", "succeeded", cluster=node.cluster, node=node)
    end("something else", "succeeded", "reactivate", cluster=node.cluster, node=other)
    assert heard() == (["over a"], ["b"])
    assert heard(3000, 1500) == ([], ["b"])
    assert heard(600, 300) == (["removed b"], [])
    assert not Notice.objects.exists()


def test_a_channel_that_is_told_no_ends_is_told_none_of_a_failure(node, heard):
    edit_channel(heard.hook, {"send_resolved": False}, SYSTEM)
    end("drain", cluster=node.cluster)
    assert heard(4000, 1000)[0] == ["new drain"]
    assert not Notice.objects.exists()
