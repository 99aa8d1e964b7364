"""What the housekeeping page shows and exports."""

from datetime import UTC
from typing import Any

from rest_framework import serializers

from console.api.registry import Call, document
from console.kinds.base import MAX_VALUES
from console.kinds.findings import FINDINGS
from console.models.users import Role
from console.reports.housekeeping import housekeeping


class HousekeepingQuery(serializers.Serializer[None]):
    cluster = serializers.ListField(
        child=serializers.CharField(max_length=63),
        default=list,
        max_length=MAX_VALUES,
        help_text="Only what belongs to it, or is on its cloud and belongs to no cluster.",
    )


class LeftoverSerializer(serializers.Serializer[Any]):
    type = serializers.CharField(help_text="`volume`, `server` or `host`.")
    subject = serializers.CharField()
    problems = serializers.ListField(child=serializers.CharField(), help_text="The kinds of its findings.")
    state = serializers.CharField(help_text="`open`, `acknowledged` or `snoozed`.")
    cluster = serializers.CharField(allow_null=True, help_text="Given only for a host.")
    cloud = serializers.CharField(allow_null=True)
    cloud_id = serializers.CharField(allow_null=True, help_text="The cloud's own id for it.")
    size = serializers.IntegerField(allow_null=True, help_text="In GB: a volume's size, or a flavor's disk.")
    flavor = serializers.CharField(allow_null=True, help_text="A server's flavor, or a volume's type.")
    cpus = serializers.IntegerField(allow_null=True)
    mem = serializers.IntegerField(allow_null=True, help_text="In MB.")
    created_at = serializers.DateTimeField(allow_null=True, default_timezone=UTC)
    age_days = serializers.IntegerField(allow_null=True)
    idle_since = serializers.DateTimeField(allow_null=True, default_timezone=UTC)
    idle_days = serializers.IntegerField(allow_null=True)
    metadata = serializers.DictField(child=serializers.CharField(), allow_null=True, help_text="With secrets masked.")
    apps = serializers.ListField(child=serializers.CharField(), help_text="Those whose data a volume holds.")
    as_last_seen = serializers.BooleanField(help_text="The cloud is stale, or has stopped describing it.")
    message = serializers.CharField()
    note = serializers.CharField(allow_blank=True)
    id = serializers.IntegerField(help_text="Of the volume, the server, or the subject of a host's finding.")


class PartialSum(serializers.Serializer[Any]):
    known = serializers.IntegerField(allow_null=True, help_text="Over those that give a value. Null if none does.")
    unknown = serializers.IntegerField(help_text="How many give none.")


class LeftoverTotals(serializers.Serializer[Any]):
    count = serializers.IntegerField()
    size = PartialSum()
    cpus = PartialSum(allow_null=True)
    mem = PartialSum(allow_null=True)


class HousekeepingSerializer(serializers.Serializer[Any]):
    totals = serializers.DictField(child=LeftoverTotals(), help_text="For `volumes` and for `servers`.")
    volumes = LeftoverSerializer(many=True)
    servers = LeftoverSerializer(many=True)
    hosts = LeftoverSerializer(many=True)


@document(FINDINGS, "housekeeping", Role.VIEWER, HousekeepingSerializer, HousekeepingQuery, on_row=False)
def leftovers(call: Call) -> Any:
    """Idle volumes and stray servers, with their totals, and the hosts that match no server well."""
    return HousekeepingSerializer(housekeeping(call.data["cluster"])).data
