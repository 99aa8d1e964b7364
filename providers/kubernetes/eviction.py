"""Asks for a pod's eviction. Unlike a DELETE, that obeys every PodDisruptionBudget."""

from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote

from providers.kubernetes.client import KubernetesClient
from providers.kubernetes.errors import Conflict, Missing, Throttled, Uncertain


@dataclass(frozen=True)
class Answer:
    verdict: Literal["accepted", "gone", "replaced", "later", "never"]
    """`accepted`: wait until the uid has gone. `gone`: no pod has that name.

    `replaced`: another pod has it. That one stays, but its budget counts it as evicted for up to two minutes.

    `later`: a budget has none to spare, or the server is busy. `never`: several budgets match, so retrying is useless.
    """
    why: str = ""
    """For the last two, the API server's reason, with no full stop."""


def pod_path(namespace: str, name: str) -> str:
    return f"/api/v1/namespaces/{quote(namespace, safe='')}/pods/{quote(name, safe='')}"


def evict(client: KubernetesClient, namespace: str, name: str, uid: str, timeout: float | None = None) -> Answer:
    """Safe to repeat, since it names the uid. The server evicts any kind of pod, so the guards are the caller's."""
    if not uid:
        raise ValueError("An eviction with no uid could end the pod's successor.")
    body = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"namespace": namespace, "name": name},
        "deleteOptions": {"preconditions": {"uid": uid}},
    }
    try:
        client.request("POST", f"{pod_path(namespace, name)}/eviction", body=body, timeout=timeout)
    except Missing as error:
        if error.reason != "NotFound":  # a proxy's 404 says nothing of the pod
            raise
        return Answer("gone")
    except Conflict as error:
        # The same status tells of a race for the budget's own object, whose name may hold any word.
        return Answer("replaced") if "UID in" in error.message else Answer("later", str(error))
    except Throttled as error:
        return Answer("later", ". ".join(cause.message for cause in error.causes if cause.message) or str(error))
    except Uncertain as error:
        if error.status != 500 or "more than one PodDisruptionBudget" not in error.message:
            raise
        return Answer("never", error.message)
    return Answer("accepted")
