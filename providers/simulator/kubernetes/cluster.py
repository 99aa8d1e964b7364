"""Puts the API server on a port, and runs the controllers, the scheduler, the kubelets and the attacher in rounds."""

import contextlib
import json
import ssl
from collections.abc import Callable, Iterator
from email.message import Message
from typing import Any, Self, TypeVar
from urllib.parse import parse_qsl

from providers.simulator.cloud.records import SimulatedServer
from providers.simulator.cloud.world import World
from providers.simulator.kubernetes import budgets, deployments, jobs, nodes, scheduler, services, volumes, workloads
from providers.simulator.kubernetes.access import ADMIN
from providers.simulator.kubernetes.admin import Admin
from providers.simulator.kubernetes.api import Api
from providers.simulator.kubernetes.kinds import SYSTEM_NAMESPACES, Object
from providers.simulator.kubernetes.kubelets import Kubelet, Kubelets
from providers.simulator.kubernetes.store import Store
from providers.simulator.server import Reply, Request, Server

T = TypeVar("T")
PARTS = ("apiserver", "controllers", "scheduler", "kubelets", "attacher")
_MOST_ROUNDS = 2000
_CONTROLLERS = {
    "horizontalpodautoscalers": deployments.run_autoscaler,
    "replicasets": workloads.run_replica_set,
    "deployments": deployments.run_deployment,
    "statefulsets": workloads.run_stateful_set,
    "daemonsets": workloads.run_daemon_set,
    "jobs": jobs.run_job,
    "cronjobs": jobs.run_cron_job,
    "services": services.run_service,
}


