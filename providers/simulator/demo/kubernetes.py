"""The shop's newer cluster: its loyalty scheme, on Kubernetes, in the same cloud."""

from datetime import UTC, datetime, timedelta

from providers.simulator.cloud.world import World
from providers.simulator.demo import DOMAIN, KUBERNETES_TOKEN
from providers.simulator.demo.hosts import ZONES
from providers.simulator.kubernetes import SimulatedKubernetes, manifests

NODES = {"kube-01": ZONES[0], "kube-02": ZONES[0], "kube-03": ZONES[1], "kube-04": ZONES[1]}
DOOMED_NODE = "kube-01"
LAST_WORDS = "[3456107.204118] INFO: task kubelet:1184 blocked for more than 120 seconds.\n"
SECONDS_TO_BOOT = 4
SECONDS_BETWEEN_JOBS = 300
LOGS = {
    "points-api": "".join(f"GET /points/{4000 + 37 * number} 200 {3 + number % 9} ms\n" for number in range(60)),
    "points-db": "LOG:  checkpoint complete\nLOG:  database system is ready to accept connections\n",
    "points-expiry": "expired the points of 212 accounts\n",
    "coupon-mailer": "starting coupon-mailer 1.4\nloading 1,840,112 recipients into memory\n",
    "tier-badges": "listening on :8080\n",
    "node-exporter": 'level=info msg="Listening on" address=[::]:8080\n',
}


class DemoKubernetes:
    """Fills a simulator that has no nodes yet, and moves it on by one round each second."""

    def __init__(self, kube: SimulatedKubernetes, cloud: World, node_dies_after: int) -> None:
        self.kube, self.node_dies_after, self.second = kube, node_dies_after, 0
        created = datetime.now(UTC) - timedelta(days=40)
        for number, (name, zone) in enumerate(NODES.items(), 1):
            server = cloud.add_server(name, f"127.150.0.{number}", zone=zone, created=created)
            server.console = server.boot_messages
            size = {"capacity": {"cpu": "8", "memory": "32Gi"}, "allocatable": {"cpu": "7900m", "memory": "30Gi"}}
            kube.add_node(name, f"127.150.0.{number}", status=size).boot_rounds = SECONDS_TO_BOOT
        self.volume = cloud.add_volume(
            "points-db-data", 100, zone=NODES[DOOMED_NODE], volume_type="SSD", created=created
        )
        self._add_database(cloud)
        # Kubernetes knows nothing of this one: somebody attached it by hand.
        cloud.add_volume("points-exports", 50, kube.kubelets["kube-03"].server, zone=NODES["kube-03"], created=created)
        kube.apply(
            # Whoever deployed this forgot its Service.
            manifests.deployment("loyalty/tier-badges", 2),
            manifests.ingress("loyalty/tier-badges", f"badges.{DOMAIN}"),
            manifests.deployment("loyalty/points-api", 3, cpu="1", memory="4Gi"),
            manifests.budget("loyalty/points-api", minAvailable=2),
            manifests.service("loyalty/points-api"),
            manifests.ingress("loyalty/points-api", f"points.{DOMAIN}"),
            manifests.deployment("loyalty/coupon-mailer", state="crash", cpu="500m", memory="512Mi"),
            manifests.service("loyalty/coupon-mailer"),
            manifests.ingress("loyalty/coupon-mailer", f"coupons.{DOMAIN}"),
            manifests.cron_job("loyalty/points-expiry", "*/5 * * * *", state="done"),
            manifests.daemon_set("monitoring/node-exporter", cpu="100m", memory="128Mi"),
        )
        kube.run_cron_job("loyalty/points-expiry")
        kube.logs |= LOGS
        kube.access.tokens[KUBERNETES_TOKEN] = kube.access.tokens.pop(kube.token())
        kube.automatic = False

    def tick(self) -> None:
        """Let one second pass. The doomed node hangs while its server stays ACTIVE, until that is booted."""
        self.second += 1
        doomed = self.kube.kubelets[DOOMED_NODE]
        if doomed.server:
            doomed.stopped = 0 < self.node_dies_after <= self.second and not doomed.server.boots
            if self.second == self.node_dies_after and doomed.stopped:
                doomed.server.console += LAST_WORDS
        if self.second % SECONDS_BETWEEN_JOBS == 0:
            self.kube.run_cron_job("loyalty/points-expiry")
        self.kube.step()

    def _add_database(self, cloud: World) -> None:
        """It is the first pod, so it goes to the first node. Its volume can follow it only within that zone."""
        volume, claim = manifests.cinder_claim("loyalty/points-db-data", self.volume.id, "100Gi")
        in_zone = {"key": "topology.kubernetes.io/zone", "operator": "In", "values": [self.volume.zone]}
        volume["spec"]["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": [in_zone]}]}}
        database = manifests.stateful_set("loyalty/points-db", claim="points-db-data", cpu="2", memory="8Gi")
        self.kube.apply(volume, claim, database)
        cloud.settle()
