"""The API server's refusals, in its own words."""

from typing import Any

from providers.simulator.kubernetes.kinds import Kind, Object
from providers.simulator.server import Reply, json_reply

_REASONS = {
    400: "BadRequest",
    401: "Unauthorized",
    403: "Forbidden",
    404: "NotFound",
    405: "MethodNotAllowed",
    406: "NotAcceptable",
    409: "Conflict",
    410: "Expired",
    415: "UnsupportedMediaType",
    422: "Invalid",
    429: "TooManyRequests",
    503: "ServiceUnavailable",
}


class Refusal(Exception):
    """`Refusal(503, "why").reply` also serves as the reply of a `Fault`."""

    def __init__(self, code: int, message: str, reason: str = "", **details: Any) -> None:
        super().__init__(message)
        optional = {"reason": reason or _REASONS.get(code), "details": {k: v for k, v in details.items() if v}}
        self.status: Object = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure"}
        self.status |= {"message": message, **{key: value for key, value in optional.items() if value}, "code": code}

    @property
    def reply(self) -> Reply:
        return json_reply(self.status, self.status["code"])


def about(kind: Kind, name: str, code: int, message: str, reason: str = "") -> Refusal:
    """`message` has a {} where the object is named."""
    name = name.rpartition("/")[2]
    named = f'{kind.title} "{name}"' if name else kind.title
    return Refusal(code, message.replace("{}", named, 1), reason, name=name, group=kind.group, kind=kind.plural)


def not_found(kind: Kind, name: str) -> Refusal:
    return about(kind, name, 404, "{} not found")


def check_preconditions(kind: Kind, current: Object, wanted: Object) -> None:
    """Refuse a change that was meant for another object of this name, or for an older version of it."""
    metadata = current["metadata"]
    if wanted.get("uid") not in (None, metadata["uid"]):
        message = (
            f'Operation cannot be fulfilled on {kind.name} "{metadata["name"]}": the UID in the precondition '
            f"({wanted['uid']}) does not match the UID in record ({metadata['uid']}). The object might have been "
            "deleted and then recreated"
        )
        raise Refusal(409, message, name=metadata["name"], group=kind.group, kind=kind.name)
    if wanted.get("resourceVersion") not in (None, "", metadata["resourceVersion"]):
        advice = "the object has been modified; please apply your changes to the latest version and try again"
        raise about(kind, metadata["name"], 409, f"Operation cannot be fulfilled on {{}}: {advice}")
