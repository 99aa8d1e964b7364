"""What the capacity page works out."""

from typing import Any

from rest_framework import serializers

from console.api.registry import Call, document
from console.errors import Refused
from console.kinds.mesos import CLUSTERS
from console.models.users import Role
from console.reports import capacity

_AWAITED = "How many agents a new leader is waiting for. What they have free is unknown, and not counted."


class CapacityQuery(serializers.Serializer[None]):
    by = serializers.CharField(default=capacity.ZONE, max_length=255, help_text="`zone`, or an agent attribute.")


class FitQuery(serializers.Serializer[None]):
    cpus = serializers.FloatField(min_value=0.01, max_value=100_000)
    mem = serializers.FloatField(min_value=1, max_value=2**30, help_text="In MB.")
    role = serializers.CharField(default=capacity.ANY_ROLE, max_length=255)


class Amount(serializers.Serializer[Any]):
    cpus = serializers.FloatField()
    mem = serializers.FloatField(help_text="In MB.")


class Slot(serializers.Serializer[Any]):
    hostname = serializers.CharField(source="room.name")
    size = Amount()


class RoleCapacity(serializers.Serializer[Any]):
    name = serializers.CharField(help_text="`*` is what no role has reserved.")
    reserved = Amount()
    free = Amount()
    most_memory = Slot(allow_null=True, help_text="The largest task that fits, by memory.")
    most_cpus = Slot(allow_null=True, help_text="The largest task that fits, by CPUs.")


class GroupCapacity(serializers.Serializer[Any]):
    name = serializers.CharField()
    agents = serializers.IntegerField()
    tasks = serializers.IntegerField()
    size = Amount()
    used = Amount()
    free = Amount()
    stranded_tasks = serializers.SerializerMethodField(
        help_text="How many would find no room if the group were lost. Null where there are too many groups."
    )

    def get_stranded_tasks(self, group: capacity.Group) -> int | None:
        return None if group.stranded is None else group.stranded_count


class Capacity(serializers.Serializer[Any]):
    roles = RoleCapacity(many=True)
    groups = GroupCapacity(many=True)
    awaited = serializers.IntegerField(help_text=_AWAITED)


class Fit(serializers.Serializer[None]):
    copies = serializers.IntegerField(help_text="How many such tasks could start.")
    hostnames = serializers.ListField(child=serializers.CharField(), help_text="The agents with room for one.")
    blocked = serializers.DictField(
        child=serializers.IntegerField(), help_text="For each role, how many agents its reservation keeps it off."
    )
    awaited = serializers.IntegerField(required=False, help_text=f"{_AWAITED} It is there only while there are any.")


@document(CLUSTERS, "capacity", Role.VIEWER, Capacity, CapacityQuery)
def free_capacity(call: Call) -> Any:
    """What is free to each role, and whether each zone, or each value of an attribute, can be lost."""
    rooms, label = capacity.open_capacities(call.row), call.data["by"]
    if label != capacity.ZONE and not any(label in room.labels for room in rooms):
        raise Refused(f"No agent has the attribute {label[:60]!r}.")
    roles, groups = capacity.by_role(rooms), capacity.by_label(rooms, label)
    return Capacity({"roles": roles, "groups": groups, "awaited": capacity.count_awaited(rooms)}).data


@document(CLUSTERS, "fit", Role.VIEWER, Fit, FitQuery)
def fit(call: Call) -> dict[str, Any]:
    """Where a task of this size could start, going by CPUs, memory and reservations."""
    size = capacity.Amount(call.data["cpus"], call.data["mem"])
    rooms = capacity.open_capacities(call.row)
    found, awaited = capacity.fit(rooms, size, call.data["role"]), capacity.count_awaited(rooms)
    answer = {"copies": found.copies, "hostnames": [room.name for room in found.rooms], "blocked": found.blocked}
    return answer | ({"awaited": awaited} if awaited else {})
