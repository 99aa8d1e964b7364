"""The section `channels`."""

from typing import Any

from console.crypto.sealing import unseal
from console.errors import Refused
from console.kinds.finding_rule import known_kinds
from console.models.notifications import Channel
from console.models.sources import validate_name
from console.notifications import channels
from console.rights import Actor
from console.serializers.channels import ChannelBody
from console.setup_files.checking import did_you_mean
from console.setup_files.matching import Run
from console.setup_files.subjects import NOWHERE, Subject, Values, columns, secrets
from providers import notify


def _settings(channel: Channel) -> Values:
    shown = {"clusters": channel.shown_clusters, "clouds": channel.shown_clouds}
    plain = columns(channel, (name for name in ChannelBody._declared_fields if name not in ("url", *shown)))
    return {"name": channel.name} | secrets(unseal(channel.credentials)) | plain | shown


def _save(stored: Channel | None, values: Values, actor: Actor) -> Channel:
    if stored is None:
        return channels.add_channel(values, actor)
    if values.get("url") == unseal(stored.credentials).get("url"):
        values = {name: value for name, value in values.items() if name != "url"}
    channels.edit_channel(stored, values, actor)
    return stored


def _check_kind(kind: str) -> None:
    if kind not in (known := known_kinds()):
        advice = did_you_mean(kind, known) or f" Known: {', '.join(sorted(known))}."
        raise Refused(f"There is no kind {kind!r}.{advice}")


CHANNEL = Subject(
    "channel",
    ChannelBody,
    _settings,
    _save,
    checks={"name": validate_name, "url": notify.service_name, "kinds": _check_kind},
    stand_ins={"url": NOWHERE},
)


def load_services() -> None:
    """Apprise takes a second to load, which is better spent before the transaction."""
    notify.service_name(NOWHERE)


def match_channels(run: Run, given: Any) -> None:
    for entry in run.named(CHANNEL, "channels", given):
        name = entry.values["name"]
        run.match(entry, Channel.objects.filter(name=name).first(), f"channel {name}")
