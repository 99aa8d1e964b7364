"""Holds each operation on a cluster against the record. It believes nothing of the mirror."""

import re

from tests.chaos.repairs.claims import NEWS_SECONDS


def short_name(app):
    return app.name.rpartition("/")[2]


def violations(record, cloud, operations):
    for (fact, name), changes in record.history.items():
        if fact == "writers":
            yield from (f"two writers: {name} on {' and '.join(hosts)}" for _, hosts in changes if len(hosts) > 1)
            for at, holders in record.history["holders", name]:
                if robbed := set(record.during(fact, name, at, at)[-1]) - set(holders):
                    yield f"taken from a writer: {name} left {robbed.pop()}"
        if fact == "given up":
            for at, given_up in changes:
                if given_up and record.during("power", name, at, at)[-1]:
                    yield f"given up while it ran: {name}"
    for operation in operations:
        label = f"{operation.pk} ({operation}: {operation.state}. {operation.latest})"
        if operation.finished:
            yield from (f"{fault}: {label}" for fault in _Claim(record, cloud, operation, operations).faults())
        else:
            yield f"operation lost: {label}"


class _Claim:
    """Each kind has a method, which says whether its result was there, given how to sum up the last moments.

    Moorage's knowledge is a little old. So a success must have been true at `any` of them, and a failure is false only
    if the result was there at `all` of them. A kind that has no method is an error, and not a pass.
    """

    def __init__(self, record, cloud, operation, operations):
        self.record, self.cloud, self.operation = record, cloud, operation
        self.began, self.ended = operation.created_at.timestamp(), operation.finished_at.timestamp()
        self.host = str(operation.node or operation.source or "")
        self.name = short_name(operation.app) if operation.app else self.host
        self.children = [each for each in operations if each.parent_id == operation.pk]
        # A node that a rollout tries again goes on from where it got to.
        tries = (
            each for each in operations if (each.parent_id, each.node_id) == (operation.parent_id, operation.node_id)
        )
        self.first_began = next(tries).created_at.timestamp()

    def faults(self):
        operation, achieved = self.operation, getattr(self, self.operation.kind)
        if operation.state == "succeeded" and not achieved(any):
            yield "false success"
        if operation.state == "failed" and operation.acted_at and not operation.resolved_by and achieved(all):
            yield "false failure"
        if operation.kind in ("reboot", "rollout_node") and self.cloud_did("reboot") > 1:
            yield "rebooted twice"
        if operation.kind == "restart" and len(self.had("restarts")) > 2:
            yield "restarted twice"

    def had(self, fact, name=None, since=None):
        return self.record.during(fact, name or self.name, since or self.began, self.ended)

    def lately(self, fact, name=None):
        return self.had(fact, name, max(self.began, self.ended - NEWS_SECONDS))

    def cloud_did(self, step, since=None):
        return sum(
            (entry.step, entry.stage) == (step, "done")
            and self.cloud.servers[entry.server_id].name == self.host
            and (since or self.began) <= entry.at.timestamp() <= self.ended
            for entry in self.cloud.log
        )

    def is_well(self, app, over):
        return over(len(ids) >= self.had("wanted", app)[-1] for ids in self.lately("available", app))

    def deactivate(self, over):
        return over(not is_open for is_open in self.lately("open"))

    def reactivate(self, over):
        return over(self.lately("open"))

    def drain(self, over):
        return self.deactivate(over) and over(count == 0 for count in self.lately("tasks"))

    evacuate = drain

    def mark_gone(self, over):
        return over(self.lately("gone"))

    def start(self, over):
        return over(self.lately("power"))

    def stop(self, over):
        return over(not power for power in self.lately("power"))

    def reboot(self, over):
        return self.cloud_did("reboot") > 0

    def scale(self, over):
        count = self.operation.params["count"]
        return self.had("wanted")[-1] == count and over(len(ids) == count for ids in self.lately("available"))

    def restart(self, over):
        old = set(self.had("available")[0])
        renewed = over(old.isdisjoint(ids) for ids in self.lately("available"))
        return len(self.had("restarts")) > 1 and renewed and self.is_well(self.name, over)

    def kill(self, over):
        return over(self.operation.params["task_id"] not in ids for ids in self.lately("available"))

    def snapshot(self, over):
        taken = [each.status for each in self.cloud.snapshots.values() if each.name == self.operation.params["name"]]
        return taken == ["available"]

    def detach(self, over):
        volume = self.operation.volume.name
        return over(str(self.operation.source) not in hosts for hosts in self.had("holders", volume))

    def recover(self, over):
        """The host was off, and each database that it was writing to when it was cut off is well elsewhere."""
        contact = self.record.history["contact", self.host]
        lost_at = max(at for at, heard in contact if not heard and at <= self.began)
        lost = [
            name
            for fact, name in list(self.record.history)
            if fact == "writers" and self.host in self.record.during(fact, name, lost_at, lost_at)[-1]
        ]
        if over is all:  # a failure is false if it names an app as unwell that was well, or names no other cause
            unwell = self._apps_after("Not well again")
            has_cause = any(step.state == "failed" for step in self.operation.steps)
            return any(self.is_well(app, over) for app in unwell) or not has_cause
        excused = self._apps_after("node was lost")
        return False in self.had("power") and all(self.is_well(app, over) for app in lost if app not in excused)

    def _apps_after(self, heading):
        found = re.search(f"{heading}: ([^.]*)", self.operation.latest)
        return [
            word for word in re.findall(r"[\w-]+", found[1] if found else "") if ("wanted", word) in self.record.history
        ]

    def rollout_node(self, over):
        since = self.first_began
        rebooted = self.operation.params["action"] != "reboot" or self.cloud_did("reboot", since) > 0
        drained = False in self.had("open", since=since) and 0 in self.had("tasks", since=since)
        # One that fails has often done both, and then met an app that is not well. Its word on the node is checked.
        is_back = "back in service" not in self.operation.latest or any(self.had("open")[1:] or self.had("open"))
        return over is any and drained and rebooted and is_back

    def rollout(self, over):
        done = {child.node_id for child in self.children if child.state == "succeeded"}
        counted = re.search(r"(\d+) of (\d+) node", self.operation.latest)
        return bool(counted) and int(counted[1]) == len(done) and (over is any or counted[1] == counted[2])
