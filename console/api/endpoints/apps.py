"""What an app's page works out. Its routes, tasks, operations, silences and notes are in their own lists."""

from typing import Any

from rest_framework import serializers

from console.api.describing import row_serializer
from console.api.fields import JsonObject
from console.api.registry import Call, document
from console.kinds.apps import APPS
from console.kinds.findings import FINDINGS
from console.models.apps import App, AppDefinition
from console.models.locations import locate
from console.models.operations import Operation
from console.models.users import Role
from console.reports import apps
from console.reports.app_health import findings_of
from console.reports.app_history import SPANS, availability_of
from console.reports.app_places import SHOWN_NODES, SHOWN_TASKS, placement_of
from console.reports.mounts import MountLine, lines_of_app
from console.scaling import offers
from console.workloads.causes import causes_of


class AppCause(serializers.Serializer[Any]):
    text = serializers.CharField()
    kind = serializers.CharField(source="subject.KIND", allow_null=True, help_text="With `id`, where to look next.")
    id = serializers.IntegerField(source="subject.pk", allow_null=True)


class AppFailures(serializers.Serializer[Any]):
    name = serializers.CharField(source="label", help_text="The reason, or the node.")
    count = serializers.IntegerField()
    first = serializers.DateTimeField()
    last = serializers.DateTimeField()


class AppSchedulerWord(serializers.ModelSerializer[AppDefinition]):
    """What its scheduler last said of it. `cpus` and `mem` are those of one instance."""

    constraints = serializers.ListField(child=serializers.ListField(child=serializers.CharField()))
    labels = JsonObject(help_text="Its `moorage.*` labels alone.")
    deployment_deadline = serializers.DateTimeField(allow_null=True)

    class Meta:
        model = AppDefinition
        fields = (
            *("version", "is_pod", "cpus", "mem", "constraints", "labels", "waiting_for", "deployment_id"),
            *("deployment_since", "deployment_deadline", "failure_task_id", "failure_message", "failure_at"),
        )
        read_only_fields = fields


class AppHealth(serializers.Serializer[Any]):
    condition = serializers.CharField(help_text="Its `state`, or else `short`, `not up yet` or `gone`.")
    short_since = serializers.DateTimeField(allow_null=True)
    none_since = serializers.DateTimeField(allow_null=True)
    tasks_in_doubt = serializers.BooleanField(help_text="Mesos's data is stale, or a new leader is recovering.")
    scheduler_stale = serializers.BooleanField(help_text="Marathon's last answer may be out of date.")
    causes = AppCause(many=True, help_text="Why it is short, the deepest first.")
    findings = serializers.ListField(child=row_serializer(FINDINGS)(), help_text="The worst ten that are open.")
    definition = AppSchedulerWord(allow_null=True)
    why_no_scaling = serializers.CharField(help_text="Blank if it can be scaled and restarted from here.")


class AppFailureSummary(serializers.Serializer[Any]):
    recent = serializers.IntegerField(help_text="How many of its tasks failed in the last 24 hours.")
    last_task = serializers.IntegerField(allow_null=True, help_text="The id of the last, whose `file` has its stderr.")
    by_reason = AppFailures(many=True)
    by_node = AppFailures(many=True)


class AppShare(serializers.Serializer[Any]):
    name = serializers.CharField()
    available = serializers.IntegerField()
    unavailable = serializers.IntegerField()
    at_risk = serializers.BooleanField(help_text="Whether losing it would break the app's minimum.")


class AppNodeShare(AppShare):
    zone = serializers.CharField()
    condition = serializers.CharField(source="node.condition", allow_null=True)


class AppInstance(serializers.Serializer[Any]):
    id = serializers.IntegerField(source="task.pk")
    task_id = serializers.CharField(source="task.task_id")
    state = serializers.CharField(source="task.state")
    node = serializers.CharField(source="task.node.name", allow_null=True)
    available = serializers.BooleanField()


class AppInstances(serializers.Serializer[Any]):
    tasks = AppInstance(many=True, help_text=f"The first {SHOWN_TASKS}, those that are not available first.")
    task_count = serializers.IntegerField()
    unpassed = serializers.IntegerField(
        help_text="How many that count as available here are not known to pass a check that Marathon runs."
    )
    nodes = AppNodeShare(many=True, help_text=f"The first {SHOWN_NODES}: those in trouble, then the fullest.")
    node_count = serializers.IntegerField()
    zones = AppShare(many=True)


