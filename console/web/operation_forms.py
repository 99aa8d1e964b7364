"""The forms that start operations, on pages and in the admin."""

import uuid
from datetime import timedelta
from typing import Any, Self

from django import forms

from console.errors import Refused
from console.maintenance import actions
from console.models.clouds import Cloud
from console.operations.lifecycle import MAX_TEXT
from console.silences.drafts import DURATION_HELP, parse_duration
from console.volumes import eligibility, volume_actions
from console.words import counted, some_of


class DurationField(forms.CharField):
    """Takes `2h`, and gives a timedelta."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"max_length": 60, "help_text": DURATION_HELP, **options})

    def clean(self, value: Any) -> timedelta | None:
        try:
            return parse_duration(text) if (text := super().clean(value)) else None
        except Refused as refusal:
            raise forms.ValidationError(str(refusal)) from None


class OperationForm(forms.Form):
    # Drawn afresh with each page, so that a double click or a resent form makes one operation.
    key = forms.CharField(widget=forms.HiddenInput, initial=lambda: uuid.uuid4().hex, required=False, max_length=64)
    reason = forms.CharField(required=False, max_length=MAX_TEXT, help_text="Optional. Kept in the audit log.")

    def common(self) -> dict[str, str]:
        return {"reason": self.cleaned_data["reason"], "key": self.cleaned_data["key"]}


class CreateVolumeForm(OperationForm):
    field_order = ["cloud", "name", "size", "volume_type", "zone"]

    cloud = forms.ModelChoiceField(Cloud.objects.order_by("name"), to_field_name="name", empty_label=None)
    name = forms.CharField(max_length=volume_actions.MAX_NAME)
    size = forms.IntegerField(
        label="Size in GB",
        min_value=1,
        max_value=volume_actions.MAX_SIZE,
        help_text="Legacy Rackspace takes 75 to 1,024 for SATA, and 50 to 1,024 for SSD.",
    )
    volume_type = forms.CharField(
        label="Type",
        required=False,
        max_length=255,
        widget=forms.TextInput({"list": "volume-types"}),
        help_text="Leave it blank to use the cloud's default.",
    )
    zone = forms.CharField(required=False, max_length=255, widget=forms.TextInput({"list": "volume-zones"}))

    zones: dict[Cloud, dict[str, int]]

    def with_zones(self) -> Self:
        """Offer the zones that Cinder has and, where zones may matter, start with the one that has most servers."""
        self.zones = eligibility.servers_by_volume_zone()
        offers = [f"{cloud} has {_with_servers(zones)}." for cloud, zones in self.zones.items() if zones]
        blank = f"Blank is the cloud's default, often {eligibility.DEFAULT_ZONE}."
        self.fields["zone"].help_text = " ".join([*offers, blank])
        chosen = min(self.zones, key=lambda cloud: cloud.name != self.initial.get("cloud"), default=None)
        if chosen and len(self.zones[chosen]) > 1 and not chosen.cross_zone_attach:
            fullest, servers = next(iter(self.zones[chosen].items()))
            self.initial["zone"] = fullest if servers else ""
        return self

    def clean_zone(self) -> str:
        zone: str = self.cleaned_data["zone"]
        cloud = self.cleaned_data.get("cloud")
        if zone and cloud and cloud.volume_zones and zone not in cloud.volume_zones:
            known = some_of(cloud.volume_zones, 10)
            raise forms.ValidationError(f"{cloud} has only {known}. If a zone is new, sync the cloud first.")
        return zone

    def arguments(self) -> dict[str, Any]:
        return {name: self.cleaned_data[name] for name in self.field_order} | self.common()


def _with_servers(zones: dict[str, int]) -> str:
    return some_of([f"{zone} ({counted(servers, 'server')})" for zone, servers in zones.items()], 10)


class DeleteVolumeForm(OperationForm):
    field_order = ["confirm"]

    confirm = forms.CharField(label="Type the volume's name", widget=forms.TextInput({"autocomplete": "off"}))


class MaintenanceForm(OperationForm):
    reason = forms.CharField(max_length=MAX_TEXT, help_text="Tell others why you are doing this.")
    at_once = forms.IntegerField(
        label="Nodes at a time",
        min_value=1,
        max_value=actions.MAX_AT_ONCE,
        initial=actions.USUAL_AT_ONCE,
        required=False,
        help_text="You can cancel the nodes that have not started yet.",
    )
    hold_for = DurationField(
        label="Hold out of service for",
        required=False,
        help_text="Optional, such as 8h or 3d. Without a hold, a node that is still out after 4 hours is reported.",
    )
    stop_dead_servers = forms.BooleanField(
        label="Stop the server first, so that it cannot still be writing", required=False, initial=True
    )
