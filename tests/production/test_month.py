"""A month of steady churn on a simulated clock, after which the database and the work of a sync have levelled off."""

import itertools
from collections import Counter, deque
from datetime import timedelta

import pytest
from django.apps import apps
from django.db import connection

from console.celery import app as celery
from console.history.audit import SYSTEM
from console.models.clouds import Server, Volume
from console.models.mesos import Task
from console.refresh.runner import sync_now
from console.volumes import volume_actions
from providers.simulator.kubernetes import manifests

DAYS, ROUNDS_A_DAY = 30, 2
# Tasks are kept for 14 days, and the events of their deletion for 7 more.
LEVEL_FROM = 23
# The work of this many last days is compared with that of as many before them.
SPAN = 5
# So that no source is stale between two rounds, which would stop the timers that retire nodes.
SELDOM = {"interval": 86_400 // ROUNDS_A_DAY}
# The usual 90 days would not end within the month.
GONE_RETENTION = timedelta(days=10)
# The most rows a day, of the tables that are meant to be kept for longer than a month.
KEPT_LONGER = {"AuditEntry": 2 * ROUNDS_A_DAY, "UsageSample": 2 * ROUNDS_A_DAY, "Finding": 20}


class Churn:
    """Every day is like the last, but hosts, apps, tasks, namespaces and volumes are replaced under new names."""

    def __init__(self, mesos, marathon, kubernetes):
        self.mesos, self.marathon, self.kubernetes, self.cloud = mesos, marathon, kubernetes, kubernetes.cloud
        self.numbers = itertools.count(10)
        self.hosts, self.nodes, self.apps, self.volumes, self.jobs = (deque() for _ in range(5))
        for _ in range(6):
            self._add_hosts()
            self._add_apps()
        kubernetes.seed(self.cloud.add_volume("db-data").id)
        self.spare = self.cloud.add_server("spare", "127.0.9.1")

    def _add_hosts(self):
        number = next(self.numbers)
        agent = self.mesos.add_agent(f"host-{number}", f"127.7.{number // 250}.{number % 250 + 1}")
        self.hosts.append((agent, self.cloud.add_server(agent.hostname, agent.address)))
        self.nodes.append(self.kubernetes.add_node(f"kube-{number}", f"127.8.{number // 250}.{number % 250 + 1}"))

    def _add_apps(self):
        name = f"app-{next(self.numbers)}"
        labels = {"traefik.enable": "true", "traefik.frontend.rule": f"Host:{name}.example"}
        self.apps.append((name, self.marathon.add_app(name, instances=3, labels=labels)))
        self.kubernetes.apply(
            manifests.deployment(f"{name}/web", 3, cpu="10m", memory="16Mi"),
            manifests.budget(f"{name}/web", minAvailable=1),
            manifests.service(f"{name}/web"),
            manifests.ingress(f"{name}/web", f"{name}.example"),
        )
        self.volumes.append(volume := self.cloud.add_volume(name))
        self.cloud.add_snapshot(name, volume)

    def replace_hosts(self):
        self._add_hosts()
        (agent, server), kubelet = self.hosts.popleft(), self.nodes.popleft()
        self.mesos.remove_agent(agent)
        self.cloud.remove_server(server)
        self.cloud.remove_server(kubelet.server)
        del self.kubernetes.kubelets[kubelet.name]
        for pod in self.kubernetes.items("pods"):
            if pod["spec"].get("nodeName") == kubelet.name:
                self.kubernetes.delete("pods", f"{pod['metadata']['namespace']}/{pod['metadata']['name']}", force=True)
        self.kubernetes.delete("nodes", kubelet.name)

    def replace_work(self):
        # As a master's memory of what has ended rolls over.
        self.mesos.completed_frameworks.clear()
        for framework in self.mesos.frameworks:
            for task in list(framework.completed):
                self.mesos.forget(task)
        name, app = self.apps.popleft()
        self.marathon.remove(app, force=True)
        self.kubernetes.delete("namespaces", name)
        self.cloud.remove_volume(self.volumes.popleft())
        self._add_apps()
        if self.jobs:
            self.mesos.tear_down(self.jobs.popleft())
        self.jobs.append(self.mesos.framework(batch := f"batch-{name}"))
        for number in range(10):
            task = self.mesos.launch(f"step-{number % 2}", self.hosts[-1][0], framework=batch)
            self.mesos.end(task, "TASK_FINISHED" if number else "TASK_FAILED")
        self.marathon.settle()
        self.kubernetes.settle()


def counted_sync(source, work):
    """Adds its queries, the rows that it wrote, and SQLite's own count of its steps, which follows the rows read."""

    def count_query(execute, *arguments):
        work[f"queries of {source.name}"] += 1
        return execute(*arguments)

    def count_steps():
        work[f"hundreds of steps of {source.name}"] += 1

    sqlite, written = connection.connection, connection.connection.total_changes
    sqlite.set_progress_handler(count_steps, 100)
    try:
        with connection.execute_wrapper(count_query):
            assert not sync_now(source).error
    finally:
        sqlite.set_progress_handler(None, 0)
    work[f"rows written by {source.name}"] += sqlite.total_changes - written


def sizes():
    with connection.cursor() as cursor:
        pages, free = (cursor.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count"))
    return {"pages": pages - free} | {model.__name__: model._base_manager.count() for model in apps.get_models()}


@pytest.mark.long
def test_a_month_of_churn(
    mesos,
    marathon,
    start_kubernetes,
    simulated_openstack,
    store_cloud,
    store_cluster,
    store_kubernetes,
    clock,
    settings,
    caplog,
):
    settings.GONE_RETENTION = GONE_RETENTION
    kubernetes = start_kubernetes(cloud=simulated_openstack, tls=None, ca_pem="")
    churn, cloud = Churn(mesos, marathon, kubernetes), store_cloud(simulated_openstack, **SELDOM)
    sources = [
        cloud,
        store_cluster(mesos, cloud=cloud, marathon_urls=marathon.url, **SELDOM),
        store_kubernetes(kubernetes, cloud=cloud, **SELDOM),
    ]
    days, works = [], []
    for _ in range(DAYS):
        work = Counter()
        churn.replace_hosts()
        for _ in range(ROUNDS_A_DAY):
            clock.pass_seconds(86_400 / ROUNDS_A_DAY)
            churn.replace_work()
            for source in sources:
                counted_sync(source, work)
            volume = Volume.objects.get(volume_id=churn.volumes[-1].id)
            attach = volume_actions.attach(SYSTEM, volume, Server.objects.get(name="spare"))
            assert clock.run(attach).state == "succeeded"
            for job in celery.conf.beat_schedule:
                celery.tasks[job].run()
        days.append(sizes())
        works.append(work)
        print(len(days), {name: figure for name, figure in days[-1].items() if figure > 12}, dict(work))

    then, now = days[LEVEL_FROM - 1], days[-1]
    assert [record.message for record in caplog.records if record.levelname == "ERROR"] == []
    allowed = {name: 1.05 * then[name] + 2 + KEPT_LONGER.get(name, 0) * (DAYS - LEVEL_FROM) for name in now}
    assert {name: (then[name], now[name]) for name in now if now[name] > allowed[name]} == {}
    # SQLite changes its plans from day to day, so sums are compared. Steady growth from the start would add 22%.
    earlier, later = sum(works[-2 * SPAN : -SPAN], Counter()), sum(works[-SPAN:], Counter())
    assert {name: (earlier[name], later[name]) for name in later if later[name] > 1.1 * earlier[name]} == {}
    assert Task.objects.latest("pk").pk > 10 * DAYS * ROUNDS_A_DAY, "Too little has happened to prove anything."
