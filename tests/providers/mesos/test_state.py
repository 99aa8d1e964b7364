import copy
import json
import math
import random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from providers.errors import ProviderError
from providers.mesos import records
from providers.mesos.state import read_state
from tests.fixtures.mesos_states import a_state, a_status, a_task, an_agent, encoded, recorded


def tasks_of(state):
    return [entry.decode() for entry in read_state(encoded(state)).tasks.values()]


def only_task(**fields):
    (task,) = tasks_of(a_state([a_task(**fields)]))
    return task


def network(*addresses):
    return {"network_infos": [{"ip_addresses": [{"ip_address": address} for address in addresses]}]}


def test_reads_a_real_state():
    state = read_state(recorded("state.json"))
    assert (state.master.cluster_name, state.master.address, state.from_leader) == ("lab", "127.0.0.1:15050", True)
    agent = next(agent for agent in state.agents.values() if agent.hostname == "agent-1.mesos.test")
    assert (agent.address, agent.port, agent.attributes) == ("127.0.1.1", 15051, {"rack": "r2", "level": "1"})
    assert (agent.total.mem, agent.used.cpus, agent.used.ports) == (8192, 0.2, "15150-15152")
    assert state.executors == {records.Executor("Kubelet-Executor", agent.agent_id)}
    task = next(task for entry in state.tasks.values() if (task := entry.decode()).name == "shop_api")
    assert task.labels == (("team", "zürich"), ("dup", "1"), ("dup", "2"), ("novalue", ""))
    assert (task.healthy, task.has_health_check, task.odd) == (False, True, False)
    assert task.ports == (records.Port(15152, "port0", "tcp"),)


def test_a_name_that_is_not_utf8_costs_nothing_else():
    state = read_state(recorded("state-oddities.json"))
    assert sorted(f.name for f in state.frameworks.values()) == ["batch", "caf\ufffd", "kubernetes", "marathon"]
    assert (state.cleaned, state.skipped) == (1, 0)


def test_health_and_addresses_come_from_the_newest_running_status():
    docker = [{"key": "Docker.NetworkSettings.IPAddress", "value": "172.17.0.2"}]
    task = only_task(
        statuses=[
            a_status(timestamp=30, healthy=False, labels=docker, container_status=network("nonsense", "10.0.0.3")),
            a_status(timestamp=20, healthy=True, container_status=network("10.0.0.2")),
            a_status("TASK_KILLING", 40, healthy=True),
            a_status("TASK_STARTING", 10),
        ]
    )
    assert (task.healthy, task.addresses) == (False, records.Addresses(("10.0.0.3",), docker="172.17.0.2"))
    assert [status.timestamp for status in task.statuses] == [10, 20, 30, 40]


def test_old_spellings():
    status = a_status(container_status={"network_infos": [{"ip_address": "10.0.0.9", "ip_addresses": [{}]}]})
    task = only_task(statuses=[status], resources={"cpus": 1, "ports": "[7-7, 8-8, 20-20]"})
    assert (task.addresses.netinfo, task.resources.ports) == (("10.0.0.9",), "7-8, 20")
    orphan = a_task("lone", framework_id="F9")
    assert [(t.framework_id, t.task_id) for t in tasks_of(a_state(orphan_tasks=[orphan]))] == [("F9", "lone")]
    state = read_state(encoded(a_state(slaves=[an_agent(pid="slave(1)@[2001:DB8::1]:5052")])))
    assert (state.agents["S1"].address, state.agents["S1"].port) == ("2001:db8::1", 5052)


def test_containers():
    mapping = {"host_port": 31000, "container_port": 80}
    task = only_task(container={"docker": {"image": "nginx:1", "network": "BRIDGE", "port_mappings": [mapping]}})
    assert (task.image, task.bridged, task.port_mappings) == ("nginx:1", True, (records.PortMapping(31000, 80),))
    task = only_task(container={"mesos": {"image": {"docker": {"name": "redis"}}}, "network_infos": [{"name": "dcos"}]})
    assert (task.image, task.bridged) == ("redis", False)


@pytest.mark.parametrize(
    ("fields", "state"),
    [
        ({}, "active"),
        ({"active": False}, "disconnected"),
        ({"active": False, "deactivated": True}, "deactivated"),
        ({"active": False, "deactivated": True, "drain_info": {"state": "DRAINING"}}, "draining"),
        ({"active": False, "deactivated": True, "drain_info": {"state": "DRAINED"}}, "drained"),
    ],
)
def test_agent_states(fields, state):
    assert read_state(encoded(a_state(slaves=[an_agent(**fields)]))).agents["S1"].state == state


