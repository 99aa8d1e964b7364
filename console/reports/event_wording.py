"""The words for each kind's events, and which of its columns are worth a line."""

from collections.abc import Mapping
from dataclasses import dataclass, field

Phrases = Mapping[str | bool, str]
"""By a column's new value or, failing that, by whether it has one. `{it}` is the object, `{old}` and `{new}` values."""


@dataclass(frozen=True)
class Wording:
    added: str = "{it} appeared"
    deleted: str = ""
    """Blank where rows are deleted only by pruning, or with their source."""
    phrases: Mapping[str, Phrases] = field(default_factory=dict)
    """By column. Of those that an event changes, the first gives its sentence."""
    asides: str = ""
    """Columns that are told only to whoever looks at this kind, since other kinds' lines say as much."""
    bookkeeping: str = ""
    """Columns that are never told. Nor is a time that has no phrase."""
    has_settings: bool = False
    """Whether its other columns are what an admin sets."""


def _either(yes: str, no: str) -> Phrases:
    return {True: yes, False: no}


def _always(phrase: str) -> Phrases:
    return _either(phrase, phrase)


_GONE = _either("{it} went away", "{it} came back")
_BECAME = _always("{it} became {new}")
_SOURCE = {
    "removed_at": _always("{it} was removed"),
    "paused": _either("The syncs of {it} were paused", "The syncs of {it} were resumed"),
    "last_error": _either("A sync of {it} failed", "The syncs of {it} work again"),
}
_IN_CLOUD = {
    "gone_at": _either("{it} was deleted from its cloud", "{it} came back"),
    "missing_since": _either("{it} went missing from its cloud's list", "{it} is in its cloud's list again"),
    "status": _always("The status of {it} went from {old} to {new}"),
    "name": _always("{it} was renamed"),
}

