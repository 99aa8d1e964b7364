import io
import re

import pytest
from django.core.management import call_command

from console.backups import keys
from console.errors import Refused
from console.history import audit
from console.models.clusters import Cluster
from console.sources.clusters import setup
from tests.console.sources.clusters.test_setup import FORM, stored_text
from tests.fixtures.mirrored_cluster import synced

pytestmark = pytest.mark.django_db


def hidden(page):
    return dict(re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', page.text))


def test_a_login_is_sealed_and_goes_only_where_it_was_typed_for(monkeypatch, settings, tmp_path):
    settings.ENCRYPTION_KEY_FILE = tmp_path / "encryption.key"
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"hunter1\r\nhunter2\r\n")))
    logins = ["--username", "a", "--password-stdin", "--marathon-username", "ann", "--marathon-password-stdin"]
    call_command("cluster", "add", "main", "m1", "--marathon", "a.test,b.test", *logins, stdout=io.StringIO())
    keys.rotate(audit.SYSTEM)

    def edited(**values):
        values = {name if "marathon" in name else f"marathon_{name}": value for name, value in values.items()}
        return setup.edit_cluster(Cluster.objects.get(), values, audit.SYSTEM).marathon().connection

    assert edited(urls="https://b.test:8080").password == "hunter2"
    for moved in ("https://c.test:8080", "http://b.test:8080", "https://b.test:8080/service/other"):
        with pytest.raises(Refused, match="password must be entered again"):
            edited(urls=moved)
    assert edited(urls="http://bo:hunter3@c.test").password == "hunter3"
    with pytest.raises(Refused, match="Give one login"):
        edited(token="hunter4")
    assert edited(username="", token="hunter4").authorization() == {"Authorization": "token=hunter4"}
    with pytest.raises(Refused, match="token must be entered again"):
        edited(urls="d.test")
    assert edited(urls="d.test", forget_marathon_token=True).authorization() == {}
    with pytest.raises(Refused, match="needs the endpoint"):
        setup.edit_cluster(Cluster.objects.get(), {"endpoint": ""}, audit.SYSTEM)
    edited(token="hunter5")
    assert "hunter" not in stored_text()


@pytest.mark.slow
def test_the_form_suggests_tests_and_previews(mesos, start_mesos, start_marathon, store_cluster, admin, api):
    marathon, stranger = start_marathon(login=("ann", "hunter2")), start_marathon(start_mesos(seed=1))
    marathon.add_app("/web")
    cluster = store_cluster(mesos)
    synced(cluster)
    assert "Connect it" in admin.get("/clusters/main/").text
    page = admin.get("/clusters/main/edit/?marathon")
    assert f'value="{marathon.url}"' in page.text
    assert not marathon.http.requests

    def send(url, **more):
        return admin.post(
            "/clusters/main/edit/", FORM | hidden(page) | {"endpoint": mesos.url, "marathon_urls": url} | more
        )

    assert "is not one of this cluster" in send(stranger.url, test=1).text
    assert "would not be followed" in send(stranger.url).text
    page = send(marathon.url.replace("//", "//ann:hunter2@"), test=1)
    assert "with 1 app and 0 pods. It is this cluster" in page.text
    assert "hunter2" not in page.text
    assert send(marathon.url, marathon_username="ann").status_code == 302
    synced(cluster)
    shown = api.get("/api/v1/clusters/main/").json()
    assert (shown["marathon_urls"], shown["marathon_version"], shown["marathon_error"]) == (
        marathon.url,
        "1.11.30",
        None,
    )

    page = admin.get("/clusters/main/edit/")
    assert "how many instances are wanted of 1 app" in send("").text
    assert api.patch("/api/v1/clusters/main/", {"marathon_urls": None}).status_code == 200
    assert Cluster.objects.get().marathon_credentials == ""