@pytest.mark.parametrize(
    ("fields", "field", "value"),
    [
        ({"name": "a\0b"}, "name", "ab"),
        ({"name": "a\ud800b"}, "name", "a\ufffdb"),
        ({"name": "x" * 9999}, "name", "x" * 255),
        ({"name": 7}, "name", "7"),
        ({"name": {"a": 1}}, "name", ""),
        ({"id": 7}, "task_id", "7"),
        ({"state": "TASK_DANCING"}, "state", "TASK_RUNNING"),
        ({"state": None, "statuses": 3}, "state", "TASK_UNKNOWN"),
        ({"resources": {"cpus": math.nan, "mem": 2}}, "resources", records.Resources(mem=2)),
        ({"resources": {"cpus": -math.inf, "mem": "2.5", "disk": -1}}, "resources", records.Resources(mem=2.5)),
        ({"resources": {"cpus": 10**400, "ports": 5}}, "resources", records.Resources()),
        ({"labels": [None, {"key": "a", "value": True}, {"value": "b"}]}, "labels", (("a", "true"),)),
        ({"statuses": [a_status(timestamp=1e300)]}, "statuses", (records.Status("TASK_RUNNING"),)),
        ({"discovery": {"ports": {"ports": [5, {"number": 80}]}}}, "ports", (records.Port(0), records.Port(80))),
    ],
)
def test_an_odd_value_is_cleaned_and_costs_only_itself(fields, field, value):
    before, odd, after = tasks_of(a_state([a_task("before"), a_task(**fields), a_task("after")]))
    assert (getattr(odd, field), odd.agent_id, odd.odd) == (value, "S1", True)
    assert [(task.task_id, task.odd) for task in (before, after)] == [("before", False), ("after", False)]


def test_a_raw_control_character_is_mended():
    body = encoded(a_state([a_task(name="a-NUL-b"), a_task("sound", name="NaN \\ud800")])).replace(b"-NUL-", b"\0")
    assert [(task.name, task.odd) for task in tasks_of(body)] == [("ab", True), ("NaN \\ud800", False)]


def test_ids_that_clean_to_the_same_text_stay_apart():
    ids = ["ab", "a\0b", "ab\0", "x" * 300 + "1", "x" * 300 + "2", "bad-1", "bad-2"]
    body = encoded(a_state(map(a_task, ids))).replace(b"bad-1", b"\xe9").replace(b"bad-2", b"\xe8")
    kept = {task.task_id for task in tasks_of(body)}
    assert len(kept) == len(ids)
    assert max(map(len, kept)) == 255


def test_records_without_an_id_are_skipped_but_their_tasks_are_not():
    nameless = {"tasks": [a_task(framework_id="F2"), a_task(None), 5]}
    state = read_state(encoded(a_state(slaves=[{}, None, an_agent()], frameworks=[nameless, "x"])))
    assert (list(state.agents), state.skipped) == (["S1"], 4)
    assert [task and task.framework_id for task in (entry.decode() for entry in state.tasks.values())] == [
        "F2",
        None,
        None,
    ]


def test_only_web_links_are_kept():
    frameworks = [{"id": url, "webui_url": url, "tasks": []} for url in ("javascript:alert(1)", "http://m:8080")]
    state = read_state(encoded(a_state(frameworks=frameworks)))
    assert [framework.webui_url for framework in state.frameworks.values()] == ["", "http://m:8080"]


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        (b"", "empty"),
        (b"<html>Sign in</html>", "not JSON"),
        (recorded("state.json")[:9000], "cut off"),
        (b'{"status": "ok"}', "not the state"),
        (b"[]", "not the state"),
        (encoded(a_state(slaves=7)), "not the state"),
        (b'{"slaves": [], "frameworks": [], "x": ' + b"[" * 10**6 + b"]" * 10**6 + b"}", "nested"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_reply_that_is_no_state_is_refused(body, complaint):
    with pytest.raises(ProviderError, match=complaint):
        read_state(body)


def assert_storable(state):
    decoded = [entry.decode() for entry in state.tasks.values()]
    text = msgspec.json.encode([state.master, state.agents, state.frameworks, decoded])  # refuses lone surrogates
    assert b"\\u0000" not in text.replace(b"\\\\", b"")


def places(value):
    for key in range(len(value)) if isinstance(value, list) else value:
        yield value, key
        if isinstance(value[key], list | dict):
            yield from places(value[key])


junk = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(st.characters(exclude_categories=())),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=4,
)


def check_junk_in_one_task(rng, values):
    state = json.loads(recorded("state.json"))
    before = tasks_of(state)
    victim = rng.choice([task for framework in state["frameworks"] for task in framework["tasks"]])
    for value in values:
        holder, key = rng.choice(list(places(victim)))
        holder[key] = value
    assert_storable(read_state(encoded(state)))
    after = tasks_of(state)
    assert sum(task not in after for task in before) <= 1


def check_damaged_bytes(seed):
    rng = random.Random(seed)
    body = bytearray(recorded("state-oddities.json"))
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(body))
        body[at : at + rng.choice((0, 1, 9))] = rng.choice(
            (rng.randbytes(1), b"\\u0000", b"\\udc00", b"NaN", b"9" * 30)
        )
    try:
        state = read_state(body)
    except ProviderError:
        return False
    assert_storable(state)
    return True


@given(st.randoms(use_true_random=True), st.lists(junk, min_size=1, max_size=3))
def test_junk_in_one_task_never_costs_another(rng, values):
    check_junk_in_one_task(rng, values)


def test_damaged_bytes_are_read_or_refused():
    assert set(map(check_damaged_bytes, range(150))) == {True, False}


@pytest.mark.long
@settings(max_examples=3000)
@given(st.randoms(use_true_random=True), st.lists(junk, min_size=1, max_size=6))
def test_fuzz_values(rng, values):
    check_junk_in_one_task(rng, values)
    state = json.loads(recorded("state.json"))
    for value in values:
        holder, key = rng.choice([place for part in ("slaves", "frameworks") for place in places(state[part])])
        holder[key] = copy.deepcopy(value)  # the same list may be drawn twice, and would then hold itself
    assert_storable(read_state(encoded(state)))


@pytest.mark.long
def test_fuzz_bytes():
    assert set(map(check_damaged_bytes, range(20_000))) == {True, False}