class AppMount(serializers.Serializer[Any]):
    name = serializers.CharField(source="mount")
    volume = serializers.IntegerField(source="mount.volume_id", allow_null=True, help_text="Null unless just one fits.")
    location = serializers.SerializerMethodField(help_text="Where the volume is, as in `attached to a`.")
    away = serializers.CharField(help_text="Where the app is without it, as in `runs on b`. Blank if nowhere.")
    current = serializers.BooleanField(source="is_current", help_text="False if the app only last mounted it.")
    origins = serializers.CharField()
    driver = serializers.CharField(source="mount.driver")
    can_be_taken_back = serializers.BooleanField()
    candidates = serializers.SerializerMethodField(help_text="The first volumes that an ambiguous name fits, by id.")

    def get_location(self, line: MountLine) -> str | None:
        return locate(line.mount.volume).phrase if line.mount.volume else None

    def get_candidates(self, line: MountLine) -> list[int]:
        return [volume.pk for volume in line.candidates]


class AppMounts(serializers.Serializer[Any]):
    mounts = AppMount(many=True)


class AvailabilityQuery(serializers.Serializer[None]):
    span = serializers.ChoiceField(list(SPANS), default="day")


class AppStep(serializers.Serializer[Any]):
    start = serializers.DateTimeField()
    end = serializers.DateTimeField()
    available = serializers.IntegerField()
    wanted = serializers.IntegerField(allow_null=True)


class AppAvailability(serializers.Serializer[Any]):
    start = serializers.DateTimeField()
    end = serializers.DateTimeField()
    steps = AppStep(many=True, help_text="Oldest first. Where there is none, nothing is known.")
    why_no_earlier = serializers.CharField(help_text="Why it begins later than was asked. Blank if it does not.")


@document(APPS, "health", Role.VIEWER, AppHealth)
def health(call: Call) -> Any:
    """Whether the app is well and, if not, why."""
    app: App = call.row
    own = FINDINGS.rows().filter(pk__in=[each.pk for each in findings_of(app)]).order_by(*FINDINGS.order)
    answer = {
        **{name: getattr(app, name) for name in ("condition", "short_since", "none_since")},
        "tasks_in_doubt": app.cluster.tasks_in_doubt,
        "scheduler_stale": bool(app.scheduler_id) and app.cluster.marathon_stale,
        "causes": causes_of(app.cluster, [app]).get(app.pk, []),
        "findings": [FINDINGS.represent(each) for each in own],
        "definition": app.definition(),
        "why_no_scaling": offers.obstacle(Operation.Kind.SCALE, app),
    }
    return AppHealth(answer).data


@document(APPS, "failures", Role.VIEWER, AppFailureSummary)
def failures(call: Call) -> Any:
    """The app's failed tasks, by reason and by node: the ten largest groups among its last 10,000 runs."""
    failed = apps.examined_failures(call.row.tasks())
    answer = {
        "recent": App.objects.filter(pk=call.row.pk).values_list(apps.recent_failures(), flat=True).first() or 0,
        "last_task": failed.order_by("-ended_at", "-pk").values_list("pk", flat=True).first(),
        "by_reason": apps.failures_by_reason(failed),
        "by_node": apps.failures_by_node(failed),
    }
    return AppFailureSummary(answer).data


@document(APPS, "instances", Role.VIEWER, AppInstances)
def instances(call: Call) -> Any:
    """Where the app runs, and which of its tasks count as available."""
    placement = placement_of(call.row)
    tasks = [{"task": task, "available": available} for task, available in placement.tasks]
    return AppInstances(vars(placement) | {"tasks": tasks, "unpassed": call.row.unpassed}).data


@document(APPS, "volumes", Role.VIEWER, AppMounts)
def volumes(call: Call) -> Any:
    """The cloud's volumes that the app mounts, and whether each is where the app is."""
    return AppMounts({"mounts": lines_of_app(call.row)}).data


@document(APPS, "availability", Role.VIEWER, AppAvailability, AvailabilityQuery)
def availability(call: Call) -> Any:
    """How many instances the app has had available and wanted, while the console was watching."""
    return AppAvailability(availability_of(call.row, SPANS[call.data["span"]])).data
