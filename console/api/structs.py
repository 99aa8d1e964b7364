"""Describes msgspec's structs to the schema, so that a reply's shape is written down once."""

from functools import cache
from typing import Any

from msgspec import Struct, inspect
from rest_framework import serializers

_PLAIN: dict[type, Any] = {
    inspect.StrType: serializers.CharField,
    inspect.IntType: serializers.IntegerField,
    inspect.FloatType: serializers.FloatField,
    inspect.BoolType: serializers.BooleanField,
    inspect.DateTimeType: serializers.DateTimeField,
}


@cache
def serializer_of(struct: type[Struct]) -> Any:
    """A serializer with the struct's name, docstring and fields. `msgspec.to_builtins` gives data of that shape."""
    described = inspect.type_info(struct)
    assert isinstance(described, inspect.StructType)
    declared = {field.encode_name: _field(field.type) for field in described.fields}
    return type(struct.__name__, (serializers.Serializer,), {"__doc__": struct.__doc__, **declared})


def _field(type_: inspect.Type, **options: Any) -> Any:
    match type_:
        case inspect.Metadata(type=inner, extra_json_schema=extra):
            return _field(inner, **options, help_text=(extra or {}).get("description"))
        case inspect.UnionType(types=(inner, inspect.NoneType())):
            return _field(inner, **options, allow_null=True)
        case inspect.StructType(cls=struct):
            return serializer_of(struct)(**options)
        case inspect.ListType(item_type=item):
            return serializers.ListField(child=_field(item), **options)
        case inspect.DictType(value_type=value):
            return serializers.DictField(child=_field(value), **options)
        case inspect.LiteralType(values=values):
            return serializers.ChoiceField(list(values), **options)
    return _PLAIN[type(type_)](**options)
