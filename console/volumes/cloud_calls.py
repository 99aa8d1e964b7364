"""What the steps that talk to a cloud share."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import msgspec
from django.db.models import QuerySet

from console.history import changes
from console.mirror.cloud import has_moved, read_quotas, store_server, store_volume
from console.models.clouds import Cloud, Server, Volume
from console.models.locations import Location, Place, locate
from console.models.operations import Step
from console.models.snapshots import Snapshot
from console.operations.timing import TIMING
from console.operations.turns import Failed, NotSent, RemoteChange, Turn, Wait, since
from console.volumes import managed, quotas, refusals
from console.volumes.diagnosis import ServerView, Views, diagnose, read_server, view_of
from console.words import sentence
from providers.openstack import records
from providers.openstack.client import CloudClient
from providers.openstack.errors import CloudError, CloudRefused, RateLimited, Unreachable
from providers.openstack.records import SHELVED


@dataclass(frozen=True)
class VolumeAndServer:
    """A volume and one server, as the cloud has them now."""

    volume: records.Volume
    server: records.Server | None
    attached_count: int
    view: ServerView
    location: Location | None = None

    @property
    def at_rest(self) -> bool:
        return self.volume.status in ("available", "in-use") or bool(self.location and self.location.state == "shelved")

    @property
    def attached(self) -> bool:
        if self.view.nova_device is None:
            return False
        if self.view.status in SHELVED and self.at_rest:  # Cinder does not list an offloaded server
            return any(place.server_id == self.view.server_id for place in self._places)
        return self.volume.status == "in-use" and self.view.cinder_device is not None

    @property
    def others(self) -> list[Place]:
        """What else holds the volume."""
        return [place for place in self._places if place.server_id != self.view.server_id]

    @property
    def _places(self) -> list[Place]:
        return self.location.places if self.location else []

    @property
    def detached(self) -> bool:
        return self.at_rest and self.view.cinder_device is None and self.view.nova_device is None

    @property
    def views(self) -> Views:
        return Views(self.volume.status, [self.view])

    def unsettled(self) -> Wait:
        found = diagnose(self.views)
        return Wait(found.summary, found.advice) if found else Wait(f"Cinder says {self.volume.status}.")


class CloudChange(RemoteChange):
    likely_culprit = "nova-compute on the server's host"
    """The service to check first when a request hangs."""

    def __init__(self, turn: Turn) -> None:
        self.turn = turn

    @property
    def cloud(self) -> Cloud:
        if self.turn.operation.cloud is None:
            raise Failed("The cloud was removed from Moorage, so the result cannot be checked.")
        return self.turn.operation.cloud

    @property
    def client(self) -> CloudClient:
        if "cloud" not in self.turn.clients:
            client = self.cloud.client(timeout=min(self.cloud.timeout, TIMING.calls), total_timeout=TIMING.calls)
            self.turn.clients["cloud"] = self.turn.resources.enter_context(client)
        found: CloudClient = self.turn.clients["cloud"]
        return found

    def read_volume(self, volume_id: str) -> records.Volume | None:
        """Fetch a volume from the cloud, or None if it does not exist.

        It also brings the mirror up to date, so that pages never lag behind the operation.
        """
        volume = self.client.get_volume(volume_id)
        if volume is None:
            self.require_credible_404(self.cloud.volumes.filter(volume_id=volume_id))
        store_volume(self.cloud, volume_id, volume)
        return volume

    def require_credible_404(self, row: QuerySet[Server] | QuerySet[Volume] | QuerySet[Snapshot]) -> None:
        """Raise `Wait` if a 404 for this row cannot be taken to mean that it has gone.

        A wrong project answers 404 for everything, so we believe no more of it than a sync does.
        """
        if has_moved(self.cloud, self.client) or row.filter(not_found=True, removal_confirmed=False).exists():
            raise Wait(
                f"{self.cloud} answers 404, but its settings have changed or much has vanished from it at once.",
                "Have an admin correct the cloud's settings, or confirm the disappearance on its page.",
            )

    def require_volume(self) -> records.Volume:
        if volume := self.read_volume(self.turn.params["volume_id"]):
            return volume
        raise Failed("The volume no longer exists.")

    def require_by_hand(self, action: str) -> None:
        """A PersistentVolume may have been made for the volume since the operation was asked for."""
        if reason := managed.why_not_by_hand(self.location().volume, action):
            raise Failed(reason)

    def refresh_quotas(self) -> None:
        """Read the quotas again, so that the next request is not judged by what was so before this one."""
        if self.cloud.quotas_error:  # finding out when they can be read again is left to the syncs
            return
        found = read_quotas(self.client)
        with self.turn.writing():
            changes.update(self.cloud, **found)

    def require_quota(self, demand: Callable[[], quotas.Demand]) -> None:
        """Raise `Failed` if the quotas rule a request out. If they cannot be read, the cloud is left to judge it."""
        were_readable = not self.cloud.quotas_error
        self.refresh_quotas()
        if were_readable and self.cloud.quotas_error:  # that call may have used up this turn's time
            raise Wait(f"Quotas cannot be read, so the cloud itself will judge. {self.cloud.quotas_error}")
        if reason := quotas.why_no_room(self.cloud, demand()):
            raise Failed(reason)

    def look(self, server_id: str) -> VolumeAndServer:
        server, listed = read_server(self.client, server_id)
        if server:
            store_server(self.cloud, server_id, server)
        volume = self.require_volume()
        look = VolumeAndServer(volume, server, len(listed), view_of(volume, server_id, server, listed), self.location())
        self.turn.values["views"] = msgspec.to_builtins(look.views)
        return look

    def location(self) -> Location:
        """Where the volume is, as just read."""
        return locate(self.cloud.volumes.get(volume_id=self.turn.params["volume_id"]))

    def name_servers(self, server_ids: list[str]) -> str:
        rows = Server.objects.filter(cloud=self.cloud, server_id__in=server_ids)
        names = {row.server_id: str(row) for row in rows}
        return ", ".join(names.get(server_id, server_id) for server_id in server_ids)

    def accepted(self, step: Step, request_id: str) -> None:
        step.request_id = self.turn.values["request_id"] = request_id

    @contextlib.contextmanager
    def sending(self, step: Step) -> Iterator[None]:
        try:
            yield
        except RateLimited as error:
            raise NotSent(sentence(error), error.retry_after) from None
        except Unreachable as error:
            raise NotSent(sentence(error)) from None
        except CloudError as error:
            if error.request_id:
                self.accepted(step, error.request_id)
            if isinstance(error, CloudRefused) and refusals.will_pass(error):
                raise NotSent(sentence(error)) from None
            if isinstance(error, CloudRefused):
                advice = refusals.learn_from(self.cloud, error)
                raise Failed(f"{with_request_id(str(error), error.request_id)} {advice}".strip()) from None
            raise

    def await_trace(self, step: Step) -> None:
        """Raise `Wait` until a request that has left no trace has had time to arrive, or for good if it hung."""
        assert step.sent_at is not None
        if step.reply == "hung":
            raise Wait(
                f"The request hung, and the cloud shows no sign of it. {step.reply_error}",
                "The request may still wait in a queue, so Moorage does not repeat it. Have the cloud's operator "
                f"check its services, above all {self.likely_culprit}. If they are up and nothing comes "
                "of it, resolve this operation and ask again.",
            )
        if since(step.sent_at) < TIMING.lost_request:
            raise Wait("The cloud shows no sign of the request yet. Waiting in case it is still on its way.")


def require_idle(server: records.Server) -> None:
    """Wait while a server has a `task_state`. Nova then refuses attach, detach and stop, though it may say ACTIVE."""
    if server.task_state:
        raise Wait(
            f"Nova is busy with {server.name or server.server_id} ({server.task_state}).",
            "Let that change finish. If it never does, have the cloud's operator look at the server.",
        )


def with_request_id(text: str, request_id: str) -> str:
    return sentence(f"{text.rstrip('. ')} (request {request_id})" if request_id else text)
