from typing import Any

from rest_framework import serializers

from console.errors import Refused
from console.models.clouds import Cloud
from console.serializers.fields import SourceBody, secret_field
from console.sources.clouds import setup
from providers.errors import ConfigError
from providers.formats.cloud_files import MAX_FILES, read_uploads
from providers.openstack.settings import SECRETS


class _Files(serializers.DictField):
    child = serializers.CharField(trim_whitespace=False, allow_blank=True)

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, dict) and len(data) > MAX_FILES:
            raise serializers.ValidationError(f"At most {MAX_FILES} files.")
        return super().to_internal_value(data)


class CloudBody(SourceBody):
    config = secret_field("The text of a clouds.yaml, cloud.conf, openrc or Secret. Other fields override it.")
    files = _Files(required=False, write_only=True, help_text="Texts by file name, with `config` or instead of it.")
    entry = serializers.CharField(required=False, max_length=255, help_text="Which cloud, or which of the files.")
    password = secret_field("Never shown again. A new secret replaces the stored one.")
    api_key = secret_field("For Rackspace, instead of a password.")
    application_credential_secret = secret_field("With application_credential_id or application_credential_name.")

    class Meta:
        model = Cloud
        fields = [*setup.EDITABLE, *SECRETS, "config", "files", "entry"]
        extra_kwargs: dict[str, Any] = {"auth_url": {"required": False}}


def cloud_values(data: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """What the use cases take, from a valid `CloudBody`, and the warnings about its files."""
    texts = [("config", data["config"])] if "config" in data else []
    if not (texts := [*texts, *data.get("files", {}).items()]):
        return data, []
    try:
        file = read_uploads(
            [(name, text.encode()) for name, text in texts], data.get("entry", ""), data.get("region", "")
        )
    except ConfigError as error:
        raise Refused(f"{'files' if 'files' in data else 'config'}: {error}.") from None
    overridden = dict.fromkeys(SECRETS, "") if data.keys() & set(SECRETS) else {}
    return setup.values_of(file) | overridden | data, list(file.warnings)
