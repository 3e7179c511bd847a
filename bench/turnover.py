"""Pods and jobs of the benchmark's cluster that come and go, and what audits cost meanwhile."""

import random
import statistics
import time
from typing import NamedTuple

from bench import batch, meters, shapes, subject
from bench.background import in_background
from tests.harness.network import fetch

# Each second, so many pods are replaced, one waiting job is, and every other second one that runs.
_PODS_A_SECOND = 10
_INTERVAL, _GRACE = 30, 60


class Turnover(NamedTuple):
    audit: float
    still_audit: float
    question: float | None
    # These are the median sizes in each third of the time.
    memory: list[float]
    peak: int


def going_on(api, size):
    """Each object is deleted and made again, so the cluster's totals stay as they were."""
    dice = random.Random(0)

    def replace(obj):
        api.delete(obj)
        api.create(obj)

    def work(stop):
        second, began = 0, time.monotonic()
        while not stop.wait(began + (second := second + 1) - time.monotonic()):
            for _ in range(_PODS_A_SECOND):
                number = dice.randrange(size.pods - size.waiting - size.workers)
                replace(shapes.pod(*shapes.describe_pod(number, size)))
            if size.jobs:
                replace(batch.waiting_job(dice.randrange(size.jobs), size)[1])
            if size.jobs and second % 2:
                replace(batch.running_job(dice.randrange(size.nodes), size)[1])

    return in_background(work)


def measure(plane, user, size, minutes):
    """Audits come at their default interval, so each meets as much change as it would in use."""
    with subject.serving(plane, user, size, {}) as ours:
        ours.first_audit()

        def next_audit():
            ours.await_audits(1)
            return ours.value("schedrift_source_read_duration_seconds", source="cluster")

        with going_on(plane.api, size):
            count = round(minutes * 60 / _INTERVAL)
            audits, sizes = zip(
                *[(next_audit(), meters.resident(ours.process)) for _ in range(count)], strict=True
            )
        *_, still = (next_audit() for _ in range(2 + _GRACE // _INTERVAL))
        ours.check()
        question = _question(ours, size) if size.jobs else None
    thirds = [statistics.median(sizes[n * count // 3 : (n + 1) * count // 3]) for n in range(3)]
    return Turnover(statistics.median(audits), still, question, thirds, ours.memory.bytes)


def _question(ours, size):
    about = batch.waiting_job(size.jobs - 1, size)[1]["metadata"]
    began = time.monotonic()
    reply = fetch(f"{ours.url}/api/v1/explain?job=true&pod={about['namespace']}/{about['name']}", timeout=120)
    if reply.status != 200:
        raise RuntimeError(f"the question got {reply.status}: {reply.text}")
    return time.monotonic() - began
