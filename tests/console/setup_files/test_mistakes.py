"""Every mistake is named at once, by its place, and nothing is changed."""

import pytest

from console.models.clusters import Cluster
from console.setup_files import accounts, checking
from tests.fixtures.commands import here_and_afar
from tests.fixtures.setup_files import everything_stored

# Each line with a comment has one mistake, and the comment is part of what is said of it.
FLAWED = """
clouds:
  - name: os
    auth_url: ftp://id.test                # clouds[0].auth_url: The auth URL must look like
    regoin: one                            # clouds[0].regoin: There is no such field. Did you mean region?
    username: bo
    password: ${UNSET}                     # clouds[0].password: The variable UNSET is not set.
    timeout: nan                           # clouds[0].timeout:
    ca_certificate: hunter2                # clouds[0].ca_certificate: The CA certificate is not in PEM form
  - name: filed
    config_file: gone.yaml                 # clouds[1].config_file: Cannot read gone.yaml
    interval: 0                            # clouds[1].interval: Ensure this value is greater than or equal to 1.
  - {name: bare, auth_url: "https://id.test/v3", username: bo}  # clouds[2]: Give a password
  - {name: slip, config_fiel: a.yaml, entry: a}                 # clouds[3].config_fiel: Did you mean config_file?
  - {name: text, config: "hunter2"}                             # clouds[4].config: This is not a cloud.conf
clusters:
  - name: fine
    cloud: os
  - name: prod
    endpoint: zk://bo:hunter2@zk1:port/x   # clusters[1].endpoint:
    marathon_urls: ftp://bo:hunter2@m      # clusters[1].marathon_urls:
    zookeeper_login: hunter2               # clusters[1].zookeeper_login: Write it as user:password
    cloud: filde                           # clusters[1].cloud: There is no cloud 'filde'. Did you mean filed?
    interval: 12:30                        # clusters[1].interval: A valid integer is required.
    tls: maybe                             # clusters[1].tls: This must be true or false.
    name_pattern: (                        # clusters[1].name_pattern:
    static_nodes: [a, b]                   # clusters[1].static_nodes: not a list. One host on each line
    domain: a.test
    domain: b.test                         # clusters[1].domain: This is given twice: on line 28 too.
    hook:
      url: hunter2                         # clusters[1].hook.url: must begin with https://
      minutes: 0                           # clusters[1].hook.minutes:
    balancers:
      - {balancer_id: a, port: 99999}      # clusters[1].balancers[0].port:
      - {port: 80}                         # clusters[1].balancers[1].balancer_id: This is missing
      - {balancer_id: a, port: 80}
      - {balancer_id: b, port: 80, cloud: os}
      - {balancer_id: b, port: 80, cloud: os}  # clusters[1].balancers[4]: This repeats clusters[1].balancers[3].
  - name: prod                             # clusters[2].name: This repeats clusters[1].name.
    paused: []                             # clusters[2].paused: This takes one value
  - endpoint: m:5050                       # clusters[3].name: This is missing
  - name: a b                              # clusters[4].name: Use letters
    hook: {minutes: 5}                     # clusters[4].hook.url: This is missing
    balancers: [{balancer_id: c, port: 1}] # clusters[4].balancers[0].cloud: has no cloud
  - just a name                            # clusters[5]: This takes fields
users:
  - name: bo
    role: veiwer                           # users[0].role: one of viewer, operator, admin. Did you mean viewer?
    password: hunter2                      # users[0].password: This password is too short.
    time_zone: Mars                        # users[0].time_zone: 'Mars' is not a time zone.
    grants:
      - {role: admin, cluster: prod}       # users[0].grants[0].role: Only the operator role
      - {role: operator, cluster: prdo}    # users[0].grants[1].cluster: Did you mean prod?
      - {role: operator}                   # users[0].grants[2]: A grant names one cluster or one cloud.
      - {role: operator, cloud: os, cluster: null}
  - {name: BO, role: viewer}               # users[1].name: This repeats users[0].name.
  - {name: al}                             # users[2].role: This is missing, and a new user needs it.
  - name: a/b                              # users[3].name: Enter a valid username.
    role: admin
    password:                              # users[3].password: This has no value.
groups:
  - {name: "*"}                            # groups[0].name: A grant cannot go to *
  - {name: a, grants: {role: operator}}    # groups[1].grants: This takes a list.
channels:
  - name: pager
    url: hunter2://hunter2                 # channels[0].url:
    clusters: [fine, prod, fien]           # channels[0].clusters[2]: Did you mean fine?
    clouds: os                             # channels[0].clouds: This takes a list
    kinds: [app_down, app_dwon]            # channels[0].kinds[1]: Did you mean app_down?
  - {name: chat}                           # channels[1].url: This is missing
chanels: []                                # chanels: There is no such section. Did you mean channels?
"""


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--check"]])
@here_and_afar
def test_every_mistake_is_named_and_none_that_only_follows_from_another(apply, flags):
    before = everything_stored()
    done = apply(FLAWED, *flags)
    *lines, last = done.err.splitlines()

    marked = [(number, line.partition(" # ")[2]) for number, line in enumerate(FLAWED.split("\n"), 1) if " # " in line]
    assert [line.split(": ")[:2] for line in lines] == [[f"setup.yaml:{n}", mark.split(":")[0]] for n, mark in marked]
    for line, (_, mark) in zip(lines, marked, strict=True):
        assert mark.partition(":")[2].strip() in line
    assert last == f"moorage: setup.yaml has {len(marked)} mistakes. Nothing was changed."
    assert (done.status, done.out, everything_stored()) == (1, "", before)
    assert "hunter2" not in done.err


