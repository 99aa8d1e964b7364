"""How previews tell what an app would be left with, and how a request accepts that."""

from typing import Any

from rest_framework import serializers

from console.workloads.budgets import Loss

MAX_ACCEPTED = 1000


def losses_field() -> serializers.ListField:
    return serializers.ListField(
        child=serializers.DictField(),
        help_text="Each app that loses an available instance: id, app, cluster, before, ending, leaving (ended by "
        "other operations), later (evicted only as replacements become available), after, minimum, "
        " below_minimum, accepted, summary",
    )


def accept_downtime_field() -> serializers.ListField:
    return serializers.ListField(
        child=serializers.CharField(max_length=300),
        required=False,
        max_length=MAX_ACCEPTED,
        help_text="The apps that may go below their minimums, each named as on the command line.",
    )


def describe_loss(loss: Loss) -> dict[str, Any]:
    return {
        "id": loss.app.pk,
        "app": loss.app.name,
        "cluster": loss.app.cluster.name,
        "before": loss.before,
        "ending": loss.ending,
        "later": loss.later,
        "leaving": loss.leaving,
        "after": loss.after,
        "minimum": loss.app.minimum,
        "below_minimum": loss.below_minimum,
        "accepted": loss.accepted,
        "summary": str(loss),
    }
