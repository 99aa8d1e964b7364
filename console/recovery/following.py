"""Follows the tasks and volumes that a scheduler itself takes from a node that it has been told is off."""

from collections import defaultdict
from contextlib import suppress

from console.models.clouds import Volume
from console.models.locations import locate
from console.models.nodes import Node
from console.models.operations import Step
from console.operations.turns import Failed, Turn, Wait, WaitForSync, since
from console.operations.watching import cluster_of, keep_watching
from console.recovery.fencing import node_of, require_still_off
from console.schedulers.fencing import Destination, LeftAlone, Mark
from console.schedulers.recovery_orders import Orders, VolumeOrder
from console.schedulers.registry import scheduler_of
from console.volumes.cloud_calls import CloudChange
from console.words import counted, sentence, some_of
from providers.errors import ProviderError

# While the mark is at work, a host that returns has to be noticed at once. That usually takes half a minute.
_CLOSE_WATCH, _CLOSE_WATCH_FOR = 2, 180


def await_emptied(turn: Turn, orders: Orders, mark: Mark) -> None:
    """Returns once the node's tasks have gone and its volumes have left. If the host returns first, it fails."""
    node = node_of(turn)
    try:
        turn.perform(_Emptied(turn, orders, mark))
    except Failed as failure:
        # The mark says that the host is off. Left in place, it would have volumes taken from one that runs.
        try:
            undone = turn.perform(mark.remove(turn, node))
        except Failed as refusal:
            undone = f"Its {mark.name} could not be removed. {refusal} Run `{mark.by_hand(node)}` now."
        advice = "A detach that had begun goes on. Look at the host and its volumes, and recover it again if need be."
        raise Failed(f"{failure} {undone} {advice}") from None


def not_arrived(turn: Turn, orders: Orders) -> dict[int, list[str]]:
    """By an app's row, a sentence for each volume that the cloud does not show where its task is."""
    mark, found = scheduler_of(cluster_of(turn)).fencing.mark, defaultdict(list)
    for order in orders.followed if mark else ():
        places = mark.destinations(node_of(turn), order) if mark else []
        volume = _Reader(turn).read(order) if places else None
        lacking = [why for place in places if (why := _why_not_with(order, volume, place))]
        order.arrived_at = some_of(sorted({str(each.task.node) for each in places})) if places and not lacking else ""
        order.news = " ".join(lacking[:2])
        for pk in order.needed_by if lacking else ():
            found[pk].append(order.news)
    _keep(turn, orders)
    return found


def _why_not_with(order: VolumeOrder, volume: Volume | None, place: Destination) -> str:
    task, node = place.task, place.task.node
    if volume is None:
        return f"{order.name} no longer exists."
    if node is None:
        return f"{order.name} waits for {task} to be given a node."
    holders, server = {each["server_id"] for each in volume.attached_to}, node.trusted_server
    if volume.status == "in-use" and server and server.server_id in holders:
        return ""
    if server is None:
        return f"{task} is on {node}, whose server is not known, so the cloud cannot confirm that it has {order.name}."
    complaint = f" The driver says: {sentence(place.complaint)}" if place.complaint else ""
    return f"{task} is on {node}, and {order.name} is {locate(volume).phrase}.{complaint}"


def _keep(turn: Turn, orders: Orders) -> None:
    if orders.followed:
        turn.params = turn.values["params"] = orders.as_params()


class _Reader(CloudChange):
    def prepare(self, step: Step) -> str:
        raise NotImplementedError

    def read(self, order: VolumeOrder) -> Volume | None:
        """As the cloud has it now."""
        row = Volume.objects.filter(pk=order.pk, gone_at=None).first()
        return Volume.objects.get(pk=order.pk) if row and self.read_volume(row.volume_id) else None


class _Emptied(_Reader):
    key, must_happen = "emptied", True

    def __init__(self, turn: Turn, orders: Orders, mark: Mark) -> None:
        super().__init__(turn)
        self._orders, self._mark, self._cluster = orders, mark, cluster_of(turn)
        self.label = self._cluster.words.say("Wait until its tasks and volumes have left")

    def prepare(self, step: Step) -> str:
        turn, node, words = self.turn, node_of(self.turn), self._cluster.words
        try:
            left = self._left(node)
        except (ProviderError, Wait) as error:
            left = [sentence(error)]
        if not left:
            return words.say("Its tasks have gone, and its volumes have left.")
        # One source that does not answer must not hide what the other knows.
        try:
            with suppress(Wait):
                if sign := scheduler_of(self._cluster).fencing.sign_of_life(turn, node):
                    raise LeftAlone(f"{node} {sign} before it was empty.")
            require_still_off(turn)
        except LeftAlone as reason:
            raise Failed(str(reason)) from None
        except (ProviderError, Wait) as doubt:
            left.insert(0, sentence(doubt))
        keep_watching(self._cluster, step)
        raise WaitForSync(
            " ".join(dict.fromkeys(left)),
            f"Keep the server off. Read the logs of the controllers of {self._cluster} and of the volumes' driver, "
            "and see whether the cloud can detach from that server. Do not detach a volume by hand.",
            _CLOSE_WATCH if since(step.started_at) < _CLOSE_WATCH_FOR else None,
        )

    def _left(self, node: Node) -> list[str]:
        """A sentence for each thing that is still there."""
        remains, words = self._mark.remains(self.turn, node), self._cluster.words
        found, others = [], dict(remains.volumes)
        if remains.tasks:
            tasks = counted(len(remains.tasks), words.task)
            found.append(f"{words.scheduler} has yet to delete {tasks}: {some_of(remains.tasks, 3)}.")
        for order in self._orders.followed:
            is_listed, complaint = order.handle in others, others.pop(order.handle, "")
            if order.has_left or order.handle in remains.kept:
                continue
            volume, server_id = self.read(order), self._orders.server_id
            is_held = volume is not None and any(each["server_id"] == server_id for each in volume.attached_to)
            # With no server to look for, the scheduler's word is all there is.
            order.has_left, order.news = not (is_held if server_id else is_listed), ""
            if volume and not order.has_left:
                order.news = f"{locate(volume)} {_driver_says(complaint)}".strip()
                found.append(order.news)
        _keep(self.turn, self._orders)
        found += [
            f"The volume {handle} is still attached. {_driver_says(why)}".strip() for handle, why in others.items()
        ]
        return found[:6]


def _driver_says(complaint: str) -> str:
    return f"The driver says: {sentence(complaint)}" if complaint else ""
