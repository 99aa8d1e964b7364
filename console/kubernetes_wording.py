"""What the console says of Kubernetes where Mesos's sentence, with its nouns changed, would not be true.

It is read through `Vocabulary.own`, by topic and key.
"""

_FINDING_TITLES = {
    "agent_without_server": "Node with no server",
    "node_left_drained": "Node left cordoned",
    # These rules rest on what only Mesos has, and so are not applied.
    **dict.fromkeys(("agent_never_seen", "framework_gone", "stale_marathon", "shared_host_name"), ""),
    **dict.fromkeys(("app_name_shared", "tasks_disagree"), ""),
}

_FINDING_EXPLANATIONS = {
    "app_down": "No pod of the app has been available for longer than the grace. A pod is available when it is Ready, "
    "is not Terminating, and runs on a ready node. Its page says why.",
    "app_degraded": "The app has had fewer pods available than its workload asks for, for longer than the grace. Its "
    "page says why.",
    "app_operation_stuck": "The pods have not shown the result of a scaling, a restart or an eviction in time. The "
    "operation holds its app, and is watched until they do or a person resolves it.",
    "crash_loop": "A container of the app keeps exiting, and its kubelet waits longer before each restart. The pod's "
    "page says which container, and has the log of its previous run.",
    "node_left_drained": "Kubernetes places no new pod on a cordoned node until somebody uncordons it, even after a "
    "reboot. Uncordon it when the work on it is done.",
    "node_not_ready": "The node's kubelet has stopped reporting, or reports that it is not ready. Kubernetes replaces "
    "a Deployment's pods after about five minutes, but never a StatefulSet's, since they may still be running. If the "
    "host will not come back soon, recover it.",
    "quorum_at_risk": "So many of the app's pods are on one node, or in one zone, that losing it would leave fewer "
    "than its minimum. Spread them with topologySpreadConstraints or pod anti-affinity. If it can do with fewer, give "
    "it a PodDisruptionBudget or set its minimum: unless somebody has, that is one less than it wants.",
    "route_down": "The Ingress leads to a Service that has no ready pod, so the ingress controller answers with an "
    "error. Mend the app, or the Service's selector. If the app was removed on purpose, delete the Ingress too.",
    "route_in_doubt": "Kubernetes has lost contact with the nodes of all this route's pods. They may still answer.",
    "stray_server": "The server runs, and is paid for, but no node of any cluster is linked to it. Join it to the "
    "cluster or pin it to its node. If it has another job, add it to a cluster's exclusion pattern.",
    "volume_stranded": "No pod can use the volume where it is, and its driver cannot attach it elsewhere. Recover the "
    "node: that stops the server, which may still be writing, and then lets Kubernetes move the pod and its volume.",
}

_AGENT_STATES = {
    "deactivated": "Its node is cordoned. Its pods keep running, and it gets no new ones until it is uncordoned.",
    "disconnected": "It reports that its node is not ready. Its pods may well be running still.",
    "unreachable": "It has stopped reporting to Kubernetes. Its pods are as last seen, and may still be running.",
}

_TASK_STATES = {
    "TASK_STAGING": "is pending",
    "TASK_KILLING": "is terminating",
    "TASK_FINISHED": "completed",
    "TASK_KILLED": "was deleted",
    "TASK_GONE": "was lost with its node",
}

# By Mesos's sentence, as in `reports.event_wording`, `reports.action_sentences` and `reports.churn`.
_TIMELINE = {
    "{it} lost contact with Mesos": "{it} reported that its node is not ready",
    "{it} was deactivated": "The node of {it} was cordoned",
    "{it} became {new}": "{it} is now {new}",
    "{it} registered": "{it} appeared",
    "{it} was shut down": "{it} was deleted",
    "The agent of {it} is now {new}": "Kubernetes now has {it} as {new}",
    "{it} vanished with no final state": "{it} was deleted",
    "{it} is being killed": "{it} is terminating",
    "{it} finished": "{it} completed",
    "{it} was killed": "{it} was deleted",
    "A task of {it} was killed": "A pod of {it} was deleted",
    "{it} passed its health check": "{it} became ready",
    "{it} is not passing its health check": "{it} is not ready",
    "kill a task of {it}": "evict a pod of {it}",
    "deactivate {it}": "cordon {it}",
    "turned unhealthy": "stopped being ready",
    "were killed": "were deleted",
    "finished": "completed",
    "a task was killed": "a pod was deleted",
    "healthy": "ready",
    "unhealthy": "not ready",
    "kill": "evict",
    "id in Marathon": "workload",
}

_DRAINING = (
    "This cordons the node, and evicts its pods as their minimums and budgets allow. DaemonSet and static pods stay."
)
_EFFECTS = {
    "deactivate": "Kubernetes places no new pods on a cordoned node. Running pods stay. Uncordoning undoes it.",
    "reactivate": "Kubernetes places pods on an uncordoned node again. It moves none back.",
    "drain": f"{_DRAINING} The drain can be cancelled halfway. The node stays cordoned until you uncordon it.",
    "evacuate": f"{_DRAINING} It waits until each claim's volume has followed its pod. The others then move.",
    "evacuate dead": "A node that is not ready cannot be drained. Its server can be stopped, and the volumes that were "
    "attached by hand then move. Only recovering it moves its pods and their volumes.",
    "mark_gone": "Kubernetes has no such thing.",
    "rollout": " Pods are evicted a few at a time, and never against a budget. The last open node waits for the rest.",
}

_MAINTENANCE = {
    "no contact": "{} is not ready",
    "if dead": "An eviction there would free nothing. Recover it, or cordon it.",
    "stays drained": " The node stays cordoned until it is uncordoned.",
    "how placed": "Each pod is placed on one node, by its requests, tolerations, node selector and anti-affinity, and "
    "by which nodes can reach its volumes.",
    "not checked": "Host ports, the limits of pods and of volumes on a node, priorities, and nodes that an "
    "autoscaler might add are not checked.",
}

OWN_WORDING = {
    "action": {"deactivate": "Cordon", "reactivate": "Uncordon", "kill": "Evict"},
    "doing": {"deactivate": "Cordoning {}", "reactivate": "Uncordoning {}", "kill": "Evicting {}"},
    "effect": _EFFECTS,
    "maintenance": _MAINTENANCE,
    "rollout": {
        "limits": "The minimums and budgets",
        "room": "Room for the pods is checked now for the fullest nodes, and for every node just before its turn.",
    },
    "finding title": _FINDING_TITLES,
    "finding explanation": _FINDING_EXPLANATIONS,
    "agent state": _AGENT_STATES,
    "task state": _TASK_STATES,
    "check": dict.fromkeys(("failing", "awaited"), "It is not ready."),
    "failure": {"no reason": "", "killed": "was deleted while it was not ready"},
    "help": {"app": "Its namespace and name, such as shop/db."},
    "timeline": _TIMELINE,
}
