"""The lab's programs, its certificates, and the command line of each of its processes."""

import os
import subprocess
import sys
from pathlib import Path

from tests.labs.process_folder import PROJECT
from tests.labs.tools import TOOLS, exclusive

HOME = Path(os.environ.get("KUBERNETES_LAB_TOOLS") or TOOLS / "kubernetes-1.34.3")
PACKAGES = ["kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd"]
PARTS = ["etcd", "apiserver", "controllers", "scheduler", "kubelets", "attacher"]
LIFETIME = "2h"


def install():
    with exclusive("conda"):
        if not (HOME / "bin/kube-apiserver").exists():
            create = ["micromamba", "create", "-qy", "-p", HOME, "-c", "conda-forge", *PACKAGES]
            subprocess.run(create, check=True, stdout=sys.stderr, timeout=1800)


def certify(folder):
    signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE", "-addext"]
    addresses = "subjectAltName=IP:127.0.0.1,DNS:localhost"
    for name, subject, options in (
        ("ca", "/CN=lab", ["-addext", "keyUsage=keyCertSign"]),
        ("server", "/CN=apiserver", [*signed, "extendedKeyUsage=serverAuth", "-addext", addresses]),
        ("admin", "/O=system:masters/CN=admin", [*signed, "extendedKeyUsage=clientAuth"]),
    ):
        request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "30", "-subj", subject]
        files = ["-keyout", f"{name}.key", "-out", f"{name}.crt"]
        subprocess.run([*request, *files, *options], cwd=folder, check=True, capture_output=True, timeout=120)


def child(folder, role):
    python = ["/usr/bin/env", f"PYTHONPATH={PROJECT}", sys.executable]
    return [*python, "-m", "tests.labs.kubernetes.child", str(folder), role]


def command(part, folder, port):
    etcd, peer = f"http://127.0.0.1:{port + 1}", f"http://127.0.0.1:{port + 2}"
    client = ["--kubeconfig=admin.conf", "--leader-elect=false", "--secure-port=0"]
    programs = {
        "etcd": [
            HOME / "bin/etcd",
            "--data-dir=etcd",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
            "--quota-backend-bytes=8000000000",
        ],
        "apiserver": [
            HOME / "bin/kube-apiserver",
            f"--etcd-servers={etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={port}",
            "--endpoint-reconciler-type=none",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--client-ca-file=ca.crt",
            "--authorization-mode=RBAC",
            "--service-account-key-file=ca.key",
            "--service-account-signing-key-file=ca.key",
            "--service-account-issuer=https://kubernetes.test",
            "--service-cluster-ip-range=192.0.2.0/24",
            "--kubelet-preferred-address-types=InternalIP",
        ],
        "controllers": [
            HOME / "bin/kube-controller-manager",
            *client,
            "--service-account-private-key-file=ca.key",
            "--root-ca-file=ca.crt",
            "--node-monitor-grace-period=12s",
            "--node-monitor-period=2s",
            "--flex-volume-plugin-dir=plugins",
        ],
        "scheduler": [HOME / "bin/kube-scheduler", *client],
    }
    direct = ["/usr/bin/env", "NO_PROXY=*", "no_proxy=*"]
    return [*direct, "timeout", "--signal=KILL", LIFETIME, *(programs.get(part) or child(folder, part))]
