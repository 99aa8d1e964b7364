"""What an action needs where it reaches across clusters and clouds, and what its refusal says."""

import pytest
from django.template import RequestContext, Template

from console.accounts.grants import end_grants
from console.errors import Forbidden
from console.history.audit import SYSTEM
from console.maintenance import actions, node_actions
from console.mirror import schedule
from console.models.clouds import Server, Volume
from console.models.grants import StoredGrant
from console.models.nodes import Node
from console.models.operations import Operation
from console.needs import may_do, why_refused
from console.operations import lifecycle
from console.operations.registry import all_procedures
from console.recovery import actions as recovery
from console.rights import Actor, Grant, require
from console.volumes import giving, volume_actions
from tests.filling import Page

pytestmark = pytest.mark.slow


def operator_of(*sources):
    return Actor("bo", "page", [Grant("viewer"), *(Grant("operator", *source.scope()[:2]) for source in sources)])


def test_a_refusal_says_what_is_missing_and_why(three_clusters, signed_in, api_as):
    east, lab = three_clusters["east"], three_clusters["lab"]
    node = east.node("data-01")
    said = (
        "Recovering data-01 needs the operator role on the cloud metro too, since it stops the server. "
        "You have it on the cluster east."
    )
    form = Page.open(signed_in("operator", [east.cluster]), f"/nodes/{node.pk}/recover/")
    assert (form.status, said in form.text) == (403, True)
    reply = api_as("operator", [east.cluster]).post(f"/api/v1/nodes/{node.pk}/recover/")
    assert reply.json()["error"]["message"] == said
    assert why_refused(operator_of(lab.cluster, lab.cloud), "recover", node) == (
        "Recovering data-01 needs the operator role on the cluster east and the cloud metro, since it stops the "
        "server. You have it on the cluster lab and the cloud annex."
    )
    assert why_refused(operator_of(east.cloud), "detach", east.volume) == (
        "Detaching db-data needs the operator role on the cluster east too, since its app db mounts the volume. "
        "You have it on the cloud metro."
    )
    assert why_refused(operator_of(), "recover", node) == "This needs the operator role, and yours is viewer."
    with pytest.raises(Forbidden, match="needs the operator role everywhere"):
        require(operator_of(east.cluster, east.cloud), "operator")


def test_every_kind_of_operation_says_what_it_needs(db):
    asked_for_otherwise = {"rollout", "rollout_node"}
    for kind, procedure in all_procedures().items():
        if kind not in asked_for_otherwise and procedure.run.__module__.startswith("console."):
            assert not may_do(operator_of(), kind)


def test_a_selection_across_clusters_is_all_or_nothing(three_clusters):
    east, west = three_clusters["east"], three_clusters["west"]
    nodes, bo = [west.node("web-01"), east.node("web-01")], operator_of(east.cluster)
    with pytest.raises(Forbidden, match="Draining 2 nodes needs the operator role on the cluster west too"):
        actions.start(bo, "drain", nodes, reason="Fans.")
    assert not Operation.objects.exists()
    batch = actions.start(operator_of(east.cluster, west.cluster), "drain", nodes, reason="Fans.")[0].batch
    with pytest.raises(Forbidden, match="Acting on 2 operations needs the operator role on the cluster west too"):
        lifecycle.cancel_batch(bo, batch)
    assert lifecycle.unfinished().count() == 2


def test_a_volume_that_another_clusters_app_mounts_is_not_taken_along(three_clusters):
    east, west = three_clusters["east"], three_clusters["west"]
    east.cloud.refresh_from_db()
    giving.give_volume(SYSTEM, east.volume, west.app("web"))
    bo, moves = operator_of(east.cluster, east.cloud), {east.volume: east.node("web-01").server}
    refusal = "on the cluster west too, since its app web mounts the volume"
    with pytest.raises(Forbidden, match=refusal):
        actions.start(bo, "evacuate", [east.node("data-01")], reason="Fan.", moves=moves)
    detach = volume_actions.detach(SYSTEM, east.volume)
    with pytest.raises(Forbidden, match=refusal):
        lifecycle.cancel(bo, detach)
    lifecycle.cancel(SYSTEM, detach)
    east.kill()
    three_clusters.sync()
    with pytest.raises(Forbidden, match=refusal):
        recovery.start(bo, east.node("data-01"))
    assert recovery.start(operator_of(east.cluster, east.cloud, west.cluster), east.node("data-01")).kind == "recover"


