"""`moorage volume` and `moorage operation`, with no worker."""

import io
from types import SimpleNamespace

import pytest

from console.errors import Refused
from console.models.operations import Operation
from console.operations.timing import TIMING
from tests.fixtures.commands import call_command, here_and_afar


@pytest.fixture
def moorage(site, capsys, monkeypatch):
    monkeypatch.setattr(TIMING, "shortest_poll", 0.01)

    def run(line):
        call_command(*line.split())
        return capsys.readouterr().out

    return run


@pytest.mark.slow
@here_and_afar
def test_a_volumes_whole_life(site, moorage):
    assert "100 GB is available" in moorage("volume create new --size 100 --type SSD")
    assert "Done. Attached to b as /dev/sdb." in moorage("volume attach new 127.0.1.2")
    with pytest.raises(Refused, match="attached to b, not to a"):
        moorage("volume move new c --from a")
    assert "may still be writing" in moorage("volume move new c --from b")
    assert "Detached from c" in moorage("volume detach new")
    with pytest.raises(Refused, match="confirm with its name"):
        moorage("volume delete new")
    assert "Deleted" in moorage("volume delete new --confirm new")
    assert "already deleted" in moorage("volume delete new --confirm new")
    assert site.sent() == ["create", "attach", "detach", "attach", "detach", "delete"]


@here_and_afar
@pytest.mark.slow
def test_a_stuck_operation_is_an_error_that_the_same_command_or_a_person_ends(site, moorage, monkeypatch):
    monkeypatch.setattr(TIMING, "deadline", 0)
    site.simulated.stop_compute()
    with pytest.raises(Refused, match=r"needs attention\. Cinder still says detaching"):
        moorage("volume detach held")
    site.simulated.start_compute()
    assert "Done" in moorage("volume detach held")
    assert Operation.objects.count() == 1

    site.simulated.misbehave("attach", "stick")
    with pytest.raises(Refused, match="needs attention"):
        moorage("volume attach free b")
    assert "Resolved by" in moorage(f"operation resolve {Operation.objects.latest('pk').pk} --note mine")


@here_and_afar
def test_at_a_terminal_it_asks_before_taking_a_disk_from_a_running_server(site, moorage, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr("sys.stdin", Terminal("\ny\nheld\n"))
    with pytest.raises(Refused, match="Nothing was changed"):
        moorage("volume detach held")
    assert site.sent() == []
    assert "Done" in moorage("volume detach held")
    assert "Deleted" in moorage("volume delete held")


@pytest.mark.parametrize(("status", "words"), [("creating", "was cancelled"), ("available", "goes on")])
@here_and_afar
def test_ctrl_c_cancels_only_what_has_not_acted_and_only_here(site, moorage, monkeypatch, status, words, place):
    def interrupt(_):
        raise KeyboardInterrupt

    site.free.status = status
    site.simulated.misbehave("attach", "stick")  # so that there is always a wait to interrupt
    monkeypatch.setattr("console.operations.engine.time", SimpleNamespace(sleep=interrupt))
    with pytest.raises(Refused, match="goes on" if place else words) as caught:
        moorage("volume attach free b")
    operation = Operation.objects.get()
    assert operation.finished == (f"`moorage operation follow {operation.pk}`" not in str(caught.value))
    if not operation.finished:
        with pytest.raises(Refused, match="goes on"):
            moorage(f"operation follow {operation.pk}")
