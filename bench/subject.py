"""schedrift on the benchmark's cluster, started afresh for each measurement."""

import contextlib
import re
import time
from typing import NamedTuple

from bench import meters
from tests.harness.exporter import Exporter, Scrape

AUDITS = "schedrift_audit_duration_seconds_count"


class Footprint(NamedTuple):
    peak: int
    start: float


class Subject(Exporter):
    """It runs as the chart runs it, with a pod's account. Schedulers that `flags` do not name are off."""

    def __init__(self, plane, user, size, flags):
        flags = {"volcano": "off", "kube-scheduler": "off", "karpenter": "off"} | flags
        env = plane.pod_environment(user, plane.new_path("serviceaccount"))
        self._size = size
        self._started = time.monotonic()
        log_file = plane.new_path("schedrift", ".log")
        super().__init__(log_file, "serve", *(f"--{name}={value}" for name, value in flags.items()), env=env)
        plane.cleanup.callback(self.kill)

    def first_audit(self):
        """Waits for one that has heard from every source, and returns the seconds since the start."""
        self.wait_for_sources(meters.PATIENCE)
        return time.monotonic() - self._started

    def value(self, name, **labels):
        return parse_only(self._text("/metrics"), name).value(name, **labels)

    def await_audits(self, count):
        target = self.value(AUDITS) + count
        self.wait_for(lambda: self.value(AUDITS) >= target, f"{count} audits", meters.PATIENCE)

    def check(self):
        """A figure counts only if the audit behind it was whole and right."""
        audit, size = self.audit(), self._size
        seen = {
            "errors": [source["error"] for source in audit["sources"] if not source["up"]],
            "counts": audit["counts"],
            "findings": audit["findings"][:3],
            "waiting": self.scrape().nonzero("reason", "schedrift_unschedulable_pods"),
            "jobs": len(audit["waiting_jobs"]) + audit["waiting_jobs_omitted"],
            "unknown": self.scrape().nonzero("what", "schedrift_cut_short")
            | self.scrape().nonzero("queue", "schedrift_waiting_jobs", reason="unknown"),
        }
        right = {
            "errors": [],
            "counts": {"nodes": size.nodes, "pods": size.pods},
            "findings": [],
            "waiting": {"resources": size.waiting} if size.waiting else {},
            "jobs": size.jobs,
            "unknown": {},
        }
        if seen != right:
            raise RuntimeError(f"the audit has {seen}, not {right}\n{self.log[-2000:]}")


def parse_only(metrics, prefix):
    """Parsing all series would take the CPU from what is being measured."""
    return Scrape("".join(re.findall(f"\n{prefix}.*", metrics)))


@contextlib.contextmanager
def serving(plane, user, size, flags):
    """Yields a Subject that is still starting. Its `memory` is final after the block."""
    subject = Subject(plane, user, size, flags)
    with meters.PeakMemory(subject.process) as subject.memory:
        yield subject
    subject.kill()


def footprint(plane, user, size, flags):
    """Over its start and a few audits."""
    with serving(plane, user, size, {"interval": "1s"} | flags) as subject:
        start = subject.first_audit()
        subject.check()
        subject.await_audits(3)
    return Footprint(subject.memory.bytes, start)
