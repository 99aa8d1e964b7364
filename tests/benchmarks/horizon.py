"""Our server and volume lists beside Horizon's, on one OpenStack lab.

Both are fetched as HTML alone, in turn, at their usual page size: 50 rows for us and 20 for Horizon. Filling the lab is
slow, so it has parts of its own, and a folder of its own, in which the servers and volumes stay for the next run.
"""

import contextlib
import os
import re
import statistics
import tempfile
import time
from pathlib import Path

import requests

os.environ["OPENSTACK_LAB_DIR"] = str(Path(tempfile.gettempdir(), "openstack-lab-for-benchmarks"))

from tests.labs.openstack import processes
from tests.labs.openstack.bring_up import up
from tests.labs.openstack.horizon import running_horizon
from tests.labs.openstack.lab import OpenStackLab
from tests.labs.openstack.seed import seed
from tests.labs.tools import exclusive

SERVERS, VOLUMES, ATTACHED = 100, 200, 50
AT_A_TIME = 25
RUNS = 9
PAGES = {"servers": ("/servers/", "/project/instances/"), "volumes": ("/volumes/", "/project/volumes/")}


@contextlib.contextmanager
def running_lab():
    with exclusive("openstack"):
        try:
            up()
            yield OpenStackLab()
        finally:
            processes.down()


def set_up_lab(bench):
    with running_lab(), running_horizon():
        bench.progress("OpenStack and Horizon are installed")


def add_servers(bench):
    with running_lab():
        for count in range(AT_A_TIME, SERVERS + 1, AT_A_TIME):
            seed(count)


def add_volumes(bench):
    with running_lab():
        for count in range(AT_A_TIME, VOLUMES + 1, AT_A_TIME):
            seed(SERVERS, count, ATTACHED)


def signed_in(login_url, username, password):
    session = requests.Session()
    hidden = re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', session.get(login_url).text)
    reply = session.post(login_url, dict(hidden) | {"username": username, "password": password}, allow_redirects=False)
    assert reply.status_code == 302, f"could not sign in at {login_url}"
    return session


def timed(session, url, name):
    began = time.perf_counter()
    reply = session.get(url, allow_redirects=False)
    seconds = time.perf_counter() - began
    rows = len(set(re.findall(rf">\s*({name.removesuffix('s')}-\d+)\s*</a>", reply.text)))
    assert reply.status_code == 200, url
    assert rows >= 20, f"{url} shows {rows} rows"
    return seconds


def run(bench):
    with running_lab() as lab:
        product = bench.installation()
        product.must("cloud", "add", "lab", "--config", lab.clouds_yaml, "--entry", lab.entry)
        product.must("sync")
        found = len(product.list("servers")), len(product.list("volumes"))
        assert found == (SERVERS, VOLUMES), "run horizon-servers and horizon-volumes first"
        product.up()
        with running_horizon() as horizon_url:
            ours = signed_in(f"{product.url}/login/", "admin", product.password)
            theirs = signed_in(f"{horizon_url}/auth/login/", lab.username, lab.password)
            for name, (our_path, their_path) in PAGES.items():
                pairs = [
                    (timed(ours, product.url + our_path, name), timed(theirs, horizon_url + their_path, name))
                    for _ in range(RUNS + 1)
                ]
                moorage, horizon = map(statistics.median, zip(*pairs[1:], strict=True))
                note = f"{moorage * 1000:.0f} ms against {horizon * 1000:.0f} ms"
                bench.report(f"List of {name}, beside Horizon", horizon / moorage, "x faster", at_least=50, note=note)
        product.down()
