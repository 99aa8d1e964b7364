"""Kubernetes's part in the recovery of a dead node.

Once a node has the out-of-service taint, Kubernetes deletes its pods and detaches their volumes without asking the
host, or any budget. So the taint is the step that needs the fence, and the console moves nothing itself.
"""

from collections.abc import Callable, Collection

from console.models.apps import App
from console.models.nodes import Node
from console.models.operations import Step
from console.operations.turns import Failed, Turn, Wait
from console.operations.watching import cluster_of, is_followed, require_recent
from console.schedulers.fencing import LeftAlone, Outlook, Wording
from console.schedulers.kubernetes.app_calls import client_of
from console.schedulers.kubernetes.out_of_service import OutOfService, SetTaint, read_node
from console.schedulers.kubernetes.outlook import names_of, outlook, why_other_server
from console.schedulers.recovery_orders import Orders, orders_of
from console.words import sentence, some_of
from providers.errors import ProviderError
from providers.kubernetes.rights import is_allowed

_SLOW = "Kubernetes can take 50 s to miss a node."


class KubernetesFencing:
    mark = OutOfService()
    places_as_we_reckon = True
    wording = Wording(
        still_dead="Kubernetes says that it is not ready.",
        slow_to_notice=_SLOW,
        may_be_passing="Its kubelet still reports, and says that the node is not ready. That can pass by itself, and "
        "its pods may still be running.",
        freeing="Taint it out of service, and follow its volumes",
        method="Once it is off, it is tainted out of service. Kubernetes then deletes its pods, whatever their "
        "budgets, and the driver moves their volumes.",
        consent="Give these pods up",
        consent_help="The taint ends all the node's pods or none, so there is no recovery without this.",
        if_given_up="That is accepted.",
        if_kept="There is no recovery without consent to that.",
        on_return="Bringing it back also removes its out-of-service taint. It then takes pods again, unless it is "
        "cordoned.",
    )

    def why_not_yet(self, node: Node, states: list[str], is_off: bool) -> str:
        if is_off:
            return f"The server of {node} is off, but the node still counts as ready. {_SLOW} Ask again then."
        return f"{node} is not dead: Kubernetes says that it is ready. Drain or evacuate it instead."

    def outlook(self, node: Node) -> Outlook:
        return outlook(node)

    def sign_of_life(self, turn: Turn, node: Node) -> str:
        try:
            found = [live for name in names_of(node) if (live := read_node(turn, name))]
        except ProviderError as error:
            raise Wait(
                f"Kubernetes could not be asked whether {node} has come back. {sentence(error)}",
                f"Find out why the API server of {cluster_of(turn)} does not answer. Moorage carries on as soon as "
                "it does.",
            ) from None
        for live in found:
            if why := why_other_server(node, live.node.spec.provider_id, turn.params["server_id"]):
                raise LeftAlone(why)
        return "has come back" if any(live.is_ready for live in found) else ""

    def rehearse(self, turn: Turn, step: Step, node: Node) -> None:
        cluster = cluster_of(turn)
        if not is_allowed(client_of(turn), "patch", "", "nodes"):
            raise Failed(
                f"Moorage's login to {cluster} may not patch nodes, so it could not taint {node}. Nothing was "
                "changed. Give it the rights to act, and ask again."
            )
        if not is_followed(cluster):
            require_recent(cluster, step)
        _require_as_agreed(node, orders_of(turn.operation))

    def have_replaced(
        self, turn: Turn, node: Node, orders: Orders, hopeless: Collection[int], guard: Callable[[], None]
    ) -> tuple[bool, str]:
        def check() -> None:
            _require_as_agreed(node, orders)
            guard()

        return True, turn.perform(SetTaint(turn, node, check))

    def hurry(self, turn: Turn, step: Step, short: Collection[App]) -> None:
        """Its controllers replace a pod as soon as they can."""


def _require_as_agreed(node: Node, orders: Orders) -> None:
    found = outlook(node)
    if found.obstacle:
        raise LeftAlone(found.obstacle)
    if new := [loss.task.task_id for loss in found.losses if loss.task.pk not in orders.lost_tasks]:
        raise LeftAlone(f"Nobody has agreed to give up {some_of(new)}, which the plan did not show. Ask again.")
