"""What a run changes, what it leaves, and what it says first."""

import threading
from datetime import timedelta
from io import StringIO

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from console.accounts import users
from console.balancers.rounds import run_round
from console.crypto.sealing import unseal
from console.history.audit import SYSTEM
from console.models.balancers import Balancer
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.grants import StoredGrant
from console.models.history import AuditEntry, Event
from console.models.notifications import Channel
from console.models.restores import RestoreHold
from console.models.users import User
from console.setup_files import previewing
from console.setup_files.applying import apply_setup
from console.sources import removal
from console.sources.clouds.setup import edit_cloud
from providers.simulator.cloud.balancers import Balancing
from tests.fixtures.commands import here_and_afar
from tests.fixtures.setup_files import everything_stored

NOTHING = "Nothing to change.\n"
PASSWORD = "hunter2-hunter2"


class Terminal(StringIO):
    def isatty(self):
        return True


def cloud_entry(simulated, password=None):
    login = f"username: {simulated.username}, password: '{password or simulated.password}'"
    return f"clouds: [{{name: os, auth_url: '{simulated.auth_url}', project_id: '{simulated.project_id}', {login}}}]\n"


def test_a_field_left_out_is_kept_a_blank_one_is_emptied_and_nothing_is_removed(apply):
    apply(
        f"""
clusters:
  - {{name: a, endpoint: "bo:{PASSWORD}@m:5050", domain: a.test, interval: 9, hook: {{url: "https://hook.test/"}}}}
  - {{name: b}}
users: [{{name: bo, role: viewer, grants: [{{role: operator, cluster: b}}]}}]
"""
    )
    done = apply("clusters:\n- name: a\n  domain:\n  paused: yes\n  hook:\nusers: [{name: Bo, grants: []}]")
    assert done.out.splitlines() == [
        "~ cluster a",
        "    paused: false -> true",
        '    domain: a.test -> ""',
        "note: The grant of operator on the cluster b for bo stays, though it is not listed.",
        "Applied: 1 changed.",
    ]
    a, _ = Cluster.objects.order_by("name")
    assert (a.interval, unseal(a.credentials), a.hook_origin) == (9, {"password": PASSWORD}, "https://hook.test")
    assert StoredGrant.objects.count() == 1


@pytest.mark.slow
def test_values_that_are_stored_in_another_form_are_no_change(apply):
    text = """
clusters:
  - name: " a "
    endpoint: "http://bo:hunter2@M1.test, m2.test:5050/"
    marathon_urls: "al:hunter2@Marathon.test:8080/"
    domain: .Apps.TEST
    ip_sources: netinfo, host
    timeout: 1e1
    interval: 010
    hook: {url: " https://hook.test/x ", console_url: "https://moorage.test/"}
users: [{name: "ｂｏ", role: viewer, password: hunter2-hunter2}]
channels: [{name: c, url: " https://chat.test/ ", kinds: [app_down, app_degraded, app_down], clusters: [a, a]}]
"""
    assert apply(text).err == ""
    before = everything_stored()
    assert (apply(text).out, everything_stored()) == (NOTHING, before)
    assert Cluster.objects.values_list("interval", "timeout", "domain").get() == (10, 10, "apps.test")


SECRETS = """
clouds: [{name: os, auth_url: "https://id.test/v3", username: bo, password: "${SECRET}", interval: "${N}"}]
clusters:
  - {name: a, endpoint: m, username: bo, password: "${SECRET}", interval: "${N}"}
  - {name: b, hook: {url: "https://hook.test/${SECRET}", minutes: "${N}", console_url: "https://moorage.test"}}
users: [{name: bo, role: viewer, password: "${SECRET}", time_zone: "Etc/GMT+${N}"}]
channels: [{name: c, url: "https://chat.test/${SECRET}", enabled: "${N}"}]
"""


