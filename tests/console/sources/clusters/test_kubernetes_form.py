import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from console.crypto.sealing import unseal
from console.models.clusters import Cluster
from providers.simulator.kubernetes.manifests import least_rights
from tests.filling import Page

pytestmark = pytest.mark.slow

ADD = "/clusters/-/add/?scheduler=kubernetes"


def upload(text):
    return SimpleUploadedFile("config", text.encode("utf-16"))


def login():
    return unseal(Cluster.objects.get().kubernetes_credentials)


def test_an_upload_asks_for_a_context_and_is_tested_and_saved_with_no_secret_shown(admin, kubernetes):
    config = json.loads(kubernetes.kubeconfig("another"))
    token = kubernetes.token(least_rights(without=["ingresses"]))
    config["contexts"].append({"name": "mine", "context": {"cluster": "lab", "user": "me"}})
    config["users"].append({"name": "me", "user": {"token": token}})
    blank = Page.open(admin, ADD)
    assert not {"endpoint", "marathon_urls", "password"} & blank.form().visible.keys()
    asked = blank.send(name="k", kubeconfig_file=upload(json.dumps(config)))
    assert ("has 2 contexts" in asked.text, asked.form().values["context"]) == (True, "lab")
    assert "has 2 contexts" in asked.send(context="").text
    assert "no longer kept" in asked.send(waiting_kubeconfig="damaged").text
    assert not Cluster.objects.exists()
    tested = asked.send(context="mine", test="1")
    assert "get, list, watch ingresses Routes are unknown." in tested.text
    saved = tested.send()
    assert (login(), Cluster.objects.get().streaming) == ({"token": token}, True)
    assert f"API server {kubernetes.url}" in saved.text
    assert all(token not in page.response.text for page in (asked, tested, saved))


def test_a_kubeconfig_with_a_command_gives_its_server_and_asks_for_a_token(admin, kubernetes):
    told = Page.open(admin, ADD).send(name="k", kubeconfig=kubernetes.kubeconfig_of({"exec": {"command": "hunter2"}}))
    assert "logs in by running a command" in told.text
    assert "hunter2" not in told.response.text
    assert "Give a login" in told.send().text
    told.send(kubernetes_token="mine")
    assert (login(), Cluster.objects.get().kubernetes_url) == ({"token": "mine"}, kubernetes.url)


@pytest.mark.parametrize("stored", ["token", "token file", "typed token"])
def test_a_kubeconfig_for_another_server_gets_no_earlier_login(
    admin, start_kubernetes, store_kubernetes, tmp_path, stored
):
    ours, other = start_kubernetes(), start_kubernetes()
    (path := tmp_path / "token").write_text("hunter2")
    store_kubernetes(ours, **{"token_file": str(path), "kubernetes_credentials": ""} if stored == "token file" else {})
    page = Page.open(admin, "/clusters/k8s/edit/")
    if stored == "typed token":
        page = page.send(kubernetes_token="hunter2", test="1")
    for user in ({"tokenFile": str(path)}, {}):
        told = page.send(kubeconfig=other.kubeconfig_of(user), test="1")
        assert "its login cannot be used" in told.text
        assert "kubernetes_token" in told.send(test="1").response.context["form"].errors
    assert not other.http.requests


def test_a_token_is_kept_or_replaced_on_the_page_and_in_django_admin(admin, kubernetes_cluster):
    before = login()
    for url in ("/clusters/k8s/edit/", f"/admin/console/cluster/{kubernetes_cluster.pk}/change/"):
        page = Page.open(admin, url)
        assert "marathon_urls" not in page.form().visible
        assert before["token"] not in page.response.text
        page.send(interval=len(url))
        assert (login(), Cluster.objects.get().interval) == (before, len(url))
        Page.open(admin, url).send(kubernetes_token=f"new-{len(url)}")
        assert (before := login()) == {"token": f"new-{len(url)}"}


def test_the_form_offers_the_manifests(admin):
    both, reading = (admin.get(f"/clusters/-/rbac/{query}").text for query in ("", "?read-only"))
    assert ("pods/eviction" in both, "pods/eviction" in reading, both.startswith(reading)) == (True, False, True)
