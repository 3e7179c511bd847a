"""Runs schedrift at each level of access beside a busy kube-scheduler, makes that drift, and heals it.

Exits with 1 on a false alarm, on growing memory, or if too few drifts are found or healed.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

from bench import claims, drifts, meters, table
from bench.background import in_background
from bench.backlog import Backlog
from bench.churn import Churn
from bench.upheaval import Upheaval
from tests.harness import objects, programs
from tests.harness.control_plane import ControlPlane
from tests.harness.controllers import start_controllers, workload
from tests.harness.exporter import Exporter, run
from tests.harness.proxy import Proxy
from tests.harness.schedulers import KubeScheduler
from tests.live.scenes import marked_objects, signalling_kube_scheduler
from tests.offline.kit.shapes import meta

DEFAULT_TIMING = {"interval": 30, "grace": 60, "dump_interval": 600}
WRITES_A_MINUTE = 100_000 / 30
FLAT = 0.05
HEALED = 0.95
READS, PROBES, DUMPS, BOTH = "read rights", "probes", "dumps", "dumps and probes"
HEALER = "read rights and --heal"
GOALS = {READS: 0.7, PROBES: 0.8, BOTH: 1}


def main():
    options = _parse_arguments()
    with (
        tempfile.TemporaryDirectory(prefix="schedrift-soak-") as scratch,
        ControlPlane(Path(scratch), version=options.kubernetes) as plane,
    ):
        soak = Soak(plane, options)
        upheaval = in_background(Upheaval(plane.api).work) if options.upheaval else nullcontext()
        with soak.churn, in_background(Backlog(plane.api, options.backlog, options.seed).work), upheaval:
            rows = [*soak.stay_healthy(), *soak.drift(), *soak.heal()]
        rows += soak.clean_up()
    print(f"{options.nodes} nodes, {' '.join(_timing_flags(options)) or 'default timing'}\n")
    marked = [(*cells, {True: "yes", False: "**no**", None: ""}[met]) for *cells, met in rows]
    print(table.markdown(("", "Measured", "Goal", "Met"), marked), end="\n\n")
    print(table.markdown(("Missed event", "Injected", *soak.found), soak.found_by_kind()))
    return 1 if any(met is False for *_, met in rows) else 0


class Soak:
    """Each phase yields rows: what, its value, its goal, and whether that was met."""

    def __init__(self, plane, options):
        self._plane, self._options, api = plane, options, plane.api
        # The oldest release has no device claims, and cannot answer probes.
        is_current = options.kubernetes == programs.KUBERNETES
        self.churn = Churn(api, nodes=options.nodes, rate=options.rate, seed=options.seed, claims=is_current)
        self._proxy = Proxy(plane)
        self._scheduler = KubeScheduler(plane, kubeconfig=self._proxy.kubeconfig)
        start_controllers(plane)
        if is_current:
            start_controllers(plane, claims.CONTROLLERS)
        agent = {"tolerations": [{"operator": "Exists"}], "terminationGracePeriodSeconds": 0}
        for namespace in ("default", "kube-system"):
            api.create(meta(workload("DaemonSet", "agent", pod=agent), namespace=namespace))
        api.create(workload("StatefulSet", "store", replicas=10, podManagementPolicy="Parallel"))
        self._drifts = drifts.prepare(api, options.drifts)
        reading = objects.rule("get list watch", "*", "*")
        api.create_all(*objects.grant("alice", reading), *objects.grant("bob", reading))
        api.create_all(objects.namespace("probes"), objects.namespace("more-probes"))
        api.create_all(*objects.grant("bob", objects.rule("create delete", "pods"), namespace="probes"))
        dumping = signalling_kube_scheduler(self._scheduler)
        self._exporters = {
            READS: self._serve("alice"),
            HEALER: self._serve("admin", "--heal", f"--capture-dir={plane.new_path('evidence')}"),
            PROBES: self._serve("bob", *["--kube-scheduler.probe=probes"] * is_current),
            DUMPS: self._serve("admin", *dumping),
            BOTH: self._serve("admin", *dumping, *["--kube-scheduler.probe=more-probes"] * is_current),
        }
        for exporter in self._exporters.values():
            exporter.wait_for_sources(timeout=120 + 2 * options.interval)
        # These are the seconds from the injection to each drift's first finding.
        self.found = {access: {} for access in self._exporters}
        self._false_alarms, self._injected = set(), None

    def stay_healthy(self):
        memory, blind = {access: [] for access in self._exporters}, 0
        began, sent = time.monotonic(), self._probes_sent()
        while time.monotonic() < began + self._options.minutes * 60:
            sources = (source for audit in self._look().values() for source in audit["sources"])
            if errors := {each["name"]: each["error"] for each in sources if not each["up"]}:
                blind += 1
                print(f"down: {errors}", file=sys.stderr)
            for access, exporter in self._exporters.items():
                memory[access].append(meters.resident(exporter.process))
        writes, wanted = self.churn.writes, round(WRITES_A_MINUTE * self._options.minutes)
        pace = (self._probes_sent() - sent) / (time.monotonic() - began)
        yield (
            f"Writes in {self._options.minutes:g} minutes",
            f"{writes:,}",
            f"at least {wanted:,}",
            writes >= wanted,
        )
        yield "Probes a second", f"{pace:.2f}", "at most 1", pace <= 1
        yield "Looks at which a source was down", f"{blind} of {len(memory[READS]):,}", "0", blind == 0
        yield "False alarms while healthy", len(self._false_alarms), "0", not self._false_alarms
        for access, sizes in memory.items():
            # The first third is left for its heap to settle.
            third = len(sizes) // 3
            before, after = statistics.median(sizes[third : 2 * third]), statistics.median(sizes[2 * third :])
            yield (
                f"Median memory with {access}, in the middle and the last third",
                f"{table.megabytes(before)}, {table.megabytes(after)}",
                f"at most {FLAT:.0%} more",
                after <= before * (1 + FLAT),
            )

    def drift(self):
        if self._options.upheaval:
            with self.churn.paused():
                self._plane.restart_server()
            self._wait(3 * self._options.interval)
        drifts.inject(self._drifts, self._proxy)
        self._injected = time.monotonic()
        while time.monotonic() < self._injected + self._options.search_minutes * 60:
            self._look()
        for access, delays in self.found.items():
            times = sorted(delays.values()) or [0]
            yield (
                f"Drifts found with {access}; median and longest wait",
                f"{len(delays)} of {len(self._drifts)}; "
                f"{table.seconds(statistics.median(times))}, {table.seconds(times[-1])}",
                f"at least {GOALS[access]:.0%}" if access in GOALS else "",
                len(delays) >= GOALS[access] * len(self._drifts) if access in GOALS else None,
            )
        healer = self._exporters[HEALER].scrape()
        written = sum(healer.by("result", "schedrift_heals_total").values())
        is_paused = healer.value("schedrift_heal_paused", scheduler="default-scheduler") == 1
        yield (
            "--heal has paused, and the findings that it tried",
            f"{is_paused}, {written:g}",
            "True",
            is_paused,
        )

    def heal(self):
        """The exporter with dumps and probes judges what is gone."""
        found = {*self.found[HEALER]}
        self._proxy.pass_events()
        began = time.monotonic()
        while (left := found & self._standing()) and time.monotonic() < began + 300:
            pass
        gone, wanted = len(found - left), round(HEALED * len(found))
        print(f"left by --heal: {sorted(left)}", file=sys.stderr)
        measured = f"{gone} of {len(found)}, in {table.seconds(time.monotonic() - began)}"
        yield "Drifts that --heal found, and that are gone", measured, f"{wanted} in 300 s", gone >= wanted
        self._exporters.pop(HEALER).stop()
        done = run(
            *("heal", "--apply", "-o=json", f"--server={self._exporters[BOTH].url}"),
            *(f"--kubeconfig={self._plane.kubeconfig}", f"--capture-dir={self._plane.new_path('heal')}"),
            timeout=1800,
        )
        for step in (each for each in json.loads(done.stdout) if not each["healed"]):
            print(f"left by `heal --apply`: {step}", file=sys.stderr)
        healed, wanted = len(self.found[BOTH].keys() - self._standing()), round(HEALED * len(self._drifts))
        yield (
            "Drifts gone after `heal --apply` with dumps too",
            healed,
            f"at least {wanted}",
            healed >= wanted,
        )
        binds = self._binds_to_closed_nodes()
        yield "Pods then bound to its cordoned and tainted nodes", binds, "0", binds == 0
        is_up = self._scheduler.get("/healthz").status == 200
        yield "The scheduler's first process still runs", "yes" if is_up else "no", "yes", is_up
        yield "False alarms in all", len(self._false_alarms), "0", not self._false_alarms

    def clean_up(self):
        api = self._plane.api
        for exporter in self._exporters.values():
            exporter.stop()
        agents = api.list("Pod", labelSelector="app=agent")
        nodes = {each["metadata"]["name"] for each in api.list("Node")}
        gone = {drift.name for drift in self._drifts} - nodes
        left = marked_objects(api) + [each for each in agents if each["spec"].get("nodeName") in gone]
        yield "Objects, labels and annotations left behind", len(left), "0", not left

    def found_by_kind(self):
        for kind, injected in Counter(drift.kind for drift in self._drifts).items():
            names = {drift.name for drift in self._drifts if drift.kind == kind}
            yield kind, injected, *(len(names & found.keys()) for found in self.found.values())

    def _serve(self, user, *flags):
        plane = self._plane
        kubeconfig = f"--kubeconfig={plane.write_kubeconfig(plane.tokens[user])}"
        exporter = Exporter(
            plane.new_path("schedrift", ".log"), "serve", kubeconfig, *flags, *_timing_flags(self._options)
        )
        plane.cleanup.callback(exporter.kill)
        return exporter

    def _probes_sent(self):
        return self._exporters[PROBES].value("schedrift_probes_total") or 0

    def _standing(self):
        return {name for finding in self._look()[BOTH]["findings"] for name in drifts.named_by(finding)}

    def _binds_to_closed_nodes(self):
        """This check does not rest on schedrift's own word."""
        closed = {drift.name for drift in self._drifts if drift.kind in ("taint", "cordon")}
        began = objects.now()
        self._wait(self._options.interval)
        pods = (each for each in self._plane.api.list("Pod") if each["metadata"]["creationTimestamp"] > began)
        return sum(each["spec"].get("nodeName") in closed for each in pods)

    def _wait(self, seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self._look()

    def _look(self):
        time.sleep(min(2, self._options.interval / 10))
        audits = {access: exporter.audit() for access, exporter in self._exporters.items()}
        findings = [(access, each) for access, audit in audits.items() for each in audit["findings"]]
        for access, finding in findings:
            is_possible = self._injected and not drifts.is_misread(finding, self._drifts)
            names = drifts.names_in(finding) if is_possible else ()
            if not names and (access, finding["id"]) not in self._false_alarms:
                self._false_alarms.add((access, finding["id"]))
                print(f"false alarm with {access}: {finding}", file=sys.stderr)
            for name in drifts.named_by(finding) if names else ():
                self.found[access].setdefault(name, time.monotonic() - self._injected)
        return audits


def _timing_flags(options):
    """A stated --grace would also replace the longer graces that some kinds have by default."""
    changed = (name for name, default in DEFAULT_TIMING.items() if getattr(options, name) != default)
    return [f"--{name.replace('_', '-')}={getattr(options, name):g}s" for name in changed]


def _parse_arguments():
    parser = argparse.ArgumentParser(
        prog="python -m bench.soak",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument("--minutes", type=float, default=30, help="of churn before any drift")
    parser.add_argument("--nodes", type=int, default=100, help="each with about 8 pods")
    parser.add_argument("--rate", type=float, default=70, help="writes a second")
    parser.add_argument("--drifts", type=int, default=100, help="of 10 kinds in turn")
    parser.add_argument("--search-minutes", type=float, default=20, help="for which drifts are looked for")
    parser.add_argument("--backlog", type=int, default=60, help="pods that wait")
    parser.add_argument(
        "--upheaval", action="store_true", help="add preemption, a rolling pool and a restart"
    )
    parser.add_argument("--kubernetes", default=programs.KUBERNETES, help="its release")
    parser.add_argument("--seed", type=int, default=0, help="of the churn")
    for name, default in DEFAULT_TIMING.items():
        flag = f"--{name.replace('_', '-')}"
        parser.add_argument(flag, type=float, default=default, metavar="SECONDS", help="passed to schedrift")
    return parser.parse_args()


if __name__ == "__main__":
    sys.exit(main())
