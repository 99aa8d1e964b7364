"""Reads the boxes of `maintenance/_losses.html`, each of which says what its app was shown to be left with."""

import re

from django.http import HttpRequest

from console.maintenance.protection import Consent
from console.models.apps import App

_TICKED = re.compile(r"([0-9]{1,18})(?::([0-9]{1,9}))?")


def accepted_floors(request: HttpRequest) -> dict[int, int]:
    """For the row of each ticked app, the fewest available instances that the person agreed to."""
    ticked = filter(None, map(_TICKED.fullmatch, " ".join(request.POST.getlist("accept")).split()))
    return {int(match[1]): int(match[2] or 0) for match in ticked}


def shown_consent(request: HttpRequest) -> Consent:
    """Each box holds what the page showed beside it, and agrees to no more."""
    data = re.findall(r"-?\b[0-9]{1,18}\b", request.POST.get("accept_data_loss", ""))
    return Consent(accepted_floors(request), set(map(int, data)))


def accepted_apps(request: HttpRequest) -> list[App]:
    return list(App.objects.filter(pk__in=accepted_floors(request)).order_by("name", "pk"))
