"""Runs schedrift beside a busy, healthy kube-scheduler, and then makes that scheduler drift.

Exits with 1 on a false alarm, on growing memory, or if a drift is found late or never.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

from bench import drifts, meters, table
from bench.churn import Churn
from bench.dump_log import DumpLog
from tests.harness.control_plane import ControlPlane
from tests.harness.exporter import Exporter
from tests.harness.proxy import Proxy
from tests.harness.schedulers import KubeScheduler

DEFAULT_TIMING = {"interval": 30, "grace": 60, "dump_interval": 600}
WRITES_A_MINUTE = 100_000 / 30
FLAT = 0.05


def main():
    options = _parse_arguments()
    with (
        tempfile.TemporaryDirectory(prefix="schedrift-soak-") as scratch,
        ControlPlane(Path(scratch)) as plane,
    ):
        soak = Soak(plane, options)
        with soak.churn:
            rows = [*soak.stay_healthy(), *soak.drift()]
    print(f"{options.nodes} nodes, {' '.join(_timing_flags(options))}\n")
    marked = [(*cells, {True: "yes", False: "**no**", None: ""}[met]) for *cells, met in rows]
    print(table.markdown(("", "Measured", "Goal", "Met"), marked))
    return 1 if any(met is False for *_, met in rows) else 0


class Soak:
    """Each phase yields rows: what, its value, its goal, and whether that was met."""

    def __init__(self, plane, options):
        self.churn = Churn(plane.api, nodes=options.nodes, rate=options.rate, seed=options.seed)
        self._options = options
        self._drifts = drifts.prepare(plane.api, self.churn.nodes, options.drifts)
        self._proxy = Proxy(plane)
        scheduler = KubeScheduler(plane, kubeconfig=self._proxy.kubeconfig)
        self._dumps = DumpLog(scheduler)
        self._exporter = Exporter(
            plane.new_path("schedrift", ".log"),
            "serve",
            f"--kubeconfig={plane.kubeconfig}",
            f"--kube-scheduler=process:{scheduler.pid}",
            f"--kube-scheduler.log={scheduler.log_file}",
            *_timing_flags(options),
        )
        plane.cleanup.callback(self._exporter.kill)
        # A scheduler that has only just started is not dumped before the second audit.
        self._exporter.wait_for_sources(timeout=60 + 2 * options.interval)
        self._first_seen = {}

    def stay_healthy(self):
        memory, blind = [], 0
        end = time.monotonic() + self._options.minutes * 60
        while time.monotonic() < end:
            errors = {each["name"]: each["error"] for each in self._look()["sources"] if not each["up"]}
            if errors:
                blind += 1
                print(f"down: {errors}", file=sys.stderr)
            memory.append(meters.resident(self._exporter.process))
        writes, dumps = self.churn.writes, self._dumps.count()
        wanted = round(WRITES_A_MINUTE * self._options.minutes)
        # The first third is left for its heap to settle.
        third = len(memory) // 3
        before, after = statistics.median(memory[third : 2 * third]), statistics.median(memory[2 * third :])
        yield (
            f"Writes in {self._options.minutes:g} minutes",
            f"{writes:,}",
            f"at least {wanted:,}",
            writes >= wanted,
        )
        yield "Dumps", dumps, "at least 2", dumps >= 2
        yield "Looks at which a source was down", f"{blind} of {len(memory):,}", "0", blind == 0
        yield "Findings", len(self._first_seen), "0", not self._first_seen
        yield (
            "Median memory, in the middle and the last third",
            f"{table.megabytes(before)}, {table.megabytes(after)}",
            f"at most {FLAT:.0%} more",
            after <= before * (1 + FLAT),
        )

    def drift(self):
        options, earlier = self._options, set(self._first_seen)
        allowed = options.grace + 2 * options.interval
        expected = {(drift.kind, drift.name) for drift in self._drifts}
        drifts.inject(self._drifts, self._proxy)
        injected, dumps = time.monotonic(), self._dumps.count()
        while (
            self._dumps.count() == dumps and time.monotonic() < injected + 2 * options.dump_interval + allowed
        ):
            # The moment of the last look before the dump, so that polling never flatters the result.
            dumped = time.monotonic()
            self._look()
        # Twice the time allowed, to tell late from never.
        while not expected <= self._first_seen.keys() and time.monotonic() < dumped + 2 * allowed:
            self._look()
        delays = [self._first_seen[each] - dumped for each in expected & self._first_seen.keys()]
        for kind, name in sorted(expected - self._first_seen.keys()):
            print(f"never found: {kind} {name}", file=sys.stderr)
        others = self._first_seen.keys() - expected - earlier
        slowest = max(delays, default=float("inf"))
        yield "Drifts found", f"{len(delays)} of {len(expected)}", "all", len(delays) == len(expected)
        yield "From the injection to the next dump", table.seconds(dumped - injected), "", None
        yield (
            "From that dump to the last finding",
            table.seconds(slowest),
            f"at most {allowed:g} s",
            slowest <= allowed,
        )
        yield "Other findings", len(others), "0", not others

    def _look(self):
        time.sleep(min(1, self._options.interval / 10))
        audit = self._exporter.audit()
        planned = {(drift.kind, drift.name) for drift in self._drifts}
        for finding in audit["findings"]:
            identity = drifts.identify(finding)
            if identity not in self._first_seen and identity not in planned:
                print(f"false alarm: {finding}", file=sys.stderr)
            self._first_seen.setdefault(identity, time.monotonic())
        return audit


def _timing_flags(options):
    return [f"--{name.replace('_', '-')}={getattr(options, name):g}s" for name in DEFAULT_TIMING]


def _parse_arguments():
    parser = argparse.ArgumentParser(
        prog="python -m bench.soak",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument("--minutes", type=float, default=30, help="of churn before any drift")
    parser.add_argument("--nodes", type=int, default=100, help="each with about 8 pods")
    parser.add_argument("--rate", type=float, default=70, help="writes a second")
    parser.add_argument("--drifts", type=int, default=100, help="of 7 kinds in turn")
    parser.add_argument("--seed", type=int, default=0, help="of the churn")
    for name, default in DEFAULT_TIMING.items():
        flag = f"--{name.replace('_', '-')}"
        parser.add_argument(flag, type=float, default=default, metavar="SECONDS", help="passed to schedrift")
    return parser.parse_args()


if __name__ == "__main__":
    sys.exit(main())
