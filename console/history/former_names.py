"""Finds a cluster or cloud by a name that it once had. The audit log, which never expires, holds every one."""

from django.db.models import Model, QuerySet

from console.models.history import AuditEntry
from console.models.sources import Source


def renamed_from(model: type[Model], name: str) -> Source | None:
    """The source that was last called so, if it is still there under another name."""
    if not issubclass(model, Source):
        return None
    last_holder = _uses(model, name).order_by("-pk").values_list("object_id", flat=True).first()
    return model._default_manager.filter(pk=last_holder).exclude(name=name).first() if last_holder else None


def last_called(model: type[Source], name: str) -> int | None:
    """The id of the source that has this name, or else had it last. It may have been removed."""
    present = model._default_manager.filter(name=name).values_list("pk", flat=True).first()
    return present or _uses(model, name).order_by("-pk").values_list("object_id", flat=True).first()


def was_called(model: type[Source], pk: int, name: str) -> bool:
    return _uses(model, name).filter(object_id=pk).exists()


def _uses(model: type[Source], name: str) -> QuerySet[AuditEntry]:
    return AuditEntry.objects.filter(kind=model.KIND, name=name)
