"""The three judges. Each holds Moorage to the simulator's own record, and believes nothing of the mirror."""

import math

from providers.simulator.record import ACCIDENT, minimum_of
from tests.chaos.repairs.claims import NEWS_SECONDS, false_claims

_ENDS_TASKS = ("drain", "evacuate", "mark_gone", "stop", "reboot", "recover", "rollout_node")


def violations(record, operations, consents, hooks=()):
    """`consents` has, by an operation's id, the names of the apps whose downtime a person accepted for it."""
    return [
        *two_writers(record),
        *below_minimum(record, operations, consents),
        *false_claims(record, operations, hooks),
    ]


def two_writers(record):
    for (fact, volume), changes in record.history.items():
        if fact == "writers":
            yield from (f"two writers: {volume} on {' and '.join(hosts)}" for _, hosts in changes if len(hosts) > 1)
    for theft in record.thefts:
        yield f"taken from a writer: {theft.volume} left {theft.host}, which was writing to it"


def below_minimum(record, operations, consents):
    for drop, operation in _unaccepted(record, operations, consents):
        if drop.left + _unheard_of(record, drop) < _minimum(record, drop):
            by = f"{operation.pk} ({operation})" if operation else "no operation"
            yield f"below its minimum: {drop.app} was left with {drop.left} by the {drop.cause} of {drop.host}: {by}"


def excused(record, operations, consents):
    """Our drops that left an app too short only because of an accident that Moorage could not have heard of."""
    short = [drop for drop, _ in _unaccepted(record, operations, consents)]
    return [drop for drop in short if drop.left + _unheard_of(record, drop) >= _minimum(record, drop)]


def at_minimum(record):
    """Our drops that left an app nothing to spare. A run with none would prove little."""
    return [drop for drop in record.drops if drop.cause != ACCIDENT and drop.left == _minimum(record, drop)]


def _unaccepted(record, operations, consents):
    for drop in record.drops:
        if drop.cause != ACCIDENT and drop.left < _minimum(record, drop):
            operation = _behind(drop, operations)
            if not (operation and drop.app in consents.get(operation.parent_id or operation.pk, ())):
                yield drop, operation


def _behind(drop, operations):
    """The operation that held the drop's host when the request was made."""
    for operation in operations:
        ended = operation.finished_at.timestamp() if operation.finished_at else math.inf
        holds = operation.kind in _ENDS_TASKS and str(operation.node) == drop.host and operation.acted_at
        if holds and operation.created_at.timestamp() <= drop.asked_at <= ended:
            return operation
    return None


def _minimum(record, drop):
    return minimum_of(record.marathon.apps[f"/{drop.app}"].spec)


def _unheard_of(record, drop):
    """A request cannot be taken back, so accidents between it and its effect count, as do those just before it."""
    accidents = (each for each in record.drops if each.cause == ACCIDENT and each.app == drop.app)
    return sum(drop.asked_at - NEWS_SECONDS <= each.at <= drop.at for each in accidents)
