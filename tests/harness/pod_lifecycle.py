"""What a kubelet does to the status of its pods. Without it, an evicted pod never goes."""

import threading
import time
from contextlib import suppress
from datetime import datetime

from tests.harness.api import ApiError

_RUNNING = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}


def run_pods(plane):
    """Each bound pod runs, and takes its whole grace period to end."""
    stop = threading.Event()

    def run():
        while not stop.wait(1):
            for pod in plane.api.list("Pod", fieldSelector="spec.nodeName!="):
                # Another client may have deleted it meanwhile.
                with suppress(ApiError):
                    _advance(plane.api, pod)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    plane.cleanup.callback(thread.join)
    plane.cleanup.callback(stop.set)


def _advance(api, pod):
    deadline, phase = pod["metadata"].get("deletionTimestamp"), pod["status"]["phase"]
    if deadline and datetime.fromisoformat(deadline).timestamp() <= time.time():
        if phase != "Failed":
            api.set_status(pod, {"phase": "Failed", "conditions": None})
            api.delete(pod)
    elif phase == "Pending":
        api.set_status(pod, _RUNNING)