@pytest.mark.slow
def test_a_secret_is_replaced_only_when_it_differs(apply):
    def sealed():
        models = {Cloud: "credentials", Channel: "credentials", User: "password"}
        found = [model.objects.values_list(column).get() for model, column in models.items()]
        return [*found, *Cluster.objects.order_by("name").values_list("credentials", "hook_credentials")]

    apply(SECRETS.replace('interval: "${N}"', "").replace(', minutes: "${N}"', ""), SECRET=PASSWORD, N="0")
    first = sealed()
    assert apply(SECRETS, N="1").out.endswith("Applied: 5 changed.\n")
    assert sealed() == first

    done = apply(SECRETS, SECRET=f"new-{PASSWORD}")
    assert done.out.count("(changed, not shown)") == 5
    assert not set(sealed()) & set(first)
    assert User.objects.get().check_password(f"new-{PASSWORD}")
    assert "hunter2" not in f"{done} {everything_stored()}"


@pytest.mark.slow
@here_and_afar
def test_the_plan_names_the_routes_that_move_and_applying_moves_them(apply, routed):
    routed.launch("web")
    routed.sync()
    before, text = everything_stored(), "clusters: [{name: east, domain: new.test}]"
    plan = apply(text, "--check")
    assert plan.out.splitlines() == [
        "~ cluster east",
        "    domain: example.test -> new.test",
        "    ! Traefik serves 1 route at a new address, and no longer at the old.",
        "        web: Host:web.example.test → Host:web.new.test",
        "Would be applied: 1 changed. Nothing was changed.",
    ]
    assert (plan.status, everything_stored()) == (3, before)
    apply(text)
    routed.sync()
    assert routed.route().rule == "Host:web.new.test"


@pytest.mark.slow
@here_and_afar
def test_a_person_at_a_terminal_is_asked_before_harm_and_only_then(apply, routed, monkeypatch):
    routed.launch("web")
    routed.sync()
    monkeypatch.setattr("sys.stdin", Terminal("n\ny\n"))
    assert apply("clusters: [{name: east, interval: 9}]").status == 0
    refused = apply("clusters: [{name: east, domain: new.test}]")
    assert (refused.status, Cluster.objects.get().domain) == (1, "example.test")
    agreed = apply("clusters: [{name: east, domain: new.test}]")
    assert (agreed.out, Cluster.objects.get().domain) == (f"{refused.out}Applied: 1 changed.\n", "new.test")
    assert apply("clusters: [{name: east, domain: other.test}]", "--yes").status == 0


@pytest.mark.slow
def test_the_plan_names_nodes_and_members(apply, estate):
    pool = Balancing(estate.nova).add_balancer("web", [])
    estate.add_hosts("a", "b")
    estate.sync()
    a, b = (estate.agents[name].address for name in "ab")
    binding = f"clusters: [{{name: main, balancers: [{{balancer_id: '{pool.id}', port: 80}}]}}]"
    before = everything_stored()
    assert f"web:80 gains 2 members.\n        {a}:80\n" in apply(binding, "--check").out
    assert (everything_stored(), pool.endpoints) == (before, set())
    apply(binding)
    for _ in range(4):
        estate.clock.shift(60)
        run_round(Balancer.objects.get().pk)
    assert pool.endpoints == {(a, 80), (b, 80)}

    plan = apply("clusters: [{name: main, exclude_pattern: 'a.*'}]", "--check").out
    assert "! It would exclude 1 node.\n        a.mesos.test" in plan
    assert f"! The balancer web:80 loses 1 member.\n        {a}:80\n" in plan

    moved = apply(binding.replace("port: 80", "port: 81")).out
    assert "port: 80 -> 81\n    ! The balancer web:81 loses 2 members." in moved
    assert Balancer.objects.get().port == 81

    elsewhere = f"{cloud_entry(estate.nova)}clusters: [{{name: main, cloud: os, balancers: []}}]"
    plan = apply(elsewhere, "--check").out
    assert "cloud: cloud -> os\n    ! It would unlink 2 nodes." in plan
    assert "note: The balancer web:81 of main stays, though it is not listed." in plan


BALANCERS = "clusters: [{name: a, cloud: os, balancers: [{balancer_id: x, port: 80}, {balancer_id: y, port: 80}]}]"


