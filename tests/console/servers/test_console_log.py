import io

import pytest

from console.errors import Conflict, Forbidden
from console.history.audit import SYSTEM
from console.models.history import AuditEntry
from console.rights import Actor, Grant
from console.servers import console_log
from providers.simulator.server import Fault, json_reply
from tests.fixtures.commands import call_command, here_and_afar


@here_and_afar
def test_the_end_of_the_log_is_shown_as_text_to_operators(site, signed_in, api):
    site.a.console = "first\r\n[\x1b[0;32m  OK  \x1b[0m] <b>up</b>\r\nlogin:\n"
    pk, out = site["a"].pk, io.StringIO()
    reply = api.get(f"/api/v1/servers/{pk}/log/?lines=2")
    assert reply.json() == {"text": "[  OK  ] <b>up</b>\nlogin:", "cut": True}
    page = signed_in("operator").get(f"/servers/{pk}/log/")
    assert "first\n[  OK  ] &lt;b&gt;up&lt;/b&gt;" in page.text
    assert "no-store" in reply["Cache-Control"]
    assert "no-store" in page["Cache-Control"]
    call_command("server", "log", "a", "--lines", "1", stdout=out)
    assert out.getvalue() == "login:\n"
    with pytest.raises(Forbidden):
        console_log.read(Actor("val", "page", [Grant("viewer")]), site["a"])
    reads = AuditEntry.objects.filter(action="read console log", object_id=pk, cloud=site["a"].cloud.name)
    assert sorted(reads.values_list("via", flat=True)) == ["api", "command", "page"]


@pytest.mark.slow
def test_whatever_the_cloud_sends_is_cut_and_steers_no_terminal(site):
    output = "x" * 2_000_000 + "\x1b[2J\x1b]0;title\x07\0"
    site.simulated.http.faults.append(Fault("POST .*/action", reply=json_reply({"output": output})))
    log = console_log.read(SYSTEM, site["a"])
    assert (log.text.lstrip("x"), log.cut, len(log.text) < 1_000_100) == (r"\x1b]0;title\x07", True, True)


@pytest.mark.slow
@here_and_afar
def test_a_cloud_that_gives_none_says_why(site, signed_in, simulated_rackspace, store_cloud):
    site.simulated.stop_compute()
    assert "MessagingTimeout" in signed_in("operator").get(f"/servers/{site['a'].pk}/log/").text
    simulated_rackspace.add_server("legacy")
    store_cloud(simulated_rackspace, name="other")
    with pytest.raises(Conflict, match="Rackspace's API documents none"):
        call_command("server", "log", "legacy")
