"""One instance's life in Mesos: launched, started, and ended."""

from collections.abc import Sequence

from providers.simulator.marathon.catalogue import Catalogue
from providers.simulator.marathon.model import App, Failure, Instance, Spec
from providers.simulator.marathon.rexray import RexRay
from providers.simulator.mesos import containers
from providers.simulator.mesos.cluster import Cluster
from providers.simulator.mesos.model import Agent, Executor, Framework, Json, LocalVolume, Task
from providers.simulator.mesos.workload import LIVE_STATES

SECONDS_TO_FORGIVE = 60
"""A task that has run this long ends its app's back-off."""
LOCAL_PATH = "data"


class Lifecycle(Catalogue):
    framework: Framework

    def __init__(self, mesos: Cluster) -> None:
        super().__init__(mesos)
        self.second = 0
        self.rexray: RexRay | None = None
        """Without one, every external volume mounts."""
        self.hold_kills = False
        """Accept kills, but leave the tasks running."""
        self.destroyed_volumes: list[str] = []
        """The ids of the local volumes that were wiped, or lost with their agents."""
        self._given_up: list[Instance] = []

    def register(self, name: str = "marathon", roles: Sequence[str] = ("*",), webui_url: str = "") -> Framework:
        self.framework = self.mesos.framework(name, roles, webui_url)
        return self.framework

    def launch(self, app: App, agent: Agent, instance: Instance | None = None) -> Instance:
        """Stage an instance on this agent, whether or not it fits. Give a resident `instance` to run it again."""
        spec = app.spec
        if not instance:
            instance = Instance(self.mesos.new_uuid(), spec, agent)
            app.instances.append(instance)
            if spec.persistent:
                instance.volume = self._create_volume(instance)
        instance.spec, instance.staged_at, instance.started_second = spec, self.mesos.clock(), None
        instance.alive = None
        instance.incarnation += 1
        app.launches += 1
        pod_id = f"instance-{spec.prefix}.{instance.uuid}"
        pod = Executor(pod_id, labels={**spec.labels}, type="DEFAULT") if spec.containers else None
        instance.tasks = [
            self.mesos.launch(
                container if pod else spec.name,
                agent,
                task_id=f"{instance.id}.{container}.{instance.incarnation}",
                framework=self.framework.name,
                state="TASK_STAGING",
                healthy=True if spec.health_check else None,
                labels={} if pod else spec.labels,
                cpus=spec.cpus,
                mem=spec.mem,
                role=spec.role,
                image=spec.image,
                executor=pod or "",
                container=_container(spec),
                discovery_name=spec.name,
            )
            for container in spec.containers or ["_app"]
        ]
        if instance.volume:
            instance.volume.task = instance.tasks[0]
        return instance

    def kill(self, app: App, instance: Instance, *, wipe: bool = False) -> None:
        """Have an instance killed at the next tick. With `wipe`, a resident one loses its volume and its agent."""
        with self.lock:
            instance.doomed = bool(instance.tasks)
            self.revision += 1
            if wipe and instance.volume:
                self._give_up(app, instance)

    def _create_volume(self, instance: Instance) -> LocalVolume:
        spec = instance.spec
        return self.mesos.create_volume(
            instance.agent,
            f"{spec.prefix}#{LOCAL_PATH}#{self.mesos.new_uuid()}",
            size=spec.persistent,
            # Nothing can be reserved for "*".
            role=self.framework.name if spec.role == "*" else spec.role,
            path=LOCAL_PATH,
            labels={"marathon_framework_id": self.framework.id, "marathon_task_id": instance.id},
        )

    def _follow(self, app: App, instance: Instance) -> None:
        """Take in what has happened to an instance in Mesos, and move it one step on."""
        presence = instance.agent.presence
        if presence == "unreachable":
            if not instance.volume and instance.spec.replaces_unreachable:
                self._give_up(app, instance)
            return
        if presence == "connected" and instance.tasks and all(map(_lives, instance.tasks)):
            if instance.doomed:
                self._kill_now(instance)
            else:
                self._start(app, instance)
        if ended := [task for task in instance.tasks if not _lives(task)]:
            self._note_end(app, instance, ended[0])
        # Only "gone" tells Marathon that an agent's volumes are lost for good.
        if not instance.tasks and (presence == "gone" or not instance.volume):
            self._give_up(app, instance)

    def _start(self, app: App, instance: Instance) -> None:
        if instance.started_second is None:
            instance.started_second = self.second
            self._run(app, instance)
        elif self.second - instance.started_second == SECONDS_TO_FORGIVE:
            self.reset_delay(app)
        if instance.alive is None:
            instance.alive = app.healthy
        for task in instance.tasks:
            unanswered = task.state == "TASK_RUNNING" and task.health_checked and task.statuses[-1].healthy is None
            if unanswered and app.healthy is not None:
                self.mesos.set_health(task, app.healthy)

    def _run(self, app: App, instance: Instance) -> None:
        first, volume = instance.tasks[0], instance.spec.external
        if volume and self.rexray and (error := self.rexray.mount(volume.name, instance.agent)):
            message = f"Failed to mount volume '{volume.name}' with driver '{volume.driver}': {error}"
            first.files["stderr"] = f"{message}\n".encode()
            reason = "REASON_CONTAINER_LAUNCH_FAILED"
            self.mesos.end(first, "TASK_FAILED", reason=reason, message=f"Failed to launch container: {message}")
            return
        for task in instance.tasks:
            self.mesos.set_state(task, "TASK_STARTING")
            self.mesos.set_state(task, "TASK_RUNNING")
            task.files["stdout"] = f"starting {task.image or task.name}\nlistening on port {task.ports[0]}\n".encode()
        if app.crash:
            first.files["stderr"] = app.crash.encode()
            reason = "REASON_COMMAND_EXECUTOR_FAILED"
            self.mesos.end(first, "TASK_FAILED", reason=reason, message="Container exited with status 1")

    def _note_end(self, app: App, instance: Instance, task: Task) -> None:
        spec = instance.spec
        if task.state not in (*LIVE_STATES, "TASK_KILLED", "TASK_FINISHED"):
            status = task.statuses[-1]
            app.last_failure = Failure(task, spec.version, task.state, status.message, status.timestamp)
        if task.state in ("TASK_FAILED", "TASK_ERROR", "TASK_FINISHED"):
            app.delay = min(app.delay * spec.backoff_factor or spec.backoff_seconds, spec.max_launch_delay)
            app.not_before = self.second + app.delay
        self._clean_up(instance)

    def _kill_now(self, instance: Instance) -> None:
        if not self.hold_kills:
            self._clean_up(instance)

    def _clean_up(self, instance: Instance) -> None:
        """End what is left of an instance's tasks. Only a host that is alive lets go of a volume."""
        for task in filter(_lives, instance.tasks):
            self.mesos.end(task, "TASK_KILLED", message="Command terminated with signal 15")
        if self.rexray and instance.spec.external and instance.agent.presence == "connected":
            self.rexray.unmount(instance.spec.external.name, instance.agent)
        instance.tasks, instance.doomed = [], False
        self.revision += 1

    def _give_up(self, app: App, instance: Instance) -> None:
        app.instances.remove(instance)
        self.revision += 1
        if instance.volume:
            self.destroyed_volumes.append(instance.volume.id)
            self.mesos.destroy_volume(instance.volume)
        if instance.tasks:
            self._given_up.append(instance)

    def _kill_strays(self) -> None:
        """Kill the tasks that were given up, once their agents are back."""
        for instance in self._given_up:
            if instance.agent.presence == "connected":
                self._kill_now(instance)
        self._given_up = [instance for instance in self._given_up if any(map(_lives, instance.tasks))]


def _lives(task: Task) -> bool:
    return task in task.agent.tasks


def _container(spec: Spec) -> Json | None:
    if volume := spec.external:
        form = containers.docker_volume_driver if spec.image else containers.docker_volume
        return form(volume.name, volume.driver, volume.path, spec.image or containers.IMAGE)
    return None
