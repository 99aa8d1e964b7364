"""Each node's kubelet, which runs only while its server does."""

from collections.abc import Mapping
from dataclasses import dataclass

from providers.simulator.cloud.records import SimulatedServer
from providers.simulator.cloud.world import World
from providers.simulator.kubernetes import reports, volumes
from providers.simulator.kubernetes.kinds import Object, condition, has_ended, is_leaving, merged, name_of
from providers.simulator.kubernetes.refusals import Refusal
from providers.simulator.kubernetes.store import Store
from providers.simulator.server import Reply


@dataclass
class Kubelet:
    name: str
    address: str
    server: SimulatedServer | None
    registers_with: Object
    """Merged into its node when it registers."""
    stopped: bool = False
    """Cut off, whatever its server does."""
    healthy: bool = True
    """Otherwise it reports Ready=False."""
    boot_rounds: int = 1
    """How many rounds it stays away after its server has booted."""
    alive: bool = False
    boot_id: str = ""
    boots: int = 0
    rounds_left: int = 0


class Kubelets:
    def __init__(self, store: Store, cloud: World | None) -> None:
        self.store, self.cloud = store, cloud
        self.by_name: dict[str, Kubelet] = {}
        self.logs: dict[str, str] = {}
        """What a container has written, by NAMESPACE/POD/CONTAINER or by the container's name alone."""

    def run(self) -> bool:
        """Whether one is still booting."""
        booting = False
        for kubelet in self.by_name.values():
            server = kubelet.server
            powered = not server or not self.cloud or (server.is_running and server.id in self.cloud.servers)
            if server and server.boots != kubelet.boots:
                kubelet.boots, kubelet.boot_id, kubelet.rounds_left = server.boots, "", kubelet.boot_rounds
            kubelet.alive = powered and not kubelet.stopped and not kubelet.rounds_left
            if powered and kubelet.rounds_left:
                kubelet.rounds_left, booting = kubelet.rounds_left - 1, True
            if kubelet.alive:
                self._tend_pods(kubelet, self._report_node(kubelet))
        return booting

    def log(self, pod: Object, query: Mapping[str, str]) -> Reply:
        name, spec = pod["metadata"]["name"], pod["spec"]
        names = [each["name"] for each in (*spec.get("initContainers", ()), *spec["containers"])]
        container = query.get("container") or (names[-1] if len(spec["containers"]) == 1 else "")
        if not container:
            raise Refusal(400, f"a container name must be specified for pod {name}, choose one of: [{' '.join(names)}]")
        if container not in names:
            raise Refusal(400, f"container {container} is not valid for pod {name}")
        if not (kubelet := self.by_name.get(spec.get("nodeName", ""))):
            return Reply(204)
        path = f"{name_of(pod)}/{container}"
        if not kubelet.alive:
            raise Refusal(500, f'Get "https://{kubelet.address}:10250/containerLogs/{path}": EOF')
        if why := reports.why_no_log(pod, container, query):
            raise Refusal(400, why)
        text = reports.log(path, query, self.logs.get(path, self.logs.get(container)))
        return Reply(200, text, {"Content-Type": "text/plain"})

    def _report_node(self, kubelet: Kubelet) -> Object:
        node = self.store.find("nodes", kubelet.name)
        if node and kubelet.boot_id and condition(node, "Ready") == str(kubelet.healthy):
            return node
        kubelet.boot_id = kubelet.boot_id or self.store.new_id()
        server_id, zone = (kubelet.server.id, kubelet.server.zone) if kubelet.server else (None, "nova")
        fresh = merged(
            reports.node(kubelet.name, kubelet.address, server_id, kubelet.boot_id, zone), kubelet.registers_with
        )
        if not kubelet.healthy:
            ill = {"status": "False", "reason": "KubeletNotReady", "message": "container runtime is down"}
            fresh["status"]["conditions"][-1] |= ill
        if node:
            return self.store.update("nodes", node, {"status": fresh["status"]})
        return self.store.create("nodes", fresh)

    def _tend_pods(self, kubelet: Kubelet, node: Object) -> None:
        attached, in_use = {each["name"] for each in node["status"].get("volumesAttached", ())}, set()
        for pod in self.store.every("pods"):
            if pod["spec"].get("nodeName") != kubelet.name:
                continue
            if is_leaving(pod) and reports.state_of(pod) != "lingering":
                self.store.remove("pods", pod, force=True)
            elif not has_ended(pod):
                wanted = {volumes.attached_name(each) for each in volumes.cinder_volumes(self.store, pod)}
                in_use |= wanted
                mounted = pod["status"]["phase"] == "Running" or wanted <= attached
                status = reports.pod_status(pod, kubelet.address, mounted)
                if kubelet.healthy and reports.gist(status) != reports.gist(pod["status"]):
                    self.store.update("pods", pod, {"status": status})
        self.store.update("nodes", node, {"status": {"volumesInUse": sorted(in_use) or None}})
