"""The steps that wait for a node to leave and rejoin its balancers. Their own rounds make the change."""

from collections.abc import Callable, Iterator

from django.utils import timezone

from console.models.balancers import Balancer
from console.models.operations import Step
from console.operations.turns import RemoteChange, Turn, Wait
from console.operations.watching import cluster_of, require_sync
from console.rollouts.return_steps import node_of
from console.words import some_of

_ADVICE = "The balancer's page says why it is out of step."


class _BalancerWait(RemoteChange):
    must_happen = True

    def __init__(self, turn: Turn) -> None:
        self.turn, self.cluster = turn, cluster_of(turn)

    def places(self) -> Iterator[tuple[Balancer, bool, bool]]:
        """Each balancer that could have the node, whether its last round wanted it, and whether it was a member."""
        node = node_of(self.turn)
        for balancer in self.cluster.balancers.select_related("cloud").order_by("pk"):
            address = node.address if balancer.address_kind == Balancer.AddressKind.INTERNAL else node.external_address
            if address:
                is_member = any(
                    (each["address"], each["port"]) == (address, balancer.port) for each in balancer.members
                )
                yield balancer, [address, balancer.port] in balancer.wanted, is_member

    def wait_for(self, balancer: Balancer, what: str) -> Wait:
        if balancer.state == Balancer.State.IN_STEP:
            Balancer.objects.filter(pk=balancer.pk).update(next_round_at=timezone.now())
        return Wait(f"{what} {balancer}. {balancer.message}".strip(), _ADVICE)


class LeaveBalancers(_BalancerWait):
    key, label = "leave", "Take it out of its balancers"

    def __init__(self, turn: Turn, guard: Callable[[], None]) -> None:
        super().__init__(turn)
        self._guard = guard

    def prepare(self, step: Step) -> str:
        self._guard()
        require_sync(self.cluster, step, step.started_at)
        paused = []
        for balancer, is_wanted, is_member in self.places():
            if balancer.paused or balancer.cloud.paused:
                paused += [str(balancer)] * is_member
            elif is_wanted or is_member or balancer.state == Balancer.State.WAITING:
                raise self.wait_for(balancer, "It has not yet left")
        return f"It stays a member of {some_of(paused)}, which is paused." if paused else "No balancer has it now."


class JoinBalancers(_BalancerWait):
    """Without this wait, a quick rollout could take out one member after another before any was back."""

    key, label = "join", "Wait until its balancers have it back"

    def prepare(self, step: Step) -> str:
        left_out = []
        for balancer, is_wanted, is_member in self.places():
            if is_member and (is_wanted or balancer.paused or balancer.cloud.paused):
                continue
            if not (
                balancer.paused or balancer.cloud.paused or (is_wanted and balancer.state == Balancer.State.BLOCKED)
            ):
                raise self.wait_for(balancer, "It is not yet back in")
            left_out.append(str(balancer))
        return (
            f"It is no member of {some_of(left_out)}, which is paused or full." if left_out else "It is a member again."
        )
