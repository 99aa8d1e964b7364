from rest_framework import serializers

from console.api.fields import JsonObject
from console.api.registry import Call, creates, deletes, updates
from console.kinds.resources import RESOURCE_TYPES
from console.models.resources import ResourceType
from console.models.users import Role
from console.records import types


class ResourceTypeChange(serializers.Serializer[None]):
    description = serializers.CharField(max_length=1000, required=False, allow_blank=True)
    schema = JsonObject(
        required=False, allow_null=True, help_text="A JSON Schema for each object's `spec`. Nothing is ever fetched."
    )


class NewResourceType(ResourceTypeChange):
    name = serializers.RegexField(
        f"^{types.NAME_PATTERN}$",
        max_length=types.MAX_NAME_LENGTH,
        help_text="`cron-tab.stable.example.com` is the kind CronTab in the group stable.example.com.",
        error_messages={"invalid": "Use three or more lower-case parts, such as cron-tab.stable.example.com."},
    )
    plural = serializers.RegexField(
        f"^{types.PLURAL_PATTERN}$",
        required=False,
        help_text="The plural that ends the path, if the usual English one is wrong.",
    )


class TypeRemoval(serializers.Serializer[None]):
    confirm = serializers.CharField(
        help_text="The type's name.",
        error_messages={"required": "This also deletes the type's objects. Send its name as `?confirm=NAME`."},
    )
    count = serializers.IntegerField(required=False, help_text="Refuse with 409 unless it has this many objects.")


@creates(RESOURCE_TYPES, Role.ADMIN, NewResourceType)
def create(call: Call) -> ResourceType:
    """Add a type. It is served at once, at its `path`."""
    return types.add_type(actor=call.actor, **call.data)


@updates(RESOURCE_TYPES, Role.ADMIN, ResourceTypeChange)
def update(call: Call) -> None:
    """Change a type. An existing object must fit a new schema when it is next written."""
    types.edit_type(call.row, call.actor, **call.data)


@deletes(RESOURCE_TYPES, Role.ADMIN, TypeRemoval)
def delete(call: Call) -> None:
    """Remove a type, and delete all its objects."""
    types.remove_type(call.row, call.data["confirm"], call.actor, count=call.data.get("count"))
