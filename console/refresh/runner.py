"""Carries out one sync of one source, under its lease."""

import logging
import time
import uuid
from datetime import timedelta

from django.db import DatabaseError
from django.utils import timezone

from console.config import logs
from console.db import bulk, failures
from console.errors import NotFound, SettingError
from console.history import changes, future_times
from console.mirror import cloud, schedule
from console.mirror.marathon import reading as marathon
from console.mirror.marathon.reading import Reading
from console.mirror.marathon.storing import Outcome
from console.mirror.run import LeaseLost, Run, SyncFailed, lease_expiry
from console.mirror.schedule import back_off
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.models.sources import Source, SyncRun
from console.operations import lifecycle
from console.refresh import derive
from console.schedulers.registry import scheduler_of
from providers.errors import ConfigError, ProviderError
from providers.text import clean

log = logging.getLogger(__name__)

MARATHON_PATIENCE = 2
"""Seconds that a worker's sync waits for a Marathon that is not failing. A later answer is stored afterwards."""


def sync_if_due(source: Source) -> SyncRun | None:
    """Sync a source if it is due, and return the run, or else None.

    The sync job calls this, so a late or repeated message finds nothing to do.
    """
    run = _begin(source)
    return _carry_out(run) if run else None


def sync_now(source: Source) -> SyncRun:
    """Sync in the foreground, from a fetch begun after this call. Callers who wait together share one."""
    earlier = source.runs().values_list("pk", flat=True).first() or 0
    schedule.allow_login(source)
    row = type(source)._default_manager.filter(pk=source.pk)
    while True:
        with changes.writing():
            if shared := source.runs().filter(pk__gt=earlier, version_after__isnull=False).first():
                return shared
            if not row.exists():
                raise NotFound(f"{source.name} was removed.")
            run = _begin(source, asked=True)
        if run:
            return _carry_out(run, foreground=True)
        future_times.mend_now_and_then()
        time.sleep(0.2)


def _begin(source: Source, asked: bool = False) -> Run | None:
    with changes.writing():
        now = timezone.now()
        row = type(source)._default_manager.filter(pk=source.pk)
        current = (row if asked else row.filter(schedule.due(now))).first()
        if current is None or current.syncing:
            row.update(queued_at=None)
            return None
        current.runs().filter(finished_at=None).update(finished_at=now, error="Interrupted: its process stopped.")
        record = SyncRun.objects.create(
            cluster=current if isinstance(current, Cluster) else None,
            cloud=current if isinstance(current, Cloud) else None,
            requested=asked or current.requested_at is not None,
            started_at=now,
            version_before=changes.latest_version(),
        )
        current.lease_token = uuid.uuid4().hex
        row.update(lease_token=current.lease_token, lease_until=lease_expiry(current), queued_at=None)
    return Run(current, record)


def _carry_out(run: Run, foreground: bool = False) -> SyncRun:
    with logs.tagged(sync_id=run.record.pk, source=run.source.name), bulk.tuned(), run.keeping_lease():
        late = _mirror_and_derive(run, foreground)
        log.info("The sync %s after %.1f s. %s", run.record.state, run.record.seconds, run.record.error)
        if late:
            _note(run, derive.after_marathon(late))
            SyncRun.objects.filter(pk=run.record.pk).update(warnings=run.record.warnings)
    return run.record


def _mirror_and_derive(run: Run, foreground: bool) -> Reading | None:
    """Returns the reading of Marathon, if that has yet to be stored."""
    token = changes.current_sync_run.set(run.record.pk)
    try:
        failure = _mirror(run)
        run.record.error = clean(str(failure or ""), 2000)
        _store_outcome(run, failure)
        # Also after a failure, which is itself a finding and may leave marks behind.
        if isinstance(run.source, Cluster) and (reading := marathon.begin(run.source, always=foreground)):
            patience = 0 if reading.cluster.marathon_error else MARATHON_PATIENCE
            return _derive_with_marathon(run, reading, None if foreground else patience)
        with run.phase("derive"):
            derive.after_sync(run.source)
    except LeaseLost as lost:
        run.record.error = str(lost)
    except Exception as error:
        run.record.error = str(_unexpected(run, error))
        changes.update(run.source, last_error=run.record.error)
    except BaseException:
        run.record.error = "Interrupted: its process was told to stop."
        raise
    finally:
        changes.current_sync_run.reset(token)
        _finish(run)
    return None


def _derive_with_marathon(run: Run, reading: Reading, patience: float | None) -> Reading | None:
    """Marathon is asked after Mesos, so that its answer explains every kill that Mesos told of. Routes never wait."""
    with run.phase("routes"):
        derive.nodes_and_routes(reading.cluster)
    with run.phase("Marathon"):
        if answered := reading.has_answered(patience):
            _note(run, reading.store())
    with run.phase("derive"):
        derive.apps_and_findings(reading.cluster)
    return None if answered else reading


def _note(run: Run, outcome: Outcome) -> None:
    run.counts += outcome.counts
    for warning in outcome.warnings:
        run.warn(warning)


def _mirror(run: Run) -> SyncFailed | None:
    try:
        if isinstance(run.source, Cluster):
            scheduler_of(run.source).mirror(run.source, run)
        elif isinstance(run.source, Cloud):
            cloud.mirror(run.source, run)
    except SyncFailed as failure:
        return failure
    except (ProviderError, ConfigError, SettingError) as error:
        return SyncFailed(str(error))
    except Exception as error:
        return _unexpected(run, error)
    return None


def _unexpected(run: Run, error: Exception) -> SyncFailed:
    log.error("The sync of %s broke down.", run.source.name, exc_info=error)
    if failures.explain(error) == failures.DISK_FULL:
        return SyncFailed(f"The console's database failed. {failures.DISK_FULL}")
    if isinstance(error, DatabaseError):
        return SyncFailed(f"The console's database failed: {str(error).partition(chr(10))[0]}")
    # Its text is not ours, and could quote a secret.
    return SyncFailed(f"The sync broke down with {type(error).__name__}. The worker's log has the details.")


def _store_outcome(run: Run, failure: SyncFailed | None) -> None:
    source = run.source
    with run.writing():
        if failure is None:
            changes.update(source, last_success=run.started_at, last_error="", failures=0)
            wait = source.poll_spacing
        else:
            changes.update(source, last_error=run.record.error, failures=source.failures + 1)
            wait = max(back_off(source.poll_spacing, source.failures), failure.retry_after)
        changes.update(source, next_sync_at=timezone.now() + timedelta(seconds=wait))


def _finish(run: Run) -> None:
    record = run.record
    with changes.writing():
        record.finished_at = timezone.now()
        record.counts = {name: count for name, count in sorted(run.counts.items()) if count}
        record.version_after = changes.latest_version()
        columns = ("finished_at", "counts", "version_after", "phases", "warnings", "error")
        SyncRun.objects.filter(pk=record.pk).update(**{name: getattr(record, name) for name in columns})
        held = type(run.source)._default_manager.filter(pk=run.source.pk, lease_token=run.source.lease_token)
        # A request made during this run needs a fetch of its own, so it stays.
        held.filter(requested_at__lte=record.started_at).update(requested_at=None)
        held.update(lease_token="", lease_until=None)
        if isinstance(run.source, Cluster):
            lifecycle.hasten(lifecycle.unfinished().filter(cluster=run.source, awaits_sync=True))