WORDING = {
    "clusters": Wording(
        "{it} was added",
        phrases={
            **_SOURCE,
            "leader": _either("{it} is now led by {new}", "{it} has no leader"),
            "master_id": _always("{it} elected a leader"),
            "recovering": _either("{it} began to wait for its agents", "{it} stopped waiting for its agents"),
            "marathon_error": _either("The Marathon of {it} could not be read", "The Marathon of {it} answers again"),
            "brake_since": _either("The brake of {it} stopped retirements", "The brake of {it} was released"),
            "unread_kinds": _either("Part of {it} cannot be read", "All of {it} can be read again"),
            "kubernetes_version": _either("{it} runs Kubernetes {new}", "{it} has no known version"),
            "mesos_version": _always("{it} runs Mesos {new}"),
            "marathon_version": _either("{it} runs Marathon {new}", "{it} has no known Marathon"),
        },
        bookkeeping="agents_awaited marathon_framework_id mesos_name hook_console_url",
        has_settings=True,
    ),
    "clouds": Wording(
        "{it} was added",
        phrases={
            **_SOURCE,
            "held": _either("So much is missing from {it} that an admin must confirm it", "{it} needs no confirming"),
            "unseen_servers": _either("{it} cannot describe {new} of its servers", "{it} describes all its servers"),
            "snapshots_denied": _either("{it} refuses to list snapshots", "{it} lists snapshots again"),
        },
        bookkeeping="dialect catalog_region volume_types volume_zones extends_attached",
        has_settings=True,
    ),
    "nodes": Wording(
        phrases={
            "excluded": _either("{it} was excluded", "{it} is no longer excluded"),
            "gone_at": _either("{it} was retired", "{it} came back"),
            "ready": {
                "true": "{it} became ready",
                "false": "{it} stopped being ready",
                "unknown": "It is no longer known whether {it} is ready",
            },
            "agent_state": _either("The agent of {it} is now {new}", "{it} has no agent any more"),
            "server_id": _either("{it} was matched to a server", "{it} is no longer matched to a server"),
            "match_doubt": _either("The server of {it} is in doubt", "The server of {it} is no longer in doubt"),
            "retire_reason": _either("{it} is due to be retired", "{it} is no longer due to be retired"),
            "retirement_approved": _either("The retirement of {it} was approved", "{it} is no longer to be retired"),
            "from_mesos": _either("{it} is now listed by Mesos", "{it} is no longer listed by Mesos"),
            "from_cloud": _either("{it} now fits the name pattern", "{it} no longer fits the name pattern"),
            "static_name": _either("{it} was put on the static list", "{it} was taken off the static list"),
            "registered_name": _either("{it} registered itself", "{it} is no longer registered"),
            "has_kubelet": _either("{it} now has a kubelet", "{it} no longer has a kubelet"),
            "ready_reason": _always("The reason for the readiness of {it} changed"),
            "match": {
                **_either("{it} is now matched by {new}", "{it} has no match any more"),
                "pinned": "The server of {it} was pinned",
                "ambiguous": "{it} fits several servers",
            },
        },
        asides="agent_state ready_reason match has_kubelet",
        bookkeeping="cluster_id report match_reason",
    ),
    "agents": Wording(
        "{it} registered",
        phrases={
            "gone_at": _either("{it} left its cluster", "{it} came back"),
            "state": {
                **_BECAME,
                "awaited": "{it} is awaited by a new leader",
                "disconnected": "{it} lost contact with Mesos",
                "deactivated": "{it} was deactivated",
                "draining": "{it} began to drain",
                "drained": "{it} finished draining",
                "gone": "{it} left its cluster",
            },
            "cordoned": _either("The node of {it} was cordoned", "The node of {it} was uncordoned"),
            "taints": _always("The taints of {it} changed"),
            "state_reason": _either("{it} has a new reason not to be ready", "{it} reports no trouble"),
            "reserved": _always("The reservations of {it} changed"),
            "attributes": _always("The attributes of {it} changed"),
        },
        asides="reserved state_reason",
        bookkeeping="cluster_id node_id has_kubelet",
    ),
    "frameworks": Wording(
        "{it} registered",
        phrases={
            "gone_at": _GONE,
            "state": {**_BECAME, "awaited": "{it} is awaited by a new leader", "completed": "{it} was shut down"},
            "roles": _always("The roles of {it} changed from {old} to {new}"),
        },
        bookkeeping="cluster_id",
    ),
    "apps": Wording(
        phrases={
            "gone_at": _GONE,
            "wanted": _always("{it} now wants {new}"),
            "state": {
                **_BECAME,
                "ok": "{it} is well",
                "down": "{it} went down",
                "deploying": "{it} began to deploy",
                "stopped": "{it} was stopped",
                "job": "{it} now counts as a job",
            },
            "minimum_setting": _always("The operator's minimum of {it} changed from {old} to {new}"),
            "volumes": _either("{it} now mounts {new}", "{it} no longer mounts a volume"),
            "available": _always("The available instances of {it} went from {old} to {new}"),
            "last_ending": {
                **_always("A task of {it} {new}"),
                "killed": "A task of {it} was killed",
                "lost": "A task of {it} was lost",
                "unknown": "A task of {it} was forgotten by Mesos",
                False: "No task of {it} has ended lately",
            },
            "risk_kind": _either("{it} is at risk from the loss of one {new}", "{it} is no longer at risk"),
            "risk_place": _either("{it} is at risk from the loss of {new}", "{it} is no longer at risk"),
        },
        asides="available last_ending risk_place minimum scheduler_id workload_kind",
        bookkeeping="cluster_id framework_id minimum_source running unhealthy nodes cpus mem risk_instances",
    ),
    "tasks": Wording(
        phrases={
            "gone_at": _either("{it} vanished with no final state", "{it} came back"),
            "state": {
                **_always("{it} is {new}"),
                "TASK_RUNNING": "{it} started running",
                "TASK_KILLING": "{it} is being killed",
                "TASK_FINISHED": "{it} finished",
                "TASK_FAILED": "{it} failed",
                "TASK_ERROR": "{it} could not be launched",
                "TASK_KILLED": "{it} was killed",
                "TASK_LOST": "{it} was lost",
                "TASK_DROPPED": "{it} was dropped",
                "TASK_UNREACHABLE": "{it} became unreachable",
                "TASK_GONE_BY_OPERATOR": "{it} went with an agent that was marked gone",
                "TASK_UNKNOWN": "{it} is unknown to Mesos",
            },
            "restarts": _always("The restarts of {it} went from {old} to {new}"),
            "status": _always("The status of {it} is now {new}"),
            "healthy": _either("{it} passed its health check", "{it} is not passing its health check"),
            "not_routed": _either("{it} is left out of its route ({new})", "{it} is no longer left out of its route"),
            "volumes": _either("{it} now mounts {new}", "{it} no longer mounts a volume"),
            "labels": _always("The labels of {it} changed"),
        },
        bookkeeping="cluster_id framework_id agent_id node_id mesos_agent_id executor_id pod_labels has_health_check "
        "more_addresses docker_address mesos_address bridged ports port_traits port_mappings host_ports secret_labels "
        "statuses uid containers controller claims empty_dirs",
    ),
    "routes": Wording(
        phrases={
            "gone_at": _GONE,
            "state": {
                "serving": "{it} began to serve",
                "doubtful": "{it} has only backends that are out of contact",
                "down": "{it} lost its last backend",
                "unrouted": "{it} is no longer routed",
                "unknown": "The backends of {it} can no longer be read",
            },
            "service": _always("{it} now leads to the Service {new}"),
            "service_port": _always("{it} now leads to the port {new}"),
            "backend_count": _always("The backends of {it} went from {old} to {new}"),
            "doubtful_count": _either("{it} has backends out of contact", "{it} has no backend out of contact"),
            "backends": _always("The backends of {it} changed"),
            "problems": _either("The labels of {it} have problems", "The labels of {it} are in order again"),
            "clashes": _either("{it} clashes with another route", "{it} no longer clashes with another route"),
            "disputed": _either("The tasks of {it} differ in their labels", "The tasks of {it} agree again"),
            "frameworks": _either("{it} is shared by several frameworks", "{it} has one framework again"),
            "entry_points": _always("The entry points of {it} changed from {old} to {new}"),
            "middlewares": _always("The middlewares of {it} changed"),
            "pass_host_header": _either("{it} now passes the Host header", "{it} no longer passes the Host header"),
        },
        asides="backend_count doubtful_count backends",
        bookkeeping="cluster_id router origin ingress pool left_out left_out_count faulty stopped",
    ),
    "local-volumes": Wording(
        phrases={"gone_at": _GONE, "in_use": _either("{it} came into use", "{it} is no longer in use")},
        asides="in_use",
        bookkeeping="cluster_id agent_id node_id app_id",
    ),
    "servers": Wording(
        phrases={
            **_IN_CLOUD,
            "task_state": _either("{it} is busy ({new})", "{it} is no longer busy"),
            "locked": _either("{it} was locked", "{it} was unlocked"),
            "fault": _either("{it} reports a fault", "{it} no longer reports a fault"),
            "addresses": _always("The addresses of {it} changed"),
        },
        asides="task_state",
        bookkeeping="cloud_id networks boots_from_volume",
    ),
    "volumes": Wording(
        phrases={
            **{column: _IN_CLOUD[column] for column in ("gone_at", "missing_since")},
            "attached_to": _either("{it} is now attached{holders}", "{it} was detached{holders}"),
            **_IN_CLOUD,
            "protected": _either("{it} was protected from deletion", "{it} is no longer protected"),
            "apps": _either("{it} now belongs to {new}", "{it} no longer belongs to an app"),
            "managed_by": _either("{it} is now managed by {new}", "{it} is no longer managed by a driver"),
            "claim": _either("{it} was bound to the claim {new}", "{it} lost its claim {old}"),
            "persistent_volume": _either(
                "{it} became the PersistentVolume {new}", "{it} is no longer a PersistentVolume"
            ),
            "other_holders": _either("{it} is held by something other than a server", "{it} has no other holder"),
            "bootable": _either("{it} became bootable", "{it} is no longer bootable"),
            "multiattach": _either("{it} can now be shared by servers", "{it} can no longer be shared by servers"),
            "encrypted": _either("{it} is now encrypted", "{it} is no longer encrypted"),
        },
        bookkeeping="cloud_id unconfirmed_request",
    ),
    "snapshots": Wording(phrases=_IN_CLOUD, bookkeeping="cloud_id volume_id volume_ref"),
    "balancers": Wording(
        "{it} was bound",
        "{it} was unbound",
        {
            "paused": _either("{it} was paused", "{it} was resumed"),
            "state": {
                "waiting": "{it} is waiting to be checked",
                "in_step": "{it} is in step with its nodes",
                "changing": "The members of {it} are being changed",
                "blocked": "Changes to {it} are blocked",
                "failing": "Changes to {it} are failing",
            },
            "status": _always("The status of {it} in its cloud is now {new}"),
            "message": _either("There is news of {it}", "{it} has nothing more to report"),
        },
        asides="status message",
        bookkeeping="members name",
        has_settings=True,
    ),
    "findings": Wording(
        "{it} opened",
        phrases={
            "gone_at": _either("{it} closed", "{it} opened again"),
            "state": {**_always("{it} was {new}"), "open": "{it} is open again", "closed": "{it} closed"},
            "severity": _always("The severity of {it} went from {old} to {new}"),
            "silence_id": _either("{it} was silenced", "{it} is no longer silenced"),
            "planned_by_id": _either("{it} is expected of planned work", "{it} is no longer expected of planned work"),
            "cause_id": _either("{it} was put down to another finding", "{it} now stands on its own"),
            "snoozed_until": _either("{it} was snoozed", "{it} is no longer snoozed"),
            "note": _always("The note on {it} changed"),
            "message": _always("The message of {it} changed"),
        },
        asides="silence_id planned_by_id cause_id snoozed_until note message action_label title subject",
        bookkeeping="kind key rank harm services cluster_id cloud_id node_id subject_kind subject_id subject_url links "
        "action_url handled_by",
    ),
    "silences": Wording(
        "{it} began",
        phrases={"gone_at": _always("{it} ended"), "ends_at": _always("The end of {it} was moved")},
        bookkeeping="cluster_id cloud_id node_id app_id hold ended_by",
    ),
    "operations": Wording(
        "{it} was asked for",
        phrases={
            "state": {
                **_always("{it} {new}"),
                "queued": "{it} is queued",
                "running": "{it} got under way",
                "needs_attention": "{it} needs attention",
                "cancelled": "{it} was cancelled",
            },
            "step": _either("{it} reached the step “{new}”", "{it} is between steps"),
            "error": _either("{it} met an error", "{it} got past its error"),
        },
        asides="step error result advice title reason",
        bookkeeping="kind requested_by params cloud_id cluster_id volume_id node_id app_id snapshot_id source_id "
        "target_id parent_id batch device request_id resolved_by",
    ),
    "rollouts": Wording(
        "{it} began",
        phrases={
            "state": {
                "running": "{it} went on",
                "paused": "{it} was paused",
                "cancelling": "{it} is being cancelled",
                "succeeded": "{it} succeeded",
                "cancelled": "{it} was cancelled",
            },
            "waiting_for": _either("{it} moved on", "{it} is no longer waiting"),
            "pause_reason": _either("{it} has a new reason to stay paused", "{it} has no reason left to stay paused"),
        },
        asides="waiting_for pause_reason",
        bookkeeping="cluster_id operation_id paused_by action at_once",
    ),
    "channels": Wording(
        "{it} was added",
        "{it} was removed",
        {
            "enabled": _either("{it} was resumed", "{it} was paused"),
            "last_error": _either("A message to {it} could not be sent", "{it} takes messages again"),
        },
        has_settings=True,
    ),
    "tokens": Wording(
        "{it} was created",
        "{it} was deleted",
        {
            "revoked_at": _always("{it} was revoked"),
            "user_id": _either("{it} was given to a user", "{it} no longer belongs to a user"),
        },
        bookkeeping="given_to_viewer digest prefix cluster_id made_by",
    ),
    "grants": Wording("{it} was added", "{it} was taken back", bookkeeping="user_id cluster_id cloud_id granted_by"),
    "resource-types": Wording(
        "{it} was added", "{it} was removed", {"schema_text": _always("The schema of {it} changed")}
    ),
    "resources": Wording(
        "{it} was added", "{it} was deleted", {"spec_text": _always("{it} was edited")}, bookkeeping="type_id version"
    ),
}
