"""What several rules need to know of the nodes that are lost."""

from django.db.models import F

from console.models.operations import Operation


def recovered_nodes() -> set[int]:
    """Those that are still down, but fenced, and whose apps were well again when their recovery ended."""
    done = Operation.objects.filter(kind=Operation.Kind.RECOVER, state=Operation.State.SUCCEEDED)
    this_time = done.filter(created_at__gte=F("node__ready_since")).exclude(node__ready="true")
    return set(this_time.values_list("node", flat=True))
