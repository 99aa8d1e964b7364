from django.db import models
from django.utils import timezone

from console.models.operations import Operation


class HookAnswer(models.Model):
    """How a hook's work on a node ended, by its callback or a person's word.

    It is a row of its own since it may come at any time, even while a turn is writing the operation's.
    """

    operation = models.OneToOneField(Operation, models.CASCADE, related_name="hook_answer")
    done = models.BooleanField()
    # Blank for the hook's own callback.
    said_by = models.CharField(max_length=150, blank=True)
    message = models.TextField(blank=True)
    at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        who = f"According to {self.said_by}, the hook's work" if self.said_by else "The hook said that its work"
        return f"{who} {'is done' if self.done else 'failed'}" + (f": {self.message}" if self.message else ".")
