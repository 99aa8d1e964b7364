from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict

from console.admin.base import ReadOnlyAdmin, ReviewedAdmin, admin_actor, for_each, sync_now
from console.admin.volumes import to_preview
from console.mirror import schedule
from console.models.clusters import Cluster
from console.models.listings import Listing, SeenObject
from console.models.mesos import Agent, Framework, MaintenanceWindow, PrunedTask, Task
from console.sources.clusters import setup
from console.sources.clusters.forms import ClusterForm, KubernetesForm, move_login_out_of_endpoint
from console.web.reviewing import ReviewedForm
from providers.mesos.records import TASK_STATES

GONE = ("gone_at", admin.EmptyFieldListFilter)


class _Form(ReviewedForm, ClusterForm, KubernetesForm):
    pass


@admin.register(Cluster)
class ClusterAdmin(ReviewedAdmin):
    form = _Form
    secrets = setup.SECRETS
    list_display = ("name", "endpoint", "kubernetes_url", "cloud", "leader", "paused", "last_success", "last_error")
    list_filter = ("cloud", "paused", "recovering")
    list_select_related = ("cloud",)
    search_fields = ("name", "endpoint", "kubernetes_url", "mesos_name", "marathon_urls")
    actions = (sync_now, "try_connection")

    def get_fields(self, request: HttpRequest, obj: Cluster | None = None) -> Any:
        hidden = setup.settings_of_other_scheduler(obj) if obj and obj.has_scheduler else ()
        return [name for name in super().get_fields(request, obj) if name not in hidden]

    def move_secrets(self, data: QueryDict) -> None:
        move_login_out_of_endpoint(data)

    def save_model(self, request: HttpRequest, obj: Cluster, form: Any, change: bool) -> None:
        actor, values = admin_actor(request), form.cleaned_data
        saved = setup.edit_cluster(obj, values, actor) if change else setup.add_cluster(values, actor)
        obj.pk = saved.pk
        schedule.sync_unless_paused(saved)

    def has_delete_permission(self, request: HttpRequest, obj: Cluster | None = None) -> bool:
        """Forbid deletion here.

        Removal is on the cluster's own page, which asks for its name and checks for unfinished operations.
        """
        return False

    @admin.action(description="Test the connection")
    def try_connection(self, request: HttpRequest, clusters: QuerySet[Cluster]) -> None:
        for_each(request, clusters, lambda cluster: f"{cluster}: {setup.try_cluster(cluster)}")


@admin.register(Agent)
class AgentAdmin(ReadOnlyAdmin):
    list_display = ("agent_id", "hostname", "cluster", "state", "address", "cpus", "mem")
    list_filter = ("cluster", "state", "has_kubelet")
    list_select_related = ("cluster",)
    search_fields = ("agent_id", "hostname", "address")


@admin.register(Framework)
class FrameworkAdmin(ReadOnlyAdmin):
    list_display = ("framework_id", "name", "cluster", "state", "user")
    list_filter = ("cluster", "state", GONE)
    list_select_related = ("cluster",)
    search_fields = ("framework_id", "name")


class TaskStateFilter(admin.SimpleListFilter):
    """Filters tasks by a fixed list of states. Django's own filter would read the whole table for the states in use."""

    title = parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(state, state) for state in sorted(TASK_STATES)]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Task]) -> QuerySet[Task]:
        return queryset.filter(state=self.value()) if self.value() else queryset


@admin.register(Task)
class TaskAdmin(ReadOnlyAdmin):
    exclude = ("secret_labels",)
    list_display = ("task_id", "cluster", "state", "healthy", "node", "started_at", "ended_at")
    list_filter = ("cluster", TaskStateFilter, "healthy", GONE)
    list_select_related = ("cluster", "node")
    search_fields = ("task_id", "name")
    actions = ("kill", "read_log")

    @admin.action(description="Kill or evict")
    def kill(self, request: HttpRequest, chosen: QuerySet[Task]) -> HttpResponse:
        return to_preview("task-kill", chosen)

    @admin.action(description="Read the log")
    def read_log(self, request: HttpRequest, chosen: QuerySet[Task]) -> HttpResponse:
        return to_preview("task-log", chosen)


@admin.register(MaintenanceWindow)
class MaintenanceWindowAdmin(ReadOnlyAdmin):
    list_display = ("hostname", "address", "cluster", "starts_at", "ends_at", "down")
    list_filter = ("cluster", "down")
    list_select_related = ("cluster",)
    search_fields = ("hostname", "address")


@admin.register(Listing)
class ListingAdmin(ReadOnlyAdmin):
    list_display = ("kind", "cluster", "version", "size", "listed_at", "watched_at")
    list_filter = ("cluster",)
    list_select_related = ("cluster",)
    search_fields = ("kind",)


@admin.register(SeenObject)
class SeenObjectAdmin(ReadOnlyAdmin):
    list_display = ("key", "listing", "version", "deleted")
    list_filter = ("listing__cluster",)
    list_select_related = ("listing",)
    search_fields = ("key",)


@admin.register(PrunedTask)
class PrunedTaskAdmin(ReadOnlyAdmin):
    list_display = ("digest", "cluster")
    list_filter = ("cluster",)
    list_select_related = ("cluster",)
    search_fields = ("cluster__name",)
