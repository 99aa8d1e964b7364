"""Reads a cloud's quotas, for syncs and operations alike."""

from typing import Any

from console.words import sentence
from providers.openstack.client import CloudClient
from providers.openstack.errors import CloudError


def read_quotas(client: CloudClient) -> dict[str, Any]:
    """The values of a cloud's quota columns. After a failure none is known, so that old figures refuse nothing."""
    try:
        found = {quota.name: {"limit": quota.limit, "used": quota.used} for quota in client.list_quotas()}
    except CloudError as error:
        return {"quotas": {}, "quotas_error": sentence(error)}
    return {"quotas": found, "quotas_error": "" if found else "The cloud's reply names none."}
