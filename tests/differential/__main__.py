"""Compares schedrift with kube-scheduler on random clusters. Exits with 1 if they ever disagree."""

import argparse
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.differential.clusters import random_cluster
from tests.differential.comparison import compare
from tests.differential.oracle import judge
from tests.harness import objects, programs

PODS_A_CLUSTER = 250


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.differential", description=__doc__)
    parser.add_argument("--pods", type=int, default=1000, help="how many to judge (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=1, help="of the first cluster; the others count up")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save each cluster with a disagreement here")
    options = parser.parse_args()

    outcomes = []
    for seed, done in enumerate(range(0, options.pods, PODS_A_CLUSTER), options.seed):
        outcomes += _try_cluster(seed, min(PODS_A_CLUSTER, options.pods - done), options.keep)

    verdicts = Counter(outcome.answer["verdict"] for outcome in outcomes)
    pairs = sum(len(outcome.nodes) for outcome in outcomes)
    feasible = sum(len(outcome.ruling.feasible) for outcome in outcomes)
    disagreements = sum(not outcome.agrees for outcome in outcomes)
    print(f"\n{len(outcomes):,} pods judged by kube-scheduler {programs.KUBERNETES}")
    print(f"{pairs:,} pairs of pod and node, {feasible:,} of them feasible")
    print(", ".join(f"{verdicts[name]:,} {name}" for name in ("fits", "unschedulable", "unknown")))
    print(f"{disagreements:,} disagreements")
    return 1 if disagreements else 0


def _try_cluster(seed, pods, keep):
    cluster = random_cluster(seed, pods)
    with tempfile.TemporaryDirectory(prefix="schedrift-differential-") as scratch:
        stored, rulings = judge(cluster, Path(scratch))
        cluster_file = objects.save(Path(scratch, f"seed-{seed}.json"), stored)
        outcomes = compare(cluster_file, cluster.node_names, rulings)
        wrong = [outcome for outcome in outcomes if not outcome.agrees]
        if wrong and keep:
            keep.mkdir(parents=True, exist_ok=True)
            shutil.copy(cluster_file, keep)
    print(
        f"seed {seed}: {len(outcomes) - len(wrong)} of {len(outcomes)} pods agree",
        *wrong,
        sep="\n",
        flush=True,
    )
    return outcomes


if __name__ == "__main__":
    sys.exit(main())
