"""Starts a lab, launches tasks on it, and stops or restarts its parts."""

import json
import os
import shutil
import signal
import socket
import subprocess
import uuid

from tests.labs.mesos import layout
from tests.labs.mesos.install import install
from tests.labs.mesos.run_folder import RunFolder
from tests.labs.mesos.scheduler import tell

HOST_FOLDER = '"${PWD%/work/slaves/*}"'


class MesosLab:
    """Its parts are named "zk", "master-1", "agent-2" and so on. A lone master runs without ZooKeeper.

    A master pings every 3 s, and calls an agent unreachable after `missed_pings`.
    """

    def __init__(
        self,
        folder,
        *,
        masters=3,
        agents=3,
        login=None,
        zk_login="",
        hostname="agent-{n}.mesos.test",
        agent_flags=(),
        resources="cpus:4;mem:8192",
        missed_pings=3,
    ):
        install()
        self._run = run = RunFolder(folder)
        self._processes = []
        self.port, self._reservation = layout.reserve_ports()
        self.agent_count, self.login = agents, login
        self.masters = [f"127.0.0.{n + 1}:{self.port}" for n in range(masters)]
        zk_url = None
        self._commands = {}
        if masters > 1 or zk_login:
            zk_url = f"zk://{zk_login + '@' if zk_login else ''}127.0.0.1:{self.port + 2}/mesos"
            self._commands["zk"] = layout.zookeeper_command(run, self.port)
        self._commands |= layout.master_commands(run, self.port, masters, zk_url, login, missed_pings)
        self._commands |= layout.agent_commands(run, self.port, agents, zk_url or self.masters[0], hostname, resources)
        for n in range(1, agents + 1):
            self._commands[f"agent-{n}"] += agent_flags
        self.endpoint = zk_url or f"http://{self.masters[0]}"
        run.save("config", {"masters": self.masters, "login": login})

    def __enter__(self):
        self._guard = subprocess.Popen(self._run.child("guard"), stdin=subprocess.PIPE, start_new_session=True)
        try:
            for part in self._commands:
                self.start(part)
            self.wait_until_whole()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._guard.communicate()
        for process in self._processes:
            process.wait()
        self._reservation.close()

    def start(self, part, *, fresh=False):
        """With `fresh`, the host is as if reinstalled: an agent comes back under a new id."""
        if self._run.alive(part):
            return
        if fresh:
            shutil.rmtree(self._run.path / part, ignore_errors=True)
        self._processes.append(self._run.start(part, self._commands[part]))
        if part == "zk":
            self.wait("ZooKeeper", lambda: socket.create_connection(("127.0.0.1", self.port + 2), 1)).close()

    def stop(self, part):
        self._run.stop(part)

    def power_off(self, number):
        """End agent N and all that runs on its host, unannounced. `stop` ends the agent alone, and its tasks run on."""
        self.stop(f"agent-{number}")
        self._run.stop_within(self.host_folder(number))
        self._run.note(agent=number, state="POWERED_OFF")

    def power_on(self, number):
        """Start agent N as after a boot, which it tells from a restart by the boot id that it saved last time."""
        saved = self.host_folder(number) / "work/meta/boot_id"
        if saved.exists() and not self._run.alive(f"agent-{number}"):
            saved.write_text(str(uuid.uuid4()))
        self.start(f"agent-{number}")

    def host_folder(self, number):
        """Agent N's own folder. In a task's command or health check it is `HOST_FOLDER`."""
        return self._run.path / f"agent-{number}"

    def shut_down(self, agent):
        """Have an agent leave its cluster in good order."""
        os.kill(self._run.alive(agent), signal.SIGUSR1)

    def wait(self, what, check):
        """Wait for `check`, which may fail to connect meanwhile."""
        return self._run.wait(what, check)

    def wait_until_whole(self):
        """Wait for a recovered leader with every agent connected. A master that loses ZooKeeper exits: restart it."""

        def whole():
            for part in self._commands:
                if part.startswith("master"):
                    self.start(part)
            self.call("GET_HEALTH")
            connected = [agent for agent in self.state()["slaves"] if agent["active"] or agent["deactivated"]]
            return len(connected) == self.agent_count

        self.wait("a leader and every agent", whole)

    def leader(self):
        """The leader's address. Like `state` and `call`, raises OSError during an election."""
        return self._run.leader()

    def leading_part(self):
        return f"master-{self.masters.index(self.leader()) + 1}"

    def state(self):
        return json.load(self._run.request(self.leader(), "/master/state"))

    def call(self, kind, **arguments):
        """Make an operator call, such as call("DRAIN_AGENT", agent_id={"value": ...})."""
        body = {"type": kind, **({kind.lower(): arguments} if arguments else {})}
        return json.loads(self._run.request(self.leader(), "/master/api/v1", body).read() or "null")

    def agent(self, number):
        """Agent N as /state lists it, or None."""
        return next((agent for agent in self.state()["slaves"] if f"@127.0.1.{number}:" in agent["pid"]), None)

    def find_task(self, task_id, lists=("tasks", "unreachable_tasks", "completed_tasks")):
        tasks = (task for framework in self.state()["frameworks"] for key in lists for task in framework[key])
        return next((task for task in tasks if task["id"] == task_id), None)

    def start_framework(self, name, *, role="*", checkpoint=True):
        if not self._run.alive(scheduler := f"scheduler-{name}"):
            self._run.save(f"options-{name}", {"checkpoint": checkpoint} | ({} if role == "*" else {"role": role}))
            self._processes.append(self._run.start(scheduler, self._run.child("scheduler", name)))

    def launch(
        self,
        name,
        agent=0,
        *,
        task_id="",
        framework="lab",
        cmd="sleep 86400",
        cpus=0.1,
        mem=32,
        ports=1,
        labels=None,
        health="",
        container_ip="",
        executor="",
        container=None,
        env=None,
        relaunch=False,
    ):
        """Run a shell command, which finds its ports in $PORT0 and onwards. Returns its task id once it has started.

        With `relaunch`, it is replaced whenever it ends or is unreachable, on an agent with no other of its name.
        """
        key = uuid.uuid4().hex[:8]
        task_id = task_id or f"{name}.{key}"
        spec = {
            "key": key,
            "id": task_id,
            "name": name,
            "framework": framework,
            "agent": agent,
            "cmd": cmd,
            "cpus": cpus,
            "mem": mem,
            "ports": ports,
            "labels": labels,
            "health": health,
            "container_ip": container_ip,
            "executor": executor,
            "container": container,
            "env": env or {},
            "relaunch": relaunch,
        }
        self.start_framework(framework)
        self._run.save(f"queued-{key}.json", spec)
        try:
            self.wait("an offer that fits", (self._run.path / f"task-{key}").exists)
        finally:
            (self._run.path / f"queued-{key}.json").unlink(missing_ok=True)

        def settled(status):
            awaits_health = health and status["state"] == "TASK_RUNNING" and "healthy" not in status
            return status["state"] != "TASK_STARTING" and not awaits_health

        self.wait(task_id, lambda: any(map(settled, (self.find_task(task_id) or {}).get("statuses", []))))
        return task_id

    def kill_task(self, task_id):
        owner = self.find_task(task_id, ["tasks"])["framework_id"]
        (name,) = (framework["name"] for framework in self.state()["frameworks"] if framework["id"] == owner)
        tell(self._run, name, "KILL", task_id={"value": task_id})
        self.wait(f"{task_id} to end", lambda: not self.find_task(task_id, ["tasks"]))

    def running_over_time(self, name):
        """The agents, by number, that ran an instance of this name, after each change. By the lab's own journal."""
        running, ended, history = {}, set(), [[]]
        for entry in self._run.journal():
            if entry["state"] == "POWERED_OFF":  # The master goes on calling its tasks running for a while.
                ended |= {task for task, agent in running.items() if agent == entry["agent"]}
            elif entry["name"] == name and entry["state"] == "TASK_RUNNING":
                running[entry["task"]] = entry["agent"]
            else:
                running.pop(entry["task"], None)
            if (agents := sorted(running[task] for task in running.keys() - ended)) != history[-1]:
                history.append(agents)
        return history[1:]
