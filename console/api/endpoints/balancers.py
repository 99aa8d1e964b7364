from typing import Any

from rest_framework import serializers

from console.api.errors import Unavailable
from console.api.registry import Call, action, creates, deletes, document, previews, updates
from console.balancers import setup
from console.effects.base import Effect
from console.effects.members import effects_of_binding, effects_of_unbinding
from console.kinds.balancers import BALANCERS
from console.kinds.clouds import CLOUDS
from console.models.balancers import Balancer
from console.models.users import Role
from console.serializers.balancers import BalancerBinding, BalancerChange
from providers.errors import ProviderError


class CloudBalancer(serializers.Serializer[None]):
    balancer_id = serializers.CharField()
    name = serializers.CharField(allow_blank=True)
    status = serializers.CharField(allow_blank=True)


class CloudBalancers(serializers.Serializer[None]):
    results = CloudBalancer(many=True)


@creates(BALANCERS, Role.ADMIN, BalancerBinding)
def bind(call: Call) -> Balancer:
    """Bind a Rackspace load balancer or an Octavia pool. Its members then follow the cluster's ready nodes."""
    return setup.bind_existing(call.data, call.actor)


@previews(bind)
def _preview_binding(call: Call) -> list[Effect]:
    return effects_of_binding(None, setup.draft(call.data))


@updates(BALANCERS, Role.ADMIN, BalancerChange)
def update(call: Call) -> None:
    """Change or pause a binding."""
    setup.edit(call.row, call.data, call.actor)


@previews(update)
def _preview_update(call: Call) -> list[Effect]:
    return effects_of_binding(call.row, setup.draft(call.data, call.row))


@deletes(BALANCERS, Role.ADMIN)
def unbind(call: Call) -> None:
    """End a binding. The members stay as they are."""
    setup.unbind(call.row, call.actor)


@previews(unbind)
def _preview_unbinding(call: Call) -> list[Effect]:
    return effects_of_unbinding(call.row)


@action(BALANCERS, "sync", Role.OPERATOR, status=202)
def sync(call: Call) -> None:
    """Compare its members with the ready nodes now, whatever the back-off."""
    setup.request_round(call.row, call.actor)


@document(CLOUDS, "balancers", Role.ADMIN, returns=CloudBalancers)
def balancers_on_cloud(call: Call) -> dict[str, Any]:
    """Ask the cloud for the balancers or pools that could be bound."""
    try:
        found = setup.balancers_on(call.row)
    except ProviderError as error:
        raise Unavailable(str(error)) from None
    return {"results": [{"balancer_id": each.balancer_id, "name": each.name, "status": each.status} for each in found]}