@pytest.mark.parametrize("flaw", ["interval: ${UNSET}", "interval: x", "name: b", "domain: 'a"])
def test_one_mistake_keeps_the_rest_from_being_applied(apply, flaw):
    done = apply(f"clusters:\n  - name: a\n  - name: b\n    {flaw}")
    assert (done.status, Cluster.objects.count()) == (1, 0)
    assert done.err.startswith("setup.yaml:4: ")
    assert "has 1 mistake. " in done.err


def test_a_refusal_of_the_stored_row_has_its_place(apply):
    apply("clusters: [{name: a, endpoint: 'http://bo:hunter2@one.test'}]")
    done = apply("clusters:\n- name: a\n  endpoint: two.test:5050")
    assert done.err.startswith("setup.yaml:2: clusters[0].password: The endpoint now names another host")


def test_the_limits_on_entries_items_passwords_and_mistakes(apply):
    assert "at most 2,000 entries" in apply(f"groups: [{'{},' * (checking.MAX_ENTRIES + 1)}]").err
    assert "at most 200 items" in apply(f"clusters: [{{name: a, ip_sources: [{'a,' * 201}]}}]").err
    assert "at most 200 passwords" in apply(f"users: [{'{name: a, password: b},' * (accounts.MAX_PASSWORDS + 1)}]").err
    many = apply(f"groups: [{'1,' * 600}]").err.splitlines()
    assert (len(many), many[-1]) == (501, "moorage: setup.yaml has 500 mistakes or more. Nothing was changed.")


@pytest.mark.parametrize(
    ("sent", "said"),
    [
        (None, "holds no set-up"),
        ({"name": "a", "document": {"data": [1]}}, "holds no set-up"),
        ({"name": "a", "document": {}}, "holds no set-up"),
        ({"name": "a", "document": {"data": {"clouds": [{"name": "a", "config_file": "a.yaml"}]}}}, "the text itself"),
        ({"name": "a", "document": {"data": {"clusters": [{"name": "${NAME}"}]}}}, "Use letters"),
        ({"name": "a", "document": {"data": {"users": [{"name": 1, "role": {}, "grants": 2}]}}}, "2 mistakes"),
    ],
)
def test_the_console_reads_no_file_or_variable_of_its_own_whatever_is_sent(api, monkeypatch, sent, said):
    monkeypatch.setenv("NAME", "prod")
    reply = api.post("/api/v1/commands/", {"protocol": 1, "arguments": ["apply", "a"], "input": sent})
    assert reply.json()["status"] == 1
    assert said in reply.text


@pytest.mark.parametrize("arguments", [["apply", "a"], ["apply", "a", "--check"], ["export"]])
def test_only_an_admin_may_apply_check_or_export(api_as, arguments):
    body = {"protocol": 1, "arguments": arguments, "input": {"name": "a", "document": {"data": {}}}}
    assert api_as("operator").post("/api/v1/commands/", body).status_code == 403
    assert api_as("admin").post("/api/v1/commands/", body).status_code == 200
