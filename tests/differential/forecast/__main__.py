"""Forecasts random manifests, submits each to a real scheduler, and holds the forecast against what happens.

A manifest that would not start is submitted with the change that its forecast offers, every other time.
Exits with 1 if any forecast is refuted.
"""

import argparse
import gzip
import json
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path

from tests.differential.dice import Dice
from tests.differential.forecast.stages import KubeSchedulerJobs, KueueJobs, VolcanoJobs
from tests.differential.forecast.verdicts import edited, forecast, judge
from tests.differential.preemption.stage import NeverSettles, of_scene
from tests.harness.control_plane import ControlPlane

STAGES = {"kube-scheduler": KubeSchedulerJobs, "kueue": KueueJobs, "volcano": VolcanoJobs}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.differential.forecast", description=__doc__)
    parser.add_argument("system", choices=STAGES)
    parser.add_argument("--manifests", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1, help="of the first scene; the others count up")
    parser.add_argument("--record", type=Path, metavar="FILE", help="save the submissions, as gzip")
    options = parser.parse_args()

    totals, recordings = Counter(), []
    for recording in _recordings(STAGES[options.system], options, totals):
        counts, wrong = judge(recording)
        totals.update(counts)
        totals.update(refuted=len(wrong))
        print(*(f"{sentence}\n" for sentence in wrong), sep="", end="", flush=True)
        recordings.append(recording)
        if options.record and (wrong or totals["manifests"] >= options.manifests):
            options.record.write_bytes(
                gzip.compress(json.dumps(recordings, sort_keys=True).encode(), mtime=0)
            )
    print(*(f"{number:6,} {name}" for name, number in sorted(totals.items())), sep="\n")
    return 1 if totals["refuted"] else 0


def _recordings(kind, options, totals):
    for first in count(options.seed, kind.scenes_on_a_plane):
        with (
            tempfile.TemporaryDirectory(prefix="schedrift-forecast-") as scratch,
            ControlPlane(Path(scratch)) as plane,
        ):
            stage = kind(plane, Dice(first))
            for start in range(first, first + kind.scenes_on_a_plane, kind.scenes_at_once):
                yield from _play(stage, range(start, start + kind.scenes_at_once))
                if totals["manifests"] >= options.manifests:
                    return


def _play(stage, seeds):
    scenes = {seed: stage.scene(Dice(seed), f"s{seed}") for seed in seeds}
    setting, recordings = [obj for objects, _ in scenes.values() for obj in objects], []
    stage.prepare(setting)
    with suppress(NeverSettles):
        stage.settle()
        for turn, jobs in enumerate(zip(*(jobs.items() for _, jobs in scenes.values()), strict=False)):
            recordings += _submit(stage, dict(zip(seeds, jobs, strict=True)), follows_advice=turn % 2)
    if stage.scenes_at_once < stage.scenes_on_a_plane:
        stage.clear(setting)
    return recordings


def _submit(stage, arrivals, *, follows_advice):
    cluster, recordings = stage.saved(), {}
    for seed, (name, (manifest,)) in arrivals.items():
        own = of_scene(seed, cluster, stage)
        change = forecast(manifest, own)["manifest_change"] if follows_advice else None
        recordings[name] = {"job": name, "cluster": own, "manifest": manifest, "change": change}
    stage.evictions.clear()
    stage.submit({name: [edited(one["manifest"], one["change"])] for name, one in recordings.items()})
    running = stage.settle()
    for name, recording in recordings.items():
        recording["victims"] = sorted({victim for victim, preemptor in stage.evictions if preemptor == name})
        recording["has_started"] = name in running or any(victim == name for victim, _ in stage.evictions)
    return recordings.values()


if __name__ == "__main__":
    sys.exit(main())
