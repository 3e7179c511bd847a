"""Runs schedrift beside a busy Kueue or KAI, makes that lose events, and heals it.

Exits with 1 on a false alarm, or if a drift is not found or not healed.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections import deque
from contextlib import suppress
from itertools import count
from pathlib import Path

from bench import meters, table
from tests.harness import kai, kueue, objects
from tests.harness.api import ApiError
from tests.harness.control_plane import ControlPlane
from tests.harness.controllers import start_controllers
from tests.harness.exporter import Exporter, run
from tests.harness.pod_lifecycle import run_pods
from tests.harness.proxy import Proxy
from tests.harness.schedulers import KubeScheduler
from tests.harness.waiting import eventually

_QUEUES, _JOBS_AT_ONCE = ("a", "b", "c", "d"), 60


class WithKueue:
    """Jobs, plain pods and groups of pods that preempt each other, in a cohort and in a topology."""

    flags = ()

    def __init__(self, plane, proxy):
        self._api, self._proxy = plane.api, proxy
        self._leader = kueue.Kueue(plane, kubeconfig=proxy.kubeconfig)
        self._leader.serve_webhooks()
        self._leader.serve_visibility()
        KubeScheduler(plane)
        start_controllers(plane, "job,garbagecollector")
        run_pods(plane)
        racked = kueue.flavor("racked", nodeLabels={"pool": "racked"}, topologyName="flat")
        plain = kueue.flavor("plain", nodeLabels={"pool": "plain"})
        self._api.create_all(kueue.topology("flat", objects.HOSTNAME), plain, racked)
        self._api.create_all(*(kueue.priority_class(f"p{value}", value) for value in range(4)))
        for pool, number in (("plain", 10), ("racked", 2)):
            self._api.create_all(
                *(objects.node(f"{pool}-{each}", cpu=8, labels={"pool": pool}) for each in range(number))
            )
        shared = kueue.resource_group(plain={"cpu": kueue.quota(24, borrow=16, lend=20)})
        within = {"withinClusterQueue": "LowerPriority"}
        in_cohort = {
            "a": {"reclaimWithinCohort": "LowerPriority"},
            "b": {"reclaimWithinCohort": "Any"},
            "c": {"reclaimWithinCohort": "Any", "borrowWithinCohort": {"policy": "LowerPriority"}},
        }
        for name, policy in in_cohort.items():
            self._api.create_all(
                *kueue.queues(name, shared, cohortName="all", strict=name == "a", preemption=within | policy)
            )
        self._api.create_all(*kueue.queues("d", kueue.resource_group(racked={"cpu": 100}), preemption=within))

    def job(self, name, dice):
        # One queue at a time gets most of the work, so that it borrows and later has to give back.
        busy = _QUEUES[int(time.monotonic() / 90) % 3]
        queue, labels = dice.choice((*_QUEUES, busy, busy)), {kueue.PRIORITY_LABEL: f"p{dice.randrange(3)}"}
        # A few victims outlast the grace of a finding.
        seconds = 100 if dice.random() < 0.03 else dice.randint(2, 10)
        pod = {"cpu": dice.randint(1, 4), "terminationGracePeriodSeconds": seconds}
        if (shape := dice.random()) < 0.5:
            return [kueue.job(name, queue, labels=labels, **pod)]
        if shape < 0.7:
            return [objects.pod(name, labels=labels | {kueue.QUEUE_LABEL: queue}, **pod)]
        return kueue.pod_group(name, queue, 2, labels=labels, **pod)

    def end(self, obj):
        """A group of pods keeps its quota until its Workload is deleted."""
        if group := obj["metadata"]["labels"].get(kueue.GROUP_LABEL):
            obj = kueue.workload(group, "")
        _delete(self._api, obj)

    def preemptions(self):
        return self._leader.scrape().by("reason", "kueue_preempted_workloads_total")

    def drift(self, churn):
        """Returns the kind and the object of each finding that should follow."""
        api, names = self._api, ("lost-ghost", "lost-orphan", "lost-head")
        first = {"labels": {kueue.PRIORITY_LABEL: "p3"}, "terminationGracePeriodSeconds": 0}
        api.create_all(kueue.job(names[0], "b", cpu=2, **first), kueue.job(names[1], "c", cpu=2, **first))
        # They may have to wait for a victim that only the churn ends.
        churn(300, until=lambda: kueue.admitted(api) >= {*names[:2]})
        assert kueue.admitted(api) >= {*names[:2]}, "the jobs to be lost were not admitted in 300 s"
        api.create(kueue.job("lost-head", "a", cpu=99))
        eventually(lambda: "lost-head" in kueue.workloads_by_owner(api), timeout=120)
        workloads = [kueue.workloads_by_owner(api)[name] for name in names]
        self._proxy.lose_events(about=lambda each: "lost-" in each["metadata"]["name"])
        for name, workload in zip(names, workloads, strict=True):
            _delete(api, kueue.job(name, ""))
            eventually(lambda workload=workload: "deletionTimestamp" in api.get(workload)["metadata"])
            if name != "lost-orphan":
                api.patch(workload, {"metadata": {"finalizers": None}})
        orphan = f"default/{workloads[1]['metadata']['name']}"
        return {("quota_usage", "a"), ("quota_usage", "b"), ("quota_orphan", orphan)}


class WithKai:
    """Gangs in a tree of queues with limits, beside pods of no queue."""

    def __init__(self, plane, proxy):
        self._api, self._proxy = plane.api, proxy
        self.flags = (f"--kai={kai.Kai(plane, kubeconfig=proxy.kubeconfig).url}", "--dump-interval=30s")
        kai.start_binder(plane)
        start_controllers(plane, "garbagecollector")
        self._api.create_all(
            *(objects.node(f"n{each}", cpu=64, gpus=8) for each in range(12)), kai.queue("root")
        )
        self._api.create_all(*(kai.queue(name, "root", limit=32, quota=16) for name in _QUEUES))
        self._lost = self._api.create_all(
            objects.node("lost-node", cpu=0), objects.pod("lost-pod", gpus=1, node="n0")
        )

    def job(self, name, dice):
        size, gpus = dice.choice((1, 1, 2, 4)), dice.choice((1, 1, 2))
        return kai.gang(name, dice.choice(_QUEUES), size, gpus=gpus, terminationGracePeriodSeconds=0)

    def end(self, obj):
        _delete(self._api, obj, gracePeriodSeconds=0)

    def preemptions(self):
        return None

    def drift(self, _):
        self._proxy.lose_events(about=lambda each: "lost-" in each["metadata"]["name"])
        for each in self._lost:
            self._api.delete(each)
        self._api.create(objects.pod("lost-agent", node="n1"))
        return {
            ("node_ghost", "lost-node"),
            ("pod_ghost", "default/lost-pod"),
            ("pod_missing", "default/lost-agent"),
        }


class Soak:
    def __init__(self, plane, system, rate):
        self._plane, self._rate, self._proxy = plane, rate, Proxy(plane)
        self._system, self._dice, self._serial = system(plane, self._proxy), random.Random(0), count()
        self._jobs, self._seen, self._looked, self._most_waiting = deque(), {}, 0, 0
        flags = f"--kubeconfig={plane.kubeconfig}", *self._system.flags
        self._exporter = Exporter(plane.new_path("schedrift", ".log"), "serve", *flags)
        plane.cleanup.callback(self._exporter.kill)
        self._exporter.wait_for_sources(timeout=120)

    def rows(self, minutes):
        self._churn(minutes * 60)
        yield (
            f"Jobs in {minutes:g} minutes, and the most that waited",
            f"{next(self._serial):,}, {self._most_waiting}",
            None,
        )
        if (preemptions := self._system.preemptions()) is not None:
            yield "Preemptions, by the scheduler's own count", preemptions, bool(preemptions)
        yield "Findings while healthy", sorted(self._seen), not self._seen
        expected, began = self._system.drift(self._churn), time.monotonic()
        self._churn(300, until=lambda: self._seen.keys() >= expected)
        waits = [round(self._seen[each] - began) for each in sorted(expected & self._seen.keys())]
        yield (
            f"Seconds until each of {len(expected)} lost events was found",
            waits,
            len(waits) == len(expected),
        )
        yield "Other findings", sorted(self._seen.keys() - expected), None
        self._proxy.pass_events()
        flags = f"--kubeconfig={self._plane.kubeconfig}", f"--capture-dir={self._plane.new_path('heal')}"
        done = run("heal", "--apply", "-o=json", f"--server={self._exporter.url}", *flags, timeout=600)
        sys.stderr.write(done.stderr)
        steps = json.loads(done.stdout)
        yield "Healed", f"{sum(bool(each['healed']) for each in steps)} of {len(steps)}", not done.returncode
        self._churn(60)
        left = [each["id"] for each in self._exporter.audit()["findings"]]
        yield "Findings a minute later", left, not left
        yield "Memory", table.megabytes(meters.resident(self._exporter.process)), None

    def _churn(self, seconds, until=lambda: False):
        api, end = self._plane.api, time.monotonic() + seconds
        while time.monotonic() < end and not until():
            time.sleep(1 / self._rate)
            self._jobs.append(api.create_all(*self._system.job(f"j{next(self._serial)}", self._dice)))
            if len(self._jobs) > _JOBS_AT_ONCE:
                self._jobs.rotate(-self._dice.randrange(_JOBS_AT_ONCE))
                for each in reversed(self._jobs.popleft()):
                    self._system.end(each)
            if time.monotonic() > self._looked + 3:
                self._look()

    def _look(self):
        self._looked, audit = time.monotonic(), self._exporter.audit()
        self._most_waiting = max(self._most_waiting, len(audit["waiting_jobs"]))
        for each in audit["findings"]:
            if (key := (each["kind"], each["object"])) not in self._seen:
                self._seen[key] = self._looked
                print(time.strftime("%X"), each["message"], file=sys.stderr)


def _delete(api, obj, **options):
    # A scheduler that evicts may have been first.
    with suppress(ApiError):
        api.request("DELETE", api.path(obj), propagationPolicy="Background", **options)


def main():
    systems = {"kueue": WithKueue, "kai": WithKai}
    parser = argparse.ArgumentParser(prog="python -m bench.queue_soak", description=__doc__)
    parser.add_argument("system", choices=systems)
    parser.add_argument("--minutes", type=float, default=10, help="of churn before any drift")
    parser.add_argument("--rate", type=float, default=2, help="jobs a second")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory(prefix="schedrift-soak-") as scratch,
        ControlPlane(Path(scratch)) as plane,
    ):
        rows = list(Soak(plane, systems[options.system], options.rate).rows(options.minutes))
    marked = [(*map(str, cells), {True: "yes", False: "**no**", None: ""}[met]) for *cells, met in rows]
    print(table.markdown(("", "Measured", "Met"), marked))
    return int(any(met is False for *_, met in rows))


if __name__ == "__main__":
    sys.exit(main())
