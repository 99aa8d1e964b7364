"""Saves this release's surface and a small installation, to try later releases on: python -m tests.releases"""

import gzip
import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from console import VERSION
from tests.product import Product
from tests.releases import HERE, PASSWORD, every_row
from tests.stack import Stack
from tests.waiting import until


def fill(product):
    """A short run of a small demo, with a little of everything that people add."""
    product.up("--demo")
    product.home /= "demo"
    product.env["MOORAGE_HOME"] = str(product.home)
    until(lambda: product.list("agents", "state=unreachable"), 120, "a host to die", interval=3)
    product.must("user", "password", "admin", "--password-stdin", stdin=PASSWORD)
    api, token = Stack(product), product.must("token", "create", "admin").strip()
    api.http.headers["Authorization"] = f"Bearer {token}"
    product.must("volume", "create", "scratch", "--size", "10")
    for path, body in {
        "v1/notes/": {"kind": "nodes", "object_id": 1, "text": "Keep this note."},
        "v1/resource-types/": {"name": "rack.site.example.com"},
        "site.example.com/v1/racks/": {"name": "r1", "spec": {"row": "é", "units": 42}},
        "v1/channels/": {"name": "hook", "url": "json://127.0.0.1:9/"},
    }.items():
        api.send("POST", f"{product.url}/api/{path}", body)
    until(lambda: product.list("usage"), 120, "a sample", interval=3)
    product.down()


def main():
    target = HERE / VERSION
    target.mkdir()
    with tempfile.TemporaryDirectory() as folder:
        product = Product(Path(folder, "home"), MOORAGE_DEMO_OPTIONS="--nodes 16 --tasks 40 --volumes 6")
        try:
            fill(product)
        finally:
            product.down()
        described = subprocess.check_output([sys.executable, "-P", HERE / "surface.py"], env=product.env)
        (target / "surface.json.gz").write_bytes(gzip.compress(described))
        (target / "rows.json.gz").write_bytes(gzip.compress(json.dumps(every_row(product)).encode()))
        with closing(sqlite3.connect(product.home / "moorage.sqlite3")) as database:
            database.execute("VACUUM INTO ?", (f"{folder}/copy",))
        (target / "moorage.sqlite3.gz").write_bytes(gzip.compress(Path(folder, "copy").read_bytes()))
        shutil.copyfile(product.home / "encryption.key", target / "encryption.key")
        # Last, since it leaves the checkout's path in the audit log.
        product.must("backup", target / "backup.gz")


if __name__ == "__main__":
    main()
