"""Runs schedrift beside a Volcano that preempts and reclaims, and then makes that lose an event.

Needs VOLCANO_BINARY, VOLCANO_CONTROLLER_BINARY and VOLCANO_CRDS.
Exits with 1 on a false alarm, if nothing was evicted, or if the drift is not found.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import count
from pathlib import Path

from bench import table
from tests.harness import objects
from tests.harness.api import ApiError
from tests.harness.control_plane import ControlPlane
from tests.harness.controllers import start_controllers, start_volcano_controller
from tests.harness.exporter import Exporter
from tests.harness.network import LOOPBACK, free_port
from tests.harness.paced_volcano import PLUGINS
from tests.harness.pod_lifecycle import run_pods
from tests.harness.proxy import Proxy
from tests.harness.schedulers import Volcano
from tests.harness.waiting import eventually
from tests.live.scenes import signalling_volcano

_NODES, _JOBS_AT_ONCE = 12, 40
_QUEUES, _PRIORITIES = ("a", "b", "c"), {"low": 10, "mid": 500, "high": 1000}
# The longest outlasts the grace of a finding, as that of a job which saves a checkpoint does.
_SECONDS_TO_END = (2, 5, 5, 10, 10, 30, 180)
_SECONDS_OF_A_RUSH = 150


class Soak:
    def __init__(self, plane, plugin, rate):
        self._plane, self._api, self._proxy, self._rate = plane, plane.api, Proxy(plane), rate
        self._dice, self._serial, self._jobs = random.Random(0), count(), []
        address = f"{LOOPBACK}:{free_port()}"
        volcano = self._start_volcano(plugin, address)
        self._fill_cluster()
        self._api.create_all(*objects.grant("alice", objects.rule("get list watch", "*", group="*")))
        reader = f"--kubeconfig={plane.write_kubeconfig(plane.tokens['alice'])}"
        sources = {
            "read rights and metrics": (),
            "JSON dumps": signalling_volcano(volcano, "json"),
            "log dumps": signalling_volcano(volcano, "log"),
        }
        self._exporters = {
            name: self._serve(reader, f"--volcano.metrics=http://{address}/metrics", *flags)
            for name, flags in sources.items()
        }
        # For each exporter, this has the time at which each finding was first seen.
        self._seen = defaultdict(dict)
        self._evicted, self._awaiting_room, self._looked = {}, {}, 0

    def rows(self, minutes):
        self._churn(minutes * 60)
        actions = Counter(self._evicted.values())
        waits = [last - first for first, last in self._awaiting_room.values()]
        yield f"Jobs in {minutes:g} minutes", next(self._serial), None
        for action in ("preempt", "reclaim"):
            yield f"Pods evicted by {action}", actions[action], actions[action] > 0
        yield "Pods that awaited a victim's room", len(waits), None
        yield "Of those, for more than two minutes", sum(wait > 120 for wait in waits), None
        for name, exporter in self._exporters.items():
            scrape = exporter.scrape()
            audits = scrape.value("schedrift_audit_duration_seconds_count")
            failures = sum(sample.value for sample in scrape.series("schedrift_source_failures_total"))
            yield f"Audits and failed reads, with {name}", f"{audits:g}, {failures:g}", not failures
            yield f"Findings, with {name}", sorted(self._seen[name]), not self._seen[name]
        yield from self._rows_of_a_drift()

    def _rows_of_a_drift(self):
        self._proxy.lose_events(about=lambda obj: obj["metadata"]["name"] == "lost-0")
        self._api.delete(objects.pod("lost-0"))
        began, signs = time.monotonic(), {("quota_usage", "a"), ("pod_ghost", "default/lost-0")}
        self._seen.clear()
        # With nothing suspect, the next dump can be ten minutes away.
        self._churn(780, until=lambda: all(self._seen[name].keys() & signs for name in self._exporters))
        for name in self._exporters:
            found = {kind: round(at - began) for (kind, _), at in self._seen[name].items()}
            is_found = bool(self._seen[name].keys() & signs)
            yield f"Seconds until a lost deletion was found, with {name}", found, is_found

    def _start_volcano(self, plugin, address):
        """Its configuration is that of Volcano's chart, with the two actions added."""
        no_victims = {"enablePreemptable": False}
        first = [{"name": "priority"}, {"name": "gang", **no_victims}, {"name": "conformance"}]
        others = ({"name": name} for name in ("overcommit", "predicates", "nodeorder", "binpack"))
        second = [{"name": "drf", **no_victims}, PLUGINS[plugin], *others]
        settings = {
            "actions": "enqueue, allocate, preempt, reclaim, backfill",
            "tiers": [{"plugins": first}, {"plugins": second}],
        }
        (config := self._plane.new_path("volcano-config") / "scheduler.conf").parent.mkdir()
        config.write_text(json.dumps(settings))
        flags = f"--scheduler-conf={config}", "--enable-metrics=true", f"--listen-address={address}"
        volcano = Volcano(self._plane, kubeconfig=self._proxy.kubeconfig, flags=flags)
        start_volcano_controller(self._plane, "+job-controller,+pg-controller,+queue-controller")
        start_controllers(self._plane, "garbagecollector")
        run_pods(self._plane)
        return volcano

    def _fill_cluster(self):
        api, third = self._api, {"cpu": str(_NODES * 64 // 3), objects.GPU: str(_NODES * 8 // 3)}
        api.create_all(*(objects.node(f"n{number}", cpu=64, gpus=8) for number in range(_NODES)))
        api.create_all(*(objects.queue(name, deserved=third, reclaimable=True) for name in _QUEUES))
        for name, value in _PRIORITIES.items():
            api.create(objects.resource("scheduling.k8s.io/v1", "PriorityClass", name, value=value))
        # This pod starts now, since the nodes are full later.
        lost = objects.volcano_pod(
            "lost-0", "lost", cpu=1, gpus=8, labels={"volcano.sh/preemptable": "false"}
        )
        api.create_all(objects.pod_group("lost", queue="a"), lost)
        eventually(lambda: api.node_of(lost), timeout=120)

    def _serve(self, *flags):
        exporter = Exporter(self._plane.new_path("schedrift", ".log"), "serve", *flags)
        self._plane.cleanup.callback(exporter.kill)
        return exporter.wait_until("/readyz", timeout=120)

    def _job(self, name):
        """The queues take turns to submit most, so each has room to reclaim from the one before."""
        dice = self._dice
        rushing = _QUEUES[int(time.monotonic() / _SECONDS_OF_A_RUSH) % len(_QUEUES)]
        queue, priority = dice.choice((*_QUEUES, *[rushing] * 5)), dice.choice(list(_PRIORITIES))
        pod = objects.pod(
            name,
            cpu=1,
            gpus=dice.choice((1, 1, 2, 2, 4)),
            scheduler="volcano",
            annotations={"scheduling.volcano.sh/queue-name": queue},
            priorityClassName=priority,
            terminationGracePeriodSeconds=dice.choice(_SECONDS_TO_END),
        )
        if not (size := dice.choice((0, 1, 2, 2, 3, 4))):
            return pod  # The controller makes a PodGroup for it.
        least = dice.choice((size, size, 1))
        return objects.volcano_job(
            name, ("w", size, pod), queue=queue, min_available=least, priorityClassName=priority
        )

    def _churn(self, seconds, until=lambda: False):
        api, end = self._api, time.monotonic() + seconds
        while time.monotonic() < end and not until():
            self._jobs.append(api.create(self._job(f"j{next(self._serial)}")))
            if len(self._jobs) > _JOBS_AT_ONCE:
                job = self._jobs.pop(self._dice.randrange(_JOBS_AT_ONCE))
                # A lone pod may have been evicted.
                with suppress(ApiError):
                    api.request("DELETE", api.path(job), propagationPolicy="Background")
                time.sleep(1 / self._rate)
            if time.monotonic() > self._looked + 5:
                self._look()

    def _look(self):
        now = self._looked = time.monotonic()
        for name, exporter in self._exporters.items():
            for finding in exporter.audit()["findings"]:
                if self._seen[name].setdefault((finding["kind"], finding["object"]), now) == now:
                    print(f"With {name}: {finding['message']}", file=sys.stderr)
        for event in self._api.list("Event", fieldSelector="reason=Evict,involvedObject.kind=Pod"):
            self._evicted[event["involvedObject"]["uid"]] = event["message"].split()[-1]
        for pod in self._api.list("Pod", fieldSelector="spec.nodeName="):
            if "once resource is released" in str(pod["status"].get("conditions")):
                self._awaiting_room.setdefault(pod["metadata"]["uid"], [now, now])[1] = now


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.volcano_soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="of churn before the drift")
    parser.add_argument("--rate", type=float, default=0.25, help="jobs a second")
    parser.add_argument("--plugin", choices=PLUGINS, default="capacity")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory(prefix="schedrift-soak-") as scratch,
        ControlPlane(Path(scratch)) as plane,
    ):
        rows = list(Soak(plane, options.plugin, options.rate).rows(options.minutes))
    marked = [(*map(str, cells), {True: "yes", False: "**no**", None: ""}[met]) for *cells, met in rows]
    print(table.markdown(("", "Measured", "Met"), marked))
    return int(any(met is False for *_, met in rows))


if __name__ == "__main__":
    sys.exit(main())
