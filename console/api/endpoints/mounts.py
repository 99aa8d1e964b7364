"""An operator's word on whose volume it is."""

from rest_framework import serializers

from console.api.endpoints.volumes import VolumeReason
from console.api.registry import Call, action
from console.kinds.clouds import VOLUMES
from console.models.users import Role
from console.scaling.naming import find_app
from console.volumes import giving


class VolumeOwner(VolumeReason):
    app = serializers.CharField(max_length=255, help_text="Its name, its id in Marathon, or `number:ID`.")
    cluster = serializers.CharField(
        default="", allow_blank=True, max_length=63, help_text="The app's cluster, if its name exists in several."
    )


@action(VOLUMES, "give", Role.OPERATOR, body=VolumeOwner)
def give(call: Call) -> None:
    """Record that an app mounts the volume. Nothing changes in the cloud, and repeating it does no harm."""
    app = find_app(call.data["app"], call.data["cluster"], first=giving.possible_owners(call.row))
    giving.give_volume(call.actor, call.row, app, reason=call.data["reason"])


@action(VOLUMES, "take-back", Role.OPERATOR, body=VolumeOwner)
def take_back(call: Call) -> None:
    """Undo `give`, or forget that an app last mounted the volume. What a task or a definition names stays."""
    app = find_app(call.data["app"], call.data["cluster"], first=giving.owners(call.row))
    giving.take_back_volume(call.actor, call.row, app, reason=call.data["reason"])
