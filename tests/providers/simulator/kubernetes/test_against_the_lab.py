"""Holds the simulator's objects to the real API server's, field by field."""

import pytest

from providers.simulator.kubernetes import manifests
from providers.simulator.kubernetes.kinds import name_of

pytestmark = pytest.mark.long

# What the simulator leaves out, since nothing of ours may depend on it.
LEFT_OUT = (
    ".metadata.managedFields",
    ".metadata.annotations",
    ".metadata.finalizers",
    ".metadata.labels.beta.kubernetes.io/os",
    ".metadata.labels.pod-template-generation",
    "pods.spec.volumes[].projected",
    "pods.spec.containers[].volumeMounts",
    "pods.status.conditions[].observedGeneration",
    "horizontalpodautoscalers.spec.metrics",
    "horizontalpodautoscalers.status",
    "persistentvolumes.status.lastPhaseTransitionTime",
)
COUNTED = ("deployments", "statefulsets", "daemonsets", "jobs", "poddisruptionbudgets")


def fields(value, path):
    """Each path in it, with the type of what is there."""
    if isinstance(value, dict) and value:
        return {found for key, inner in value.items() for found in fields(inner, f"{path}.{key}")}
    if isinstance(value, list):
        return {found for inner in value for found in fields(inner, f"{path}[]")}
    return set() if any(part in path for part in LEFT_OUT) else {f"{path}: {type(value).__name__}"}


def survey(kube):
    def listed(plural):
        return [each for each in kube.items(plural) if each["metadata"].get("namespace", "shop") == "shop"]

    found = {field for plural in manifests.READ_KINDS for each in listed(plural) for field in fields(each, plural)}
    for plural in COUNTED:
        for each in listed(plural):
            status = each["status"]
            found |= {f"{name_of(each)} {key}={value}" for key, value in status.items() if isinstance(value, int)}
            found |= {f"{name_of(each)} {c['type']}={c['status']} {c['reason']}" for c in status.get("conditions", ())}
    return found


def test_the_same_objects_have_the_same_fields_and_counts(kubernetes, kubernetes_lab):
    for kube in (kubernetes, kubernetes_lab):
        kube.seed("a-volume")
        kube.apply(
            manifests.job("shop/done", state="done"),
            manifests.job("shop/failed", {"backoffLimit": 0}, state="failed"),
            manifests.job("shop/busy"),
            manifests.cron_job("shop/yearly", "0 0 29 2 *"),
            manifests.autoscaler("shop/web", 2, 5),
            manifests.pod("shop/huge", cpu="64"),
            manifests.service("shop/nothing"),
        )
    simulated = survey(kubernetes)

    try:
        kubernetes_lab.wait("the lab to settle", lambda: survey(kubernetes_lab) == simulated, 30)
    except AssertionError:
        assert simulated == survey(kubernetes_lab)
