"""The people on call, who start repairs and see to those that get stuck, and the program behind the cluster's hook."""

import random
import time
from collections import Counter, defaultdict

from console.errors import Refused
from console.maintenance import actions as maintenance
from console.models.operations import Operation
from console.models.rollouts import Rollout
from console.operations import lifecycle
from console.recovery import actions as recovery
from console.recovery.fencing import awaits_attestation
from console.rights import Actor
from console.rollouts import actions as rollouts
from console.rollouts import hooks
from providers.simulator.server import Reply, Server
from tests.chaos.repairs.claims import HookCall
from tests.chaos.repairs.fleet import HOSTS, SINGLE

ANN = Actor("ann", "page")
MOST_ROLLOUTS = 3
SECONDS_TO_LOOK = 6
"""How long something has needed a person before one comes."""
SECONDS_TO_GIVE_UP = 45


class OnCall:
    """They go by Moorage's pages, and never lie to it: whoever attests that a host is off has halted it."""

    def __init__(self, fleet, cluster, seed):
        self.fleet, self.cluster, self.random = fleet, cluster, random.Random(seed + 1)
        self.done, self.diary, self.hooks = Counter(), [], []
        self.consents = defaultdict(set)
        self._since, self._seen, self._patches, self._recovered = {}, set(), {}, set()
        self._actions = ["reboot", "hook", "drain"]
        self.hook_server = Server(self._take_hook_call)
        hooks.set_hook(ANN, cluster, self.hook_server.url)

    def start_something(self):
        going = list(Rollout.objects.filter(finished_at=None).order_by("pk"))
        if len(going) < 2 or (len(going) < MOST_ROLLOUTS and self._by_chance(0.02)):
            self._start_rollout()
        if self._by_chance(0.08):
            self._drain()
        if going and self._by_chance(0.015):
            what = self.random.choice([rollouts.pause, rollouts.pause, rollouts.cancel])
            self._try(f"{what.__name__} a rollout", what, self.random.choice(going))

    def attend(self, calm):
        self._seen = set()
        self._run_patches()
        held = set(lifecycle.unfinished().values_list("node", flat=True))
        for node in self.cluster.nodes.filter(gone_at=None).order_by("name"):
            if node.ready == node.Ready.TRUE:
                self._recovered.discard(node.pk)
                is_out = node.agent_state in ("drained", "deactivated") and node.pk not in held
                if self._has_lasted(("out", node.pk), is_out):
                    self._try("reactivate", maintenance.start, "reactivate", [node], reason="It is fit.")
            elif node.pk not in self._recovered and not calm and self._by_chance(0.4):
                self._recover(node)
        for operation in lifecycle.unfinished().exclude(kind="rollout").order_by("pk"):
            self._see_to(operation)
        for rollout in Rollout.objects.filter(finished_at=None).select_related("operation").order_by("pk"):
            self._see_to_rollout(rollout, calm)
        self._mend_servers()
        self._move_pages()
        self._since = {what: since for what, since in self._since.items() if what in self._seen}

    def _start_rollout(self):
        self._actions.append(action := self._actions.pop(0))
        nodes, accepted = self._nodes(self.random.randint(2, 4)), self._singles(0.85)
        options = {"at_once": self.random.randint(1, 3), "accepted": accepted}
        if rollout := self._try(f"roll out a {action}", rollouts.start, action, nodes, **options):
            self.consents[rollout.operation_id].update(map(str, accepted))

    def _drain(self):
        nodes, accepted = self._nodes(self.random.randint(1, 2)), self._singles(0.5)
        options = {"reason": "Chaos.", "protect_apps": True, "accepted": accepted, "accept_data_loss": True}
        for operation in self._try("drain", maintenance.start, "drain", nodes, **options) or ():
            self.consents[operation.pk].update(map(str, accepted))

    def _recover(self, node):
        options = {"snapshot": self._by_chance(0.3), "accept_data_loss": self._by_chance(0.5)}
        if self._try("recover", recovery.start, node, **options):
            self._recovered.add(node.pk)

    def _see_to(self, operation):
        host, stuck = str(operation.node), operation.state == Operation.State.NEEDS_ATTENTION
        if operation.kind == "recover" and self._has_lasted(("fence", operation.pk), awaits_attestation(operation)):
            self.fleet.crash(host)
            self._try("attest", recovery.attest, operation, "I pulled its plug.")
        elif self._has_lasted(("stuck", operation.pk), stuck, SECONDS_TO_GIVE_UP):
            self._try("resolve", lifecycle.resolve, operation, "I gave up on it.")
        unheard = hooks.awaits_answer(operation) and operation.pk not in self._patches
        if self._has_lasted(("hook", operation.pk), unheard, 2 * SECONDS_TO_LOOK):
            self._try("say that a hook failed", hooks.say_failed, operation, "The call never came.")

    def _see_to_rollout(self, rollout, calm):
        paused = rollout.state == Rollout.State.PAUSED and not rollout.resumes_until
        stuck = rollout.operation.state == Operation.State.NEEDS_ATTENTION
        if calm and rollout.state != Rollout.State.CANCELLING and self._has_lasted(("late", rollout.pk), True, 30):
            self._try("cancel a rollout", rollouts.cancel, rollout)
        elif self._has_lasted(("rollout", rollout.pk), paused or stuck):
            failed = rollout.members.filter(state__in=("failed", "waiting")).order_by("state", "pk").first()
            if failed and self._by_chance(0.25):
                self._try("skip", rollouts.skip, failed)
            self.consents[rollout.operation_id].update(SINGLE)
            self._try("resume", rollouts.resume, rollout, self._singles(1))

    def _mend_servers(self):
        """Start the servers that were stopped, or whose reboot failed. They do not wait for Moorage to finish."""
        for host, server in self.fleet.servers.items():
            is_off = not server.is_running and not server.task_state
            if self._has_lasted(("server", host), is_off, 3) and self._by_chance(0.2):
                self.diary.append((time.time(), f"ON CALL start {host} by hand"))
                self.fleet.bring_back(host)

    def _move_pages(self):
        """After a drain the wiki waits on another host for its volume, which people attach."""
        fleet, record = self.fleet, self.fleet.record
        hosts = [task.agent.hostname for task in fleet.marathon.apps["/wiki"].tasks]
        holders, volume = record.now("holders", "pages"), fleet.volume("pages")
        is_free = not record.now("writers", "pages") and volume.status in ("in-use", "available")
        is_away = bool(hosts) and hosts[0] not in holders and is_free
        in_repair = lifecycle.unfinished().filter(kind="recover").exists()
        is_drained = all(record.now("contact", host) for host in holders)
        if self._has_lasted("pages", is_away and is_drained and not in_repair, 2):
            for host in holders:
                fleet.cloud.disconnect(volume, fleet.servers[host])
            fleet.cloud.connect(volume, fleet.servers[hosts[0]])
            record.look()

    def _take_hook_call(self, request):
        call = request.json()
        self.hooks.append(HookCall(call["node"], time.time()))
        self._patches[call["operation"]] = self.hooks[-1], call["token"], self.fleet.second + self.random.randint(1, 6)
        return Reply(202)

    def _run_patches(self):
        """A patch restarts the host from within, and calls back without waiting for its agent."""
        for pk, (call, token, due) in list(self._patches.items()):
            if due <= self.fleet.second:
                del self._patches[pk]
                if works := self._by_chance(0.9):
                    self.fleet.restart(call.host, blame="hook")
                    call.done_at = time.time()
                operation = hooks.called_back_for(pk, token)
                self._try("call back", lambda _: hooks.take_callback(operation, works))  # noqa: B023

    def _nodes(self, count):
        return list(self.cluster.nodes.filter(name__in=self.random.sample(HOSTS, count), gone_at=None).order_by("name"))

    def _singles(self, chance):
        return list(self.cluster.apps.filter(name__in=SINGLE if self._by_chance(chance) else ()))

    def _by_chance(self, chance):
        return self.random.random() < chance

    def _has_lasted(self, what, holds, seconds=SECONDS_TO_LOOK):
        """True each time that it has held for that long."""
        if not holds:
            return False
        self._seen.add(what)
        if lasted := self.fleet.second - self._since.setdefault(what, self.fleet.second) >= seconds:
            del self._since[what]
        return lasted

    def _try(self, what, use_case, *arguments, **options):
        try:
            result, refusal = use_case(ANN, *arguments, **options), ""
        except Refused as refused:
            result, refusal = None, f" Refused: {refused}"
        self.done[what + ", refused" * bool(refusal)] += 1
        self.diary.append((time.time(), f"ON CALL {what} {' '.join(map(str, arguments))}.{refusal}"))
        return result
