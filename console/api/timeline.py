"""The timeline's lines, as its page has them. `events` and `audit` have every row that they are made from."""

from typing import Any

from django.http import HttpResponse
from rest_framework import serializers
from rest_framework.request import Request

from console.api.access import require
from console.api.base import reply
from console.api.bodies import validate
from console.api.describing import describe
from console.api.fields import InClusters
from console.api.paging import DEFAULT_LIMIT
from console.api.views import CoreView
from console.config.site import site_url
from console.models.users import Role
from console.reports.timeline_lines import Line, page_of_lines
from console.reports.timeline_query import ONLY, SPANS, read_selection

_MOST_LINES = 200


def _text(help_text: str) -> serializers.CharField:
    return serializers.CharField(required=False, allow_blank=True, help_text=help_text)


def _number(help_text: str) -> serializers.IntegerField:
    return serializers.IntegerField(required=False, min_value=0, max_value=10**17, help_text=help_text)


class TimelineQuery(InClusters):
    after = _text("An ISO 8601 time. One with no offset is in UTC.")
    before = _text("Likewise. One that ends with its minutes takes in the whole of that minute.")
    last = serializers.ChoiceField(list(SPANS), required=False, help_text="Only this far back from now.")
    only = serializers.ChoiceField([value for value, _ in ONLY if value], required=False)
    kind = _text("Such as `nodes`.")
    object_id = _number("With `kind`, one object's history.")
    q = _text("Part of a name, or of an action's detail.")
    person = _text("What this user did.")
    app = _text("The tasks of the apps with this name.")
    node = _number("Everything on the node with this id.")
    sync = _number("What this sync changed.")
    limit = serializers.IntegerField(default=DEFAULT_LIMIT, min_value=1, max_value=_MOST_LINES)
    below_event = _number("Set by `next`.")
    below_action = _number("Set by `next`.")
    through_event = _number("Set by `next`.")


class TimelineFact(serializers.Serializer[Any]):
    what = serializers.CharField()
    before = serializers.CharField()
    after = serializers.CharField()


class TimelineLine(serializers.Serializer[Any]):
    key = serializers.CharField(help_text="`action-ID` of the audit log, `event-VERSION`, or `fold-VERSION`.")
    at = serializers.DateTimeField()
    is_action = serializers.BooleanField(
        help_text="True for a person's action, and false for a change that Moorage observed."
    )
    text = serializers.CharField(source="sentence")
    person = serializers.CharField()
    via = serializers.CharField()
    kind = serializers.CharField()
    object_id = serializers.IntegerField(allow_null=True)
    name = serializers.CharField()
    where = serializers.CharField(help_text="Its cluster or cloud.")
    url = serializers.CharField(source="link", help_text="The path of its subject's page, or blank.")
    facts = TimelineFact(many=True)
    remark = serializers.CharField()
    operation = serializers.IntegerField(allow_null=True)
    folded = serializers.SerializerMethodField(help_text="How many changes of tasks it stands for, or 0.")
    unfolded = serializers.SerializerMethodField(help_text="The path here that lists those changes, or blank.")

    def get_folded(self, line: Line) -> int:
        return line.fold.events if line.fold else 0

    def get_unfolded(self, line: Line) -> str:
        return line.unfolded_url and f"/api/v1/timeline/?{line.unfolded_url.partition('?')[2]}"


class TimelinePage(serializers.Serializer[Any]):
    results = TimelineLine(many=True)
    next = serializers.CharField(allow_null=True, help_text="The next page, of older lines.")


class Timeline(CoreView):
    resource = "timeline"

    @describe(
        "timeline_get",
        "timeline",
        "Observed changes and people's actions as sentences, newest first, with the churn of tasks folded.",
        Role.VIEWER,
        {200: TimelinePage},
        parameters=[TimelineQuery],
    )
    def get(self, request: Request) -> HttpResponse:
        require(self.token, Role.VIEWER)
        query = validate(TimelineQuery, request.query_params)
        selection = read_selection(request.query_params, self.token.role, query["cluster"])
        page, older = page_of_lines(selection, query["limit"], name_sources=True), request.query_params.copy()
        for name, value in page.older.items():
            older[name] = str(value)
        following = f"{site_url(request)}{request.path}?{older.urlencode()}" if page.older else None
        return reply(TimelinePage({"results": page.lines, "next": following}).data)