@pytest.mark.slow
def test_a_balancer_that_the_cloud_lacks_is_a_mistake(apply, simulated_openstack):
    Balancing(simulated_openstack)
    done = apply(cloud_entry(simulated_openstack) + BALANCERS)
    assert "setup.yaml:2: clusters[0].balancers[1].balancer_id: os has no balancer or pool with the id y" in done.err
    assert (done.status, Cloud.objects.count()) == (1, 0)


@pytest.mark.slow
def test_a_cloud_that_is_down_stops_nothing(apply, simulated_openstack):
    simulated_openstack.close()
    done = apply(cloud_entry(simulated_openstack) + BALANCERS)
    assert done.out.count("! Neither the id nor the members could be checked with os.") == 2
    assert (done.status, Balancer.objects.count()) == (0, 2)


def logins(simulated):
    return sum(request.path.endswith("/tokens") for request in simulated.http.requests)


@pytest.mark.slow
def test_a_wrong_password_is_tried_once_and_an_unset_one_never(apply, simulated_openstack):
    assert apply(cloud_entry(simulated_openstack, "${UNSET}") + BALANCERS).status == 1
    assert logins(simulated_openstack) == 0
    assert apply(cloud_entry(simulated_openstack, "wrong") + BALANCERS, "--check").status == 3
    assert logins(simulated_openstack) == 1

    apply(cloud_entry(simulated_openstack, "wrong"))
    Cloud.objects.update(login_retry_at=timezone.now() + timedelta(hours=1))
    assert "os refused the last login" in apply(BALANCERS).out
    assert logins(simulated_openstack) == 1


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_no_cloud_is_asked_inside_a_transaction_and_what_changes_meanwhile_counts(apply, simulated_openstack):
    pool = Balancing(simulated_openstack).add_balancer("web", [])
    apply(cloud_entry(simulated_openstack))
    ours, seen = connection.connection, []

    def meanwhile(request, answer):
        seen.append(ours.in_transaction if connection.vendor == "sqlite" else ours.info.transaction_status != 0)
        if cloud := Cloud.objects.first():
            removal.remove_source(cloud, "os", SYSTEM)
        connection.close()
        return answer(request)

    simulated_openstack.http.around = meanwhile
    done = apply(f"clusters: [{{name: b}}, {{name: a, cloud: os, balancers: [{{balancer_id: {pool.id}, port: 1}}]}}]")
    assert set(seen) == {False}
    assert "clusters[1].cloud: There is no cloud 'os'." in done.err
    assert not Cluster.objects.exists()


def test_previews_that_are_late_are_left_out_and_named(apply, monkeypatch):
    apply("clusters: [{name: a}]")
    monkeypatch.setattr(previewing, "SECONDS_FOR_PREVIEWS", -1)
    assert "! What this does is not known" in apply("clusters: [{name: a, domain: a.test}]").out


@pytest.mark.slow
def test_a_run_that_checks_or_fails_leaves_nothing_for_after_the_commit(apply, django_capture_on_commit_callbacks):
    apply("channels: [{name: c, url: 'alertmanager://127.0.0.1:9'}]")
    Channel.objects.get().alerts.create(fingerprint="f", problem="findings/1", labels={}, annotations={})
    pausing = "channels: [{name: c, enabled: no}]"
    with django_capture_on_commit_callbacks() as waiting:
        assert (apply(pausing, "--check").status, apply(f"{pausing}\nusers: [{{}}]").status) == (3, 1)
    assert waiting == []
    with django_capture_on_commit_callbacks() as waiting:
        apply(pausing)
    assert len(waiting) == 1


def test_the_last_admin_steps_down_only_for_another(apply):
    users.add_user("old", "admin", PASSWORD, SYSTEM)
    for field in ("role: viewer", "active: no"):
        done = apply(f"users: [{{name: old, {field}}}, {{name: tokens-only, role: admin}}]")
        assert f"users[0].{field.split(':')[0]}: old is the only admin who can sign in." in done.err
    assert apply(f"users: [{{name: old, role: viewer}}, {{name: new, role: admin, password: {PASSWORD}}}]").err == ""
    assert User.objects.get(role="admin").username == "new"


