"""The volume operations, as sequences of steps. Each returns the sentence that ends it."""

import contextlib
from collections.abc import Iterator

from console.mirror import schedule
from console.models.clouds import Server, Volume
from console.models.locations import locate
from console.models.operations import Claim, Operation
from console.operations import claims
from console.operations.registry import procedure
from console.operations.turns import Failed, Overdue, Turn
from console.volumes.attaching import Attach, Detach, FindHolder
from console.volumes.creating import Create, Delete, Extend


def _volume_and_servers(operation: Operation) -> list[Claim]:
    servers = [operation.source, operation.target]
    if operation.volume and not operation.source:
        servers += Server.objects.filter(attachments__volume=operation.volume)
    return claims.exclusive(operation.volume) + claims.shared(*servers)


def name_in_cloud(operation: Operation) -> list[Claim]:
    """A claim on the name of the volume to be created, since there is no volume to hold yet."""
    name = operation.params["name"]
    return [Claim(subject=f"clouds/{operation.cloud_id}/volume-names/{name.lower()}", name=name)]


@procedure(holds=_volume_and_servers, effect="The cloud attaches the volume to the server. Nothing mounts it.")
def attach(turn: Turn) -> str:
    with _saying_where(turn):
        return _attach(turn)


@procedure(holds=_volume_and_servers, effect="The cloud takes the volume from its server, mounted or not.")
def detach(turn: Turn) -> str:
    with _saying_where(turn):
        source = _source(turn)
        return turn.perform(Detach(turn, source, _name(turn, source))) if source else "Already detached."


@procedure(holds=_volume_and_servers, effect="The volume is detached, then attached. If that fails, it is put back.")
def move(turn: Turn) -> str:
    with _saying_where(turn):
        source, target = _source(turn), turn.params["target_id"]
        if source in ("", target):
            return _attach(turn)
        turn.perform(Detach(turn, source, _name(turn, source), bound_for=target))
        try:
            return _attach(turn)
        except Failed as failure:
            # One that has become a PersistentVolume meanwhile is left free for its driver.
            managed = Volume.objects.filter(pk=turn.operation.volume_id or 0).exclude(persistent_volume="")
            if not turn.stored_step("detach").sent_at or (managed.exists() and not turn.has_begun("put_back")):
                raise
            raise Failed(f"{failure} {_put_back(turn, source)}") from None


@procedure(holds=name_in_cloud, effect="The cloud makes an empty volume.")
def create(turn: Turn) -> str:
    return turn.perform(Create(turn))


@procedure(holds=_volume_and_servers, effect="The cloud makes the volume larger. It can never be made smaller again.")
def extend(turn: Turn) -> str:
    return turn.perform(Extend(turn))


@procedure(holds=_volume_and_servers, effect="The cloud destroys the volume and its data. This cannot be undone.")
def delete(turn: Turn) -> str:
    return turn.perform(Delete(turn))


def _attach(turn: Turn) -> str:
    target = turn.params["target_id"]
    return turn.perform(Attach(turn, target, _name(turn, target)))


def _put_back(turn: Turn, source: str) -> str:
    name = _name(turn, source)
    try:
        turn.perform(Attach(turn, source, name, put_back=True))
    except Failed as failure:
        if turn.operation.cloud:  # findings are worked out after a sync
            schedule.request_sync(turn.operation.cloud)
        return f"It could not be put back on {name}. {failure}"
    return "It was put back."


@contextlib.contextmanager
def _saying_where(turn: Turn) -> Iterator[None]:
    """Once a request has been sent, end every piece of bad news with where that leaves the volume."""
    try:
        yield
    except (Failed, Overdue) as news:
        volume = Volume.objects.filter(pk=turn.operation.volume_id or 0, gone_at=None).first()
        if volume and any(step.sent_at for step in turn.steps):
            tense = "was left" if isinstance(news, Failed) else "is"
            news.args = (f"{news} The volume {tense} {locate(volume).phrase}.",)
        raise


def _source(turn: Turn) -> str:
    """The server that the request named, or else the one that had the volume when the operation began."""
    if named := turn.params["source_id"]:
        return str(named)
    turn.perform(FindHolder(turn))
    return turn.stored_step(FindHolder.key).reference


def _name(turn: Turn, server_id: str) -> str:
    return str(Server.objects.filter(cloud=turn.operation.cloud, server_id=server_id).first() or server_id)
