"""A request that seemed lost may only have been delayed, and the cloud runs it whenever it arrives."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from console.findings.rules.volume_left_detached import LATEST_EFFECT
from console.kinds.finding_rule import Link, Problem, link_to, rule, undecided
from console.models.clouds import Cloud, Volume
from console.models.findings import Finding, Severity
from console.models.history import Event
from console.models.operations import Operation, Step

_KIND = "volume_changed_late"
_MOVING = (Operation.Kind.ATTACH, Operation.Kind.DETACH, Operation.Kind.MOVE)
# A move finds the holder, detaches, attaches, and puts back.
_MOST_STEPS = 4


@dataclass(frozen=True)
class _Request:
    operation: Operation
    step: Step
    server_id: str

    @property
    def attaches(self) -> bool:
        return self.step.key != "detach"

    @property
    def may_still_arrive(self) -> bool:
        """It was repeated, or a person resolved its operation while it had no answer."""
        given_up = bool(self.operation.resolved_by) and self.step.state == "failed" and self.step.reply != "accepted"
        return self.step.sends > 1 or (self.step.sends == 1 and given_up)

    def is_met_by(self, attached_to: list[dict[str, str]]) -> bool:
        return any(held["server_id"] == self.server_id for held in attached_to) == self.attaches

    def accounts_for(self, other: "_Request", at: datetime) -> bool:
        """Whether this asked for the same change, and was waiting for it at that time or has found it made since."""
        if (self.attaches, self.server_id) != (other.attaches, other.server_id):
            return False
        ended = self.step.finished_at or self.operation.finished_at
        return ended is None or (ended >= at and (self.step.state == "done" or self.step.started_at <= at))


@rule(
    _KIND,
    Cloud,
    title="A volume was attached or detached after its operation had ended",
    explanation="A request seemed lost, so it was repeated or given up. Later the cloud made that very change, though "
    "no operation was asking for it. Either the request was only delayed, or somebody did the same outside Moorage. "
    "Check what uses the volume, and put it where it belongs. If it is there already, acknowledge this with a note.",
)
def volume_changed_late(cloud: Cloud) -> Iterator[Problem]:
    if not (volumes := {volume.pk: volume for volume in _volumes_in_doubt(cloud)}):
        return
    requests: dict[int | None, list[_Request]] = defaultdict(list)
    for operation in cloud.operations.filter(kind__in=_MOVING, volume__in=volumes).order_by("-pk"):
        requests[operation.volume_id] += _requests_of(operation)
    moves: dict[int, list[tuple[datetime, list[dict[str, str]]]]] = defaultdict(list)
    events = Event.objects.filter(kind="volumes", object_id__in=volumes, changes__has_key="attached_to")
    for pk, when, changed in events.order_by("-version").values_list("object_id", "at", "changes"):
        moves[pk].append((when, changed["attached_to"][0]))
    names = dict(cloud.servers.filter(server_id__in=_servers_in(requests)).values_list("server_id", "name"))

    for pk, volume in volumes.items():
        for late in requests[pk]:
            ended = late.step.finished_at or late.operation.finished_at
            if not (ended and late.may_still_arrive and late.is_met_by(volume.attached_to)):
                continue
            at = next((when for when, before in moves[pk] if not late.is_met_by(before)), None)
            if at is None and ended < timezone.now() - settings.EVENT_RETENTION:
                yield undecided(volume)  # the event has expired
                break
            if at and ended < at < ended + LATEST_EFFECT and not any(r.accounts_for(late, at) for r in requests[pk]):
                yield _problem(volume, late, names.get(late.server_id) or late.server_id, at)
                break


def _volumes_in_doubt(cloud: Cloud) -> Iterator[Volume]:
    unanswered = ~Q(resolved_by="")
    for index in range(_MOST_STEPS):
        unanswered |= Q(**{f"progress__{index}__sends__gt": 1})
    recent = cloud.operations.filter(kind__in=_MOVING, finished_at__gt=timezone.now() - LATEST_EFFECT)
    found = Finding.objects.filter(cloud=cloud, kind=_KIND, gone_at=None)
    in_doubt = Q(pk__in=recent.filter(unanswered).values("volume")) | Q(pk__in=found.values("subject_id"))
    return iter(cloud.volumes.filter(in_doubt, gone_at=None))


def _requests_of(operation: Operation) -> list[_Request]:
    steps = {step.key: step for step in operation.steps}
    source = steps["find_holder"].reference if "find_holder" in steps else operation.params.get("source_id", "")
    servers = {"detach": source, "attach": operation.params.get("target_id", ""), "put_back": source}
    return [_Request(operation, steps[key], server_id) for key, server_id in servers.items() if key in steps]


def _servers_in(requests: dict[int | None, list[_Request]]) -> set[str]:
    return {request.server_id for listed in requests.values() for request in listed if request.may_still_arrive}


def _problem(volume: Volume, late: _Request, server: str, at: datetime) -> Problem:
    change = "attached to" if late.attaches else "detached from"
    return Problem(
        volume,
        Severity.HIGH,
        f"{volume} was found {change} {server} at {at:%Y-%m-%d %H:%M} UTC, and no operation was asking for that. "
        f"A request of “{late.operation}” that seemed lost may have arrived late.",
        Link("Review", volume.get_absolute_url()),
        [link_to(late.operation)],
    )
