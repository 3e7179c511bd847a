"""Audits each costly shape as a saved cluster, beside a plain cluster with as many objects.

Exits with 1 if one takes over 5 times the CPU or twice the memory.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from bench import table
from bench.costly_shapes import SHAPES, plain
from tests.harness import objects
from tests.harness.exporter import SCHEDRIFT

MOST_CPU, MOST_MEMORY = 5, 2


class Cost(NamedTuple):
    cpu_seconds: float
    memory: int
    unknown_pods: int


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.worst_cases", description=__doc__)
    parser.add_argument("word", nargs="?", default="", help="run only the shapes whose name has it")
    names = [name for name in SHAPES if parser.parse_args().word in name]
    rows, is_met = [], True
    for name in names:
        with tempfile.TemporaryDirectory(prefix="schedrift-shapes-") as scratch:
            files = Path(scratch, "shape.json"), Path(scratch, "plain.json")
            # A child starts with its parent's peak memory, so this process must never hold a cluster.
            with multiprocessing.Pool(1) as pool:
                pool.apply(_save, (name, *files))
            cost, usual = map(_audit, files)
        cpu, memory = cost.cpu_seconds / usual.cpu_seconds, cost.memory / usual.memory
        is_met &= cpu <= MOST_CPU and memory <= MOST_MEMORY
        rows.append(
            (
                name,
                table.seconds(cost.cpu_seconds),
                f"{cpu:.1f}",
                table.megabytes(cost.memory),
                f"{memory:.1f}",
                f"{cost.unknown_pods:,}",
            )
        )
        print(*rows[-1], sep="  ", file=sys.stderr, flush=True)
    print(table.markdown(("Shape", "CPU", "Times plain", "Memory", "Times plain", "Unknown pods"), rows))
    return int(not is_met)


def _save(name, file, plain_file):
    cluster = SHAPES[name]()
    objects.save(file, cluster)
    objects.save(plain_file, plain(cluster))


def _audit(file):
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen([*SCHEDRIFT, "audit", "-o", "json", f"--cluster-file={file}"], stdout=output)
        _, status, usage = os.wait4(child.pid, 0)
        if os.waitstatus_to_exitcode(status) not in (0, 1):
            raise RuntimeError(f"the audit of {file.name} failed")
        output.seek(0)
        unknown = sum(b'"reason": "unknown"' in line for line in output)
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, unknown)


if __name__ == "__main__":
    sys.exit(main())
