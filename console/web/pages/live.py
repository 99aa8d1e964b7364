"""What an open page keeps asking, to learn whether it must reload."""

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from console.history import changes
from console.web.carrying import carried_in_page
from console.web.pulse import pulse_parts
from console.web.switcher import switcher_of


@login_not_required
@never_cache
@require_safe
def pulse(request: HttpRequest) -> HttpResponse:
    if not request.user.is_authenticated:
        return JsonResponse({"error": "Signed out."}, status=401)
    switcher = switcher_of(request)
    if "problems" in request.GET:  # asked only as the switcher opens, so that no page pays for it
        return JsonResponse(switcher.count_problems())
    version = changes.latest_version()
    parts = {name: carried_in_page(html, switcher.names) for name, html in pulse_parts(switcher.shown_sources).items()}
    return JsonResponse({"version": version, **parts})


urlpatterns = [path("pulse/", pulse, name="pulse")]
