"""Finds the one server that a person means, in whichever cloud it is."""

from console.errors import NotFound, Refused
from console.models.clouds import Cloud, Server
from console.volumes import naming
from console.words import some_of


def clouds_named(cloud: str = "") -> list[Cloud]:
    """The cloud of that name or, with none, them all."""
    everything = [] if cloud else list(Cloud.objects.order_by("name"))
    return everything or [naming.find_cloud(cloud)]


def find_server(text: str, clouds: list[Cloud]) -> Server:
    """By id, or else by the name or address of the server or of its node."""
    found: list[Server] = []
    refusals: dict[str, Refused] = {}
    for cloud in clouds:
        try:
            found.append(naming.find_server(text, cloud))
        except Refused as refusal:
            # One that matches twice in this cloud must not leave another cloud's to be taken for it.
            if cloud.servers.filter(name__iexact=text.strip(), gone_at=None).exists():
                raise
            refusals[cloud.name] = refusal
    if len(found) > 1:
        choices = some_of([f"{server} in {server.cloud}" for server in found], 10)
        raise Refused(f"{text!r} matches more than one server: {choices}. Give --cloud.")
    if found:
        return found[0]
    if len(refusals) == 1:
        raise next(iter(refusals.values()))
    raise NotFound(" ".join(f"In {name}: {refusal}" for name, refusal in refusals.items()))
