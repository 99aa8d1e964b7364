"""Behind a proxy, finds the client's own address, which the login throttle counts by and the audit keeps."""

from collections.abc import Callable
from ipaddress import ip_address

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase

from console.rights import client_address
from providers.net.hostnames import as_address

GetResponse = Callable[[HttpRequest], HttpResponseBase]


def find_client(get_response: GetResponse) -> GetResponse:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        # From the right: only what our own proxies added can be believed.
        for hop in reversed(request.headers.get("X-Forwarded-For", "").split(",")):
            if not _trusted(request.META.get("REMOTE_ADDR", "")) or not (address := _without_zone(hop.strip())):
                break
            request.META["REMOTE_ADDR"] = address
        token = client_address.set(_without_zone(request.META.get("REMOTE_ADDR", "")))
        try:
            return get_response(request)
        finally:
            client_address.reset(token)

    return middleware


def _trusted(peer: str) -> bool:
    if not peer:  # a Unix socket
        return bool(settings.TRUSTED_PROXIES)
    address = _without_zone(peer)
    return bool(address) and any(ip_address(address) in network for network in settings.TRUSTED_PROXIES)


def _without_zone(address: str) -> str:
    """The address, less the interface that a link-local peer comes with, as in `fe80::1%eth0`."""
    return as_address(address.partition("%")[0])
