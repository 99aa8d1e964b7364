"""The search box's results."""

from typing import Any

from django.http import HttpResponse
from rest_framework import serializers
from rest_framework.request import Request

from console.api.access import require
from console.api.base import reply
from console.api.bodies import validate
from console.api.describing import describe
from console.api.fields import InClusters
from console.api.views import CoreView
from console.models.users import Role
from console.reports.search import MAX_LENGTH, MOST_HITS, Hit, clear_winner, search


class SearchQuery(InClusters):
    q = serializers.CharField(max_length=MAX_LENGTH, help_text="A name, address, URL, id or label, or part of one.")
    labels = serializers.BooleanField(
        default=False, help_text="Look in labels, images, container ids and attributes even if something else fits."
    )
    limit = serializers.IntegerField(default=10, min_value=1, max_value=MOST_HITS, help_text="Hits in each group.")


class SearchSubject(serializers.Serializer[Any]):
    kind = serializers.CharField(source="KIND")
    id = serializers.IntegerField(source="pk")
    name = serializers.CharField(source="__str__")
    url = serializers.CharField(source="get_absolute_url", help_text="The path of its page.")


class SearchHit(serializers.Serializer[Any]):
    object = SearchSubject(source="row")
    gone = serializers.SerializerMethodField()
    state = serializers.CharField()
    detail = serializers.CharField()
    where = serializers.CharField(source="source", help_text="Its cluster or cloud.")
    exact = serializers.BooleanField(help_text="Whether the text is the whole of its name, id or address.")

    def get_gone(self, hit: Hit) -> bool:
        return bool(getattr(hit.row, "gone_at", None))


class SearchGroup(serializers.Serializer[Any]):
    title = serializers.CharField(source="kind")
    hits = SearchHit(many=True)
    has_more = serializers.BooleanField()
    list_url = serializers.CharField(help_text="The page that lists them all; under `/api/v1`, the API's list.")


class SearchResults(serializers.Serializer[Any]):
    best = SearchSubject(allow_null=True, help_text="Where the search box would go, if one match is clear.")
    groups = SearchGroup(many=True)


class Search(CoreView):
    resource = "search"

    @describe(
        "search_get",
        "search",
        "Find a text in every kind, gone objects included. Groups with an exact hit come first.",
        Role.VIEWER,
        {200: SearchResults},
        parameters=[SearchQuery],
    )
    def get(self, request: Request) -> HttpResponse:
        require(self.token, Role.VIEWER)
        query = validate(SearchQuery, request.query_params)
        groups = search(query["q"], query["labels"], query["limit"], query["cluster"])
        return reply(SearchResults({"best": clear_winner(groups), "groups": groups}).data)
