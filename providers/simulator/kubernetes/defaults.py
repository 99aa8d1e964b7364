"""What the API server adds to a new object."""

import zlib

from providers.simulator.kubernetes.kinds import Object, merged
from providers.simulator.kubernetes.matching import TAINT, tolerates

_CONTAINER = {
    "resources": {},
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
    "imagePullPolicy": "IfNotPresent",
}
_POD = {
    "restartPolicy": "Always",
    "terminationGracePeriodSeconds": 30,
    "dnsPolicy": "ClusterFirst",
    "securityContext": {},
    "schedulerName": "default-scheduler",
}
_ADMITTED = {
    "serviceAccountName": "default",
    "serviceAccount": "default",
    "priority": 0,
    "enableServiceLinks": True,
    "preemptionPolicy": "PreemptLowerPriority",
}
_HISTORY = {"revisionHistoryLimit": 10}
_DEFAULTS: dict[str, Object] = {
    "namespaces": {"spec": {"finalizers": ["kubernetes"]}, "status": {"phase": "Active"}},
    "nodes": {"metadata": {"labels": {}}, "spec": {}, "status": {}},
    "pods": {"spec": _ADMITTED, "status": {"phase": "Pending", "qosClass": "Burstable"}},
    "deployments": {
        "spec": {
            "replicas": 1,
            "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": "25%", "maxSurge": "25%"}},
            "progressDeadlineSeconds": 600,
            **_HISTORY,
        },
        "status": {},
    },
    "replicasets": {"spec": {"replicas": 1}, "status": {"replicas": 0}},
    "statefulsets": {
        "spec": {
            "replicas": 1,
            "podManagementPolicy": "OrderedReady",
            "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 0}},
            "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain", "whenScaled": "Retain"},
            **_HISTORY,
        },
        "status": {"replicas": 0, "availableReplicas": 0},
    },
    "daemonsets": {
        "spec": {
            "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 1, "maxSurge": 0}},
            **_HISTORY,
        },
        "status": {"currentNumberScheduled": 0, "numberMisscheduled": 0, "desiredNumberScheduled": 0, "numberReady": 0},
    },
    "jobs": {
        "spec": {
            "parallelism": 1,
            "completions": 1,
            "backoffLimit": 6,
            "manualSelector": False,
            "completionMode": "NonIndexed",
            "suspend": False,
            "podReplacementPolicy": "TerminatingOrFailed",
        },
        "status": {},
    },
    "cronjobs": {
        "spec": {
            "concurrencyPolicy": "Allow",
            "suspend": False,
            "jobTemplate": {"metadata": {}},
            "successfulJobsHistoryLimit": 3,
            "failedJobsHistoryLimit": 1,
        },
        "status": {},
    },
    "horizontalpodautoscalers": {"spec": {"minReplicas": 1}, "status": {"desiredReplicas": 0, "currentMetrics": None}},
    "poddisruptionbudgets": {
        "status": {"disruptionsAllowed": 0, "currentHealthy": 0, "desiredHealthy": 0, "expectedPods": 0}
    },
    "services": {
        "spec": {
            "type": "ClusterIP",
            "sessionAffinity": "None",
            "ipFamilies": ["IPv4"],
            "ipFamilyPolicy": "SingleStack",
            "internalTrafficPolicy": "Cluster",
        },
        "status": {"loadBalancer": {}},
    },
    "ingresses": {"status": {"loadBalancer": {}}},
    "persistentvolumeclaims": {"spec": {"volumeMode": "Filesystem"}, "status": {"phase": "Pending"}},
    "persistentvolumes": {
        "spec": {"persistentVolumeReclaimPolicy": "Retain", "volumeMode": "Filesystem"},
        "status": {"phase": "Available"},
    },
    "volumeattachments": {"status": {"attached": False}},
}


def complete(plural: str, given: Object) -> Object:
    """Its status is the server's to give, unless it is a node."""
    given = {key: value for key, value in given.items() if key != "status" or (plural == "nodes" and value)}
    made: Object = merged(_DEFAULTS.get(plural, {}), given) | {key: None for key in given if given[key] is None}
    metadata, spec = made["metadata"], made.get("spec", {})
    for key in ("strategy", "updateStrategy"):
        if key in spec and spec[key]["type"] != "RollingUpdate":
            spec = spec | {key: {"type": spec[key]["type"]}}
    if "template" in spec:
        spec = merged(spec, {"template": {"spec": _pod_spec(spec["template"]["spec"])}})
    if plural == "cronjobs":
        runs = _pod_spec(spec["jobTemplate"]["spec"]["template"]["spec"])
        spec = merged(spec, {"jobTemplate": {"spec": {"template": {"spec": runs}}}})
    elif plural == "pods":
        spec = _pod_spec(spec) | {"tolerations": _tolerations(spec)}
    elif plural == "jobs":
        own = {"controller-uid": metadata["uid"], "job-name": metadata["name"]}
        labels = own | {f"batch.kubernetes.io/{key}": value for key, value in own.items()}
        selector = {"matchLabels": {"batch.kubernetes.io/controller-uid": metadata["uid"]}}
        spec = merged(spec, {"selector": selector, "template": {"metadata": {"labels": labels}}})
        metadata = {"labels": spec["template"]["metadata"]["labels"]} | metadata
    elif plural == "services":
        address = spec.get("clusterIP") or f"192.0.2.{2 + zlib.crc32(metadata['uid'].encode()) % 250}"
        ports = [{"protocol": "TCP", "targetPort": port["port"]} | port for port in spec.get("ports", ())]
        spec = spec | {"clusterIP": address, "clusterIPs": [address], "ports": ports}
    elif plural == "persistentvolumes":
        spec = {key: value for key, value in spec.items() if value != ""}
    elif plural == "namespaces":
        metadata = merged(metadata, {"labels": {"kubernetes.io/metadata.name": metadata["name"]}})
    return made | {"metadata": metadata} | ({"spec": spec} if spec else {})


def _pod_spec(spec: Object) -> Object:
    def container(given: Object) -> Object:
        ports = [{"protocol": "TCP"} | port for port in given.get("ports", ())]
        return _CONTAINER | given | ({"ports": ports} if ports else {})

    return (
        _POD | spec | {key: list(map(container, spec[key])) for key in ("containers", "initContainers") if key in spec}
    )


def _tolerations(spec: Object) -> list[Object]:
    troubles = [{"key": TAINT + trouble, "effect": "NoExecute"} for trouble in ("not-ready", "unreachable")]
    added = [each | {"operator": "Exists", "tolerationSeconds": 300} for each in troubles if not tolerates(spec, each)]
    return [*spec.get("tolerations", ()), *added]
