"""Holds what each finished operation says of itself against the simulator's own record."""

import re
from dataclasses import dataclass

from tests.chaos.repairs.fleet import zone_of
from tests.chaos.weather import SLOWEST_REPLY

NEWS_SECONDS = 5 + 3 * SLOWEST_REPLY
"""How old Moorage's knowledge may be when it acts or reports: its 5 s beyond two slow syncs, and one slow look."""


@dataclass
class HookCall:
    host: str
    at: float
    done_at: float | None = None


def false_claims(record, operations, hooks):
    for operation in operations:
        label = f"{operation.pk} ({operation}: {operation.state}. {operation.latest})"
        if not operation.finished:
            yield f"operation lost: {label}"
            continue
        claim = _Claim(record, operation, operations, hooks)
        yield from (f"false result: {fault}: {label}" for fault in claim.faults())


class _Claim:
    """Each kind has a method, which yields what is untrue. A kind that has none is an error, and not a pass."""

    def __init__(self, record, operation, operations, hooks):
        self.record, self.operation, self.hooks = record, operation, hooks
        self.began, self.ended = operation.created_at.timestamp(), operation.finished_at.timestamp()
        self.host, self.said = str(operation.node or operation.source or ""), operation.latest
        self.succeeded = operation.state == "succeeded"
        self.children = [each for each in operations if each.parent_id == operation.pk]
        self.tries = [
            each
            for each in operations
            if (each.parent_id, each.node_id) == (operation.parent_id, operation.node_id) and each.pk <= operation.pk
        ]

    def faults(self):
        if re.search("Nothing was (changed|sent)|not sent to Mesos|without sending", self.said) and not self.children:
            yield from self._untouched()
        yield from getattr(self, self.operation.kind)()

    def had(self, fact, name=None, since=None):
        return self.record.during(fact, name or self.host, since or self.began, self.ended)

    def lately(self, fact, name=None):
        """The values that Moorage can have gone by at the end."""
        return self.had(fact, name, max(self.began, self.ended - NEWS_SECONDS))

    def cloud_did(self, step, stage, since=None):
        names = {server.id: server.name for server in self.record.cloud.servers.values()}
        return [
            entry
            for entry in self.record.cloud.log
            if (entry.step, entry.stage, names.get(entry.server_id)) == (step, stage, self.host)
            and (since or self.began) <= entry.at.timestamp() <= self.ended
        ]

    def wanted(self, app):
        return self.record.marathon.apps[f"/{app}"].spec.instances

    def _untouched(self):
        if any(self.cloud_did(step, "accepted") for step in ("stop", "start", "reboot")):
            yield "the cloud was asked to change its server"
        if self.host and self.had("agent")[0] == "open" and {"draining", "drained"} & set(self.had("agent")):
            yield "it was drained"

    def drain(self):
        if self.succeeded and not ("drained" in self.lately("agent") and 0 in self.lately("tasks")):
            yield "it was not drained"

    def reactivate(self):
        if self.succeeded and "open" not in self.lately("agent"):
            yield "it was not reactivated"

    def start(self):
        if self.succeeded and not (self.cloud_did("start", "done") or True in self.lately("power")):
            yield "it was not started"

    def snapshot(self):
        ours = [each for each in self.record.cloud.snapshots.values() if each.name == self.operation.params["name"]]
        if len(ours) > 1:
            yield "it was taken twice"
        if self.succeeded and [each.status for each in ours] != ["available"]:
            yield "there is no such snapshot"

    def detach(self):
        source, volume = str(self.operation.source), str(self.operation.volume)
        if self.succeeded and all(source in holders for holders in self.had("holders", volume)):
            yield "the volume never left"

    def move(self):
        arrived = (str(self.operation.target),) in self.lately("holders", str(self.operation.volume))
        if arrived != self.succeeded and not self.operation.resolved_by:
            yield f"the volume {'arrived' if arrived else 'never arrived'}"

    def rollout_node(self):
        first, action = self.tries[0].created_at.timestamp(), self.operation.params["action"]
        agent, calls = self.had("agent"), [call for call in self.hooks if call.host == self.host]
        if len(self.cloud_did("reboot", "accepted")) > 1 or len(self.cloud_did("reboot", "done", first)) > 1:
            yield "it was rebooted twice"
        if agent[0] == "open" and agent[-1] not in ("open", "gone") and "left out of service" not in self.said:
            yield "it was left drained without a word"
        if not self.succeeded:
            return
        if "drained" not in self.had("agent", since=first):
            yield "it was never drained"
        if action == "reboot" and not self.cloud_did("reboot", "done", first):
            yield "it was never rebooted"
        if action == "hook" and not any(first <= call.at and (call.done_at or 1e99) <= self.ended for call in calls):
            yield "its hook never finished"
        if (
            "back in service" in self.said
            and "open" not in agent[agent.index("drained") if "drained" in agent else 0 :]
        ):
            yield "it was not put back"
        yield from self._replaced()

    def _replaced(self):
        """What it ended of an app at full strength is back. It need not answer for what was lost elsewhere."""
        since = self.began - NEWS_SECONDS
        drops = [drop for drop in self.record.drops if since <= drop.at <= self.ended]
        ours = [drop for drop in drops if (drop.host, drop.cause) == (self.host, "drain") and drop.at >= self.began]
        for app, at in {drop.app: drop.at for drop in ours}.items():
            was_well = min(self.record.during("available", app, since, self.began)) >= self.wanted(app)
            others = sum(drop.app == app and drop not in ours for drop in drops)
            best = max(self.had("available", app, max(at, self.ended - NEWS_SECONDS)))
            if was_well and best + others < self.wanted(app):
                yield f"{app} had only {best} available"

    def rollout(self):
        done = {str(child.node) for child in self.children if child.state == "succeeded"}
        if (counted := re.search(r"(\d+) of \d+ node", self.said)) and int(counted[1]) != len(done):
            yield f"it did {len(done)} nodes"
        named = self.said.partition("Still out of service")[2]
        for host in dict.fromkeys(str(child.node) for child in self.children):
            if self._left_out(host) and host not in named:
                yield f"{host} was left drained without a word"
        for child in self.children:
            in_hand = [each for each in self.children if each.created_at <= child.created_at < each.finished_at]
            if (
                len(in_hand) > self.operation.params["at_once"]
                or len({zone_of(str(each.node)) for each in in_hand}) > 1
            ):
                yield f"it worked on {', '.join(str(each.node) for each in in_hand)} at once"

    def _left_out(self, host):
        """Whether the host is out of service at the end, and has been since one of this rollout's turns took it out."""
        changes = [(at, state) for at, state in self.record.history["agent", host] if at <= self.ended]
        last_open = max(index for index, (_, state) in enumerate(changes) if state == "open")
        if changes[-1][1] in ("open", "gone"):
            return False
        turns = [each for each in self.children if str(each.node) == host]
        taken_at = changes[last_open + 1][0]
        return any(each.created_at.timestamp() <= taken_at <= each.finished_at.timestamp() for each in turns)

    def recover(self):
        yield from self._fenced()
        for volume, target in re.findall(r"Moved (\S+) to (\w+)", self.said):
            if (target,) not in self.had("holders", volume):
                yield f"{volume} never reached {target}"
        for volume in re.findall(r"Released (\w+)", self.said):
            if all(self.host in holders for holders in self.had("holders", volume)):
                yield f"{volume} was not released"
        for volume in re.findall(r"Left (\S+) attached", self.said):
            if any(self._is_of(entry, volume) for entry in self.cloud_did("detach", "done")):
                yield f"{volume} was detached"
        if "gone" in self.had("agent")[1:] and self._has_local_data() and not self.operation.params["accept_data_loss"]:
            yield "local data was given up with no consent"
        for app in self._named("Available again"):
            if max(self.lately("available", app)) < self.wanted(app):
                yield f"{app} was not available"
        for app in self._named("Not well again"):
            if min(self.lately("available", app)) >= self.wanted(app):
                yield f"{app} was well"
        for app in self._lost_apps() if self.succeeded else ():
            if max(self.lately("available", app)) < self.wanted(app) and app not in self._named("node was lost"):
                yield f"{app} was not available, and it does not say so"

    def _fenced(self):
        if (self.succeeded or "confirms that the server" in self.said) and False not in self.had("power"):
            yield "the host was never off"
        if "has come back" in self.said and True not in self.had("contact", since=self.began - NEWS_SECONDS):
            yield "it had not come back"
        for entry in self.cloud_did("stop", "accepted"):
            at = entry.at.timestamp()
            if False not in self.record.during("contact", self.host, at - SLOWEST_REPLY - 0.5, at):
                yield "it stopped a host that had come back"

    def _named(self, heading):
        found = re.search(f"{heading}: ([^.]*)", self.said)
        return [word for word in re.findall(r"[\w-]+", found[1] if found else "") if f"/{word}" in self._apps]

    @property
    def _apps(self):
        return self.record.marathon.apps

    def _is_of(self, entry, volume):
        return self.record.cloud.volumes[entry.volume_id].name == volume

    def _has_local_data(self):
        return any(drop.host == self.host and self._apps[f"/{drop.app}"].spec.persistent for drop in self._losses())

    def _losses(self):
        """The instances that went when the host last did."""
        lost_at = max(
            (at for at, heard in self.record.history["contact", self.host] if not heard and at <= self.began), default=0
        )
        return [drop for drop in self.record.drops if drop.host == self.host and drop.at == lost_at]

    def _lost_apps(self):
        return sorted({drop.app for drop in self._losses()})
