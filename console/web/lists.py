"""The one list frame: filters, sorting, paging and export, all in the URL."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import render
from django.utils import timezone

from console.errors import Refused
from console.kinds import exports
from console.kinds.base import Kind, Params
from console.kinds.belonging import sources_by_row
from console.kinds.filters import parse_integer, parse_time
from console.models.clouds import Server, Volume
from console.models.operations import Operation
from console.models.snapshots import Snapshot
from console.web.switcher import switcher_of

PAGE_SIZE = 50
# Counting further would cost more than the page itself.
COUNT_LIMIT = 200_000
EXPORTS = {"csv": (exports.as_csv, "text/csv; charset=utf-8"), "json": (exports.as_json, "application/json")}
FRAME_PARAMS = ("sort", "page", "export")
# Their rows have no cluster of their own to show, so the frame adds a column.
_WITH_SOURCE_COLUMN: dict[type[Model], str] = {
    Server: "Cluster",
    Volume: "Cluster",
    Snapshot: "Cluster",
    Operation: "Where",
}
YES_NO = (("true", "Yes"), ("false", "No"))


@dataclass(frozen=True)
class Control:
    """A box in the filter bar. `options` are values or (value, label) pairs; without any it takes text."""

    name: str
    label: str
    options: Iterable[str | tuple[str, str]] | None = None
    type: str = "text"


@dataclass(frozen=True)
class Page:
    rows: Sequence[Any]
    number: int = 1
    total: int = 0

    @property
    def first(self) -> int:
        return (self.number - 1) * PAGE_SIZE + 1

    @property
    def last(self) -> int:
        return self.first + len(self.rows) - 1

    @property
    def has_next(self) -> bool:
        return self.total > self.number * PAGE_SIZE

    @property
    def total_is_exact(self) -> bool:
        return self.total < self.first + COUNT_LIMIT - 1


def refuse_unknown_filters(request: HttpRequest, known: Collection[str]) -> None:
    """Raise `Refused` if the query has an unknown filter, for the lists that are not a kind.

    A misspelt filter that was ignored would pass for an answer.
    """
    if unknown := request.GET.keys() - {*known, *FRAME_PARAMS}:
        raise Refused(f"Cannot filter by {min(unknown)[:60]!r}. Known: {', '.join(known)}.")


def page_number(request: HttpRequest) -> int:
    try:
        return min(max(1, parse_integer(request.GET.get("page", "1"))), 10**9)
    except ValueError:
        return 1


def page_of(rows: QuerySet[Any], number: int) -> Page:
    """The page of rows with this number, or the last page if there are not that many.

    It finds the ids first, so that only one page of rows is joined and loaded.
    """
    skipped = (number - 1) * PAGE_SIZE
    ids = list(rows.values_list("pk", flat=True)[skipped : skipped + PAGE_SIZE])
    if len(ids) < PAGE_SIZE and (ids or not skipped):
        total = skipped + len(ids)
    else:
        total = rows.order_by().values("pk")[: skipped + COUNT_LIMIT].count()
    if skipped and not ids:
        return page_of(rows, max(1, -(-total // PAGE_SIZE)))
    by_id = {row.pk: row for row in rows.order_by().filter(pk__in=ids)}
    return Page([by_id[pk] for pk in ids if pk in by_id], number, total)


def download(name: str, form: str, fields: Sequence[str], rows: Iterable[exports.Record]) -> StreamingHttpResponse:
    write, content_type = EXPORTS[form]
    pieces = write(fields, rows)
    # One write to the socket for each row would be slow.
    batches = iter(lambda: "".join(islice(pieces, 200)), "")
    response = StreamingHttpResponse(batches, content_type=content_type)
    response["Content-Disposition"] = f'attachment; filename="{name}.{form}"'
    return response


def list_page(
    request: HttpRequest,
    kind: Kind,
    template: str,
    controls: Sequence[Control] = (),
    context: Mapping[str, Any] | None = None,
    join: Sequence[str] = (),
    prefetch: Sequence[Any] = (),
    fixed: Params | None = None,
) -> HttpResponseBase:
    """Render a kind's list, filtered, sorted and paged as the query asks, or send it as an export.

    `template` extends frames/list.html. `join` and `prefetch` name what its rows show beyond the kind's fields.
    `fixed` are filters that the reader cannot lift.
    """
    params = {name: values for name, values in request.GET.lists() if name not in FRAME_PARAMS}
    if "cluster" not in kind.all_filters:
        params.pop("cluster", None)  # the frame says that the page is not narrowed
    page, problem, switcher = Page([]), "", switcher_of(request)
    try:
        rows = kind.select(params) & kind.select(fixed) if fixed else kind.select(params)
        rows = rows.order_by(*kind.ordering(request.GET.get("sort", "")))
        if (form := request.GET.get("export", "")) in EXPORTS:
            return download(kind.name, form, exports.field_names(kind), exports.records(kind, rows))
        page = page_of((rows.select_related(*join) if join else rows).prefetch_related(*prefetch), page_number(request))
    except Refused as refusal:
        problem = str(refusal)
    if switcher.chosen:
        controls = [control for control in controls if control.name != "cloud"]
    if "gone" in kind.all_filters and all(control.name != "gone" for control in controls):
        controls = [*controls, Control("gone", "Gone", [("", "hidden"), ("true", "shown too"), ("only", "only")])]
    frame = {"kind": kind, "page": page, "problem": problem, **filter_bar(params, controls, "q" in kind.all_filters)}
    frame["noun"] = kind.name.replace("-", " ")
    if switcher.has_namesakes and kind.model in _WITH_SOURCE_COLUMN and (switcher.is_shown or kind.model is Operation):
        frame["source_column"] = _WITH_SOURCE_COLUMN[kind.model]
        sources = sources_by_row(kind.model, [row.pk for row in page.rows])
        for row in page.rows:
            row.belongs_to = sources[row.pk]
    return render(request, template, {**frame, **(context or {})}, status=400 if problem else 200)


def filter_bar(params: Mapping[str, list[str]], controls: Sequence[Control], searchable: bool) -> dict[str, Any]:
    """The context for parts/filter_bar.html. A filter in the URL that no control can show becomes a chip.

    The cluster is neither: the switcher shows it.
    """
    chosen = {name: [value for value in values if value] for name, values in params.items() if any(values)}
    cluster = chosen.pop("cluster", [])
    controls = [control for control in controls if control.name != "cluster"]
    single = {name: values[0] for name, values in chosen.items() if len(values) == 1}
    boxes = []
    for control in controls:
        value = single.get(control.name, "")
        if value and control.type == "datetime-local":
            value = _local_time(value)
        options = None
        if control.options is not None:
            options = {"": "any"} | dict(one if isinstance(one, tuple) else (one, one) for one in control.options)
            options.setdefault(value, value)
        boxes.append({**vars(control), "value": value, "options": options and options.items()})
    shown = single.keys() & ({control.name for control in controls} | ({"q"} if searchable else set()))
    chips = [(name, values) for name, values in chosen.items() if name not in shown]
    return {
        "controls": boxes,
        "chips": chips,
        "searchable": searchable,
        "filtered": bool(chosen),
        "cluster_filter": cluster,
    }


def _local_time(text: str) -> str:
    """Convert a time to the user's zone, in the format of the browser's date box. Other text is left as it is.

    A shared link carries an offset, which the box cannot show.
    """
    try:
        return f"{timezone.localtime(parse_time(text)):%Y-%m-%dT%H:%M}"
    except (ValueError, OverflowError):
        return text
