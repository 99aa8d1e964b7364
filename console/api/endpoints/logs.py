from typing import Any

from django.http import HttpResponseBase
from rest_framework import serializers

from console.api.registry import Call, document
from console.kinds.mesos import TASKS
from console.models.users import Role
from console.schedulers.logs import MOST_LINES, USUAL_LINES, Wanted
from console.sources.clusters import task_logs


class WholeLogQuery(serializers.Serializer[None]):
    container = serializers.CharField(
        default="",
        allow_blank=True,
        max_length=255,
        help_text="Any container of a pod, or `stdout` or `stderr` of a Mesos task. Blank is the main one.",
    )
    previous = serializers.BooleanField(default=False, help_text="The run before the container's last restart.")
    since = serializers.DateTimeField(required=False, help_text="Only a pod's lines from this second on.")
    timestamps = serializers.BooleanField(default=False, help_text="Begin each of a pod's lines with its time.")


class LogQuery(WholeLogQuery):
    lines = serializers.IntegerField(
        default=USUAL_LINES, min_value=1, max_value=MOST_LINES, help_text="How many lines to read from the end."
    )


class LogTail(serializers.Serializer[None]):
    container = serializers.CharField()
    text = serializers.CharField(allow_blank=True)
    is_live = serializers.BooleanField(help_text="Whether more may come.")
    note = serializers.CharField(allow_blank=True, help_text="Such as that the text was cut.")


@document(TASKS, "log", Role.OPERATOR, returns=LogTail, query=LogQuery)
def log(call: Call) -> dict[str, Any]:
    """The end of a pod's or a task's log: at most 1 MB. This calls its cluster."""
    return task_logs.tail(call.row, Wanted(**call.data), call.actor)._asdict()


@document(TASKS, "download-log", Role.OPERATOR, returns={"type": "string", "format": "binary"}, query=WholeLogQuery)
def download_log(call: Call) -> HttpResponseBase:
    """A whole log, as bytes. A pod's is cut at 50 MB, and then says so in its last line. This calls its cluster."""
    return task_logs.download(call.row, Wanted(**call.data), call.actor)
