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

ROOT = Path(__file__).parent.parent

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
    ours = python == "{}.{}".format(*sys.version_info)
    run(sys.executable if ours else conda_program("python", python), "-m", "venv", tmp_path / "venv")
    requirement = f"git+{repository.as_uri()}"
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", repository)
        [requirement] = (tmp_path / "dist").glob("*.whl")
    run(tmp_path / "venv/bin/pip", "install", "--quiet", "--constraint", ROOT / "constraints.txt", requirement)

    product = Product(tmp_path / "home", program=tmp_path / "venv/bin/moorage")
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
