"""The controllers of Jobs and CronJobs. A CronJob runs when it is told to, and not by its schedule."""

import time

from providers.simulator.kubernetes.kinds import (
    Object,
    condition,
    has_ended,
    is_available,
    is_leaving,
    timestamp,
    with_conditions,
)
from providers.simulator.kubernetes.store import Store
from providers.simulator.kubernetes.workloads import add_pod

_COMPLETE = ("SuccessCriteriaMet", "Complete"), "CompletionsReached", "Reached expected number of succeeded pods"
_FAILED = ("FailureTarget", "Failed"), "BackoffLimitExceeded", "Job has reached the specified backoff limit"


def run_job(store: Store, job: Object) -> None:
    if _is_finished(job):
        return
    spec, pods = job["spec"], store.owned("pods", job)
    active = [pod for pod in pods if not has_ended(pod) and not is_leaving(pod)]
    succeeded, failed = (sum(pod["status"]["phase"] == phase for pod in pods) for phase in ("Succeeded", "Failed"))
    outcome = _COMPLETE if succeeded >= spec["completions"] else _FAILED if failed > spec["backoffLimit"] else None
    wanted = 0 if outcome or spec["suspend"] else min(spec["parallelism"], spec["completions"] - succeeded)
    for _ in range(wanted - len(active)):
        add_pod(store, job)
    for pod in active[wanted:]:
        store.remove("pods", pod)
    status: Object = {"active": wanted or None, "succeeded": succeeded or None, "failed": failed or None}
    status |= {"ready": sum(map(is_available, active[:wanted])), "terminating": 0, "uncountedTerminatedPods": {}}
    status["startTime"] = job["status"].get("startTime") or timestamp()
    if outcome:
        kinds, reason, message = outcome
        told = {"status": "True", "lastProbeTime": timestamp(), "reason": reason, "message": message}
        status["conditions"] = with_conditions(job, *({"type": kind, **told} for kind in kinds))
        status["completionTime"] = timestamp() if outcome is _COMPLETE else None
    store.update("jobs", job, {"status": status})


def start_run(store: Store, cron_job: Object) -> Object:
    """Its job is named for the minute, or for the first one after its last run's."""
    minutes = [int(job["metadata"]["name"].rpartition("-")[2]) + 1 for job in store.owned("jobs", cron_job)]
    name = f"{cron_job['metadata']['name']}-{max([int(time.time() // 60), *minutes])}"
    store.update("cronjobs", cron_job, {"status": {"lastScheduleTime": timestamp()}})
    return store.create("jobs", {"metadata": {"name": name}, "spec": cron_job["spec"]["jobTemplate"]["spec"]}, cron_job)


def run_cron_job(store: Store, cron_job: Object) -> None:
    jobs = store.owned("jobs", cron_job)
    for outcome, limit in (("Complete", "successfulJobsHistoryLimit"), ("Failed", "failedJobsHistoryLimit")):
        newest_first = [job for job in reversed(jobs) if condition(job, outcome) == "True"]
        for job in newest_first[cron_job["spec"][limit] :]:
            store.remove("jobs", job)
    active = [
        {"kind": "Job", "apiVersion": "batch/v1", **{key: job["metadata"][key] for key in ("namespace", "name", "uid")}}
        for job in jobs
        if not _is_finished(job)
    ]
    successes = [job["status"]["completionTime"] for job in jobs if "completionTime" in job["status"]]
    last = max(successes, default=cron_job["status"].get("lastSuccessfulTime"))
    store.update("cronjobs", cron_job, {"status": {"active": active or None, "lastSuccessfulTime": last}})


def _is_finished(job: Object) -> bool:
    return "True" in (condition(job, "Complete"), condition(job, "Failed"))
