from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.views.decorators.http import require_safe

from console.kinds.local_volumes import LOCAL_VOLUMES
from console.web.lists import list_page


@require_safe
def local_volume_list(request: HttpRequest) -> HttpResponseBase:
    return list_page(request, LOCAL_VOLUMES, "local_volumes/list.html")


@require_safe
def local_volume_detail(request: HttpRequest, pk: int) -> HttpResponse:
    return render(request, "local_volumes/detail.html", {"object": get_object_or_404(LOCAL_VOLUMES.rows(), pk=pk)})


urlpatterns = [
    path("local-volumes/", local_volume_list, name="local-volumes"),
    path("local-volumes/<int:pk>/", local_volume_detail, name="local-volume"),
]
