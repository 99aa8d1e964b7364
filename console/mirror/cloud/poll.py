"""One poll of a cloud: list everything, write what differs, and look into what is missing."""

import contextlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any

from console.history import changes
from console.mirror.cloud import rows
from console.mirror.cloud.absences import Missing, Verdict, is_mass, judge
from console.mirror.cloud.disagreements import note_disagreements
from console.mirror.cloud.holders import with_nova_holders
from console.mirror.cloud.quotas import read_quotas
from console.mirror.cloud.rows import SERVERS, SNAPSHOTS, VOLUMES, Record, Table
from console.mirror.run import Run, SyncFailed
from console.models.clouds import Cloud
from console.words import counted, sentence
from providers.openstack import records
from providers.openstack.client import CloudClient
from providers.openstack.errors import CloudError, CloudRefused, LoginRefused, NoSuchService, RateLimited

BATCH_SIZE = 500
# A rate limit's wait is sat out if it is this short, since a long listing could otherwise never finish.
PATIENCE_SECONDS = 15


def mirror(cloud: Cloud, run: Run) -> None:
    try:
        with cloud.client(total_timeout=cloud.timeout, patience=PATIENCE_SECONDS) as client:
            _Poll(cloud, run, client).carry_out()
    except RateLimited as limit:
        raise SyncFailed(str(limit), limit.retry_after) from None


def has_moved(cloud: Cloud, client: CloudClient) -> bool:
    """Whether its settings now lead to another account, project or region than its rows came from."""
    return cloud.mirrored_scope not in ("", _scope(cloud, client))


def _scope(cloud: Cloud, client: CloudClient) -> str:
    return " ".join((cloud.auth_url, client.project_id, client.region))


