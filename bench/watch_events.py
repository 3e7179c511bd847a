"""How many watch events schedrift absorbs for a second of CPU."""

import time
from concurrent.futures import ThreadPoolExecutor

from bench import meters, shapes, subject
from tests.harness import objects

_SECONDS = 15
_WRITERS = 4


def per_cpu_second(plane, user, size):
    """Each event changes a pod's labels, so none can be dropped as irrelevant."""
    with subject.serving(plane, user, size, {"interval": "30s"}) as ours:
        ours.first_audit()
        sent = 0
        for _ in range(3):
            meters.wait_until_idle(ours.process)
            audits, before = ours.value(subject.AUDITS), meters.cpu_seconds(ours.process)
            events = _relabel(plane.api, size)
            meters.wait_until_idle(ours.process)
            cpu = meters.cpu_seconds(ours.process) - before
            is_undisturbed = ours.value(subject.AUDITS) == audits
            # Its counters move with its audits. The next one also opens a quiet window for another try.
            ours.await_audits(1)
            sent += events
            if (received := ours.value("schedrift_watch_events_total", resource="pods")) != sent:
                raise RuntimeError(f"schedrift counted {received} of {sent} events")
            if is_undisturbed:
                return events / cpu
    raise RuntimeError("an audit ran during every burst of events")


def _relabel(api, size):
    """Returns the number of writes. The pods end as they began, so that a kept cluster can be used again."""
    end = time.monotonic() + _SECONDS

    def write(number):
        writes = 0
        while time.monotonic() < end:
            _, details = shapes.describe_pod(number % size.pods, size)
            pod = objects.resource("v1", "Pod", details.name, namespace=details.namespace)
            api.label(pod, {f"touched-{number % _WRITERS}": "yes"})
            api.label(pod, {f"touched-{number % _WRITERS}": None})
            writes, number = writes + 2, number + _WRITERS
        return writes

    with ThreadPoolExecutor(_WRITERS) as pool:
        return sum(pool.map(write, range(_WRITERS)))
