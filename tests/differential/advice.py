"""Follows the "smallest change" for random pods, and sees whether the real kube-scheduler then binds them.

Exits with 1 if it ever does not.
"""

import argparse
import contextlib
import dataclasses
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.differential.clusters import FEATURE_GATES, random_cluster
from tests.differential.dice import Dice
from tests.differential.follower import Follower, alternatives, key_of
from tests.differential.oracle import NO_PREEMPTION, post, stored
from tests.harness.control_plane import ControlPlane
from tests.harness.controllers import start_controllers
from tests.harness.schedulers import KubeScheduler
from tests.harness.waiting import eventually
from tests.offline.kit.cli import explain

PODS_A_CLUSTER = 70
# The changes stay, so most pods that were bound stay too, to keep the cluster full.
_STAYING = 0.7
_PERMITTED = (
    'scheduler_framework_extension_point_duration_seconds_count{extension_point="Permit",'
    'profile="default-scheduler",status="Success"'
)
_HELD_BACK = 'scheduler_pending_pods{queue="gated"'


def follow_all(seed, directory):
    """Returns how often each way was followed, and a report of each pod that was not bound."""
    cluster, dice, counts, unbound = random_cluster(seed, PODS_A_CLUSTER), Dice(seed), Counter(), []
    # Nominated pods would be bound at once, so they are left out. So are the claims that pods own.
    waiting = [each for each in cluster.objects if each["kind"] == "Pod" and "nodeName" not in each["spec"]]
    rest = [
        each for each in cluster.objects if each not in waiting and "ownerReferences" not in each["metadata"]
    ]
    terminating = [each for each in cluster.terminating if each in rest]
    with ControlPlane(directory, flags=cluster.server_flags) as plane:
        api = plane.api
        post(api, dataclasses.replace(cluster, objects=rest, terminating=terminating))
        start_controllers(plane, "resourceclaim-controller", [FEATURE_GATES])
        scheduler = KubeScheduler(
            plane, config=NO_PREEMPTION | {"podMaxBackoffSeconds": 1}, flags=[FEATURE_GATES]
        )
        for pod in (each for each in waiting if "status" not in each):
            attempt = _Attempt(api, scheduler, pod)
            eventually(attempt.is_answered, every=0.02)
            if not attempt.is_placed():
                unbound += _follow(api, dice, attempt, counts)
            if not (api.node_of(pod) and dice.chance(_STAYING)):
                api.delete(pod)
    return counts, unbound


class _Attempt:
    """Creates the pod, which is the only one that waits."""

    def __init__(self, api, scheduler, pod):
        self._api, self._scheduler, self.pod = api, scheduler, pod
        eventually(lambda: not self._metric("scheduler_pending_pods"), every=0.02)
        self._permitted = self._metric(_PERMITTED)
        api.create(pod)

    def is_answered(self):
        """A pod whose resource claim is missing is held back, with no condition."""
        return self._api.refusal_of(self.pod) or self.is_placed() or self._metric(_HELD_BACK)

    def is_placed(self):
        """No controller makes volumes here, so a pod that awaits one gets its node but is never bound."""
        return self._api.node_of(self.pod) or (
            self._awaits_volume() and self._metric(_PERMITTED) > self._permitted
        )

    def is_placed_within(self, seconds):
        with contextlib.suppress(AssertionError):
            return bool(eventually(self.is_placed, timeout=seconds, every=0.02))
        return False

    def _awaits_volume(self):
        return any("persistentVolumeClaim" in each for each in self.pod["spec"].get("volumes", ()))

    def _metric(self, prefix):
        lines = self._scheduler.get("/metrics").text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(prefix))


def _follow(api, dice, attempt, counts):
    pod, objects = attempt.pod, stored(api)
    # The scheduler may have tried the pod again, and placed it, while the cluster was being listed.
    if attempt.is_placed():
        return []
    answer, follower = explain(objects, key_of(pod)), Follower(api, dice, pod)
    ways = [dice.choice(alternatives(change)) for change in answer["smallest_change"]]
    counts.update(["pods", *map(follower.follow, ways)] if ways else [f"no advice, {answer['verdict']}"])
    if follower.pod != pod:
        _recreate(api, follower.pod)
    if ways and not attempt.is_placed_within(3):
        # kube-scheduler overlooks some deletions, and then tries the pod again only after five minutes.
        _recreate(api, follower.pod)
        counts["bound at a later try"] += (is_placed := attempt.is_placed_within(15))
        if not is_placed:
            return [f"{key_of(pod)} after {ways}: {api.refusal_of(pod)}"]
    return []


def _recreate(api, pod):
    old = api.delete(pod)["metadata"]["uid"]
    # A pod that is created at once under the same name can vanish with the old one.
    time.sleep(0.3)
    new = api.create(pod)["metadata"]["uid"]
    for claim in api.list("PersistentVolumeClaim"):
        if owners := [each for each in claim["metadata"].get("ownerReferences", ()) if each["uid"] == old]:
            api.patch(claim, {"metadata": {"ownerReferences": [owners[0] | {"uid": new}]}})


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.differential.advice", description=__doc__)
    parser.add_argument("--pods", type=int, default=100, help="how many to advise (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=1, help="of the first cluster; the others count up")
    options = parser.parse_args()

    totals, seed = Counter(), options.seed
    while totals["pods"] < options.pods:
        with tempfile.TemporaryDirectory(prefix="schedrift-advice-") as scratch:
            counts, unbound = follow_all(seed, Path(scratch))
        print(f"seed {seed}: {counts['pods']} pods were advised", *unbound, sep="\n  ", flush=True)
        totals, seed = totals + counts + Counter({"not bound": len(unbound)}), seed + 1
    print(*(f"{number:6,} {name}" for name, number in totals.most_common()), sep="\n")
    return 1 if totals["not bound"] else 0


if __name__ == "__main__":
    sys.exit(main())
