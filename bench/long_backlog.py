"""Audits a backlog, and one ten times as long. Exits with 1 if that adds over twelve times as much."""

import argparse
import sys
import tempfile
from pathlib import Path

from bench import batch, saved_cluster, shapes, table
from tests.harness import objects


def cluster(nodes, jobs):
    """This is the batch cluster without its other pods, which would hide what the jobs cost."""
    size = shapes.Size(nodes, waiting=0, unique=False, jobs=jobs)
    return [
        *map(objects.namespace, shapes.NAMESPACES),
        *map(shapes.node, range(nodes)),
        *batch.everything(size),
    ]


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.long_backlog", description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000, help="each with a job (default: %(default)s)")
    parser.add_argument("--jobs", type=int, default=5000, help="in the short backlog (default: %(default)s)")
    options = parser.parse_args()
    lengths = 1, options.jobs, 10 * options.jobs
    with tempfile.TemporaryDirectory(prefix="schedrift-backlog-") as scratch:
        costs = [
            saved_cluster.measure(objects.save(Path(scratch, f"{jobs}.json"), cluster(options.nodes, jobs)))
            for jobs in lengths
        ]
    figures = [
        ("`schedrift audit`", table.seconds, [cost.command for cost in costs]),
        ("Peak memory of `serve`", table.megabytes, [cost.memory for cost in costs]),
    ]
    growths = [(long - least) / (short - least) for *_, (least, short, long) in figures]
    rows = [
        (name, *map(shown, amounts), f"{growth:.1f}")
        for (name, shown, amounts), growth in zip(figures, growths, strict=True)
    ]
    print(table.markdown(("Jobs that wait", *(f"{jobs:,}" for jobs in lengths), "Times as much added"), rows))
    print(f"\nThe longest backlog's audit has these notes: {costs[-1].result['notes']}")
    return int(max(growths) > 12)


if __name__ == "__main__":
    sys.exit(main())
