"""Audits KAI's recording over and over, and exits with 1 if the exporter's memory grows."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from bench import meters, table
from tests.harness.exporter import Exporter
from tests.offline.kit.recordings import RECORDINGS

_RECORDING = RECORDINGS / "kai/0.17/drifted"
_MOST_GROWTH = 2 << 20


def memory_after(exporter, audits):
    while exporter.value("schedrift_audit_duration_seconds_count") < audits:
        time.sleep(0.5)
    return meters.resident(exporter.process)


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.steady_memory", description=__doc__)
    parser.add_argument("--audits", type=int, default=1000)
    total = parser.parse_args().audits
    flags = f"--cluster-file={_RECORDING / 'cluster.json'}", f"--kai={_RECORDING / 'snapshot.zip'}"
    with tempfile.TemporaryDirectory(prefix="schedrift-bench-") as scratch:
        exporter = Exporter(Path(scratch, "log"), "serve", *flags, "--interval=10ms", "--dump-interval=10ms")
        try:
            exporter.wait_until("/readyz")
            memory = {audits: memory_after(exporter, audits) for audits in (total // 10, total // 2, total)}
        finally:
            exporter.kill()
    print(
        table.markdown(("Audits", "Memory"), [(str(n), table.megabytes(held)) for n, held in memory.items()])
    )
    return int(memory[total] - memory[total // 10] > _MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
