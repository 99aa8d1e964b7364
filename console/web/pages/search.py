from urllib.parse import urlencode

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.html import format_html
from django.views.decorators.http import require_safe

from console.reports.search import MOST_HITS, clear_winner, search
from console.web.switcher import switcher_of


@require_safe
def search_page(request: HttpRequest) -> HttpResponse:
    """Show search results or, given `go`, redirect to the one clear match if there is one.

    The search box sends `go`. Without it there is always a list.
    """
    text = request.GET.get("q", "")
    each = MOST_HITS if "all" in request.GET else 10
    groups = search(text, labels="labels" in request.GET, each=each, clusters=switcher_of(request).names)
    if "go" in request.GET and (winner := clear_winner(groups)):
        if sum(len(group.hits) for group in groups) > 1:
            others = f"{request.path}?{urlencode({'q': text})}"
            messages.info(request, format_html('The best match for “{}”. <a href="{}">See all</a>.', text, others))
        return redirect(winner.get_absolute_url())
    return render(request, "search.html", {"search_text": text, "groups": groups})


urlpatterns = [path("search/", search_page, name="search")]
