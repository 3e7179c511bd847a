"""Plays random scenes on the real Volcano, and follows schedrift's advice on each job that waits.

Needs VOLCANO_BINARY, VOLCANO_CONTROLLER_BINARY and VOLCANO_CRDS. Exits with 1 if any answer is refuted.
"""

import argparse
import gzip
import json
import sys
import tempfile
from collections import Counter
from itertools import combinations, count
from pathlib import Path

from tests.differential.jobs.scenes import random_scene
from tests.differential.jobs.stage import Stage, short_name
from tests.differential.jobs.verdicts import ALL, answers, ending, judge
from tests.harness.control_plane import ControlPlane
from tests.harness.paced_volcano import PLUGINS

_READ_GAUGES = ("volcano_queue_weight", "volcano_queue_real_capacity_milli_cpu", "volcano_queue_deserved")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.differential.jobs", description=__doc__)
    parser.add_argument("--jobs", type=int, default=30, help="how many sets to try for each plugin")
    parser.add_argument("--plugin", action="append", choices=PLUGINS, help="default: each in turn")
    parser.add_argument("--seed", type=int, default=1, help="of the first scene; the others count up")
    parser.add_argument("--record", type=Path, metavar="DIR", help="save the scenes and their trials here")
    options = parser.parse_args()

    totals = Counter()
    for plugin in options.plugin or PLUGINS:
        totals += _try_plugin(plugin, options)
    print(*(f"{number:6,} {name}" for name, number in sorted(totals.items())), sep="\n")
    return 1 if totals["refuted"] else 0


def _try_plugin(plugin, options):
    totals, recordings = Counter(), []
    with (
        tempfile.TemporaryDirectory(prefix="schedrift-jobs-") as scratch,
        ControlPlane(Path(scratch)) as plane,
    ):
        stage = Stage(plane, plugin)
        for seed in count(options.seed):
            recordings.append(_record(stage, plugin, seed))
            counts, wrong = judge(recordings[-1])
            totals += counts + Counter(refuted=len(wrong), scenes=1)
            print(f"{plugin}, seed {seed}: {counts['waiting']} jobs wait", *wrong, sep="\n  ", flush=True)
            if options.record:
                options.record.mkdir(parents=True, exist_ok=True)
                content = json.dumps(recordings, sort_keys=True).encode()
                (options.record / f"{plugin}.json.gz").write_bytes(gzip.compress(content, mtime=0))
            if totals["with a set"] >= options.jobs:
                break
    return totals


def _record(stage, plugin, seed):
    """Every other scene is audited without Volcano's metrics."""
    scene = random_scene(1000 * list(PLUGINS).index(plugin) + seed, plugin)
    cluster = [*map(_stripped, stage.play(scene))]
    gauges = (
        line for line in stage.volcano.metrics.splitlines(keepends=True) if line.startswith(_READ_GAUGES)
    )
    recording = {"seed": seed, "cluster": cluster, "metrics": "".join(gauges) if seed % 2 else None}
    jobs = {short_name(each["job"]): each for each in answers(recording)["waiting_jobs"]}
    trials = {name: [] for name in stage.waiting}
    # Trials on the emptied cluster come last, since it then need not be filled again.
    for name in sorted(jobs.keys() & trials.keys(), key=lambda name: (not ending(jobs[name]), name)):
        others, ended = [each for each in stage.names if each != name], ending(jobs[name])
        smaller = [*map(list, combinations(others, len(ended) - 1))] if scene.is_small and ended[1:] else []
        for each in [ended, *smaller] if ended else [ALL]:
            trials[name].append(
                {"ended": each, "started": stage.starts(name, others if each == ALL else each)}
            )
    return recording | {"trials": trials}


def _stripped(obj):
    obj["metadata"].pop("managedFields", None)
    return obj


if __name__ == "__main__":
    sys.exit(main())
