"""Scaling and restarting an app and killing a task, which answer 202 with the operation, and an app's minimum."""

from typing import Any

from rest_framework import serializers

from console.api.registry import Call, action, previews
from console.effects import scaling as effects
from console.effects.base import Effect
from console.kinds.apps import APPS
from console.kinds.mesos import TASKS
from console.kinds.operations import OPERATIONS
from console.models.operations import Operation
from console.models.users import Role
from console.operations import lifecycle
from console.scaling import app_actions, offers

_COUNT: dict[str, Any] = {"min_value": 0, "max_value": app_actions.MAX_COUNT}
_STARTS: dict[str, Any] = {"status": 202, "returns": OPERATIONS}


class AppReason(serializers.Serializer[Any]):
    reason = serializers.CharField(
        default="", allow_blank=True, max_length=lifecycle.MAX_TEXT, help_text="Kept in the audit log."
    )


class AppConsent(AppReason):
    accept_data_loss = serializers.BooleanField(
        default=False, help_text="Needed to lose a pod with no controller, an emptyDir, or a StatefulSet's claims."
    )


class AppScale(AppConsent):
    count = serializers.IntegerField(**_COUNT, help_text="The instances that it should have. 0 stops it.")
    expected = serializers.IntegerField(
        **_COUNT, required=False, help_text="If the app wants another number than this, the operation sends nothing."
    )


class AppMinimum(AppReason):
    minimum = serializers.IntegerField(**_COUNT, allow_null=True, help_text="Null clears the setting.")


@action(APPS, "scale", Role.OPERATOR, body=AppScale, **_STARTS)
def scale(call: Call) -> Operation:
    """Scale the app through its scheduler. It succeeds when that many instances are available."""
    return app_actions.scale(call.actor, call.row, **call.data)


@previews(scale)
def preview_scale(call: Call) -> list[Effect]:
    return effects.of_scaling(call.row, call.data["count"]) + effects.notes_on(call.row)


@action(APPS, "restart", Role.OPERATOR, body=AppReason, **_STARTS)
def restart(call: Call) -> Operation:
    """Restart the app through its scheduler. It succeeds when every task has been replaced by an available one."""
    return app_actions.restart(call.actor, call.row, **call.data)


@previews(restart)
def preview_restart(call: Call) -> list[Effect]:
    return effects.of_restart(call.row) + effects.notes_on(call.row)


@action(APPS, "minimum", Role.OPERATOR, body=AppMinimum)
def set_minimum(call: Call) -> None:
    """Set the fewest instances that the app may have. It takes effect at once."""
    app_actions.set_minimum(call.actor, call.row, **call.data)


@previews(set_minimum)
def preview_minimum(call: Call) -> list[Effect]:
    return effects.of_minimum(call.row, call.data["minimum"])


@action(TASKS, "kill", Role.OPERATOR, body=AppConsent, **_STARTS)
def kill(call: Call) -> Operation:
    """Kill the task through Marathon, or evict the pod. It succeeds when that has ended, and says what replaced it."""
    return app_actions.kill(call.actor, call.row, **call.data)


@previews(kill)
def preview_kill(call: Call) -> list[Effect]:
    return effects.of_killing(call.row) + effects.notes_on(call.row, offers.app_of(call.row))
