"""Fields for request bodies."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from console.kinds.base import MAX_VALUES
from console.kinds.known_values import require_sources
from console.models.clusters import Cluster
from console.serializers.fields import Named as Named


@extend_schema_field({"type": "object", "additionalProperties": {}})
class JsonObject(serializers.JSONField):
    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, dict):
            raise serializers.ValidationError("This must be a JSON object.")
        return data


class InClusters(serializers.Serializer[None]):
    """A query that the cluster switcher's choice is part of."""

    cluster = serializers.ListField(
        child=serializers.CharField(max_length=63),
        default=list,
        max_length=MAX_VALUES,
        help_text="Only these clusters, with what concerns them in their clouds. Repeat it for several.",
    )

    def validate_cluster(self, names: list[str]) -> list[str]:
        require_sources(Cluster, names)
        return names
