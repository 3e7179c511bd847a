"""What the command and the exporter take for one saved cluster."""

import statistics
import time
from typing import NamedTuple

from bench import meters
from bench.subject import AUDITS
from tests.harness.exporter import Exporter, run

_AUDITS = 7


class Cost(NamedTuple):
    """`command` and `audit` are the seconds of a whole `schedrift audit` and of one audit of `serve`."""

    command: float
    audit: float
    memory: int
    result: dict


def measure(file):
    began = time.monotonic()
    run("audit", f"--cluster-file={file}", timeout=meters.PATIENCE)
    once, durations = time.monotonic() - began, []
    exporter = Exporter(file.with_suffix(".log"), "serve", f"--cluster-file={file}", "--interval=3s")
    try:
        exporter.wait_until("/readyz", meters.PATIENCE)
        for _ in range(_AUDITS):
            done = exporter.value(AUDITS)
            exporter.wait_for(lambda done=done: exporter.value(AUDITS) > done, "an audit", meters.PATIENCE)
            durations.append(exporter.value("schedrift_source_read_duration_seconds", source="cluster"))
        return Cost(
            once, statistics.median(durations), meters.high_water_mark(exporter.process), exporter.audit()
        )
    finally:
        exporter.kill()
