"""The entry point of the lab's own processes."""

import sys
import threading
import time

from tests.labs.kubernetes import attacher
from tests.labs.kubernetes.cloud import Cloud
from tests.labs.kubernetes.kubelets import Kubelets
from tests.labs.kubernetes.lab import KubernetesLab


def repeat(step, pause):
    while True:
        try:
            step()
        except OSError as error:
            print(time.strftime("%X"), error, flush=True)
        time.sleep(pause)


def main(folder, role):
    lab = KubernetesLab(folder)
    if role == "guard":  # stops the lab when its owner has ended, however that happened
        sys.stdin.read()
        lab.down()
        return
    cloud = lab.settings["cloud"] and Cloud(lab.settings["cloud"])
    if role == "attacher":
        repeat(lambda: attacher.step(lab, cloud), 0.5)
    kubelets = Kubelets(lab, cloud)
    if cloud:
        lab.wait("Nova", kubelets.look_at_servers)
        threading.Thread(target=repeat, args=(kubelets.look_at_servers, 2), daemon=True).start()
    repeat(kubelets.step, 0.5)


if __name__ == "__main__":
    main(*sys.argv[1:])
