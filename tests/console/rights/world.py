"""A small console in which every action can succeed, and the names by which `actions.py` refers to its rows."""

from datetime import timedelta

import msgspec
from django.utils import timezone

from console.accounts import tokens
from console.accounts.grants import add_grant
from console.accounts.users import add_user, change_user
from console.balancers.setup import bind
from console.findings import silencing
from console.history import notes
from console.history.audit import SYSTEM
from console.maintenance import actions as maintenance
from console.maintenance import node_actions
from console.mirror import schedule
from console.models.apps import App
from console.models.clouds import Cloud, Server, Volume
from console.models.clusters import Cluster
from console.models.findings import Finding
from console.models.mesos import Task
from console.models.nodes import Node
from console.models.operations import Operation, Step
from console.models.silences import Silence
from console.models.snapshots import Snapshot
from console.nodes.registration import register
from console.notifications.channels import add_channel
from console.operations import engine
from console.records.objects import add_resource
from console.records.types import add_type
from console.recovery import actions as recovery
from console.refresh.runner import sync_now
from console.rollouts import actions as rollouts
from console.rollouts import hooks
from console.volumes import giving, volume_actions
from providers.simulator.cloud.balancers import Balancing

PASSWORD = "a-long-walk-to-the-harbour"
HOSTS = ("live", "dead", "fenced", "drained", "queued", "evacuating", "hooked", "next", "pinned", "off")
DAY = timedelta(days=1)


