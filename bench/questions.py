"""Times questions to the exporter of a full GPU cluster. Exits with 1 if a forecast takes twice as long."""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from bench import gangs, meters, table
from tests.harness import objects
from tests.harness.exporter import Exporter, run
from tests.harness.objects import pod, volcano_job

_TRIES = 3


def _seconds(exporter, expected, *words, manifest=None):
    def once():
        time.sleep(3)  # The exporter rests after each answer.
        began = time.monotonic()
        done = run("explain", *words, f"--server={exporter.url}", stdin=json.dumps(manifest))
        if expected not in done.stdout:
            raise RuntimeError(f"explain answered {done.stdout}{done.stderr}")
        return time.monotonic() - began

    return statistics.median(once() for _ in range(_TRIES))


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.questions", description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000, help="each with 30 pods (default: %(default)s)")
    parser.add_argument("--gangs", type=int, default=20, help="that wait (default: %(default)s)")
    options = parser.parse_args()
    cluster = [*gangs.running(options.nodes), *gangs.waiting(options.gangs), pod("wide", gpus=8)]
    gang = volcano_job("new", ("worker", 8, pod("", gpus=8, scheduler="volcano")), queue="q0")
    with tempfile.TemporaryDirectory(prefix="schedrift-questions-") as scratch:
        flags = f"--cluster-file={objects.save(Path(scratch, 'full.json'), cluster)}", "--interval=1h"
        exporter = Exporter(Path(scratch, "serve.log"), "serve", *flags)
        try:
            exporter.wait_until("/readyz", meters.PATIENCE)
            figures = {
                "Why a pod waits": _seconds(exporter, "resources", "default/wide"),
                "A pod that would start": _seconds(exporter, "would start", "-f", "-", manifest=pod("new")),
                "A gang that would wait": _seconds(exporter, "would wait", "-f", "-", manifest=gang),
            }
        finally:
            exporter.kill()
    usual, *forecasts = figures.values()
    rows = [(name, table.seconds(seconds), f"{seconds / usual:.2f}") for name, seconds in figures.items()]
    print(table.markdown(("Question", "Time", "Ratio"), rows))
    return int(max(forecasts) > 2 * usual)


if __name__ == "__main__":
    sys.exit(main())
