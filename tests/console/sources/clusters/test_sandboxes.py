"""A task's files through pages and the API, from a simulated agent and a real one."""

from pathlib import Path

import pytest
import requests

from console.history.audit import SYSTEM
from console.models.history import AuditEntry
from console.models.mesos import Task
from console.refresh.runner import sync_now
from console.sources.clusters.setup import add_cluster
from providers.simulator.server import Fault, Reply

ODD_NAMES = ["report\u00a0final.html", " 100%+a&b#c?.log\u00a0", "%41", "tab\there", 'é"\u200b;.bin']
CONTENT = bytes(range(256)) * 1000


def check_odd_names(pk, api, admin):
    assert set(ODD_NAMES) <= {entry["name"] for entry in api.get(f"/api/v1/tasks/{pk}/sandbox/").json()["entries"]}
    for name in ODD_NAMES:
        assert api.get(f"/api/v1/tasks/{pk}/file/", {"path": name}).json()["size"] == len(CONTENT), name
        for client, url in ((api, f"/api/v1/tasks/{pk}/download/"), (admin, f"/tasks/{pk}/sandbox/download/")):
            reply = client.get(url, {"path": name})
            assert (reply.getvalue(), reply["Content-Length"]) == (CONTENT, str(len(CONTENT))), name
            assert reply["Content-Type"] == "application/octet-stream"
            assert reply["Content-Disposition"].startswith("attachment; filename")


@pytest.fixture
def task(routed):
    routed.mesos.serve_sandboxes(routed.agents[0])
    task = routed.launch()
    routed.sync()
    return task


def test_a_file_of_any_name_is_read_and_downloaded(routed, task, admin):
    task.files |= dict.fromkeys(ODD_NAMES, CONTENT)
    check_odd_names(routed.row(task).pk, routed.api, admin)


@pytest.mark.slow
def test_a_tail_is_audited_once_and_a_failed_read_not_at_all(routed, task, admin):
    task.files["stdout"], pk = b"hello", routed.row(task).pk
    admin.get(f"/tasks/{pk}/sandbox/file/?path=stdout")
    for path in ("stdout", "./stdout", "/stdout", "missing"):
        admin.get(f"/tasks/{pk}/sandbox/chunk/?path={path}&offset=5")
        routed.api.get(f"/api/v1/tasks/{pk}/file/?path={path}")
    admin.get(f"/tasks/{pk}/sandbox/download/?path=stdout").getvalue()
    reads = AuditEntry.objects.filter(kind="tasks", object_id=pk, cluster=routed.cluster.name).order_by("pk")
    assert [(each.action, each.via, each.detail, bool(each.token)) for each in reads] == [
        ("read file", "page", "stdout", False),
        ("read file", "api", "stdout", True),
        ("download file", "page", "stdout", False),
    ]


def test_a_download_that_cannot_work_says_why_and_is_no_file(routed, task, admin):
    task.files["logs/a"] = b"a"
    url = f"/tasks/{routed.row(task).pk}/sandbox/download/"
    agent = routed.mesos.serve_sandboxes(task.agent)
    agent.faults.append(Fault("download", reply=Reply(500), times=1))
    for path, status, words in [
        ("stdout", 409, "HTTP 500"),
        ("missing", 404, "has no missing"),
        ("../other", 404, "not inside"),
        ("logs", 409, "Cannot read a directory"),
    ]:
        reply = admin.get(url, {"path": path})
        assert (reply.status_code, words in reply.text, "Content-Disposition" in reply) == (status, True, False), path


@pytest.mark.real
def test_a_real_agent_with_odd_names_a_rotated_log_and_a_run_that_it_no_longer_lists(start_mesos_lab, api, admin):
    lab = start_mesos_lab(masters=1, agents=1, agent_flags=["--max_completed_executors_per_framework=1"])
    running = lab.launch("web", cmd="pwd > where; sleep 86400")
    crashes = [lab.launch("crash", cmd=f"echo crash {number} > why; exit 1") for number in range(3)]
    cluster = add_cluster({"name": "lab", "endpoint": lab.endpoint}, SYSTEM)
    assert not sync_now(cluster).error
    pks = dict(Task.objects.values_list("task_id", "pk"))

    def read(task_id, path, **query):
        return api.get(f"/api/v1/tasks/{pks[task_id]}/file/", {"path": path, **query}).json()

    def listed():
        agent = cluster.agents.get()
        [framework] = requests.get(f"http://{agent.location}/state", timeout=10).json()["frameworks"]
        return [executor["id"] for executor in framework["completed_executors"] + framework["executors"]]

    lab.wait("the first crash to be unlisted", lambda: crashes[0] not in listed())
    assert [read(task_id, "why")["text"] for task_id in crashes] == [f"crash {number}\n" for number in range(3)]

    folder = Path(lab.wait("the task's folder", lambda: read(running, "where").get("text")).strip())
    for name in ODD_NAMES:
        (folder / name).write_bytes(CONTENT)
    check_odd_names(pks[running], api, admin)

    log = folder / "app.log"
    log.write_text("old 1\n")
    chunk = read(running, "app.log")
    log.write_text("old 1\nold 2\n")
    chunk = read(running, "app.log", offset=chunk["end"], after=chunk["mark"])
    assert (chunk["text"], chunk["replaced"]) == ("old 2\n", False)
    log.rename(folder / "app.log.1")
    log.write_text("new 1\nnew 2\nnew 3\n")
    chunk = read(running, "app.log", offset=chunk["end"], after=chunk["mark"])
    assert (chunk["text"], chunk["replaced"]) == ("new 1\nnew 2\nnew 3\n", True)
