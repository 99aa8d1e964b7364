"""Starts a lab, stops or restarts its parts, and empties it between tests."""

import base64
import http.client
import json
import socket
import ssl
import subprocess
import threading
import time
from pathlib import Path

from providers.simulator.kubernetes.admin import Admin
from providers.simulator.kubernetes.kinds import KINDS, SYSTEM_NAMESPACES, condition, name_of
from providers.simulator.kubernetes.reports import DRIVER
from tests.labs.kubernetes import layout
from tests.labs.mesos.layout import reserve_ports
from tests.labs.process_folder import ProcessFolder


class KubernetesLab(Admin):
    """Its nodes are node-1, node-2 and so on. `cloud` is the path of the OpenStack lab's clouds.yaml.

    Use it in a `with`, or call `up` and `down`. One made for the folder of a running lab is a handle on that lab.
    """

    def __init__(self, folder, *, nodes=3, cloud=None, port=None):
        self.run = ProcessFolder(Path(folder).resolve())
        self.admin_kubeconfig = self.run.path / "admin.conf"
        self._wanted = {"nodes": nodes, "cloud": cloud and str(Path(cloud).resolve()), "port": port}
        self._connections, self._processes, self._reservation = threading.local(), [], None

    @property
    def settings(self):
        return self.run.load("settings")

    @property
    def url(self):
        return f"https://127.0.0.1:{self.settings['port']}"

    @property
    def ca_pem(self):
        return (self.run.path / "ca.crt").read_text()

    @property
    def node_names(self):
        return [f"node-{number + 1}" for number in range(self.settings["nodes"])]

    def __enter__(self):
        guard = layout.child(self.run.path, "guard")
        self._guard = subprocess.Popen(guard, stdin=subprocess.PIPE, start_new_session=True)
        try:
            self.up()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._guard.communicate(timeout=300)
        self.down()

    def up(self):
        layout.install()
        if not (port := self._wanted["port"]):
            port, self._reservation = reserve_ports()
        self.run.path.mkdir(parents=True, exist_ok=True)
        self.run.save("settings", self._wanted | {"port": port})
        layout.certify(self.run.path)
        files = {"client-certificate-data": "admin.crt", "client-key-data": "admin.key"}
        user = {key: base64.b64encode((self.run.path / name).read_bytes()).decode() for key, name in files.items()}
        self.admin_kubeconfig.write_text(self.kubeconfig_of(user))
        for part in layout.PARTS:
            self.start(part)
        driver = {"metadata": {"name": DRIVER}, "spec": {"attachRequired": True}}
        self.call("POST", "/apis/storage.k8s.io/v1/csidrivers", driver)
        self._wait_for_nodes()
        self.wait("the controllers", lambda: self.get("serviceaccounts", "default/default"))

    def down(self):
        self.run.stop_all()
        for process in self._processes:
            process.wait(60)
        if self._reservation:
            self._reservation.close()

    def start(self, part):
        """`part` is one of `layout.PARTS`, or kubelet-N."""
        if part.startswith("kubelet-"):
            (self.run.path / f"{part}.stopped").unlink(missing_ok=True)
        elif not self.run.alive(part):
            self._processes.append(self.run.start(part, layout.command(part, self.run.path, self.settings["port"])))
            if part == "apiserver":
                self.wait("the API server", lambda: self.call("GET", "/readyz"))

    def stop(self, part):
        if part.startswith("kubelet-"):
            (self.run.path / f"{part}.stopped").touch()
            return
        self.run.stop(part)
        if part in ("apiserver", "etcd"):
            self.wait(f"{part} to end", lambda: not _listens(self.settings["port"] + (part == "etcd")))

    def stop_kubelet(self, node):
        self.stop(node.replace("node", "kubelet"))
        self.wait(f"{node} to be missed", lambda: self.node_readiness(node) == "Unknown")

    def start_kubelet(self, node):
        self.start(node.replace("node", "kubelet"))
        self.wait(f"{node} to return", lambda: self.node_readiness(node) == "True")

    def wait(self, what, check, seconds=120):
        return self.run.wait(what, lambda: check() or time.sleep(0.15), seconds)

    def send(self, method, path, body=None, token=None):
        kept = vars(self._connections)
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Content-Type": kind} | ({"Authorization": f"Bearer {token}"} if token else {})
        connection, used = kept.pop(token is None, (None, 0))
        if time.monotonic() - used > 1:  # the server may have been restarted since
            connection = self._connect(as_admin=token is None)
        try:
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            reply = connection.getresponse()
            text = reply.read().decode()
        except http.client.HTTPException as error:
            raise OSError(error) from error
        kept[token is None] = connection, time.monotonic()
        whole = reply.headers.get("Content-Type") == "application/json" and "watch=" not in path and text
        return reply.status, json.loads(text) if whole else text

    def kubectl_command(self, *arguments):
        options = [f"--kubeconfig={self.admin_kubeconfig}", f"--cache-dir={self.run.path}/cache"]
        return [str(layout.HOME / "bin/kubectl"), *options, *arguments]

    def kubectl(self, *arguments):
        return subprocess.check_output(self.kubectl_command(*arguments), text=True, timeout=300)

    def reset(self):
        """Start what was stopped, delete what tests made, and leave every node ready, uncordoned and untainted."""
        for part in (*layout.PARTS, *(name.replace("node", "kubelet") for name in self.node_names)):
            self.start(part)
        self.wait("the lab to empty", lambda: not self._delete_leftovers())
        for node in self.items("nodes"):
            if name_of(node) not in self.node_names:
                self.delete("nodes", name_of(node))
                continue
            added = [key for key in node["metadata"]["labels"] if "kubernetes.io/" not in key]
            spec = {"unschedulable": None, "taints": None}
            self.patch("nodes", name_of(node), {"metadata": {"labels": dict.fromkeys(added)}, "spec": spec})
        self._wait_for_nodes()

    def _delete_leftovers(self):
        """Whether there were any. Kubernetes's own deleting of a namespace takes ten seconds."""
        namespaces = {name_of(each) for each in self.items("namespaces")} - set(SYSTEM_NAMESPACES)
        found = False
        for plural, kind in KINDS.items():  # owners come before what they would make again
            if plural in ("namespaces", "nodes", "serviceaccounts") or plural.startswith("clusterrole"):
                continue
            for each in self.items(plural):
                if name_of(each) == "default/kubernetes" or (plural == "events" and found):
                    continue
                found |= plural != "events"
                self.delete(plural, name_of(each), force=True)
                if each["metadata"].get("finalizers") and plural in ("pods", "persistentvolumeclaims"):
                    self.call("PATCH", kind.path(name_of(each)), {"metadata": {"finalizers": None}}, allow=[404])
        for name in () if found else namespaces:
            self.delete("namespaces", name)
            finished = {"metadata": {"name": name}, "spec": {"finalizers": []}}
            self.call("PUT", KINDS["namespaces"].path(f"{name}/finalize"), finished, allow=[404, 409])
        return found or namespaces

    def _wait_for_nodes(self):
        def whole():
            ready = [node for node in self.items("nodes") if condition(node, "Ready") == "True"]
            return sum(not node["spec"].get("taints") for node in ready) == self.settings["nodes"]

        self.wait("the nodes", whole)

    def _connect(self, as_admin):
        tls = ssl.create_default_context(cadata=self.ca_pem)
        if as_admin:
            tls.load_cert_chain(self.run.path / "admin.crt", self.run.path / "admin.key")
        return http.client.HTTPSConnection("127.0.0.1", self.settings["port"], context=tls, timeout=60)


def _listens(port):
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex(("127.0.0.1", port)) == 0
