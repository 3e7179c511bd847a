"""Plays random scenes with priorities on a real scheduler, and holds each answer about preemption against it.

The last jobs of a scene arrive one at a time. Then the set, or the changes, of one waiting job are followed.
Exits with 1 if any answer is refuted.
"""

import argparse
import gzip
import json
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path

from tests.differential.dice import Dice
from tests.differential.preemption.kai import KaiStage
from tests.differential.preemption.kube_scheduler import KubeSchedulerStage
from tests.differential.preemption.kueue import KueueStage
from tests.differential.preemption.stage import NeverSettles, of_scene
from tests.differential.preemption.verdicts import answers, changes, ending, judge
from tests.differential.preemption.volcano import VolcanoStage
from tests.harness.control_plane import ControlPlane

STAGES = {"kube-scheduler": KubeSchedulerStage, "kueue": KueueStage, "volcano": VolcanoStage, "kai": KaiStage}
_ARRIVALS = 4


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.differential.preemption", description=__doc__)
    parser.add_argument("system", choices=STAGES)
    parser.add_argument("--jobs", type=int, default=500, help="how many are to wait in a settled cluster")
    parser.add_argument("--seed", type=int, default=1, help="of the first scene; the others count up")
    parser.add_argument("--record", type=Path, metavar="FILE", help="save the scenes, as gzip")
    options = parser.parse_args()

    totals, recordings = Counter(), []
    for recording in _recordings(STAGES[options.system], options, totals):
        counts, wrong = judge(recording)
        totals.update(counts)
        totals.update(
            {"refuted": len(wrong), "scenes": 1, "scenes that never settled": not recording["settled"]}
        )
        print(*(f"{sentence}\n" for sentence in wrong), sep="", end="", flush=True)
        recordings.append(recording)
        if options.record and (wrong or totals["waiting"] >= options.jobs):
            options.record.write_bytes(
                gzip.compress(json.dumps(recordings, sort_keys=True).encode(), mtime=0)
            )
    print(*(f"{number:6,} {name}" for name, number in sorted(totals.items())), sep="\n")
    return 1 if totals["refuted"] else 0


def _recordings(kind, options, totals):
    for first in count(options.seed, kind.scenes_on_a_plane):
        with (
            tempfile.TemporaryDirectory(prefix="schedrift-preemption-") as scratch,
            ControlPlane(Path(scratch)) as plane,
        ):
            stage = kind(plane, Dice(first))
            for start in range(first, first + kind.scenes_on_a_plane, kind.scenes_at_once):
                yield from _play(stage, range(start, start + kind.scenes_at_once))
                if totals["waiting"] >= options.jobs:
                    return


def _play(stage, seeds):
    scenes = {seed: stage.scene(Dice(seed), f"s{seed}") for seed in seeds}
    recordings = {seed: {"seed": seed, "arrivals": [], "settled": None, "trial": None} for seed in seeds}
    setting = [obj for objects, _ in scenes.values() for obj in objects]
    stage.prepare(setting)
    with suppress(NeverSettles):
        stage.submit({name: job for _, jobs in scenes.values() for name, job in [*jobs.items()][:-_ARRIVALS]})
        stage.settle()
        for position in range(-_ARRIVALS, 0):
            _arrive(
                stage, {seed: [*jobs.items()][position] for seed, (_, jobs) in scenes.items()}, recordings
            )
        _follow_advice(stage, recordings)
    if stage.scenes_at_once < stage.scenes_on_a_plane:
        stage.clear(setting)
    return recordings.values()


def _arrive(stage, arrivals, recordings):
    stage.evictions.clear()
    cluster = stage.with_arrivals(dict(arrivals.values()))
    stage.settle()
    for seed, (name, _) in arrivals.items():
        victims = sorted({victim for victim, preemptor in stage.evictions if preemptor == name})
        recordings[seed]["arrivals"].append(
            {"job": name, "cluster": of_scene(seed, cluster, stage), "victims": victims}
        )


def _follow_advice(stage, recordings):
    cluster, trials = stage.saved(), {}
    for seed, recording in recordings.items():
        recording["settled"], dice = of_scene(seed, cluster, stage), Dice(seed)
        told = answers(recording["settled"])
        advice, field = (changes, "changes") if seed % 3 == 0 else (ending, "ended")
        if advised := sorted(name for name in told if advice(told[name])):
            trials[seed] = {"job": (name := dice.choice(advised)), field: advice(told[name])}
    stage.evictions.clear()
    for trial in trials.values():
        stage.end(trial.get("ended", ()))
        for change in trial.get("changes", ()):
            stage.follow(trial["job"], change)
    running, after = set(), None
    with suppress(NeverSettles):
        running = stage.settle()
        # On a busy machine, a scheduler may only have paused.
        if any(trial["job"] not in running for trial in trials.values() if "ended" in trial):
            time.sleep(10)
            running = stage.settle()
        after = stage.saved()
    for seed, trial in trials.items():
        has_evicted = any(preemptor == trial["job"] for _, preemptor in stage.evictions)
        recordings[seed]["trial"] = trial | {"runs": trial["job"] in running, "has_evicted": has_evicted}
        recordings[seed]["trial"]["after"] = of_scene(seed, after or stage.saved(), stage)


if __name__ == "__main__":
    sys.exit(main())
