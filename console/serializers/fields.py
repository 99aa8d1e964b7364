from typing import Any

from django.db.models import Model
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers


@extend_schema_field(str)
class Named(serializers.CharField):
    """Takes an object's name, and gives the object."""

    def __init__(self, model: type[Model], column: str = "name", **options: Any) -> None:
        self.model, self.column = model, column
        super().__init__(**options)

    def run_validation(self, data: Any = serializers.empty) -> Any:
        name = super().run_validation(data)
        if not name:
            return None
        if row := self.model._default_manager.filter(**{self.column: name}).first():
            return row
        raise serializers.ValidationError(f"There is no {self.model._meta.verbose_name} {name[:100]!r}.")


def secret_field(help_text: str) -> serializers.CharField:
    return serializers.CharField(required=False, write_only=True, trim_whitespace=False, help_text=help_text)


class SourceBody(serializers.ModelSerializer[Any]):
    """The settings of a cluster or a cloud."""

    def get_fields(self) -> dict[str, Any]:
        fields = super().get_fields()
        # A name in use is a conflict, not a malformed body.
        fields["name"].validators = [each for each in fields["name"].validators if not hasattr(each, "queryset")]
        return fields
