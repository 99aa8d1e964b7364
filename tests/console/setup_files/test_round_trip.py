"""A console is built from a file, left alone by a second run, and built again from its export."""

import re
from pathlib import Path

import pytest
import yaml
from django.db import transaction

from console.accounts import users
from console.crypto.sealing import unseal
from console.history.audit import SYSTEM
from console.models.balancers import Balancer
from console.models.base import SealedField
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.grants import StoredGrant, all_grants
from console.models.history import AuditEntry
from console.models.notifications import Channel
from console.models.tokens import IdempotentRequest
from console.models.users import User
from console.serializers.channels import ChannelBody
from console.serializers.clouds import CloudBody
from console.serializers.clusters import ClusterBody
from console.serializers.hooks import ClusterHook
from console.serializers.users import UserChange
from console.sources.clusters.setup import add_cluster
from console.sources.removal import remove_source
from providers.simulator.cloud.balancers import Balancing
from tests.fixtures.commands import here_and_afar
from tests.fixtures.setup_files import everything_stored, run_command

DOCS = Path(__file__).parents[3] / "docs/setup-file.md"
EXAMPLE = re.search(r"```yaml\n(.*?)```", DOCS.read_text(), re.DOTALL)[1]
SECRETS = {
    "ZK_PASSWORD": "zk-hunter2",
    "MARATHON_PASSWORD": " 010 # ${hunter2}\"' ",
    "PATCH_HOOK_URL": "https://patch.test/run?key=hunter2",
    "OPS_PASSWORD": "ops-hunter2-é",
    "PAGER_URL": "https://pager.test/hunter2",
}


@pytest.fixture
def example(simulated_openstack, tmp_path, monkeypatch):
    """What the example in the docs needs around it. Gives the variables of its export."""
    entry = next(iter(yaml.safe_load(simulated_openstack.clouds_yaml())["clouds"].values()))
    (tmp_path / "clouds.yaml").write_text(yaml.safe_dump({"clouds": {"other": {}, "lab": entry}}))
    pool = Balancing(simulated_openstack).add_balancer("web", [])
    for name, value in (SECRETS | {"POOL_ID": pool.id}).items():
        monkeypatch.setenv(name, value)
    return {
        "CLOUD_OS_PASSWORD": simulated_openstack.password,
        "CLUSTER_PROD_ZOOKEEPER_LOGIN": "moorage:zk-hunter2",
        "CLUSTER_PROD_MARATHON_PASSWORD": SECRETS["MARATHON_PASSWORD"],
        "CLUSTER_PROD_HOOK_URL": SECRETS["PATCH_HOOK_URL"],
        "USER_OPS_PASSWORD": SECRETS["OPS_PASSWORD"],
        "CHANNEL_PAGER_URL": SECRETS["PAGER_URL"],
    }


def stored_setup():
    """Every column but keys and times, with secrets opened and links by name."""

    def value(row, field):
        found = getattr(row, field.name)
        if field.many_to_many:
            return sorted(map(str, found.all()))
        if (type(row), field.name) == (User, "password"):
            return row.check_password(SECRETS["OPS_PASSWORD"]), row.has_usable_password()
        return unseal(found) if isinstance(field, SealedField) else str(found) if field.is_relation else found

    def columns(row):
        fields = [*row._meta.concrete_fields, *row._meta.many_to_many]
        kept = [each for each in fields if not each.name.endswith("_at")]
        return {each.name: value(row, each) for each in kept if each.name not in ("id", "version", "session_salt")}

    models = (Cloud, Cluster, Balancer, User, StoredGrant, Channel)
    return {(model.__name__, str(row)): columns(row) for model in models for row in model.objects.all()}