def test_neither_a_repeat_nor_joining_gets_round_the_check(three_clusters):
    east = three_clusters["east"]
    east.kill()
    three_clusters.sync()
    spare, bastion = east.cloud.volumes.get(name="spare"), east.cloud.servers.get(name="bastion")
    for ask, lesser in (
        (lambda bo, key: recovery.start(bo, east.node("data-01"), key=key and "a"), east.cluster),
        (lambda bo, key: volume_actions.attach(bo, spare, bastion, key=key and "b"), east.cluster),
        (lambda bo, key: actions.start(bo, "drain", [east.node("web-02")], reason="Fan.", key=key), east.cloud),
    ):
        first = ask(operator_of(east.cluster, east.cloud), "key")
        for key in ("key", ""):
            assert ask(operator_of(east.cluster, east.cloud), key) == first
            with pytest.raises(Forbidden):
                ask(operator_of(lesser), key)


def test_a_key_that_was_refused_works_once_the_right_is_granted(fleet, api_as):
    url, key = f"/api/v1/nodes/{fleet['b'].pk}/drain/", {"Idempotency-Key": "k"}
    client = api_as("operator", [fleet.cluster, fleet.site.cloud])
    end_grants(StoredGrant.objects.filter(cluster=fleet.cluster), SYSTEM, "Left the team.")
    assert client.post(url, {"reason": "Fan."}, headers=key).status_code == 403
    api_as("operator", [fleet.cluster, fleet.site.cloud])
    assert client.post(url, {"reason": "Fan."}, headers=key).status_code == 202


def test_a_server_that_may_not_be_the_node(fleet):
    Node.objects.filter(name="a").update(match_doubt="Its name differs.")
    node, on_cluster, on_cloud = fleet["a"], operator_of(fleet.cluster), operator_of(fleet.site.cloud)
    assert may_do(on_cluster, "recover", node)
    for action in ("stop", "console_log"):
        assert not may_do(on_cluster, action, node.server)
        assert not may_do(on_cloud, action, node.server)
        assert may_do(operator_of(fleet.cluster, fleet.site.cloud), action, node.server)


def test_syncing_nodes_overrules_the_pause_of_a_cloud_only_for_its_operators(fleet):
    cloud = fleet.cluster.cloud
    schedule.set_paused(cloud, True, SYSTEM)
    for sources, is_asked in (([fleet.cluster], False), ([fleet.cluster, cloud], True)):
        node_actions.sync_nodes(fleet.cluster, operator_of(*sources))
        cloud.refresh_from_db()
        assert (cloud.requested_at is not None) == is_asked


def test_a_form_with_a_choice_keeps_what_was_typed_when_the_choice_is_refused(three_clusters, signed_in):
    lab = three_clusters["lab"]
    assert Page.open(signed_in("operator", [lab.cluster]), "/volumes/-/create/").status == 403
    page = Page.open(signed_in("operator", [three_clusters["east"].cloud]), "/volumes/-/create/")
    assert page.form().values["cloud"] == "metro"
    page = page.send(cloud="annex", name="logs", size=5)
    assert (page.status, page.form().values["name"]) == (403, "logs")
    assert "Creating a volume needs the operator role on the cloud annex." in page.text


def test_templates_ask_about_any_number_of_rows_in_a_few_queries(three_clusters, signed_in, django_assert_num_queries):
    east = three_clusters["east"]
    template = Template(
        '{% for row in nodes %}{% refusal "recover" row as why %}{{ why|yesno:"-,n" }}{% endfor %} '
        '{% for row in servers %}{% refusal "stop" row as why %}{{ why|yesno:"-,s" }}{% endfor %} '
        '{% for row in volumes %}{% refusal "move" row as why %}{{ why|yesno:"-,v" }}{% endfor %} '
        "{% for url in urls %}{% offer_at url %}u{% endoffer_at %}{% endfor %}"
    )
    rows = {f"{model._meta.model_name}s": list(model.objects.all()) for model in (Node, Server, Volume)}
    rows["urls"] = [f"/maintenance/?action=evacuate&node={node.pk}" for node in rows["nodes"]]
    rows["urls"] += [f"/volumes/{volume.pk}/move/" for volume in rows["volumes"]]
    for client, queries, offered in (
        (signed_in("operator", [east.cluster, east.cloud]), 7, [3, 4, 2, 5]),
        (signed_in("operator"), 0, [9, 11, 5, 14]),
        (signed_in("viewer"), 0, [0, 0, 0, 0]),
    ):
        request = client.get("/account/").wsgi_request
        vars(request).pop("_offers", None)  # what that page looked up; their grants stay read
        with django_assert_num_queries(queries):
            answers = template.render(RequestContext(request, rows))
        assert [answers.count(letter) for letter in "nsvu"] == offered
