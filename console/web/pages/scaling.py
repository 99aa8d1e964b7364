"""The previews from which an app is scaled or restarted, or a task killed, and the form for an app's minimum."""

from collections.abc import Callable

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path

from console.effects import scaling as effects
from console.effects.base import Effect
from console.errors import Conflict
from console.models.apps import App
from console.models.mesos import Task
from console.models.operations import Operation
from console.scaling import app_actions, offers
from console.schedulers.registry import scheduler_of
from console.web.access import actor_of, requires_right
from console.web.app_forms import MinimumForm, PreviewedForm, ScaleForm
from console.web.forms import form_methods, posted, refusals_on

Kind = Operation.Kind


@requires_right("scale", App)
@form_methods
def scale(request: HttpRequest, pk: int) -> HttpResponse:
    app = _app(pk)

    def preview(form: ScaleForm) -> list[Effect]:
        return [] if form.typed_count is None else effects.of_scaling(app, form.typed_count)

    def start() -> Operation:
        count, expected = form.cleaned_data["count"], form.cleaned_data["expected"]
        if expected not in (None, app.wanted) and count != app.wanted:
            raise Conflict(f"Somebody has scaled {app} from {expected:,} to {app.wanted} since you opened this page.")
        accepted = form.cleaned_data["accept_data_loss"]
        return app_actions.scale(
            actor_of(request), app, count, expected=expected, accept_data_loss=accepted, **form.common()
        )

    form = ScaleForm(posted(request), initial={"count": request.GET.get("count", app.wanted)}, preview=preview)
    return _confirm(request, Kind.SCALE, app, form, start)


@requires_right("restart", App)
@form_methods
def restart(request: HttpRequest, pk: int) -> HttpResponse:
    app = _app(pk)
    form = PreviewedForm(posted(request), preview=lambda _: effects.of_restart(app))
    return _confirm(
        request, Kind.RESTART, app, form, lambda: app_actions.restart(actor_of(request), app, **form.common())
    )


@requires_right("kill", Task)
@form_methods
def kill(request: HttpRequest, pk: int) -> HttpResponse:
    task = get_object_or_404(Task.objects.select_related("node"), pk=pk)
    form = PreviewedForm(posted(request), preview=lambda _: effects.of_killing(task))

    def start() -> Operation:
        accepted = form.cleaned_data["accept_data_loss"]
        return app_actions.kill(actor_of(request), task, accept_data_loss=accepted, **form.common())

    return _confirm(request, Kind.KILL, offers.app_of(task), form, start, task)


@requires_right("change", App)
@form_methods
def minimum(request: HttpRequest, pk: int) -> HttpResponse:
    app = _app(pk)
    form = MinimumForm(posted(request), initial={"minimum": app.minimum_setting}, row=app)
    if form.is_valid():
        with refusals_on(form):
            app_actions.set_minimum(actor_of(request), app, **form.cleaned_data)
            messages.success(request, app_actions.describe_minimum(app))
            return redirect(app)
    context = {"form": form, "app": app, "present": app_actions.describe_minimum(app)}
    return render(request, "scaling/minimum.html", context)


def _confirm(
    request: HttpRequest,
    kind: str,
    app: App,
    form: PreviewedForm,
    start: Callable[[], Operation],
    task: Task | None = None,
) -> HttpResponse:
    if form.is_valid():
        with refusals_on(form):
            return redirect(start())
    holder, obstacle = offers.holder(app), offers.obstacle(kind, app, task)
    if not (holder or obstacle):
        form.show_effects()
    steps, count = scheduler_of(app.cluster).apps, form.typed_count if isinstance(form, ScaleForm) else None
    context = {
        "action": kind,
        "verb": app.cluster.words.kill if task else kind,
        "object": task or app,
        "app": app,
        "task": task,
        "form": form,
        "holder": holder,
        "obstacle": obstacle,
        "losses": offers.losses(app, task, count),
        "missing_part": steps.missing_part(app.cluster),
        "turning_back": steps.turning_back,
    }
    return render(request, "scaling/preview.html", context)


def _app(pk: int) -> App:
    return get_object_or_404(App.objects.select_related("cluster", "framework"), pk=pk)


urlpatterns = [
    path("apps/<int:pk>/scale/", scale, name="app-scale"),
    path("apps/<int:pk>/restart/", restart, name="app-restart"),
    path("apps/<int:pk>/minimum/", minimum, name="app-minimum"),
    path("tasks/<int:pk>/kill/", kill, name="task-kill"),
]