class _Poll:
    def __init__(self, cloud: Cloud, run: Run, client: CloudClient) -> None:
        self.cloud, self.run, self.client = cloud, run, client
        self.held = dict(cloud.held)
        self.settled = True
        self.failure: CloudError | None = None

    def carry_out(self) -> None:
        cloud, client = self.cloud, self.client
        with self.run.phase("fetch servers"):
            servers = client.with_flavors(client.list_servers())
        learnt: dict[str, Any] = {"dialect": client.dialect, "catalog_region": client.region}
        moved = has_moved(cloud, client)
        listed_by_nova = sum(len(server.volumes) for server in servers)
        with self.run.phase("fetch volumes"):
            volumes = self._list_volumes(learnt)
        with self.run.phase("store servers"):
            living = [server for server in servers if server.status != "DELETED"]
            learnt["unseen_servers"] = self._mirror(SERVERS, living, self._look_up_server, moved)
        if volumes is not None:
            with self.run.phase("store volumes"):
                volumes = with_nova_holders(cloud, volumes, client)
                self._mirror(VOLUMES, volumes, self._look_up_volume, moved)
                note_disagreements(cloud, self.run, living, volumes)
            learnt |= self._mirror_snapshots(moved) | self._read_quotas()
        elif listed_by_nova and not self.failure:
            self.run.warn(
                f"Nova lists {counted(listed_by_nova, 'attached volume')}, but the catalog has no volume service in "
                "this region and interface, so no volume is shown."
            )
        if not moved or (self.settled and not self.failure):
            learnt["mirrored_scope"] = _scope(cloud, client)
        with self.run.writing():
            changes.update(cloud, held=self.held, **learnt)
        if self.held:
            self.run.warn(
                f"{cloud.held_summary} disappeared at once. They are kept until an admin confirms it, on the "
                f"cloud's page or with `moorage cloud confirm {cloud.name}`."
            )
        if self.failure:
            raise self.failure

    def _list_volumes(self, learnt: dict[str, Any]) -> list[records.Volume] | None:
        """List the cloud's volumes, or return None if that fails. Types and zones, when fetched, go into `learnt`.

        Trouble in Cinder fails the sync, but only after the servers are stored.
        """
        try:
            volumes = self.client.list_volumes()
        except CloudError as error:
            if not isinstance(error, NoSuchService) or self.cloud.volumes.filter(gone_at=None).exists():
                self.failure = error
            return None
        # They seldom change, and only fill a menu.
        if self.run.record.requested or self.cloud.dialect != self.client.dialect or self.cloud.volume_zones is None:
            learnt["volume_zones"] = self.cloud.volume_zones or []
            with contextlib.suppress(CloudError):
                learnt["volume_types"] = self.client.list_volume_types()
            with contextlib.suppress(CloudError):
                learnt["volume_zones"] = self.client.list_volume_zones()
            with contextlib.suppress(CloudError):
                learnt["extends_attached"] = self.client.extends_attached_volumes()
        return volumes

    def _mirror_snapshots(self, moved: bool) -> dict[str, Any]:
        """Returns what that taught about the cloud.

        Trouble here is only a warning: a stale cloud would hold up repairs that need no snapshot.
        """
        try:
            with self.run.phase("fetch snapshots"):
                snapshots = self.client.list_snapshots()
        except CloudError as error:
            if isinstance(error, RateLimited | LoginRefused):
                self.failure = error
            denied = isinstance(error, CloudRefused) and not isinstance(error, LoginRefused)
            self.settled &= not self.cloud.snapshots.filter(gone_at=None).exists()
            self.run.warn(f"Snapshots could not be listed, and stay as last seen, if ever. {sentence(error)}")
            return {"snapshots_error": sentence(error), "snapshots_denied": denied}
        with self.run.phase("store snapshots"):
            # Many expire at once in the normal course of things, so that is suspicious only if their volumes' is.
            suspect = moved or VOLUMES.kind in self.held
            self._mirror(SNAPSHOTS, snapshots, self.client.get_snapshot, suspect)
        return {"snapshots_error": "", "snapshots_denied": False}

    def _read_quotas(self) -> dict[str, Any]:
        if self.failure:
            return {}
        with self.run.phase("fetch quotas"):
            found = read_quotas(self.client)
        if found["quotas_error"]:
            self.run.warn(f"Quotas could not be read, so none is checked beforehand. {found['quotas_error']}")
        return found

    def _look_up_server(self, server_id: str) -> Record | None:
        server = self.client.get_server(server_id)
        return server and self.client.with_flavors([server])[0]

    def _look_up_volume(self, volume_id: str) -> Record | None:
        volume = self.client.get_volume(volume_id)
        return volume and with_nova_holders(self.cloud, [volume])[0]

    def _mirror(
        self, table: Table, listing: Sequence[Record], look_up: Callable[[str], Record | None], suspect: bool
    ) -> int:
        """Store one listing. Returns how many of its stubs have no row, since they have never been described.

        If it is `suspect`, even one missing row waits for an admin.
        """
        listed = {getattr(record, table.key): record for record in listing if not rows.is_stub(record)}
        stubs = {getattr(record, table.key) for record in listing if rows.is_stub(record)}
        digests, missing = {}, {}
        columns = (table.key, "digest", "read_at", "missing_since", "not_found", "removal_confirmed")
        for key, digest, read_at, *marks in table.of(self.cloud).filter(gone_at=None).values_list(*columns):
            digests[key] = digest
            if key not in listed and not rows.is_newer(read_at, self.run.started_at):
                missing[key] = Missing(*marks)

        # Rows added since a hold began must not water it down.
        of = self.held.pop(table.kind, {}).get("of", len(digests))
        verdict = judge(
            missing,
            stubs,
            look_up,
            lambda count: count > 0 if suspect else table is not SNAPSHOTS and is_mass(count, of),
        )
        changed = {key: record for key, record in listed.items() if table.digest(record) != digests.get(key)}
        changed |= {key: record for key, record in verdict.found.items() if table.digest(record) != digests[key]}
        self._write(rows.write_records, table, changed)
        self._write(rows.write_absences, table, verdict.absences)
        if verdict.held:
            self.held[table.kind] = {"missing": verdict.held, "of": max(of, verdict.held)}
        unseen = len(stubs - digests.keys())
        self._report(table, verdict, unseen)
        return unseen

    def _write(
        self, write: Callable[[Cloud, Table, Any, datetime], Counter[str]], table: Table, items: Mapping[str, Any]
    ) -> None:
        pairs = list(items.items())
        for start in range(0, len(pairs), BATCH_SIZE):
            with self.run.writing():
                self.run.counts += write(
                    self.cloud, table, dict(pairs[start : start + BATCH_SIZE]), self.run.started_at
                )

    def _report(self, table: Table, verdict: Verdict, unseen: int) -> None:
        self.settled &= not (verdict.held or verdict.unsettled)
        if count := verdict.unsettled + unseen:
            reason = verdict.interruption or "a cell may be down, or more are missing than one sync looks up"
            self.run.warn(
                f"The cloud did not describe {count:,} of its {table.kind}, which stay as last seen, if ever: {reason}."
            )
        if isinstance(verdict.interruption, RateLimited):
            self.failure = verdict.interruption
