"""A stand-in scheduler, which launches the tasks that are queued in the lab's folder, and replaces those that ask."""

import http.client
import time
import uuid

from tests.labs.mesos.run_folder import records

SCHEDULER_API = "/master/api/v1/scheduler"
LIVE = ("TASK_STAGING", "TASK_STARTING", "TASK_RUNNING", "TASK_KILLING")


def tell(run, name, kind, **body):
    link = run.load(f"framework-{name}")
    run.request(
        link["master"],
        SCHEDULER_API,
        {"framework_id": link["id"], "type": kind, kind.lower(): body},
        {"Mesos-Stream-Id": link["stream"]},
    )


def agent_number(offer):
    return int(offer["url"]["address"]["ip"].rpartition(".")[2])


def task_info(spec, offer):
    """The TaskInfo for a queued launch, or None when this offer does not fit."""
    # A reservation comes last, and so is what a task takes.
    reserved_last = sorted(offer["resources"], key=lambda resource: resource.get("role", "*") != "*")
    have = {resource["name"]: resource for resource in reserved_last}
    free = [
        port
        for span in have.get("ports", {}).get("ranges", {}).get("range", [])
        for port in range(span["begin"], span["end"] + 1)
    ][: spec["ports"]]
    want = {"cpus": spec["cpus"], "mem": spec["mem"]}
    if (
        (spec["agent"] and agent_number(offer) != spec["agent"])
        or len(free) < spec["ports"]
        or any(have.get(k, {}).get("scalar", {}).get("value", 0) < v for k, v in want.items())
    ):
        return None
    resources = [{**have[k], "scalar": {"value": v}} for k, v in want.items()]
    if free:
        resources.append(
            {"name": "ports", "type": "RANGES", "ranges": {"range": [{"begin": p, "end": p} for p in free]}}
        )
    env = {**spec["env"], "LAB_TASK": spec["key"], **{f"PORT{i}": str(port) for i, port in enumerate(free)}}
    command = {"value": spec["cmd"], "environment": {"variables": [{"name": k, "value": v} for k, v in env.items()]}}
    task = {
        "name": spec["name"],
        "task_id": {"value": spec["id"]},
        "agent_id": offer["agent_id"],
        "resources": resources,
        "discovery": {
            "visibility": "FRAMEWORK",
            "name": spec["name"],
            "ports": {
                "ports": [{"number": port, "name": f"port{i}", "protocol": "tcp"} for i, port in enumerate(free)]
            },
        },
    }
    if spec["labels"]:
        task["labels"] = {
            "labels": [{"key": k} if v is None else {"key": k, "value": v} for k, v in spec["labels"].items()]
        }
    if spec["health"]:
        task["health_check"] = {"type": "COMMAND", "command": {"value": spec["health"]}}
    how = {"command": command} | ({"container": spec["container"]} if spec["container"] else {})
    if spec["executor"]:
        return {**task, "executor": {"executor_id": {"value": spec["key"]}, "name": spec["executor"], **how}}
    return {**task, **how}


class Tasks:
    """What one framework has launched. Each update goes into the lab's journal."""

    def __init__(self, run, framework):
        self.run, self.framework = run, framework
        self.launched = {}  # by task id: its spec, with the agent that it went to
        self.kept = set()  # the ids of the live tasks that are to be replaced

    def launch_on(self, offer):
        """The operations that answer an offer: the first queued launch that fits, if any."""
        agent = agent_number(offer)
        here = {self.launched[task]["name"] for task in self.kept if self.launched[task]["agent"] == agent}
        for queued in sorted(self.run.path.glob("queued-*.json")):
            spec = self.run.load(queued.name)
            crowded = not spec["agent"] and spec["name"] in here
            if spec["framework"] == self.framework and not crowded and (task := task_info(spec, offer)):
                queued.rename(self.run.path / f"task-{spec['key']}")
                self.launched[spec["id"]] = {**spec, "agent": agent}
                if spec["relaunch"]:
                    self.kept.add(spec["id"])
                return [{"type": "LAUNCH", "launch": {"task_infos": [task]}}]
        return []

    def update(self, status):
        task_id, state = status["task_id"]["value"], status["state"]
        if spec := self.launched.get(task_id):
            self.run.note(task=task_id, name=spec["name"], agent=spec["agent"], state=state)
            if task_id in self.kept and state not in LIVE:
                self.kept.remove(task_id)
                key = uuid.uuid4().hex[:8]
                self.run.save(f"queued-{key}.json", {**spec, "key": key, "id": f"{spec['name']}.{key}", "agent": 0})
            elif spec["relaunch"] and task_id not in self.kept and state == "TASK_RUNNING":  # back, but replaced
                tell(self.run, self.framework, "KILL", task_id=status["task_id"])
        if "uuid" in status:
            receipt = {key: status[key] for key in ("agent_id", "task_id", "uuid")}
            tell(self.run, self.framework, "ACKNOWLEDGE", **receipt)


def run_scheduler(run, name):
    """One framework: launch what is queued, acknowledge updates, follow the leader."""
    tasks = Tasks(run, name)
    info = {
        "name": name,
        "user": "lab",
        "hostname": "scheduler.mesos.test",
        **run.load(f"options-{name}"),
        "failover_timeout": 86400,
        "capabilities": [{"type": "PARTITION_AWARE"}],
    }
    while True:
        try:
            master = run.leader()
            known = {"framework_id": info["id"]} if "id" in info else {}
            stream = run.request(
                master, SCHEDULER_API, {"type": "SUBSCRIBE", "subscribe": {"framework_info": info}, **known}
            )
            for event in records(stream):
                if event["type"] == "ERROR":  # torn down by an operator
                    return
                if event["type"] == "SUBSCRIBED":
                    info["id"] = event["subscribed"]["framework_id"]
                    run.save(
                        f"framework-{name}",
                        {"master": master, "id": info["id"], "stream": stream.headers["Mesos-Stream-Id"]},
                    )
                if event["type"] == "UPDATE":
                    tasks.update(event["update"]["status"])
                for offer in event.get("offers", {}).get("offers", []):
                    tell(
                        run,
                        name,
                        "ACCEPT",
                        offer_ids=[offer["id"]],
                        operations=tasks.launch_on(offer),
                        filters={"refuse_seconds": 1},
                    )
        except (OSError, http.client.HTTPException) as error:
            print(error, flush=True)
        time.sleep(0.5)
