from typing import Any

from rest_framework import serializers

from console.balancers import setup
from console.models.balancers import Balancer
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.serializers.fields import Named


class BalancerChange(serializers.ModelSerializer[Balancer]):
    class Meta:
        model = Balancer
        fields = setup.EDITABLE


class BalancerBinding(serializers.ModelSerializer[Balancer]):
    cluster = Named(Cluster)
    cloud = Named(Cloud, required=False, allow_null=True, help_text="By default, the cluster's.")

    class Meta:
        model = Balancer
        fields = (*setup.FIXED, *setup.EDITABLE)
        validators: list[Any] = []  # a second binding is a conflict, not a malformed body
