"""The forms of the account and user pages."""

from collections.abc import Collection
from typing import Any

from django import forms

from console.accounts.users import MAX_PASSWORD_LENGTH, time_zones
from console.models.clusters import Cluster
from console.models.tokens import TokenScope
from console.models.users import Role

ROLES = {
    Role.VIEWER: "Viewer: reads everything",
    Role.OPERATOR: "Operator: also syncs, reads logs, moves volumes and drains nodes",
    Role.ADMIN: "Admin: also sets up clusters, clouds, users and notifications",
}


def _password(label: str, kind: str = "new-password", **options: Any) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": kind})
    return forms.CharField(label=label, max_length=MAX_PASSWORD_LENGTH, strip=False, widget=widget, **options)


class NewPasswordForm(forms.Form):
    password = _password("New password", help_text="At least 8 characters, and not a common one.")
    again = _password("The same again")

    def clean_again(self) -> str:
        if self.cleaned_data["again"] != self.data.get("password", ""):
            raise forms.ValidationError("The two passwords differ.")
        return ""


class OwnPasswordForm(NewPasswordForm):
    old = _password("Present password", "current-password")
    field_order = ["old"]


class NewUserForm(NewPasswordForm):
    name = forms.CharField(max_length=150, widget=forms.TextInput({"autocomplete": "off", "autocapitalize": "none"}))
    role = forms.ChoiceField(choices=ROLES, initial=Role.VIEWER, widget=forms.RadioSelect)
    password = _password("Password", required=False, help_text="Leave it blank for a user who only holds tokens.")
    again = _password("The same again", required=False)
    field_order = ["name", "role"]


class TimeZoneForm(forms.Form):
    time_zone = forms.ChoiceField(
        required=False, choices=lambda: [("", "As in the browser"), *((zone, zone) for zone in time_zones())]
    )


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="A name that says what the token is for.")
    scope = forms.ChoiceField(choices=TokenScope, initial=TokenScope.VIEWER, widget=forms.RadioSelect)
    cluster = forms.ModelChoiceField(
        Cluster.objects.order_by("name"),
        required=False,
        empty_label="All",
        help_text="Limits a token for Traefik or for node registration to one cluster.",
    )
    days = forms.IntegerField(
        label="Expires after (days)",
        min_value=1,
        max_value=3650,
        required=False,
        help_text="Leave it blank for a token that never expires.",
    )

    def offer(self, scopes: Collection[TokenScope], clusters: Collection[Cluster] | None = None) -> None:
        """Show only these scopes and, if given, these clusters. The use case refuses the others, with its reason."""
        self.fields["scope"].widget.choices = [(scope.value, scope.label) for scope in scopes]
        if TokenScope.REGISTER not in scopes:
            del self.fields["cluster"]
        elif clusters is not None:
            self.fields["cluster"].widget.choices = [("", "None"), *((each.pk, each.name) for each in clusters)]
