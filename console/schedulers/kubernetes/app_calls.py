"""How the steps on apps, pods and nodes call the API server, and what they make of its failures."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from console.operations.timing import TIMING
from console.operations.turns import Failed, NotSent, Turn, Wait
from console.operations.watching import cluster_of
from providers.kubernetes.client import KubernetesClient
from providers.kubernetes.errors import Conflict, Forbidden, KubernetesError, Rejected, Throttled, Unavailable

_CALLS_PER_TURN = 5


def client_of(turn: Turn) -> KubernetesClient:
    if "apps" not in turn.clients:
        connection = cluster_of(turn).kubernetes_client().connection
        timeout = min(connection.timeout, TIMING.calls / _CALLS_PER_TURN)
        turn.clients["apps"] = KubernetesClient(replace(connection, timeout=timeout))
    client: KubernetesClient = turn.clients["apps"]
    return client


@contextmanager
def reading(turn: Turn) -> Iterator[KubernetesClient]:
    try:
        yield client_of(turn)
    except KubernetesError as error:
        text = f"Kubernetes cannot be read: {error}."
        if isinstance(error, Rejected) and not isinstance(error, Throttled) and not turn.operation.acted_at:
            raise Failed(f"{text} Nothing was sent.") from None
        raise Wait(text, "Find out why the calls fail. Moorage carries on as soon as they work.") from None


@contextmanager
def sending(turn: Turn, is_first: bool = True) -> Iterator[KubernetesClient]:
    """An error that leaves the outcome open passes through, and the step then looks at what came of the request."""
    try:
        yield client_of(turn)
    except Conflict:
        raise NotSent("It changed just as the request was made. Looking at it again.") from None
    except (Unavailable, Throttled) as error:
        raise NotSent(f"Kubernetes did not take the request: {error}.") from None
    except Rejected as error:
        hint = " Test, in the cluster's settings, lists the rights that its login lacks." * isinstance(error, Forbidden)
        raise Failed(f"Kubernetes refused: {error}.{' Nothing was changed.' * is_first}{hint}") from None
