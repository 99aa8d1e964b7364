import builtins
import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property, reduce
from typing import Any

from django.db.models import Model, Q, QuerySet

from console.errors import Refused
from console.history.versions import version_of
from console.kinds import filters
from console.kinds.filters import Filter
from console.kinds.known_values import require_known, require_sources
from console.models.clusters import Cluster
from console.models.users import Role

Params = Mapping[str, Sequence[str]]
"""Filter names and their values. Values of one filter are alternatives; a blank one is ignored."""

MAX_VALUES = 100
PARSERS: dict[type, Callable[[str], Any]] = {
    str: str,
    bool: filters.parse_flag,
    int: filters.parse_integer,
    float: filters.parse_number,
}


@dataclass(frozen=True)
class Field:
    """A public field. One read from a column is also a sort key and, unless it is a time or a collection, a filter."""

    name: str
    type: builtins.type = str
    path: str = ""
    """The ORM path, where it differs from the name."""
    null: bool = False
    """Whether it can be null. Blank text then shows as null."""
    get: Callable[[Any], Any] | None = None
    """Computes the value instead. It must make no query."""
    choices: Callable[[], Collection[str]] | None = None
    """The values that it can have, where its column declares none. Its filter refuses others."""

    @property
    def column(self) -> str:
        return self.path or self.name

    def value(self, row: Any) -> Any:
        value = self.get(row) if self.get else filters.follow(row, self.column)
        if isinstance(value, datetime):
            return value.astimezone(UTC).isoformat().replace("+00:00", "Z")
        return None if self.null and value == "" else value


VERSION = Field("version", int, get=version_of)
"""For a kind that people edit. A write in the API may then name the version that it was made for."""


@dataclass(frozen=True)
class Search:
    """How the search box finds a kind's rows."""

    names: tuple[str, ...]
    """Columns in which any part of the text counts. Hits are sorted by the first."""
    describe: Callable[[Any], tuple[str, str]]
    """A row's state, and a detail."""
    addresses: tuple[str, ...] = ()
    source: str = ""
    """The link to the row's cluster or cloud."""
    also: Callable[[str, bool], Q] = lambda text, is_address: Q()
    """Further rows that the text names exactly."""
    rank: int = 100
    """Groups of hits are shown in this order, though any with an exact hit come first."""
    title: str = ""
    """The heading of its hits, where that is not the kind's name."""
    order: tuple[Any, ...] = ()
    """What hits are sorted by before their names."""
    join: tuple[str, ...] = ()
    """Links that `describe` follows."""


@dataclass(frozen=True)
class MenuEntry:
    section: str
    label: str
    rank: int = 100
    """Its place within the section."""
    route: str = ""
    """The name of the page's route, where that is not the kind's name."""


@dataclass(frozen=True)
class Kind:
    name: str
    model: type[Model]
    fields: Sequence[Field]
    filters: Sequence[Filter] = ()
    """Beyond those that the fields give. One of the same name replaces the field's own."""
    order: Sequence[str] = ("pk",)
    prefetch: Sequence[str] = ()
    join: Sequence[str] = ()
    """Links to load with each row, beyond those that the fields' paths follow."""
    role: str = "viewer"
    """Who may read it."""
    search: Search | None = None
    menu: MenuEntry | None = None
    computed: Callable[[], Mapping[str, Any]] = dict
    """Gives annotations, which `order` and fields can name as they do columns."""
    admin_fields: Collection[str] = ()
    """Fields that only admins read. See `seen_by`."""

    def seen_by(self, role: str) -> "Kind":
        """The kind as this role may read it. Below admin, `admin_fields` are null, and neither filter nor sort."""
        if role == Role.ADMIN or not self.admin_fields:
            return self
        blank = {name: Field(name, null=True, get=lambda row: None) for name in self.admin_fields}
        fields = [blank.get(field.name, field) for field in self.fields]
        return replace(self, fields=fields, filters=[one for one in self.filters if one.name not in blank])

    @cached_property
    def all_filters(self) -> dict[str, Filter]:
        found = [
            filters.equals(field.name, field.column, PARSERS[field.type])
            for field in self.fields
            if not field.get and field.type in PARSERS
        ]
        if hasattr(self.model, "gone_at"):
            found.append(filters.GONE)
        return {one.name: one for one in (*found, *self.filters)}

    @cached_property
    def sort_keys(self) -> dict[str, str]:
        return {field.name: field.column for field in self.fields if not field.get and field.type not in (list, dict)}

    def rows(self) -> QuerySet[Any]:
        """Every row, gone ones too, with all that `represent` needs."""
        joins = {field.column.rpartition("__")[0] for field in self.fields if not field.get} - {""} | set(self.join)
        rows: QuerySet[Any] = self.model._default_manager.annotate(**self.computed()).prefetch_related(*self.prefetch)
        return rows.select_related(*joins) if joins else rows

    def select(self, params: Params) -> QuerySet[Any]:
        query = Q()
        for one, values in self._read(params, past=False):
            query &= reduce(operator.or_, map(one.query, values))
        return self.rows().filter(query)

    def predicate(self, params: Params) -> Callable[[Any], bool]:
        """Says of a row in memory whether `select` would return it. It also takes the names that sources once had."""
        tests = []
        for one, values in self._read(params, past=True):
            if one.matches is None:
                raise Refused(
                    f"A watch of {self.name} cannot filter by {one.name}, which changes without their events."
                )
            tests.append((one.matches, values))
        return lambda row: all(any(matches(row, value) for value in values) for matches, values in tests)

    def ordering(self, sort: str) -> list[str]:
        """`sort` is a field's name, with `-` in front for descending, or blank for the usual order."""
        if not sort:
            return [*self.order] if {"pk", "-pk"} & set(self.order) else [*self.order, "pk"]
        name = sort.removeprefix("-")
        if name not in self.sort_keys:
            raise Refused(f"Cannot sort {self.name} by {name[:60]!r}. Known: {', '.join(self.sort_keys)}.")
        sign = sort.removesuffix(name)
        return [sign + self.sort_keys[name], f"{sign}pk"]

    def represent(self, row: Any) -> dict[str, Any]:
        return {field.name: field.value(row) for field in self.fields}

    def _read(self, params: Params, past: bool) -> list[tuple[Filter, list[Any]]]:
        chosen = {}
        for name, texts in params.items():
            if name not in self.all_filters:
                raise Refused(f"Cannot filter {self.name} by {name[:60]!r}. Known: {', '.join(self.all_filters)}.")
            if len(texts) > MAX_VALUES:
                raise Refused(f"The filter {name} takes at most {MAX_VALUES} values.")
            if values := [self.all_filters[name].read(text) for text in texts if text]:
                chosen[name] = values
        for field in self.fields:
            if field.name in chosen and not field.get:
                require_known(self.model, field.name, field.column, field.choices, chosen[field.name], past=past)
        if "cluster" in chosen and "cluster" not in self.sort_keys:
            require_sources(Cluster, chosen["cluster"], past=past)
        if self.all_filters.get("gone") is filters.GONE:
            chosen.setdefault("gone", [False])
        return [(self.all_filters[name], values) for name, values in chosen.items()]
