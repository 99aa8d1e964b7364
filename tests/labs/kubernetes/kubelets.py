"""Stands in for every node's kubelet: it keeps the node's lease, reports on its pods, and serves their logs."""

import ssl
import time
import uuid
from datetime import UTC, datetime
from functools import partial

from providers.simulator.kubernetes import reports
from providers.simulator.kubernetes.kinds import KINDS, condition, has_ended, is_leaving, name_of
from providers.simulator.server import Reply, Server

LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"


class Kubelets:
    def __init__(self, lab, cloud):
        self.lab, self.cloud, self.port = lab, cloud, lab.settings["port"] + 3
        self.numbers = range(1, lab.settings["nodes"] + 1)
        self.servers, self.boot_ids, self.renewed, self.alive = {}, {}, {}, set()
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(lab.run.path / "server.crt", lab.run.path / "server.key")
        for number in self.numbers:
            Server(partial(self._log, number), f"127.0.1.{number}", self.port, tls)

    def look_at_servers(self):
        gone = {address: server | {"status": "DELETED"} for address, server in self.servers.items()}
        self.servers = gone | self.cloud.servers()
        return True

    def step(self):
        pods = self.lab.items("pods")
        volumes = {
            name_of({"metadata": spec["claimRef"]}): reports.volume_name(spec["csi"]["volumeHandle"])
            for spec in (each["spec"] for each in self.lab.items("persistentvolumes"))
            if "claimRef" in spec and "csi" in spec
        }
        for number in self.numbers:
            server = self.servers.get(f"127.0.1.{number}", {"id": None, "status": "ACTIVE"})
            if server["status"] != "ACTIVE":
                self.boot_ids.pop(number, None)
            if (self.lab.run.path / f"kubelet-{number}.stopped").exists() or server["status"] != "ACTIVE":
                self.alive.discard(number)
                continue
            node = self._report_node(number, server["id"])
            self.alive.add(number)
            its_pods = [pod for pod in pods if pod["spec"].get("nodeName") == name_of(node)]
            self._tend_pods(node, f"127.0.1.{number}", its_pods, volumes)

    def _report_node(self, number, server_id):
        lab, name, boot_id = self.lab, f"node-{number}", self.boot_ids.setdefault(number, str(uuid.uuid4()))
        fresh = reports.node(name, f"127.0.1.{number}", server_id, boot_id, port=self.port)
        if not (node := lab.get("nodes", name)):
            node = lab.call("POST", KINDS["nodes"].path(), fresh)
            drivers = [{"name": reports.DRIVER, "nodeID": server_id or name}]
            record = {"metadata": {"name": name}, "spec": {"drivers": drivers}}
            lab.call("POST", "/apis/storage.k8s.io/v1/csinodes", record, allow=[409])
        elif number not in self.alive or condition(node, "Ready") != "True":
            lab.patch("nodes", f"{name}/status", {"status": fresh["status"]})
        if time.monotonic() - self.renewed.get(number, 0) > 1:
            now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
            spec = {"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": now}
            if not lab.call("PATCH", f"{LEASES}/{name}", {"spec": spec}, allow=[404]):
                lab.call("POST", LEASES, {"metadata": {"name": name}, "spec": spec})
            self.renewed[number] = time.monotonic()
        return node

    def _tend_pods(self, node, host, pods, volumes):
        attached, in_use = {each["name"] for each in node["status"].get("volumesAttached", [])}, set()
        for pod in pods:
            path, same = KINDS["pods"].path(name_of(pod)), {"uid": pod["metadata"]["uid"]}
            if is_leaving(pod) and reports.state_of(pod) != "lingering":
                self.lab.call("DELETE", path, {"gracePeriodSeconds": 0, "preconditions": same}, allow=[404, 409])
            elif not has_ended(pod):
                wanted = {volumes[claim] for claim in reports.claims_of(pod) if claim in volumes}
                in_use |= wanted
                status = reports.pod_status(pod, host, pod["status"]["phase"] == "Running" or wanted <= attached)
                if reports.gist(status) != reports.gist(pod["status"]):
                    self.lab.call("PATCH", f"{path}/status", {"metadata": same, "status": status}, [404, 409, 422])
        if in_use != set(node["status"].get("volumesInUse", [])):
            self.lab.patch("nodes", f"{name_of(node)}/status", {"status": {"volumesInUse": sorted(in_use)}})

    def _log(self, number, request):
        if number not in self.alive:
            return None
        if not request.path.startswith("/containerLogs/"):
            return Reply(404)
        path = request.path.removeprefix("/containerLogs/")
        pod, _, container = path.rpartition("/")
        if why := reports.why_no_log(self.lab.get("pods", pod), container, request.query):
            return Reply(400, why.encode())
        return Reply(200, reports.log(path, request.query), {"Content-Type": "text/plain"})