@pytest.mark.slow
@here_and_afar
def test_three_clusters_from_one_file_then_no_change_then_the_same_from_its_export(apply, example, place):
    empty = everything_stored()
    with transaction.atomic():
        plan = apply(EXAMPLE, "--check")
        assert (plan.status, plan.err, everything_stored()) == (3, "", empty)
        first = apply(EXAMPLE, "--reason", "first day")
        assert (first.status, first.err) == (0, "")
        assert first.out.splitlines() == [*plan.out.splitlines()[:-1], "Applied: 12 added."]
        built, rows = stored_setup(), everything_stored()

        prod = built["Cluster", "prod"]
        assert (prod["cloud"], prod["interval"], prod["ip_sources"]) == ("os", 15, ["netinfo", "host"])
        assert prod["marathon_credentials"] == {"password": SECRETS["MARATHON_PASSWORD"]}
        assert (prod["hook_credentials"], prod["hook_minutes"]) == ({"url": SECRETS["PATCH_HOOK_URL"]}, 30)
        assert built["Cluster", "staging"]["exposed_by_default"] is False
        assert built["Cluster", "edge"]["static_nodes"] == "edge-1 192.0.2.11\nedge-2 192.0.2.12"
        assert built["User", "ops"]["password"] == (True, True)
        assert built["Channel", "pager"]["clusters"] == ["prod"]
        assert Balancer.objects.get().cluster.name == "prod"
        assert sorted(map(str, all_grants())) == [
            "operator on the cloud os for bo",
            "operator on the cluster prod for bo",
            "operator on the cluster staging for the group developers",
        ]
        assert AuditEntry.objects.get(action="apply set-up").detail == "12 added. first day"

        exported = run_command("export").out
        for text in (EXAMPLE, exported):
            for flags in ([], ["--check"]):
                again = apply(text, *flags, **example)
                assert (again.err, again.out, again.status) == ("", "Nothing to change.\n", 0)
        assert everything_stored() == rows
        assert re.findall(r"^#   (\w+)$", exported, re.MULTILINE) == list(example)
        kept = list(IdempotentRequest.objects.values())
        assert bool(kept) == bool(place)
        for secret in ("hunter2", example["CLOUD_OS_PASSWORD"]):
            assert secret not in f"{plan} {first} {exported} {rows} {kept}"
        transaction.set_rollback(True)

    assert everything_stored() == empty
    assert apply(exported).status == 0
    assert stored_setup() == built
    assert run_command("export").out == exported


SHORT = [
    "clouds:   [{name: os, config_file: clouds.yaml, entry: lab}]",
    'clusters: [{name: prod, endpoint: "zk://zk1:2181/mesos", cloud: os}]',
    "users:    [{name: bo, role: viewer, grants: [{role: operator, cluster: prod}]}]",
    'channels: [{name: pager, url: "${PAGER_URL}", clusters: [prod]}]',
]


@pytest.mark.slow
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0), (2, 0, 3, 1)])
def test_sections_may_come_in_any_order(apply, example, order):
    assert apply("\n".join(SHORT[number] for number in order)).out.endswith("Applied: 5 added.\n")
    assert Channel.objects.get().clusters.get().cloud.name == "os"
    assert StoredGrant.objects.get().cluster.name == "prod"


@pytest.mark.slow
def test_an_export_has_every_field_of_the_api(apply, example):
    apply(EXAMPLE)
    exported = yaml.safe_load(run_command("export").out)
    prod = exported["clusters"][1]

    def lacking(body, entry):
        return {name for name, field in body().fields.items() if not field.write_only} - entry.keys()

    assert lacking(CloudBody, exported["clouds"][0]) == {"entry", "cross_zone_attach", "volume_limit"}
    # A Mesos cluster's entry has nothing about Kubernetes.
    assert lacking(ClusterBody, prod) == {"scheduler", "kubernetes_url", "kubernetes_server_name"}
    assert lacking(ClusterHook, prod["hook"]) == set()
    assert lacking(UserChange, exported["users"][1]) == lacking(ChannelBody, exported["channels"][0]) == set()


@pytest.mark.slow
def test_what_forms_and_commands_stored_is_exported_as_it_is(apply, certificate):
    odd = {"static_nodes": "a 192.0.2.1\r\nb\r\n", "name_pattern": r"web\${1}", "ca_certificate": certificate.pem}
    for name in ("no", "010", "1e3", "2026-01-02", "null", "a-b", "a.b"):
        add_cluster({"name": name, "endpoint": f"http://bo:{name}@mesos.test", **odd}, SYSTEM)
    users.add_user("zoë", "admin", None, SYSTEM, "https://id.test 12:30")
    exported = run_command("export").out
    variables = re.findall(r"^#   (\w+)$", exported, re.MULTILINE)
    assert variables[3:5] == ["CLUSTER_A_B_PASSWORD", "CLUSTER_A_B_PASSWORD_2"]
    passwords = dict(zip(variables, sorted(each.name for each in Cluster.objects.all()), strict=True))

    assert apply(exported, "--check", **passwords).out == "Nothing to change.\n"

    User.objects.all().delete()
    assert apply(exported).out.endswith("Applied: 1 added.\n")
    assert User.objects.values_list("role", "oidc_identity").get() == ("admin", "https://id.test 12:30")


@pytest.mark.slow
def test_a_channel_of_removed_clusters_never_becomes_one_for_all(apply, example):
    apply(f"{EXAMPLE}  - {{name: both, url: 'https://chat.test/', clusters: [prod], clouds: [os]}}")
    remove_source(Cluster.objects.get(name="prod"), "prod", SYSTEM)
    exported = run_command("export").out
    assert "# The channel pager is left out" in exported
    (both,) = yaml.safe_load(exported)["channels"]
    assert (both["clouds"], both.get("clusters")) == (["os"], None)
    assert apply(exported, **example, CHANNEL_BOTH_URL="https://chat.test/").out == "Nothing to change.\n"


def test_an_empty_console_has_an_export_too(apply):
    assert apply(run_command("export").out, "--check").status == 0
