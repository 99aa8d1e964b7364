"""Eight nodes with two databases on Cinder volumes, an app with a budget, a DaemonSet, and plain apps."""

import math
import time
from collections import Counter, defaultdict

from providers.simulator.cloud import SimulatedCloud
from providers.simulator.kubernetes import SimulatedKubernetes, manifests
from providers.simulator.kubernetes.kinds import has_ended, is_available, name_of
from providers.simulator.kubernetes.matching import is_out_of_service
from tests.chaos.siege.cluster import DATABASES, PLAIN_APPS, ClusterSiege


class KubernetesSiege(ClusterSiege):
    def set_up(self, stack, seed):
        self.simulated = cloud = stack.enter_context(SimulatedCloud(seed=seed + 1))
        self.kube = kube = stack.enter_context(SimulatedKubernetes(8, cloud, seed=seed))
        kube.store.now = time.time
        self.volumes = {name: cloud.add_volume(name) for name in DATABASES}
        for name, volume in self.volumes.items():
            kube.apply(
                *manifests.cinder_claim(f"shop/{name}", volume.id), manifests.stateful_set(f"shop/{name}", claim=name)
            )
        kube.apply(
            manifests.deployment("shop/web", 4),
            manifests.budget("shop/web", minAvailable=3),
            manifests.daemon_set("shop/agent"),
            *(manifests.deployment(f"shop/{name}", 2, cpu="50m", memory="64Mi") for name in PLAIN_APPS),
        )
        token = kube.token()
        kube.automatic, cloud.step_seconds = False, math.inf
        self._writing, self._paused_until = {}, {}
        self.mirror(kubernetes_url=kube.url, kubernetes_token=token)
        self.stand_before(kube.http, cloud.http)

    def move(self):
        if self.raging and self.by_chance(0.03):
            part = self.random.choice(["controllers", "scheduler", "attacher"])
            self.note("parts paused", part)
            self.kube.stop(part)
            self._paused_until[part] = self.second + self.random.randint(2, 8)
        for part in [part for part, second in self._paused_until.items() if second <= self.second]:
            del self._paused_until[part]
            self.kube.start(part)
        for move in (self.simulated.step, self.kube.step, self.kube.step):
            move()
            self.look()

    def partition(self, host):
        self.kube.stop_kubelet(host)

    def mend(self, host):
        if not (server := self.servers[host]).task_state:
            if not server.is_running:
                server.boot()
            self.kube.start_kubelet(host)

    def facts(self):
        store, facts = self.kube.store, {}
        pods = [pod for pod in store.every("pods") if pod["spec"].get("nodeName") and not has_ended(pod)]
        tasks = Counter(pod["spec"]["nodeName"] for pod in pods if _app(pod) != "agent")
        for host, kubelet in self.kube.kubelets.items():
            node = store.find("nodes", host)
            facts["power", host] = kubelet.server.is_running
            facts["contact", host] = kubelet.server.is_running and not kubelet.stopped and kubelet.alive
            facts["open", host] = not node["spec"].get("unschedulable")
            facts["given up", host] = is_out_of_service(node)
            facts["tasks", host] = tasks[host]
        available = defaultdict(list)
        for pod in pods:
            if is_available(pod) and facts["contact", pod["spec"]["nodeName"]]:
                available[_app(pod)].append(name_of(pod))
        for app in (*store.every("deployments"), *store.every("statefulsets")):
            name = app["metadata"]["name"]
            facts["wanted", name], facts["available", name] = app["spec"]["replicas"], available[name]
            facts["restarts", name] = app["spec"]["template"]["metadata"].get("annotations")
        return facts | self._volume_facts(pods, facts)

    def _volume_facts(self, pods, facts):
        """A pod that has run writes on, whatever the API says, until its host loses power or its kubelet ends it."""
        listed = {pod["metadata"]["uid"]: pod for pod in pods if _app(pod) in DATABASES}
        for uid, pod in listed.items():
            if pod["status"]["phase"] == "Running" and facts["contact", host := pod["spec"]["nodeName"]]:
                self._writing[uid] = _app(pod), host, self.kube.kubelets[host].server.boots
        for uid, (_, host, boots) in list(self._writing.items()):
            was_cut = not facts["power", host] or self.kube.kubelets[host].server.boots != boots
            if was_cut or (uid not in listed and facts["contact", host]):
                del self._writing[uid]
        found = {}
        for name, volume in self.volumes.items():
            found["holders", name] = sorted(self.simulated.servers[each].name for each in volume.attachments)
            found["writers", name] = sorted({host for app, host, _ in self._writing.values() if app == name})
        return found


def _app(pod):
    return pod["metadata"]["labels"]["app"]
