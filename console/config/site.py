from django.conf import settings
from django.http import HttpRequest


def site_url(request: HttpRequest) -> str:
    """The console's address as others reach it, with no slash at the end."""
    return settings.PUBLIC_URL or request.build_absolute_uri("/").rstrip("/")


def url_to_keep(request: HttpRequest) -> str:
    """The console's address to store with a hook or a channel, whose calls have no request to take it from.

    Blank where the setting gives it, so that they follow the setting.
    """
    return "" if settings.PUBLIC_URL else site_url(request)
