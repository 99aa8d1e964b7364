import argparse
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from tests.labs import kubernetes
from tests.labs.kubernetes import layout
from tests.labs.kubernetes.bulk import fill
from tests.labs.kubernetes.lab import KubernetesLab

FOLDER = Path(os.environ.get("KUBERNETES_LAB_DIR") or Path(tempfile.gettempdir(), "kubernetes-lab"))


def up(**options):
    down()
    lab = KubernetesLab(FOLDER, **options)
    try:
        lab.up()
    except BaseException:
        lab.down()
        raise
    print(lab.admin_kubeconfig)


def down():
    if (FOLDER / "settings").exists():
        KubernetesLab(FOLDER).down()
        shutil.rmtree(FOLDER)


def running():
    if not (FOLDER / "settings").exists():
        sys.exit(f"No lab is up in {FOLDER}.")
    return KubernetesLab(FOLDER)


def part(name):
    if name not in layout.PARTS and not re.fullmatch(r"kubelet-\d+", name):
        raise ValueError(name)
    return name


def main():
    if sys.argv[1:2] == ["kubectl"]:
        kubectl = running().kubectl_command(*sys.argv[2:])
        os.execv(kubectl[0], kubectl)
    parser = argparse.ArgumentParser(
        description=kubernetes.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name, function):
        sub = commands.add_parser(name)
        sub.set_defaults(function=function)
        return sub.add_argument

    command("install", layout.install)
    option = command("up", up)
    option("--nodes", type=int, default=3)
    option("--port", type=int)
    option("--cloud")
    command("down", down)
    command("seed", lambda volume: running().seed(volume))("--volume")
    option = command("fill", lambda nodes, pods: fill(running(), nodes, pods))
    option("--nodes", type=int, default=100)
    option("--pods", type=int, default=2000)
    command("stop", lambda part: running().stop(part))("part", type=part)
    command("start", lambda part: running().start(part))("part", type=part)
    options = vars(parser.parse_args())
    options.pop("function")(**options)


main()
