"""Installs the programs that the labs need, keeps concurrent test runs apart, and tells processes apart."""

import contextlib
import fcntl
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

TOOLS = Path(os.environ.get("MOORAGE_TOOLS_DIR") or Path(tempfile.gettempdir(), "moorage-tools"))


@contextlib.contextmanager
def exclusive(name):
    """Hold a machine-wide lock."""
    TOOLS.mkdir(parents=True, exist_ok=True)
    with (TOOLS / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def apt_install(*packages, services=()):
    """`services` are masked first, so that neither the installation nor a reboot starts them on every address."""
    query = ["dpkg-query", "-W", "-f=${db:Status-Status}\n", *packages]
    if subprocess.run(query, capture_output=True, text=True).stdout.split() == ["installed"] * len(packages):
        return
    sudo = ["sudo"] * bool(os.geteuid())
    apt = [*sudo, "apt-get", "-qq", "-o", "DPkg::Lock::Timeout=900"]
    env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    with exclusive("apt"):
        for unit in (Path(f"/etc/systemd/system/{name}.service") for name in services):
            if unit.parent.is_dir() and not unit.exists():
                subprocess.run([*sudo, "ln", "-s", os.devnull, unit], check=True)
        subprocess.run([*apt, "update"], check=True, env=env)
        subprocess.run([*apt, "install", "-y", "--no-install-recommends", *packages], check=True, env=env)


def conda_program(package, version, program=None):
    """The path of a program from conda-forge, installed on first use."""
    prefix = TOOLS / f"{package}-{version}"
    path = prefix / "bin" / (program or package)
    with exclusive("conda"):
        if not path.exists():
            assert shutil.which("micromamba"), f"micromamba must be on PATH to install {package}"
            create = ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", f"{package}={version}"]
            subprocess.run(create, check=True)
    return path


def born(pid):
    """When a live process started. With the pid it names one process, even if pids are reused."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    return None if fields[0] == "Z" else fields[19]
