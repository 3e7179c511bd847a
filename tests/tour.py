"""Makes a real kube-scheduler drift, and shows the commands that find the drift and heal it."""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.harness.control_plane import ControlPlane
from tests.harness.exporter import SCHEDRIFT
from tests.harness.objects import node, pod
from tests.harness.proxy import Proxy
from tests.harness.schedulers import KubeScheduler
from tests.harness.waiting import eventually
from tests.live.scenes import signalling_kube_scheduler, unseen


def tour(plane):
    api, proxy = plane.api, Proxy(plane)
    scheduler = KubeScheduler(plane, kubeconfig=proxy.kubeconfig)
    flags = f"--kubeconfig={plane.kubeconfig}", *signalling_kube_scheduler(scheduler), "--grace=3s"

    def schedrift(*words, own_flags=()):
        print(f"\n$ schedrift {' '.join(words)}", flush=True)
        return subprocess.call([*SCHEDRIFT, *words, *flags, *own_flags], stderr=subprocess.STDOUT)

    _, old = api.create_all(node("gpu-1", gpus=8), pod("old-job", gpus=8))
    eventually(lambda: api.node_of(old), "gpu-1")
    with unseen(proxy, "old-job"):
        api.delete(old)
    new = api.create(pod("new-job", gpus=8))
    refusal = eventually(lambda: api.refusal_of(new))
    print("The pod old-job had all 8 GPUs of the only node. The scheduler has missed its deletion.")
    print(f"So new-job waits beside idle GPUs, and the scheduler says: {refusal}")

    schedrift("audit")
    schedrift("heal", "--apply", own_flags=[f"--capture-dir={plane.directory}"])
    print(f"\nnew-job is now on {eventually(lambda: api.node_of(new))}, and the scheduler was not restarted.")
    return schedrift("audit")


if __name__ == "__main__":
    print("Starting etcd, kube-apiserver and kube-scheduler. The first run fetches them.", flush=True)
    with (
        tempfile.TemporaryDirectory(prefix="schedrift-tour-") as scratch,
        ControlPlane(Path(scratch)) as plane,
    ):
        sys.exit(tour(plane))
