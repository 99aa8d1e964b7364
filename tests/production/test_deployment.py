"""The files in deploy/, as far as a machine with no Docker engine and no running systemd can check them."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import requests

from tests.labs.tools import apt_install, conda_program
from tests.labs.traefik import FedTraefik
from tests.stack import BIN, sign_in
from tests.waiting import free_port, until

pytestmark = pytest.mark.real

DEPLOY = Path(__file__).parents[2] / "deploy"
PARTS = ("web", "sync", "operations", "beat", "stream")


def test_systemd_accepts_the_units(tmp_path):
    apt_install("systemd")
    units = [*DEPLOY.glob("systemd/*.service"), *DEPLOY.glob("systemd/*.target")]
    for unit in units:
        (tmp_path / unit.name).write_text(unit.read_text().replace("/opt/moorage/bin", str(BIN)))
    done = subprocess.run(["systemd-analyze", "verify", *tmp_path.iterdir()], capture_output=True, text=True)
    assert (done.returncode, [line for line in done.stderr.splitlines() if "moorage" in line]) == (0, [])


def unit_commands():
    units = [(DEPLOY / f"systemd/moorage-{part}.service").read_text() for part in PARTS]
    return [shlex.split(re.search(r"ExecStart=/opt/moorage/bin/(.*)", unit)[1].replace("%H", "host")) for unit in units]


def compose_commands():
    """As Compose itself reads them."""
    program = conda_program("docker-compose", "5.5.1")
    command = [program, "--file", DEPLOY / "compose.yaml", "config", "--format", "json"]
    done = subprocess.run(command, env=os.environ | {"POSTGRES_PASSWORD": "x"}, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    services = json.loads(done.stdout)["services"]
    return [services[part]["command"] for part in PARTS]


def test_compose_accepts_its_file():
    assert [command[0] for command in compose_commands()] == [command[0] for command in unit_commands()]


@pytest.mark.long
@pytest.mark.parametrize("commands", [unit_commands, compose_commands])
def test_the_parts_started_together_on_an_empty_database_make_a_healthy_console(stack, postgres, redis, commands):
    stack.product.env |= {"MOORAGE_DATABASE_URL": postgres.new_database(), "MOORAGE_BROKER_URL": redis.url}
    address = f"127.0.0.1:{free_port()}"
    parts = [stack.start(*(address if word.endswith(":8000") else word for word in one)) for one in commands()]
    until(lambda: stack.status(f"http://{address}/readyz") == 200, 240)
    until(lambda: "[-]" not in stack.http.get(f"http://{address}/readyz?verbose").text, 120, interval=0.5)
    for part in parts:
        part.terminate()
    assert [part.wait(60) for part in parts] == [0] * len(PARTS)


@pytest.mark.long
def test_the_dockerfile_s_own_steps_install_a_working_program(tmp_path, product):
    text, source = (DEPLOY / "Dockerfile").read_text(), tmp_path / "source"
    source.mkdir()
    for *names, target in map(str.split, re.findall(r"^COPY (?!--)(.*)", text, re.M)):
        for name in names:
            assert f"!{name}\n" in (DEPLOY / "Dockerfile.dockerignore").read_text()
            (shutil.copytree if (DEPLOY.parent / name).is_dir() else shutil.copy)(DEPLOY.parent / name, source / target)
    python = conda_program("python", re.search(r"FROM python:([\d.]+)", text)[1])
    install = re.search(r"^RUN python (.*)", text, re.M)[1].replace("/opt/moorage", str(tmp_path / "venv"))
    subprocess.run(f"{python} {install}", shell=True, cwd=source, check=True)
    shutil.rmtree(source)
    product.program = tmp_path / "venv/bin/moorage"
    assert requests.get(f"{product.up().url}/login/", timeout=60).status_code == 200


def test_one_setting_makes_it_safe_behind_a_real_tls_proxy(stack, product, certificate, tmp_path):
    (trusted := tmp_path / "ca.pem").write_text(certificate.pem)
    with FedTraefik(3) as proxy:
        public = product.env["MOORAGE_PUBLIC_URL"] = f"https://127.0.0.1:{proxy.ports['web']}"
        assert product.must("check", "--deploy", "--fail-level", "DEBUG").endswith("no issues (0 silenced).\n")
        stack.add_admin()
        direct = stack.web().url
        key = str(certificate.path)
        document = {
            "http": {
                "routers": {"console": {"rule": "PathPrefix(`/`)", "service": "console", "tls": {}}},
                "services": {"console": {"loadBalancer": {"servers": [{"url": direct}]}}},
            },
            "tls": {"stores": {"default": {"defaultCertificate": {"certFile": key, "keyFile": key}}}},
        }
        proxy.load(json.dumps(document, separators=(",", ":")).encode())

        browser = sign_in(public, "root", "planted-user-password", verify=str(trusted))
        page = browser.get(f"{public}/status/", allow_redirects=False)
        assert page.status_code == 200
        assert "max-age=31536000" in page.headers["Strict-Transport-Security"]
        assert {cookie.secure for cookie in browser.cookies} == {True}
        stack.http.verify = str(trusted)
        assert stack.send("GET", f"{public}/api/v1/audit/?limit=1")["next"].startswith(f"{public}/")
        with stack.http.get(f"{public}/api/v1/tokens/?watch=1", stream=True, timeout=10) as watch:
            assert json.loads(next(watch.iter_lines(None)))["type"] == "ADDED"

    assert stack.http.get(f"{direct}/status/", allow_redirects=False).headers["Location"] == f"{public}/status/"
    for path in ("/healthz", "/readyz", "/metrics", "/api/v1/nodes/"):
        assert stack.http.get(direct + path, allow_redirects=False).status_code == 200