class World:
    """The cluster `prod` on the cloud `os`, and `staging` and `lab`, which are empty and paused.

    Each node and volume is named for the state that it is in. `names` has each row's id, and a few texts.
    """

    def __init__(self, simulated, mesos, marathon, webhook, store_cloud, store_cluster, clock):
        self.servers = (simulated.http, mesos.leader, marathon.http, webhook)
        self._simulate(simulated, mesos, marathon)
        self.cloud = store_cloud(simulated, "os", interval=3600)
        self.cluster = store_cluster(
            mesos, "prod", marathon_urls=marathon.url, cloud=self.cloud, interval=3600, domain="apps.test"
        )
        self.other_cloud = store_cloud(simulated, "lab")
        self.other_cluster = Cluster.objects.create(name="staging")
        for source in (self.other_cloud, self.other_cluster):
            schedule.set_paused(source, True, SYSTEM)
        self._sync()
        clock.pass_seconds(1)
        for name in ("dead", "fenced"):
            mesos.make_unreachable(self.agents[name])
        self._sync()
        self.rows = {row.name: row for model in (Node, Volume, Snapshot, App) for row in model.objects.all()}
        self.rows |= {f"{row.name}_server": row for row in Server.objects.all()}
        self.rows |= {"prod": self.cluster, "staging": self.other_cluster, "os": self.cloud, "lab": self.other_cloud}
        self.rows["task"] = Task.objects.get(state="TASK_RUNNING")
        self._start_work(webhook)
        self._add_the_rest(webhook)
        self.names = {name: row.pk for name, row in self.rows.items()} | {
            "batch": self.rows["drain"].batch,
            "webhook": f"http://{webhook.address}/hook",
            "endpoint": self.cluster.endpoint,
            "auth_url": self.cloud.auth_url,
            "clouds_yaml": simulated.clouds_yaml(),
            "unbound": self.balancers[1].id,
        }

    def calls_made(self):
        """The latest request to each simulator, which changes if one is called."""
        return [id(server.requests[-1]) if server.requests else None for server in self.servers]

    def _simulate(self, simulated, mesos, marathon):
        self.agents = {name: mesos.add_agent(name) for name in HOSTS}
        self.servers += (mesos.serve_sandboxes(self.agents["live"]),)
        self.agents["drained"].deactivated = True
        servers = {name: simulated.add_server(name, agent.address) for name, agent in self.agents.items()}
        servers["off"].status = "SHUTOFF"
        for number, name in enumerate(("loose", "idle"), 1):
            simulated.add_server(name, f"127.0.9.{number}")
        for name in ("attached", "mounted"):
            simulated.add_volume(name, attached_to=servers["live"])
        simulated.add_volume("leaving", attached_to=servers["evacuating"])
        for name in ("free", "mounted_free", "busy"):
            simulated.add_volume(name)
        simulated.add_snapshot("snapshot", simulated.add_volume("protected"))
        balancing = Balancing(simulated)
        self.balancers = [balancing.add_balancer(name) for name in ("bound", "unbound")]
        marathon.launch(marathon.add_app("/web", instances=1), self.agents["live"])
        marathon.tick(2)

    def _sync(self):
        for source in (self.cloud, self.cluster):
            assert not sync_now(source).error
            source.refresh_from_db()

    def _start_work(self, webhook):
        rows = self.rows
        for cluster in (self.cluster, self.other_cluster):
            hooks.set_hook(SYSTEM, cluster, f"http://{webhook.address}/hook", console="http://127.0.0.1")
        rows["hook_rollout"] = rollouts.start(SYSTEM, "hook", [rows["hooked"], rows["next"]])
        engine.advance(rows["hook_rollout"].operation_id)
        rows["at_hook"] = _stop_at(rows["hook_rollout"].operation.children.get(), hooks.CallHook.key, "running")
        rows["reboot_rollout"] = rollouts.start(SYSTEM, "reboot", [rows["next"]])
        rows["drain_rollout"] = rollouts.start(SYSTEM, "drain", [rows["next"]])
        for name in ("reboot_rollout", "drain_rollout"):
            rollouts.pause(SYSTEM, rows[name])
        rows["recovery"] = _stop_at(recovery.start(SYSTEM, rows["fenced"]), "stop", "needs_attention")
        rows["drain"] = maintenance.start(SYSTEM, "drain", [rows["queued"], rows["pinned"]], reason="Fans.")[0]
        moves = {rows["leaving"]: rows["live_server"]}
        (evacuation,) = maintenance.start(SYSTEM, "evacuate", [rows["evacuating"]], reason="Fan.", moves=moves)
        rows["evacuations_move"] = evacuation.children.get()
        rows["attach"] = volume_actions.attach(SYSTEM, rows["busy"], rows["loose_server"])

    def _add_the_rest(self, webhook):
        rows = self.rows
        for name in ("mounted", "mounted_free"):
            giving.give_volume(SYSTEM, rows[name], rows["web"])
        volume_actions.protect(SYSTEM, rows["protected"])
        node_actions.pin_match(rows["pinned"], rows["pinned_server"], SYSTEM)
        rows["hold"] = silencing.hold_node(SYSTEM, rows["queued"], DAY, "Fans.")
        for name, cloud in (("cloud_silence", self.cloud), ("wide_silence", None)):
            rows[name] = silencing.add_silence(SYSTEM, Silence(cloud=cloud, kind="stale_source"), DAY, "Known.")
        rows["balancer"] = bind({"cluster": self.cluster, "balancer_id": self.balancers[0].id, "port": 80}, SYSTEM)
        rows["channel"] = add_channel({"name": "pager", "url": webhook.apprise_url}, SYSTEM)
        rows["record"] = add_resource(add_type("rack.ops.example.com", SYSTEM), "r1", {"row": 4}, SYSTEM)
        rows["note"] = notes.add_note(rows["live"], "Loud fan.", SYSTEM)
        rows["user"], rows["disabled"] = (add_user(name, "viewer", None, SYSTEM) for name in ("bo", "cy"))
        change_user(rows["disabled"], SYSTEM, role="operator", active=False)
        rows["grant"] = add_grant("sre", "operator", self.cluster, SYSTEM)[0]
        rows["token"] = tokens.create_token(rows["user"], SYSTEM)[0]
        register(self.cluster, SYSTEM, "registered")
        rows["retirable"] = Node.objects.create(cluster=self.cluster, name="retirable")
        rows["cluster_finding"] = Finding.objects.filter(cluster=self.cluster, gone_at=None).earliest("pk")
        rows["cloud_finding"] = Finding.objects.filter(cloud=self.cloud, gone_at=None).earliest("pk")
        Cloud.objects.filter(name="lab").update(held={"servers": {"missing": 9, "of": 10}})
        Cluster.objects.filter(name="staging").update(brake_since=timezone.now())


def _stop_at(operation, step, state):
    """Put an operation where it would be after some turns, which would cost more than all the rest."""
    progress = msgspec.json.decode(msgspec.json.encode([Step(step, step, timezone.now())]))
    Operation.objects.filter(pk=operation.pk).update(state=state, progress=progress, acted_at=timezone.now())
    return operation
