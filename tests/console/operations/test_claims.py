"""What operations hold, and a procedure that registers itself."""

import pytest

from console.errors import Conflict
from console.history.audit import SYSTEM
from console.maintenance import actions
from console.models.operations import Claim, Operation
from console.operations import claims, lifecycle, registry
from console.volumes import volume_actions


@pytest.fixture
def reboot(site):
    """Asks for an operation of a kind that the console knows nothing else about."""

    @registry.procedure(holds=lambda operation: claims.exclusive(operation.target), effect="Nothing.")
    def test_reboot(turn):
        return f"Rebooted {turn.operation.target}."

    def ask(name):
        draft = Operation(kind="test_reboot", title=f"Reboot {name}", cloud=site.cloud, target=site[name])
        draft.params = {"server": name}
        return lifecycle.submit(SYSTEM, draft)

    yield ask
    del registry.all_procedures()["test_reboot"]


def test_a_new_procedure_runs_and_shows_with_nothing_else_added(reboot, clock, viewer):
    operation = clock.run(reboot("a"))
    assert (operation.state, operation.result) == ("succeeded", "Rebooted a.")
    assert "Rebooted a." in viewer.get(operation.get_absolute_url()).text
    assert "Reboot a" in viewer.get("/operations/?kind=test_reboot").text


def test_two_servers_with_no_node_do_not_collide(reboot):
    assert reboot("a") != reboot("b")


def test_an_operation_on_a_whole_server_and_one_on_its_volumes_exclude_each_other(reboot, site):
    reboot("a")
    with pytest.raises(Conflict, match=r"^a is held by operation \d+ \(Reboot a"):
        volume_actions.detach(SYSTEM, site["held"])
    volume_actions.attach(SYSTEM, site["free"], site["b"])
    with pytest.raises(Conflict, match=r"^b is held by operation \d+ \(Attach free"):
        reboot("b")


def test_two_volume_operations_share_a_server(site):
    volume_actions.attach(SYSTEM, site["free"], site["b"])
    volume_actions.move(SYSTEM, site["held"], site["b"])
    assert Claim.objects.filter(subject=f"servers/{site['b'].pk}").count() == 2


@pytest.mark.parametrize("ending", ["success", "cancel"])
def test_claims_end_with_their_operation(reboot, site, clock, ending):
    operation = volume_actions.attach(SYSTEM, site["free"], site["b"])
    assert operation.claims.count() == 2
    clock.run(operation) if ending == "success" else lifecycle.cancel(SYSTEM, operation)
    assert not Claim.objects.exists()
    assert reboot("b").state == "queued"


def test_an_evacuation_holds_its_node_and_volumes_until_it_is_cancelled(fleet):
    site = fleet.site
    (evacuation,) = actions.start(SYSTEM, "evacuate", [fleet["a"]], reason="Fan.", moves={site["held"]: site["b"]})
    with pytest.raises(Conflict, match="held is held by"):
        volume_actions.detach(SYSTEM, site["held"])
    with pytest.raises(Conflict, match="a is held by"):
        actions.start(SYSTEM, "drain", [fleet["a"]], reason="Patching.")
    lifecycle.cancel(SYSTEM, evacuation)
    assert not Claim.objects.exists()


@pytest.mark.long
def test_an_upgrade_gives_unfinished_operations_the_claims_that_they_would_take_today(fleet, upgrade_from):
    site = fleet.site
    lifecycle.cancel(SYSTEM, volume_actions.attach(SYSTEM, site["free"], site["c"]))
    volume_actions.attach(SYSTEM, site["free"], site["b"])
    volume_actions.create(SYSTEM, site.cloud, "Scratch", 10)
    actions.start(SYSTEM, "evacuate", [fleet["a"]], reason="Fan.", moves={site["held"]: site["b"]})
    actions.start(SYSTEM, "drain", [fleet["c"]], reason="Patching.")
    actions.start(SYSTEM, "mark_gone", [fleet["c"]], reason="Scrapped.")
    stored = Claim.objects.values_list("operation", "subject", "name", "shared")
    expected = set(stored.all())
    upgrade_from("0001")
    assert set(stored.all()) == expected
