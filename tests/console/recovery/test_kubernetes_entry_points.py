"""Pages, the API and the command recover a Kubernetes node, in Kubernetes's words."""

import io
import re
from types import SimpleNamespace

import pytest

from console.errors import Refused
from console.models.operations import Operation
from console.operations import engine, lifecycle
from console.refresh.runner import sync_if_due
from providers.simulator.kubernetes import manifests
from tests.filling import Page
from tests.fixtures.commands import call_command, here_and_afar

MESOS_WORDS = re.compile(r"(?<!shop/)\b(agents?|frameworks?|tasks?|mesos|marathon)\b|TASK_", re.IGNORECASE)


@pytest.fixture
def outage(kubernetes_outage):
    kubernetes_outage.add(manifests.pod("shop/bare"))
    kubernetes_outage.kill()
    return kubernetes_outage


@pytest.mark.slow
def test_from_the_finding_to_the_offer_to_bring_the_host_back(outage, signed_in):
    client = signed_in("operator")
    page = Page.open(client, outage.finding("node_not_ready").action_url)
    assert "shop/bare It has no controller" in page.text
    refused = page.send()
    assert ("no recovery without consent" in refused.text, Operation.objects.count()) == (True, 0)
    started = refused.send(accept_data_loss="on")
    assert outage.run(Operation.objects.get()).state == "succeeded"
    done = Page.open(client, started.url)
    assert re.search(r"db-data moved To node-[23], as the cloud confirms", done.text)
    back = Page.open(client, f"/servers/{outage.node.server_id}/start/")
    assert "node-1 has the out-of-service taint." in back.text
    assert [MESOS_WORDS.findall(each.text) for each in (page, done, back)] == [[], [], []]


@pytest.mark.long
def test_the_api_previews_starts_and_reports(outage, api_as):
    api, url = api_as("operator"), f"/api/v1/nodes/{outage.node.pk}"
    shown = api.get(f"{url}/recovery-preview/").json()
    assert [(each["name"], each["action"]) for each in shown["volumes"]] == [("db-data", "follow")]
    assert [each["task_id"] for each in shown["losses"]] == ["shop/bare"]
    assert api.post(f"{url}/recover/", {}).status_code == 409
    assert api.post(f"{url}/recover/", {"accept_data_loss": True}).status_code == 202
    operation = outage.run(Operation.objects.get())
    (volume,) = api.get(f"/api/v1/operations/{operation.pk}/recovery/").json()["volumes"]
    assert (volume["state"], [volume["target"]]) == ("moved", outage.holders)


@pytest.mark.long
@here_and_afar
def test_yes_neither_consents_nor_attests(outage, monkeypatch):
    def skip(seconds):
        # A turn that a sync has woken must come at once, or that sync would be too old for it.
        outage.clock.pass_seconds(0 if lifecycle.due().exists() else 10)
        for source in (outage.cluster.cloud, outage.cluster):
            sync_if_due(source)

    monkeypatch.setattr(engine, "time", SimpleNamespace(sleep=skip))
    out = io.StringIO()
    with pytest.raises(Refused, match="To accept, add: --accept-data-loss"):
        call_command("node", "recover", "node-1", "--yes", stdout=out)
    outage.cloud.misbehave("stop")
    with pytest.raises(Refused, match=r"needs attention.*moorage node attest"):
        call_command("node", "recover", "node-1", "--yes", "--accept-data-loss", stdout=out)
    assert not outage.is_tainted
    call_command("node", "attest", "node-1", "--note", "Pulled its plug.", stdout=out)
    assert "Available again: shop/db" in out.getvalue()
    assert not MESOS_WORDS.findall(out.getvalue())
