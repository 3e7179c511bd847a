"""Plays random scenes on the real Kueue or KAI, and follows the advice on one waiting job of each.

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
from tests.differential.queues import kai_scenes, kueue_scenes
from tests.differential.queues.verdicts import answers, ending, judge
from tests.harness.control_plane import ControlPlane
from tests.harness.waiting import eventually

SYSTEMS = {"kueue": kueue_scenes, "kai": kai_scenes}
_SCENES_AT_ONCE, _QUIET_SECONDS = 25, 5


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.differential.queues", description=__doc__)
    parser.add_argument("system", choices=SYSTEMS)
    parser.add_argument("--jobs", type=int, default=200, help="how many sets to try")
    parser.add_argument("--seed", type=int, default=1, help="of the first scene; the others count up")
    parser.add_argument(
        "--record", type=Path, metavar="FILE", help="save the scenes and their trials, as gzip"
    )
    options = parser.parse_args()

    totals, recordings = Counter(), []
    for first in count(options.seed, _SCENES_AT_ONCE):
        with (
            tempfile.TemporaryDirectory(prefix="schedrift-queues-") as scratch,
            ControlPlane(Path(scratch)) as plane,
        ):
            played = _play(plane, SYSTEMS[options.system], range(first, first + _SCENES_AT_ONCE))
        for recording in played:
            counts, wrong = judge(recording)
            totals += counts + Counter(refuted=len(wrong), scenes=1)
            print(*(f"seed {recording['seed']}: {each}\n" for each in wrong), sep="", end="", flush=True)
        recordings += played
        if totals["sets tried"] >= options.jobs:
            break
    if options.record:
        options.record.write_bytes(gzip.compress(json.dumps(recordings, sort_keys=True).encode(), mtime=0))
    print(*(f"{number:6,} {name}" for name, number in sorted(totals.items())), sep="\n")
    return 1 if totals["refuted"] else 0


def _play(plane, system, seeds):
    api, jobs = plane.api, {}
    system.start(plane)
    scenes = {seed: system.scene(Dice(seed), f"s{seed}") for seed in seeds}
    for setting, _ in scenes.values():
        api.create_all(*setting)
    _settle(api, system)
    for _, its_jobs in scenes.values():
        jobs |= {each[0]["metadata"]["name"]: api.create_all(*each) for each in its_jobs}
    listed = _settle(api, system)

    def end(names):
        for name in names:
            for each in reversed(jobs.pop(name)):
                api.delete(each)

    recordings, hopeless = [], {}
    for seed in seeds:
        cluster = [each for each in listed if each["metadata"]["name"].split("-")[0] == f"s{seed}"]
        told = answers([*cluster, _ANY_NODE])
        trial = None
        if with_a_set := sorted(name for name in told if ending(told[name])):
            name = Dice(seed).choice(with_a_set)
            trial = {"job": name, "ended": ending(told[name])}
        hopeless[seed] = [name for name in sorted(told) if told[name]["can_ever_start"] is False][:1]
        recordings.append({"seed": seed, "cluster": [*cluster, _ANY_NODE], "trial": trial})
    for trial in filter(None, (each["trial"] for each in recordings)):
        end(trial["ended"])
    wanted = {each["trial"]["job"] for each in recordings if each["trial"]}
    with suppress(AssertionError):
        eventually(lambda: wanted - system.started(api), set(), timeout=40, every=1)
    started = system.started(api)
    end(jobs.keys() - {name for names in hopeless.values() for name in names})
    _settle(api, system)
    started_alone = system.started(api)
    for each in recordings:
        each["trial"] = each["trial"] and each["trial"] | {"started": each["trial"]["job"] in started}
        each["alone"] = {name: name in started_alone for name in hopeless[each["seed"]] if name in jobs}
    return recordings


def _settle(api, system):
    """Returns the objects once nothing has started for a while."""
    last = None
    while (now := system.started(api)) != last:
        last = now
        time.sleep(_QUIET_SECONDS)
    listed = [each for kind in system.KINDS for each in api.list(*kind)]
    for each in listed:
        each["metadata"].pop("managedFields", None)
    return listed


# A saved cluster needs a node.
_ANY_NODE = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "any"}}

if __name__ == "__main__":
    sys.exit(main())
