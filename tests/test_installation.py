"""The distribution works away from the checkout, on the oldest and a newer Python."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import requests

from tests.labs.tools import conda_program
from tests.product import Product, signed_in_session
from tests.stack import Stack
from tests.waiting import free_port, until

ROOT = Path(__file__).parent.parent
RELEASE_1 = "8a0e50b"
CONNECT_AS_RELEASE_1 = """
from dataclasses import asdict
from console.audit import SYSTEM
from console.clouds.setup import add_cloud
from console.clusters.setup import add_cluster
from providers.simulator import demo

cloud = add_cloud(asdict(demo.cloud_settings({cloud})) | dict(name="shop-cloud", interval=10), SYSTEM)
patterns = dict(name_pattern=demo.NODE_PATTERN, exclude_pattern=demo.EXCLUDE_PATTERN)
add_cluster(dict(name="shop", endpoint="127.0.0.1:{mesos}", cloud=cloud, interval=5, **patterns), SYSTEM)
"""

pytestmark = pytest.mark.real


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The checkout's files as they are now, committed to a repository of their own."""
    copy = tmp_path_factory.mktemp("source")
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    run("git", "init", "-q", cwd=copy)
    run("git", "add", "-A", cwd=copy)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.test", "commit", "-qm", "Copy", cwd=copy)
    return copy


def install(python, origin, repository, tmp_path, extras=""):
    """Returns the program."""
    ours = python == "{}.{}".format(*sys.version_info)
    run(sys.executable if ours else conda_program("python", python), "-m", "venv", tmp_path / "venv")
    url = f"git+file://localhost{repository}"
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", repository)
        [url] = (wheel.as_uri() for wheel in (tmp_path / "dist").glob("*.whl"))
    requirement = f"moorage{extras} @ {url}"
    run(tmp_path / "venv/bin/pip", "install", "--quiet", "--constraint", ROOT / "constraints.txt", requirement)
    return tmp_path / "venv/bin/moorage"


@pytest.mark.parametrize(
    ("python", "origin"),
    [
        ("3.11", "git"),
        pytest.param("3.13", "wheel", marks=pytest.mark.long),
        pytest.param("3.11", "wheel", marks=pytest.mark.long),
        pytest.param("3.13", "git", marks=pytest.mark.long),
    ],
)
def test_the_installed_demo_serves_its_pages_and_styles(python, origin, repository, tmp_path):
    product = Product(tmp_path / "home", program=install(python, origin, repository, tmp_path))
    try:
        product.up("--demo")
        session = signed_in_session(product.url, product.password)
        home = session.get(f"{product.url}/", timeout=60).text
        assert "Simulated cluster and cloud" in home
        assert "worker-01" in session.get(f"{product.url}/nodes/", timeout=60).text
        for page in ("/admin/", "/api/docs/"):
            home += session.get(product.url + page, timeout=60).text
        files = set(re.findall(r'"(/static/[^"]+)"', home))
        assert "/static/moorage/moorage.css" in files
        assert {requests.get(product.url + path, timeout=60).status_code for path in files} == {200}
    finally:
        product.down()
    assert "Traceback" not in product.log


@pytest.mark.long
@pytest.mark.parametrize("origin", ["wheel", "git"])
@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_it_upgrades_a_home_of_release_1_and_recovers_the_dead_host(origin, database, repository, tmp_path, request):
    (tmp_path / "old").mkdir()
    run("git", "archive", "--output", tmp_path / "old.tar", RELEASE_1, cwd=ROOT)
    run("tar", "-xf", tmp_path / "old.tar", "-C", tmp_path / "old")
    settings, extras = {"MOORAGE_APP_GRACE": "2"}, ""
    if database == "postgresql":
        extras = "[postgres]"
        settings["MOORAGE_DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    old = Product(tmp_path / "home", PYTHONPATH=str(tmp_path / "old"), **settings)
    new = Product(tmp_path / "home", program=install("3.11", origin, repository, tmp_path, extras), **settings)
    ports = {service: free_port() for service in ("mesos", "cloud", "marathon", "kubernetes")}

    with Stack(Product(tmp_path / "simulator")) as outside:
        options = [f"--{service}-port={port}" for service, port in ports.items()]
        simulator = ["-m", "providers.simulator", "--host-dies-after=60", *options]
        outside.start(new.program.with_name("python"), *simulator)
        until(lambda: "Simulating" in outside.product.log, 120, "the simulator")
        assert "node" not in old.must("help").split(), "this is not release 1"
        script = Stack(old)
        script.add_admin()
        old.must("shell", "-c", CONNECT_AS_RELEASE_1.format(**ports))
        old.must("sync")
        nodes = {(node["id"], node["name"]) for node in old.list("nodes")}
        if database == "postgresql":
            new.must("migrate")  # only SQLite is upgraded at the start
        try:
            api = f"{new.up().url}/api/v1"
            # With the token that release 1 made.
            assert len(nodes) > 10
            assert nodes <= {(node["id"], node["name"]) for node in script.rows(f"{api}/nodes/")}
            script.send("PATCH", f"{api}/clusters/shop/", {"marathon_urls": f"http://127.0.0.1:{ports['marathon']}"})
            [dead] = until(lambda: script.rows(f"{api}/agents/?state=unreachable"), 180, "a host to die", interval=1)
            assert dead["hostname"].startswith("data-01")
            assert "Available again: orders-db" in new.must(
                "node", "recover", dead["hostname"], "--yes", "--reason", "x"
            )
            assert [server["status"] for server in new.list("servers", "name=data-01")] == ["SHUTOFF"]
            [task] = new.list("tasks", "app=orders-db", "state=TASK_RUNNING")
            assert task["node"] != dead["hostname"]
        finally:
            new.down()
    assert "Traceback" not in new.log
