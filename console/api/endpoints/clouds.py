import json
from typing import Any

from django.http import JsonResponse
from rest_framework import serializers

from console.api.registry import Call, action, creates, deletes, previews, updates
from console.effects.base import Effect
from console.effects.saving import effects_of_saving
from console.kinds.clouds import CLOUDS
from console.mirror import schedule
from console.models.clouds import Cloud
from console.models.users import Role
from console.serializers.clouds import CloudBody, cloud_values
from console.sources.clouds import setup
from console.sources.removal import remove_source
from providers.errors import ProviderError


class CloudRemoval(serializers.Serializer[None]):
    confirm = serializers.CharField(help_text="The cloud's name.")


class CloudTest(serializers.Serializer[None]):
    ok = serializers.BooleanField()
    message = serializers.CharField()
    warnings = serializers.ListField(child=serializers.CharField(), help_text="About the settings file.")


@creates(CLOUDS, Role.ADMIN, CloudBody)
def create(call: Call) -> JsonResponse:
    """Add a cloud, and queue its first sync. Warnings about `config` come in the header Moorage-Warnings."""
    values, warnings = cloud_values(call.data)
    cloud = setup.add_cloud(values, call.actor)
    schedule.request_sync(cloud)
    return _reply(cloud, warnings, 201)


@updates(CLOUDS, Role.ADMIN, CloudBody)
def update(call: Call) -> JsonResponse:
    """Change a cloud's settings. An auth URL on another host needs the secret again."""
    values, warnings = cloud_values(call.data)
    return _reply(setup.edit_cloud(call.row, values, call.actor), warnings, 200)


@previews(create)
@previews(update)
def _preview(call: Call) -> list[Effect]:
    return effects_of_saving(call.row, setup.draft(cloud_values(call.data)[0], call.row))


@deletes(CLOUDS, Role.ADMIN, query=CloudRemoval)
def delete(call: Call) -> None:
    """Forget a cloud, with its records of servers and volumes. Nothing changes in the cloud itself."""
    remove_source(call.row, call.data["confirm"], call.actor)


@action(CLOUDS, "test", Role.ADMIN, returns=CloudTest)
def test_stored(call: Call) -> dict[str, Any]:
    """Log in afresh, and list the servers and volumes."""
    return _test(call.row, [])


@action(CLOUDS, "test-settings", Role.ADMIN, body=CloudBody, returns=CloudTest, on_row=False)
def test_settings(call: Call) -> dict[str, Any]:
    """Try the settings of a new cloud, without storing them."""
    values, warnings = cloud_values(call.data)
    return _test(setup.draft(values), warnings)


@action(CLOUDS, "confirm-disappearance", Role.ADMIN, status=202)
def confirm_disappearance(call: Call) -> None:
    """Agree that the servers and volumes counted in `held` have really gone."""
    setup.confirm_disappearance(call.row, call.actor)
    schedule.request_sync(call.row)


def _reply(cloud: Cloud, warnings: list[str], status: int) -> JsonResponse:
    headers = {"Moorage-Warnings": json.dumps(warnings)} if warnings else {}
    return JsonResponse(CLOUDS.represent(cloud), status=status, headers=headers)


def _test(cloud: Cloud, warnings: list[str]) -> dict[str, Any]:
    try:
        return {"ok": True, "message": setup.try_cloud(cloud), "warnings": warnings}
    except ProviderError as error:
        return {"ok": False, "message": str(error), "warnings": warnings}
