"""Holds what the operations claim against what the simulated cloud's log says that it did."""

from collections import Counter, defaultdict

POWER = ("start", "stop", "reboot")
_ONLY_ONCE = ("snapshot", "extend", "reboot")


def violations(operations, log, names, first_holders):
    """`names` gives, by id, the name of every volume that there has ever been, and of every snapshot's volume.

    `first_holders` gives the volumes' first servers. Every server began active.
    """
    by_subject = defaultdict(list)
    for entry in log:
        by_subject[entry.server_id if entry.step in POWER else names[entry.volume_id]].append(entry)
    creates = Counter(names[entry.volume_id] for entry in log if (entry.step, entry.stage) == ("create", "accepted"))
    yield from (f"duplicate volume: {name}" for name, count in creates.items() if count > 1)
    # Only one operation has a volume at a time, and it looks first. So a refusal means a blind or repeated request.
    yield from (f"needless request: {entry}" for entry in log if entry.stage == "refused")

    unclaimed = set(log)
    for operation in operations:
        label = f"{operation.pk} ({operation}: {operation.latest})"
        if not operation.finished:
            yield f"operation lost: {label}"
            continue
        entries = by_subject[subject_of(operation, names)]
        own = [entry for entry in entries if operation.created_at <= entry.at <= operation.finished_at]
        unclaimed -= set(own)
        so_far = [entry for entry in entries if entry.at <= operation.finished_at]
        for fault in _faults(operation, own, so_far, first_holders.get(operation.params.get("volume_id"), ())):
            yield f"{fault}: {label}"
    yield from (f"change outside any operation: {entry}" for entry in unclaimed)


def subject_of(operation, names):
    """A server's id, or a volume's name."""
    params = operation.params
    if operation.kind in POWER:
        return params["server_id"]
    if operation.kind in ("create", "restore"):
        return params["name"]
    return names[params.get("volume_id") or params["snapshot_id"]]


def _faults(operation, own, so_far, first_holders):
    done = [entry for entry in so_far if entry.stage == "done"]
    holders = Counter(first_holders)
    for entry in done:
        holders[entry.server_id] += {"attach": 1, "detach": -1}.get(entry.step, 0)
        if holders.total() > 1:
            yield "double attach"
    holders, steps = set(+holders), [entry.step for entry in done]
    did_it = any((entry.step, entry.stage) == (operation.kind, "done") for entry in own)
    achieved = {
        "attach": holders == {operation.params.get("target_id")},
        "move": holders == {operation.params.get("target_id")},
        "detach": not holders,
        "create": "create" in steps,
        "restore": "create" in steps,
        "delete": "delete" in steps,
        "start": steps[-1:] != ["stop"],
        "stop": steps[-1:] == ["stop"],
        **dict.fromkeys((*_ONLY_ONCE, "delete_snapshot"), did_it),
    }[operation.kind]
    if operation.state == "succeeded" and not achieved:
        yield "false success"
    if operation.state == "failed" and achieved and own and not operation.resolved_by:
        yield "false failure"
    if sum(entry.step in _ONLY_ONCE and entry.stage == "done" for entry in own) > 1:
        yield "done twice"
    if "was put back" in operation.error and holders != {own[0].server_id}:
        yield "not put back"
    if operation.state == "cancelled" and own:
        yield "acted though cancelled"
