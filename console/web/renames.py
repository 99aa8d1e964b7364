"""Leads an address that holds a source's former name to the same page under its present one."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from console.history.former_names import renamed_from
from console.kinds.base import MAX_VALUES
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.sources import Source

# Whose name follows the first part of a path, and whose a filter holds.
_IN_PATHS: dict[str, type[Source]] = {"clusters": Cluster, "apps": Cluster, "clouds": Cloud}
_IN_QUERIES: dict[str, type[Source]] = {"cluster": Cluster, "cloud": Cloud}


def redirect_for_filter(request: HttpRequest) -> HttpResponse | None:
    query = request.GET.copy()
    for key in _IN_QUERIES.keys() & query.keys():
        if len(names := query.getlist(key)) <= MAX_VALUES:
            present = {name: _present(_IN_QUERIES[key], name) for name in names}
            query.setlist(key, [present[name] for name in names])
            for name in (name for name in present if present[name] != name):
                messages.info(request, f"The {key} {name} is now called {present[name]}.")
    return None if query == request.GET else HttpResponseRedirect(f"{request.path}?{query.urlencode()}")


def redirect_for_path(request: HttpRequest) -> HttpResponse | None:
    first, name = [*request.path_info.split("/"), ""][1:3]
    if first not in _IN_PATHS or (present := _present(_IN_PATHS[first], name)) == name:
        return None
    # Not permanent, since the name may be used again. A form is sent on with what was typed.
    address = request.get_full_path().replace(f"/{first}/{name}/", f"/{first}/{present}/", 1)
    return HttpResponseRedirect(address, preserve_request=request.method == "POST")


def _present(model: type[Source], name: str) -> str:
    if not name or "\0" in name or model._default_manager.filter(name=name).exists():
        return name
    return str(renamed_from(model, name) or name)
