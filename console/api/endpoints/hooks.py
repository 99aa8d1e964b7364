"""A cluster's hook, and a person's word on how it went. The hook's own word comes through `console.api.callback`."""

from typing import Any

from rest_framework import serializers

from console.api.registry import Call, action
from console.config.site import url_to_keep
from console.kinds.mesos import CLUSTERS
from console.kinds.operations import OPERATIONS
from console.models.users import Role
from console.rollouts import hooks
from console.serializers.hooks import ClusterHook


class HookNote(serializers.Serializer[Any]):
    note = serializers.CharField(
        default="", allow_blank=True, max_length=hooks.MAX_MESSAGE, help_text="Kept in the audit log."
    )


@action(CLUSTERS, "hook", Role.ADMIN, body=ClusterHook)
def set_hook(call: Call) -> None:
    """Set the URL that a rollout with the action `hook` calls for each drained node. Nothing is called now."""
    console = call.data.get("console_url")
    if console is None and not call.row.hook_console_url:
        console = url_to_keep(call.request)
    hooks.set_hook(call.actor, call.row, call.data["url"], minutes=call.data.get("minutes"), console=console)


@action(CLUSTERS, "remove-hook", Role.ADMIN)
def remove_hook(call: Call) -> None:
    """Forget the cluster's hook. It is refused while a rollout uses it."""
    hooks.remove_hook(call.actor, call.row)


@action(OPERATIONS, "done", Role.OPERATOR, body=HookNote)
def say_done(call: Call) -> None:
    """Say that the hook's work on a rollout's node is done, in place of its callback."""
    hooks.say_done(call.actor, call.row, call.data["note"])


@action(OPERATIONS, "failed", Role.OPERATOR, body=HookNote)
def say_failed(call: Call) -> None:
    """Say that the hook's work on a rollout's node failed. The node stays drained, and the rollout pauses."""
    hooks.say_failed(call.actor, call.row, call.data["note"])