def test_an_oidc_user_takes_grants_but_no_role_or_password(apply):
    users.add_user("bo", "viewer", None, SYSTEM, "https://id.test 1")
    done = apply(f"users: [{{name: bo, role: admin, password: {PASSWORD}}}]")
    assert "users[0].password: bo signs in by single sign-on" in done.err
    assert "users[0].role: The role of bo follows their groups" in done.err
    assert (
        "oidc_identity: This is bo's."
        in apply("users: [{name: al, role: admin, oidc_identity: 'https://id.test 1'}]").err
    )
    assert "signs in as someone else" in apply("users: [{name: bo, oidc_identity: 'https://id.test 2'}]").err

    entry = "name: bo, role: admin, oidc_identity: 'https://id.test 1', grants: [{role: operator, cluster: a}]"
    assert "note: bo keeps the role viewer" in apply(f"clusters: [{{name: a}}]\nusers: [{{{entry}}}]").out
    assert StoredGrant.objects.get().user.role == "viewer"


def test_the_name_of_a_source_that_is_being_removed_is_free(apply, monkeypatch):
    text = "clusters: [{name: a}]\ngroups: [{name: g, grants: [{role: operator, cluster: a}]}]"
    apply(text)
    old = Cluster.objects.get()
    monkeypatch.setattr(removal, "_delete_rows", lambda source: iter([]))
    removal.remove_source(old, "a", SYSTEM)
    assert "There is no cluster 'a'" in apply(text.splitlines()[1]).err
    assert apply(text).out.endswith("Applied: 2 added.\n")
    assert Cluster.objects.get().pk != old.pk


def test_a_renamed_source_is_not_added_again_without_a_word(apply):
    text = "clouds: [{name: os, auth_url: 'https://id.test/v3', username: bo, password: x}]"
    apply(text)
    edit_cloud(Cloud.objects.get(), {"name": "west"}, SYSTEM)
    assert "! west used to be called os." in apply(text, "--check").out


def test_a_console_on_hold_takes_a_file_and_stays_on_hold(apply):
    RestoreHold.objects.create(backup_made_at=timezone.now())
    assert "note: This console was restored, and is on hold." in apply("clusters: [{name: a}]").out
    assert (Cluster.objects.count(), RestoreHold.objects.count()) == (1, 1)


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_of_two_runs_at_once_one_makes_the_changes():
    setup = {"clusters": [{"name": "a"}], "users": [{"name": "bo", "role": "admin", "password": PASSWORD}]}
    both_have_planned, outcomes = threading.Barrier(2), []

    def run():
        outcomes.append(apply_setup(setup, SYSTEM, agree=lambda changes: both_have_planned.wait(20)))
        connection.close()

    threads = [threading.Thread(target=run) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(60)
    assert sorted((len(each.changes), each.mistakes) for each in outcomes) == [(0, []), (2, [])]
    assert sorted(AuditEntry.objects.values_list("action", flat=True)) == ["add cluster", "add user", "apply set-up"]
    assert Event.objects.filter(kind="clusters").count() == 1


@pytest.mark.slow
def test_an_entry_that_is_as_stored_costs_a_query_for_itself_and_for_each_name_in_it(db):
    def queries(count):
        clusters = [{"name": f"c{n}", "endpoint": "m:5050", "username": "bo", "password": "x"} for n in range(count)]
        grants = [{"role": "operator", "cluster": "c0"}]
        setup = {
            "clusters": clusters,
            "users": [{"name": f"u{n}", "role": "viewer", "grants": grants} for n in range(count)],
        }
        apply_setup(setup, SYSTEM)
        with CaptureQueriesContext(connection) as captured:
            assert apply_setup(setup, SYSTEM).changes == []
        return len(captured)

    few = queries(2)
    assert queries(7) - few == 5 * 3
