"""The forms that scale or restart an app, kill a task, and set a minimum."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from django import forms

from console.effects import scaling as effects
from console.effects.base import Effect
from console.models.apps import App
from console.operations.lifecycle import MAX_TEXT
from console.scaling.app_actions import MAX_COUNT
from console.web.operation_forms import OperationForm
from console.web.reviewing import ReviewedForm


class PreviewedForm(ReviewedForm, OperationForm):
    """Shows its preview from the start, and is held back only by a warning that was not on the page."""

    accept_data_loss = forms.BooleanField(label="I accept this loss, which cannot be undone", required=False)

    def __init__(self, *args: Any, preview: Callable[[Any], Sequence[Effect]], **options: Any) -> None:
        super().__init__(*args, **options)
        self._preview = preview

    @cached_property
    def preview(self) -> Sequence[Effect]:
        return self._preview(self)

    def effects(self) -> Sequence[Effect]:
        return [effect for effect in self.preview if effect.harmful]


class ScaleForm(PreviewedForm):
    field_order = ["count"]

    count = forms.IntegerField(
        label="Instances", min_value=0, max_value=MAX_COUNT, widget=forms.NumberInput({"autofocus": True})
    )
    # What the app wanted when the page was drawn.
    expected = forms.IntegerField(min_value=0, required=False, widget=forms.HiddenInput)

    def common(self) -> dict[str, str]:
        """After Back, another number is another request, though the page is the same."""
        sent = super().common()
        return sent | {"key": sent["key"] and f"{sent['key']} {self.cleaned_data['count']}"}

    @property
    def typed_count(self) -> int | None:
        try:
            count: int = self.fields["count"].clean(self["count"].value())
        except forms.ValidationError:
            return None
        return count


class MinimumForm(ReviewedForm, forms.Form):
    row: App

    minimum = forms.IntegerField(
        min_value=0,
        max_value=MAX_COUNT,
        required=False,
        help_text="The fewest available instances that the app needs. Leave it blank to use the label "
        "moorage.minimum, a disruption budget, or else one less than the app wants.",
    )
    reason = forms.CharField(required=False, max_length=MAX_TEXT, help_text="Optional. Kept in the audit log.")

    def effects(self) -> Sequence[Effect]:
        return effects.of_minimum(self.row, self.cleaned_data["minimum"])