class SimulatedKubernetes(Admin):
    """A running cluster. `http` takes injected faults and remembers requests; `store.history` says what was done.

    Whatever follows from a change has happened by the next request, unless `automatic` is off: then the cluster moves
    only on `step`, `settle` and `wait`. Kubernetes's own timers run in real time, which `pass_time` skips.
    """

    def __init__(
        self,
        nodes: int = 3,
        cloud: World | None = None,
        *,
        seed: int = 0,
        port: int = 0,
        tls: ssl.SSLContext | None = None,
        ca_pem: str = "",
    ) -> None:
        self.cloud, self.ca_pem, self.automatic = cloud, ca_pem, True
        self.store = Store(seed)
        self.lock = self.store.lock
        self._kubelets = Kubelets(self.store, cloud)
        self._api = Api(self.store, self._kubelets, self._advance)
        self.kubelets, self.logs = self._kubelets.by_name, self._kubelets.logs
        self.access, self.reading = self._api.access, self._api.reading
        self._stopped: set[str] = set()
        self._settled: object = None
        self._tls = tls
        for name in SYSTEM_NAMESPACES:
            self.store.create("namespaces", {"metadata": {"name": name}})
        for number in range(1, nodes + 1):
            self.add_node(f"node-{number}", f"127.0.1.{number}")
        self.http = Server(self._answer, port=port, tls=tls)
        self.url = self.http.url

    def close(self) -> None:
        self.stop("apiserver")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def add_node(self, name: str, address: str, **registers_with: Any) -> Kubelet:
        """With a cloud, it is on the server that has this address, which is added if there is none."""
        with self._changing():
            server = self._server_at(name, address)
            self.kubelets[name] = Kubelet(name, address, server, registers_with, boots=server.boots if server else 0)
            return self.kubelets[name]

    def stop(self, part: str) -> None:
        """`part` is one of `PARTS`. The API server's open watches are cut off."""
        if part not in PARTS:
            raise ValueError(f"no such part: {part}")
        if part == "apiserver" and part not in self._stopped:
            self.http.close()
            self.reading.end_watches(abruptly=True)
        self._stopped.add(part)

    def start(self, part: str) -> None:
        """The API server returns on its old port, and has forgotten the history that watches resume from."""
        if part == "apiserver" and part in self._stopped:
            self.reading.forget_history()
            self.http = Server(self._answer, port=self.http.port, tls=self._tls)
        with self._changing():
            self._stopped.discard(part)

    def stop_kubelet(self, node: str) -> None:
        with self._changing():
            self.kubelets[node].stopped = True

    def start_kubelet(self, node: str) -> None:
        with self._changing():
            self.kubelets[node].stopped = False

    def run_cron_job(self, name: str) -> Object:
        """Start a run now, and return its job."""
        with self._changing():
            return jobs.start_run(self.store, self.get("cronjobs", name))

    def pass_time(self, seconds: float) -> None:
        """Bring timers on, such as the 300 s after which a dead node's pods are deleted. Timestamps stay true."""
        with self._changing():
            self._advance()
            self.store.skipped_seconds += seconds

    def step(self) -> bool:
        """Give every part one turn, which moves each change on by a stage. False if nothing moved."""
        store = self.store
        with self.lock, self.cloud.lock if self.cloud else contextlib.nullcontext():
            before = store.version
            if "controllers" not in self._stopped:
                budgets.see_evictions(store)
            booting = "kubelets" not in self._stopped and self._kubelets.run()
            if "attacher" not in self._stopped:
                volumes.attach(store, self.cloud)
            if "scheduler" not in self._stopped:
                scheduler.schedule(store)
            if "controllers" not in self._stopped:
                self._control()
            store.end_round()
            return booting or store.version != before

    def settle(self) -> None:
        """Finish every change that can finish."""
        with self.lock:
            if all(self.step() for _ in range(_MOST_ROUNDS)):
                raise RuntimeError(f"the cluster never settles; its last change was {self.store.history[-1]}")
            self._settled = self._circumstances()

    def wait(self, what: str, check: Callable[[], T]) -> T:
        while not (result := check()):
            if not self.step():
                raise TimeoutError(f"nothing more happens, and we still wait for {what}")
        return result

    def send(self, method: str, path: str, body: object = None, token: str | None = None) -> tuple[int, Any]:
        """It goes past `http`, so it meets no fault, is not remembered, and works while the API server is stopped."""
        path, _, query = path.partition("?")
        headers = Message()
        headers["Content-Type"] = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers["Authorization"] = f"Bearer {token}" if token else ""
        request = Request(method, path, dict(parse_qsl(query)), headers, json.dumps(body).encode())
        reply = self._answer(request, ADMIN if token is None else None)
        if not isinstance(reply.body, bytes):
            return reply.status, b"".join(reply.body).decode()
        is_json = reply.headers.get("Content-Type") == "application/json"
        return reply.status, json.loads(reply.body) if is_json else reply.body.decode()

    def apply(self, *objects: Object) -> None:
        with self._changing():
            automatic, self.automatic = self.automatic, False  # settling once is much quicker
            try:
                super().apply(*objects)
            finally:
                self.automatic = automatic

    def _answer(self, request: Request, user: str | None = None) -> Reply:
        with self.lock:
            self._advance()
            reply = self._api.answer(request, user)
            self._advance()
            return reply

    def _control(self) -> None:
        nodes.monitor(self.store, self.kubelets)
        nodes.tend_pods(self.store)
        nodes.collect_garbage(self.store)
        volumes.bind(self.store)
        volumes.plan_attachments(self.store)
        for plural, control in _CONTROLLERS.items():
            for each in self.store.every(plural):
                control(self.store, each)
        budgets.count(self.store)

    def _advance(self) -> None:
        if self.automatic and self._circumstances() != self._settled:
            self.settle()

    def _circumstances(self) -> object:
        """While these stay the same, a settled cluster has nothing to do."""
        outside: list[object] = [(each.stopped, each.healthy) for each in self.kubelets.values()]
        if cloud := self.cloud:
            with cloud.lock:
                cloud.advance()
                outside += [(each.status, each.task_state, each.boots, each.locked) for each in cloud.servers.values()]
                outside += [(each.status, *each.attachments) for each in cloud.volumes.values()]
        return self.store.version, int(self.store.now()), outside

    @contextlib.contextmanager
    def _changing(self) -> Iterator[None]:
        with self.lock:
            yield
            self._settled = None
            self._advance()

    def _server_at(self, name: str, address: str) -> SimulatedServer | None:
        if not self.cloud:
            return None
        there = (each for each in self.cloud.servers.values() if any(address in on for on in each.addresses.values()))
        return next(there, None) or self.cloud.add_server(name, address)
