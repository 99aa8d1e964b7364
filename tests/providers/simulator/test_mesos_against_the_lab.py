"""Where the simulator differs from real Mesos, it is wrong."""

import pytest
import requests

pytestmark = pytest.mark.real

LABELS = {"traefik.enable": "true", "no-value": None}
CALLS = [
    ("REACTIVATE_AGENT", 1),
    ("DEACTIVATE_AGENT", 1),
    ("DEACTIVATE_AGENT", 1),
    ("REACTIVATE_AGENT", 1),
    ("DRAIN_AGENT", 1),
    ("DRAIN_AGENT", 1),
    ("REACTIVATE_AGENT", 1),
    ("DEACTIVATE_AGENT", 2),
    ("REACTIVATE_AGENT", 2),
    ("DRAIN_AGENT", 2),
    ("MARK_AGENT_GONE", 2),
    ("MARK_AGENT_GONE", 2),
    ("REACTIVATE_AGENT", 2),
    ("DEACTIVATE_AGENT", 2),
    ("DRAIN_AGENT", 2),
    *((kind, 0) for kind in ("DEACTIVATE_AGENT", "REACTIVATE_AGENT", "DRAIN_AGENT", "MARK_AGENT_GONE")),
]


def shape(value, path=""):
    """Every path in a JSON value, with the type found there."""
    if isinstance(value, dict):
        return {found for key, inner in value.items() for found in shape(inner, f"{path}.{key}")}
    if isinstance(value, list):
        return {found for inner in value for found in shape(inner, f"{path}[]")}
    return {(path, type(value).__name__)}


def read_state(url):
    return requests.get(f"{url}/master/state", timeout=30).json()


def post(url, body):
    return requests.post(f"{url}/api/v1", json=body, timeout=30)


def outline(url):
    state = read_state(url)
    lists = ("tasks", "unreachable_tasks", "completed_tasks")
    return (
        sorted((a["hostname"], a["active"], a["deactivated"], a.get("drain_info")) for a in state["slaves"]),
        sorted((t["id"], key, t["state"]) for f in state["frameworks"] for key in lists for t in f[key]),
        [state[f"{kind}_slaves"] for kind in ("activated", "deactivated", "unreachable")],
    )


def test_the_simulator_answers_as_a_real_master_does(start_mesos_lab, mesos):
    lab = start_mesos_lab(masters=1, agents=2)
    for number in (1, 2):
        agent = mesos.add_agent(attributes={"rack": "r1", "level": float(number)})
        options = {"task_id": f"web.{number}", "labels": LABELS, "executor": "Kubelet-Executor" * (number - 1)}
        mesos.launch("web", agent, healthy=True, **options)
        lab.launch("web", number, health="true", **options)
    assert shape(read_state(mesos.url)) - shape(read_state(lab.endpoint)) == set()
    simulated, real = (post(url, {"type": "GET_STATE"}).json() for url in (mesos.url, lab.endpoint))
    assert shape(simulated) - shape(real) == set()

    agent_ids = {
        mesos.url: ["no-such-agent", *(agent.id for agent in mesos.agents)],
        lab.endpoint: ["no-such-agent", lab.agent(1)["id"], lab.agent(2)["id"]],
    }
    lab.stop("agent-2")
    mesos.make_unreachable(mesos.agents[1])
    for kind, number in CALLS:
        lab.wait(f"both to agree before {kind} {number}", lambda: outline(mesos.url) == outline(lab.endpoint))
        simulated, real = (
            post(url, {"type": kind, kind.lower(): {"agent_id": {"value": ids[number]}}})
            for url, ids in agent_ids.items()
        )
        assert (kind, number, simulated.status_code, simulated.text) == (kind, number, real.status_code, real.text)


def listed_agents(url):
    agents = post(url, {"type": "GET_AGENTS"}).json()["get_agents"].get("agents", [])
    return {agent["agent_info"]["hostname"]: agent for agent in agents}


@pytest.mark.parametrize(("loss", "missed_pings"), [("disconnect", 100), ("make_unreachable", 2)])
def test_drained_agents_come_back_from_a_reboot_as_real_ones_do(start_mesos_lab, mesos, loss, missed_pings):
    """They are back before the master gives them up, or after. The second is reactivated while it is away."""
    lab = start_mesos_lab(masters=1, agents=2, missed_pings=missed_pings)
    agents = {number: mesos.add_agent() for number in (1, 2)}
    first = {url: listed_agents(url) for url in (mesos.url, lab.endpoint)}

    def call(kind, number):
        ids = {url: listed[agents[number].hostname]["agent_info"]["id"] for url, listed in first.items()}
        simulated, real = (post(url, {"type": kind, kind.lower(): {"agent_id": ids[url]}}) for url in ids)
        assert (simulated.status_code, simulated.text) == (real.status_code, real.text)

    def view(url):
        return {
            name: (
                [agent.get(key) for key in ("active", "deactivated", "drain_info")],
                [key in agent for key in ("reregistered_time", "estimated_drain_start_time")],
                agent["agent_info"]["id"] == first[url][name]["agent_info"]["id"],
                agent["registered_time"] == first[url][name]["registered_time"],
            )
            for name, agent in listed_agents(url).items()
        }

    def agree(when):
        lab.wait(f"both to agree {when}", lambda: view(mesos.url) == view(lab.endpoint))

    for number in agents:
        call("DRAIN_AGENT", number)
    agree("once drained")
    for number, agent in agents.items():
        lab.power_off(number)
        getattr(mesos, loss)(agent)
    agree("once off")
    call("REACTIVATE_AGENT", 2)
    agree("once reactivated")
    for number, agent in agents.items():
        lab.power_on(number)
        mesos.reconnect(agent)
    agree("once back")
