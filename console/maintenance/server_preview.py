"""What starting, stopping or rebooting a server would cost, from the mirror."""

from dataclasses import dataclass, field

from django.db.models import Count, Q

from console.maintenance import actions, bringing_back, protection, server_actions
from console.maintenance.local_data import AtRisk, volumes_at_risk
from console.models.clouds import Attachment, Server
from console.models.nodes import Node
from console.models.operations import Operation
from console.models.routes import Route
from console.nodes.node_contents import attachments
from console.operations import claims
from console.operations.registry import all_procedures
from console.routes.impact import routes_emptied_by
from console.routes.inputs import open_tasks
from console.schedulers.registry import scheduler_of
from console.vocabulary import USUAL_WORDS, Vocabulary
from console.words import some_of

Kind = Operation.Kind


@dataclass
class ServerPreview:
    action: str
    server: Server
    node: Node | None
    obstacle: str
    holder: Operation | None = None
    """An unfinished operation that has the server or its node."""
    warnings: list[str] = field(default_factory=list)
    tasks: list[tuple[str, int]] = field(default_factory=list)
    """What the scheduler has on the node: each app's name, and its number of tasks."""
    verdict: protection.Verdict = field(default_factory=protection.Verdict)
    routes: list[Route] = field(default_factory=list)
    """Those that would have no backend."""
    local_data: list[AtRisk] = field(default_factory=list)
    volumes: list[Attachment] = field(default_factory=list)
    offers_drain: bool = False
    barred_drain: list[str] = field(default_factory=list)
    """Why a drain, which would otherwise be offered, cannot work."""

    @property
    def effect(self) -> str:
        if server_actions.is_done(self.action, self.server):
            return (
                f"{self.server} is {self.server.status} already, as of the last sync. If it still is, nothing is sent."
            )
        return all_procedures()[self.action].effect

    @property
    def words(self) -> Vocabulary:
        return self.node.cluster.words if self.node else USUAL_WORDS

    @property
    def evicts(self) -> bool:
        return bool(self.node and scheduler_of(self.node.cluster).nodes.evicts)

    @property
    def task_count(self) -> int:
        return sum(count for _, count in self.tasks)


def preview(
    action: str,
    server: Server,
    *,
    hard: bool = False,
    consent: protection.Consent | None = None,
    drain_first: bool = False,
) -> ServerPreview:
    node = server_actions.node_of(server)
    found = ServerPreview(action, server, node, server_actions.obstacle(action, server, hard))
    if held := claims.rival(all_procedures()[action].holds(Operation(source=server, node=node))):
        found.holder = held.operation
    found.volumes = list(attachments().filter(server=server).select_related("volume__cloud"))
    found.warnings = _of_the_server(server) + (_of_the_node(action, node) if node else _of_possible_nodes(server))
    if node and server_actions.ends_tasks(action, server, node):
        found.warnings += _of_the_volumes(found.volumes) if action == Kind.STOP else []
        by_app = open_tasks(node.cluster_id).filter(node=node).values_list("app").annotate(tasks=Count("pk"))
        found.tasks = list(by_app.order_by("-tasks", "app"))
        found.verdict = protection.judge(
            action, [node], [node], consent or protection.Consent(), drains_first=drain_first
        )
        found.routes = [] if actions.is_dead(node) else routes_emptied_by([node.pk])
        found.routes = [route for route in found.routes if route.app not in found.verdict.kept_up]
        found.local_data = [*volumes_at_risk(Kind.DRAIN, [node]), *found.verdict.data]
        found.offers_drain = (
            not drain_first and not server_actions.why_not_drain(server, node) and node.agent_state != "drained"
        )
        if found.offers_drain:
            found.barred_drain = list(scheduler_of(node.cluster).nodes.barred(node.cluster, [node.pk]).values())
            found.offers_drain = not found.barred_drain
    return found


def _of_the_server(server: Server) -> list[str]:
    said = {
        f"The data of {server.cloud} is stale, so the server may not be as shown.": server.cloud.stale,
        f"{server} is locked. Nova refuses this to all but the cloud's administrators.": server.locked,
        f"Nova is busy with {server} ({server.task_state}). Moorage waits a minute for that.": server.task_state,
    }
    return [text for text, applies in said.items() if applies]


def _of_the_node(action: str, node: Node) -> list[str]:
    words = node.cluster.words
    said = [f"{node} may not be this server. {node.match_doubt}"] if node.match_doubt else []
    said += bringing_back.what_happens([node]) if action != Kind.STOP else []
    if action != Kind.STOP and node.agent_state in ("deactivated", "draining", "drained"):
        out = words.say("{} is {}, and takes no tasks until somebody reactivates it.")
        said.append(out.format(node, words.state(node.agent_state)))
    elif action != Kind.START and node.from_mesos and actions.is_dead(node):
        lost = actions.no_contact(node.cluster, node)
        said.append(f"{lost}. Unlike a recovery, this frees no volume and replaces no {words.task}.")
    return said


def _of_the_volumes(attached: list[Attachment]) -> list[str]:
    apps = sorted({app for each in attached if not each.volume.multiattach for app in each.volume.apps})
    said = (
        f"A volume that stays attached keeps its app from starting elsewhere with its data: {some_of(apps)}. "
        "Recovering the node afterwards frees it."
    )
    return [said] if apps else []


def _of_possible_nodes(server: Server) -> list[str]:
    """A node that fits several servers is matched to none of them, and yet runs on one."""
    named = Q(name__iexact=server.name) | Q(name__istartswith=f"{server.name}.") | Q(address__in=server.addresses)
    nodes = Node.objects.filter(named, match=Node.Match.AMBIGUOUS, cluster__cloud=server.cloud_id, gone_at=None)
    if names := [node.name for node in nodes.order_by("name")]:
        return [f"This may be the node {some_of(names)}, which fits several servers. Its apps are not protected."]
    return []
