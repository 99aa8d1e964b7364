"""What a scheduler must do for the console. Each part has its own module here, which says what it promises."""

from dataclasses import dataclass

from console.schedulers.apps import AppSteps
from console.schedulers.fencing import Fencing
from console.schedulers.follow import Follow
from console.schedulers.logs import Logs
from console.schedulers.mirror import Look, Mirror
from console.schedulers.nodes import NodeSteps
from console.schedulers.probe import Prober


@dataclass(frozen=True)
class Scheduler:
    name: str
    mirror: Mirror
    look: Look | None
    follow: Follow | None
    probe: Prober
    apps: AppSteps
    logs: Logs
    nodes: NodeSteps
    fencing: Fencing
