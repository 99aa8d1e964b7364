"""Runs every example in docs/api.md, and compares what it prints with the block that follows it."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import requests

from providers.simulator.cloud import SimulatedCloud
from tests.labs.tools import apt_install
from tests.stack import BIN
from tests.waiting import until

PAGE = Path(__file__).parents[3] / "docs/api.md"
DIVIDER = "--- next example ---"


def examples():
    """[command, the language of its shown output, that output]"""
    found = []
    for language, text in re.findall(r"^```(\w*)\n(.*?)^```", PAGE.read_text(), re.M | re.S):
        if language in ("sh", "python"):
            found.append([text if language == "sh" else f"{sys.executable} -c {shlex.quote(text)}", None, None])
        else:
            assert found[-1][1] is None, f"No example prints this: {text}"
            found[-1][1:] = language, text
    assert any(language for _, language, _ in found), "The page has no example with its output."
    return found


def shows(shown, real):
    if isinstance(shown, dict):
        return all(key in real and shows(value, real[key]) for key, value in shown.items())
    if isinstance(shown, list):
        return len(shown) == len(real) and all(map(shows, shown, real))
    return shown in ("…", real)


@pytest.mark.real
def test_every_example_does_what_the_page_says(product, mesos, tmp_path):
    apt_install("curl")
    agent = mesos.add_agent("web-01")
    mesos.launch("web", agent), mesos.launch("cache", agent)
    with SimulatedCloud() as cloud:
        cloud.add_server("web-01", agent.address), cloud.add_volume("orders-data")
        (config := tmp_path / "clouds.yaml").write_text(cloud.clouds_yaml())
        product.must("cloud", "add", "dfw", "--config", config)
        product.up()
        until(lambda: "[-]" not in requests.get(f"{product.url}/readyz?verbose", timeout=60).text, 120, interval=0.5)
        script = f"\necho; echo {DIVIDER}\n".join(command for command, *_ in examples())
        variables = {"MOORAGE": product.url, "MESOS": mesos.url, "PATH": f"{BIN}:{os.environ['PATH']}"}
        done = subprocess.run(
            ["bash", "-aeo", "pipefail", "-c", script],
            env=product.env | variables | {"no_proxy": "127.0.0.1"},
            cwd=tmp_path,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stdout + done.stderr
    for (command, language, shown), printed in zip(examples(), done.stdout.split(DIVIDER), strict=True):
        if language == "json":
            assert shows(json.loads(shown), json.loads(printed)), f"{command} printed {printed}"
        elif language:
            assert printed.strip() == shown.strip(), command
