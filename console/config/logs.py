"""Log lines, as text for a terminal or as JSON, with the ids of the request, job, sync or operation under way."""

import json
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from types import MappingProxyType

# A last line of defence: a library's error may quote a URL with its login, or a request's headers.
SECRETS = re.compile(r"(?<=://)[^\s/@]*:[^\s/]*(?=@)|(?<=moor_[0-9a-f]{6})[0-9a-f]{42}")

_ids: ContextVar[Mapping[str, object]] = ContextVar("log_ids", default=MappingProxyType({}))


@contextmanager
def tagged(**ids: object) -> Iterator[None]:
    """Every line logged inside carries these, as in `tagged(operation_id=7)`."""
    token = _ids.set({**_ids.get(), **{name: value for name, value in ids.items() if value}})
    try:
        yield
    finally:
        _ids.reset(token)


def request_id() -> str:
    return str(_ids.get().get("request_id", ""))


def _fields(record: logging.LogRecord) -> dict[str, object]:
    """A log record's structured fields: the ids from `tagged`, and any passed as `extra={"fields": {...}}`."""
    return {**_ids.get(), **getattr(record, "fields", {})}


def _time(record: logging.LogRecord) -> datetime:
    return datetime.fromtimestamp(record.created, UTC)


class FaultsOnly(logging.Filter):
    """Passes only the log records that carry an exception.

    Django also logs every 503 as an error, though we send those on purpose.
    """

    def filter(self, record: logging.LogRecord) -> bool:
        return bool(record.exc_info)


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        words = [f"{_time(record):%Y-%m-%d %H:%M:%S}", record.levelname, record.name, record.getMessage()]
        line = " ".join([*words, *(f"{name}={value}" for name, value in _fields(record).items())])
        # Text from outside must not start a line of its own, or steer the terminal.
        line = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in line)
        trace = f"\n{self.formatException(record.exc_info)}" if record.exc_info else ""
        return SECRETS.sub("***", line + trace)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": _time(record).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "process": record.process,
            "message": record.getMessage(),
            **_fields(record),
            **({"exception": self.formatException(record.exc_info)} if record.exc_info else {}),
        }
        hidden = {name: SECRETS.sub("***", value) for name, value in line.items() if isinstance(value, str)}
        return json.dumps(line | hidden, default=str)
