"""What Marathon does as time passes: keeps each app at its count, and carries deployments forward."""

import math
from collections import Counter
from collections.abc import Sequence

from providers.simulator.marathon.lifecycle import Lifecycle
from providers.simulator.marathon.model import App, Instance, Waiting
from providers.simulator.marathon.placement import objection

MOST_TICKS = 10_000


class Scheduler(Lifecycle):
    has_leader = True

    def tick(self, seconds: int = 1, only: Sequence[App] | None = None) -> None:
        """Let seconds pass, perhaps `only` for some apps. In one a task is staged, and in the next it runs."""
        for _ in range(seconds):
            with self.lock:
                self.second += 1
                if self.has_leader and self.mesos.phase == "serving" and self.framework.connected:
                    self._kill_strays()
                    for app in [*self.leaving, *self.apps.values()] if only is None else only:
                        self._reconcile(app)

    def settle(self) -> None:
        """Tick until nothing moves. An app that backs off is waited for once, so one that keeps failing ends queued."""
        with self.lock:
            launches = {app: app.launches for app in self.apps.values()}
            for _ in range(MOST_TICKS):
                before = self.revision, self.mesos.revision
                self.tick()
                untried = (app for app, count in launches.items() if app.waiting and app.launches == count)
                if before == (self.revision, self.mesos.revision) and not any(map(self._backs_off, untried)):
                    return
        raise RuntimeError("Marathon does not settle: an app keeps failing, and does not back off.")

    def _backs_off(self, app: App) -> bool:
        return self.second < app.not_before

    def _reconcile(self, app: App) -> None:
        for instance in list(app.instances):
            self._follow(app, instance)
        live = [instance for instance in app.instances if instance.tasks and not instance.doomed]
        if app.deployment and app.deployment.action == "Restart":
            missing, done = self._replace(app, live)
        else:
            missing, done = self._scale(app, live)
        self._launch_missing(app, missing)
        if app.deployment and done and not any(instance.doomed for instance in app.instances):
            app.deployment = None
            self.revision += 1
        if app in self.leaving and not app.tasks:
            self.leaving.remove(app)
            for instance in list(app.instances):
                self._give_up(app, instance)

    def _scale(self, app: App, live: list[Instance]) -> tuple[int, bool]:
        """Kill what is too many, the unready and then the youngest first. Returns how many to launch, and if done."""
        wanted = app.spec.instances
        for instance in sorted(live, key=lambda each: not each.ready)[wanted:]:
            self.kill(app, instance)
        # A task that is being killed is replaced only once it has ended.
        missing = wanted - sum(bool(instance.tasks) for instance in app.instances)
        before = app.deployment.before if app.deployment else None
        shrinks = before is not None and before.instances > wanted
        return missing, shrinks or sum(instance.ready for instance in live) >= wanted

    def _replace(self, app: App, live: list[Instance]) -> tuple[int, bool]:
        """Kill as many old instances as the upgrade strategy can spare. Returns as `_scale` does."""
        spec = app.spec
        fewest = math.ceil(spec.instances * spec.minimum_health_capacity)
        most = math.ceil(spec.instances * (1 + spec.maximum_over_capacity))
        if fewest == most:  # then nothing could move, so Marathon bends one of them
            fewest, most = (fewest - 1, most) if spec.persistent else (fewest, most + 1)
        old = [instance for instance in live if instance.spec.configured_at != spec.configured_at]
        new = [instance for instance in live if instance not in old]
        ready = sum(instance.ready for instance in new)
        for instance in sorted(old, key=lambda each: not each.ready)[max(fewest - ready, 0) :]:
            self.kill(app, instance)
        room = most - sum(bool(instance.tasks) for instance in app.instances)
        return min(spec.instances - len(new), room), not old and ready >= spec.instances

    def _launch_missing(self, app: App, missing: int) -> None:
        if missing <= 0:
            app.waiting = None
            return
        waiting = app.waiting = app.waiting or Waiting(self.mesos.clock())
        waiting.count = missing
        while waiting.count and not self._backs_off(app) and self._take_offers(app, waiting):
            pass
        if not waiting.count:
            app.waiting = None

    def _take_offers(self, app: App, waiting: Waiting) -> bool:
        """Look at one offer from each agent, those that run least of this app first. False if none was of use."""
        spec, used = app.spec, waiting.used
        idle = [instance for instance in app.instances if not instance.tasks]
        # As in Marathon, a new version's constraints do not count the instances that it replaces.
        peers = [one.agent for one in app.instances if one.volume or one.spec.configured_at == spec.configured_at]
        running = Counter(peers)
        offers = sorted((a for a in self.mesos.agents if a.active), key=lambda a: (running[a], len(a.tasks)))
        waiting.last_offers = {}
        for agent in offers:
            resident = next((instance for instance in idle if instance.agent is agent), None)
            if resident:
                reason = ""
            elif len(idle) >= waiting.count:
                reason = "NoCorrespondingReservationFound"
            else:
                reason = objection(spec, agent, peers)
            if reason:
                waiting.last_offers[agent] = reason
                waiting.declined[reason] = waiting.declined.get(reason, 0) + 1
                continue
            self.launch(app, agent, resident)
            if resident:
                idle.remove(resident)
            else:
                peers.append(agent)
            waiting.used, waiting.count = waiting.used + 1, waiting.count - 1
            if not waiting.count:
                break
        return waiting.used > used
