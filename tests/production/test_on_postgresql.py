import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from providers.simulator.mesos.bulk import populate
from tests.labs.servers import PgBouncer, Postgres, sql
from tests.stack import sign_in
from tests.waiting import until

ROOT = Path(__file__).parents[2]
SHARES = 5


@pytest.mark.real
@pytest.mark.parametrize(
    ("speed", "share"),
    [("not slow", None), *(pytest.param("slow", share, marks=pytest.mark.long) for share in range(1, SHARES + 1))],
)
def test_the_ordinary_suite_passes_on_postgresql(postgres, speed, share):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    environment["MOORAGE_TEST_DATABASE_URL"] = postgres.new_database()
    # tests/providers never touches a database.
    files = sorted(set(ROOT.glob("tests/**/test_*.py")) - set(ROOT.glob("tests/providers/**/*.py")))
    options = [
        "-q",
        "--tb=short",
        "-p",
        "no:cacheprovider",
        "-m",
        f"{speed} and not real and not long",
        "-n",
        "auto",
        "--maxprocesses=4",
        "--dist=worksteal",
        *(files[share - 1 :: SHARES] if share else files),
    ]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options],
        cwd=ROOT,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-20_000:] + done.stderr[-2000:]


@pytest.mark.real
def test_pages_share_a_few_connections_and_none_fails_for_a_dead_one(stack, product, postgres):
    database = product.env["MOORAGE_DATABASE_URL"] = postgres.new_database()
    others = "FROM pg_stat_activity WHERE datname = current_database() AND usename = user AND pid <> pg_backend_pid()"
    stack.add_admin()
    nodes = f"{stack.web().url}/api/v1/nodes/"

    def connections_used():
        used = set()
        for _ in range(20):
            stack.send("GET", nodes)
            used.update(sql(database, f"SELECT pid {others}"))
        return used

    before = connections_used()
    sql(database, f"SELECT pg_terminate_backend(pid, 5000) {others}")
    after = connections_used()
    assert before.isdisjoint(after)
    # The pool grows by one for each that waits while it refills: a request, and the thread that notes a token's use.
    assert 1 <= len(after) <= 5


@pytest.mark.real
def test_the_planner_knows_of_each_clusters_first_tasks_at_once(product, postgres, mesos):
    database = product.env["MOORAGE_DATABASE_URL"] = postgres.new_database()
    populate(mesos, agents=10, tasks=1000)
    product.must("cluster", "add", "main", mesos.url)
    sql(database, "ALTER TABLE console_task SET (autovacuum_enabled = false)")
    product.must("sync")
    assert sql(database, "SELECT reltuples FROM pg_class WHERE relname = 'console_task'") == [(1000,)]

    # A second cluster does not triple the table.
    product.must("cluster", "add", "second", mesos.url)
    product.must("sync", "second")
    [([plan],)] = sql(database, "EXPLAIN (FORMAT JSON) SELECT FROM console_task WHERE cluster_id = 2")
    assert plan["Plan"]["Plan Rows"] == 1000


@pytest.mark.real
@pytest.mark.long
def test_everything_works_behind_pgbouncer_in_transaction_mode(stack, product, postgres, mesos, tmp_path):
    database = postgres.new_database()
    populate(mesos, agents=10, tasks=1200)
    with PgBouncer(postgres) as bouncer, ThreadPoolExecutor() as pool:
        product.env["MOORAGE_DATABASE_URL"] = bouncer.in_front_of(database)
        # As many rivals for the first migration as the pool has connections.
        list(pool.map(lambda _: product.must("migrate"), range(3)))
        assert sql(database, "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") == [(0,)]
        stack.add_admin()
        product.must("cluster", "add", "main", mesos.url)
        for _ in range(2):
            mesos.launch("more", mesos.add_agent())
            product.must("sync")
        site = stack.web().url
        browser = sign_in(site, "root", "planted-user-password")
        assert len(browser.get(f"{site}/tasks/?export=json").json()) == 1202
        assert len({row["object_id"] for row in browser.get(f"{site}/events/?export=json&kind=tasks").json()}) == 1202
        stack.kill(stack.processes[0])
        product.must("backup", tmp_path / "backup")
        product.must("restore", tmp_path / "backup", "--replace")
        assert len(product.list("tasks")) == 1202


@pytest.mark.real
@pytest.mark.long
def test_with_no_connection_to_be_had_pages_and_the_api_say_so(stack, product):
    def answers():
        asked = [lambda path=path: browser.get(site + path) for path in ("/", "/nodes/", "/admin/", "/pulse/")]
        asked += [lambda path=path: stack.http.get(site + path) for path in ("/api/v1/nodes/", "/metrics")]
        asked += [
            lambda: browser.post(f"{site}/login/", form),
            lambda: browser.post(f"{site}/account/time-zone/", form),
        ]
        with ThreadPoolExecutor(len(asked)) as pool:
            return list(pool.map(lambda ask: ask(), asked))

    with Postgres() as postgres:
        product.env["MOORAGE_DATABASE_URL"] = postgres.new_database()
        stack.add_admin()
        site = stack.web().url
        browser = sign_in(site, "root", "planted-user-password")
        form = {"username": "root", "password": "wrong", "csrfmiddlewaretoken": browser.cookies["csrftoken"]}

        def refuse_connections():
            sql(postgres.url(), "ALTER DATABASE moorage_0 ALLOW_CONNECTIONS false")
            sql(postgres.url(), "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'moorage_0'")

        for fault in (refuse_connections, postgres.stop):
            fault()
            for answer in answers():
                assert answer.status_code == 503, answer.url
                assert "No connection to the database came free" in answer.text or "does not answer" in answer.text
        postgres.start()
        sql(postgres.url(), "ALTER DATABASE moorage_0 ALLOW_CONNECTIONS true")
        until(lambda: browser.get(f"{site}/nodes/").ok, 60, interval=0.5)
