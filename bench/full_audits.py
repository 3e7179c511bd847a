"""Audits one after another, with a kube-scheduler dump as often as it allows, under churn and scrapes."""

import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from bench import meters, subject, turnover
from bench.dump_log import DumpLog

# Its requests are told from all others by this user.
USER = "bob"

_DUMPS = 3
_SCRAPES = 300
_SCRAPE_EVERY = 0.05


class DumpCost(NamedTuple):
    cpu_seconds: float
    log_bytes: float
    peak_rise: int


@dataclass(frozen=True)
class FullAudits:
    peak: int
    start: float
    audits: int
    seconds: float
    with_dump: float
    without_dump: float | None
    scrapes: list[float]
    first_requests: Counter
    later_requests: Counter
    dump_cost: DumpCost


class _Audit(NamedTuple):
    number: float
    dumps: float
    ended: float
    seconds: float


class _Sample(NamedTuple):
    began: float
    seconds: float
    last_audit: _Audit


def measure(plane, size, scheduler):
    flags = {
        "interval": "100ms",
        "dump-interval": "100ms",
        "kube-scheduler": f"process:{scheduler.pid}",
        "kube-scheduler.log": scheduler.log_file,
    }
    undisturbed_peak = meters.high_water_mark(scheduler.process)
    with subject.serving(plane, USER, size, flags) as ours:
        start = ours.first_audit()
        ready, log, cpu = time.time(), DumpLog(scheduler), meters.cpu_seconds(scheduler.process)
        with turnover.going_on(plane.api, size):
            samples = _scrape_until_enough(ours)
        seconds = time.time() - ready
        ours.await_audits(2)
        ours.check()
    meters.wait_until_idle(scheduler.process)
    dumps, audits = log.count(), _audits(samples)
    with_dump, without_dump = _durations(audits)
    first_requests, later_requests = _requests(plane, ready)
    return FullAudits(
        peak=ours.memory.bytes,
        start=start,
        audits=int(audits[-1].number - audits[0].number),
        seconds=seconds,
        with_dump=statistics.median(with_dump),
        without_dump=statistics.median(without_dump) if without_dump else None,
        scrapes=_during_audits(samples),
        first_requests=first_requests,
        later_requests=later_requests,
        dump_cost=DumpCost(
            (meters.cpu_seconds(scheduler.process) - cpu) / dumps,
            log.bytes / dumps,
            meters.high_water_mark(scheduler.process) - undisturbed_peak,
        ),
    )


def _scrape_until_enough(ours):
    """Scrapes start by the clock, not after each other, so that a stall counts for as long as it lasts."""
    scraper, futures = meters.Scraper(f"{ours.url}/metrics", maxsize=32), []
    deadline = time.monotonic() + meters.PATIENCE
    with ThreadPoolExecutor(32) as pool:
        while time.monotonic() < deadline:
            for _ in range(100):
                futures.append(pool.submit(_sample, scraper))
                time.sleep(_SCRAPE_EVERY)
            samples = [future.result() for future in futures]
            with_dump, _ = _durations(_audits(samples))
            if len(with_dump) >= _DUMPS and len(_during_audits(samples)) >= _SCRAPES:
                return samples
    raise RuntimeError(f"too few audits had a dump\n{ours.log[-2000:]}")


def _sample(scraper):
    began = time.time()
    text = b"".join(scraper.chunks()).decode()
    seconds = time.time() - began
    scrape = subject.parse_only(text, "schedrift_(?:audit_|source_read)")
    audit = _Audit(
        scrape.value(subject.AUDITS),
        scrape.value("schedrift_source_reads_total", source="default-scheduler"),
        scrape.value("schedrift_audit_last_success_timestamp_seconds"),
        scrape.value("schedrift_source_read_duration_seconds", source="cluster"),
    )
    return _Sample(began, seconds, audit)


def _audits(samples):
    return sorted({sample.last_audit.ended: sample.last_audit for sample in samples}.values())


def _durations(audits):
    """Of those with a dump and those without. If we missed the audit before, we cannot tell which it is."""
    following = [(old, new) for old, new in pairwise(audits) if new.number == old.number + 1]
    return (
        [new.seconds for old, new in following if new.dumps > old.dumps],
        [new.seconds for old, new in following if new.dumps == old.dumps],
    )


def _during_audits(samples):
    spans = [(audit.ended - audit.seconds, audit.ended) for audit in _audits(samples)]
    return [each.seconds for each in samples if any(began <= each.began <= ended for began, ended in spans)]


def _requests(plane, moment):
    """By verb, before and after that moment, from the API server's own audit log."""
    before, after = Counter(), Counter()
    for event in {event["auditID"]: event for event in plane.audit_events(USER)}.values():
        received = datetime.fromisoformat(event["requestReceivedTimestamp"]).timestamp()
        (before if received < moment else after)[event["verb"]] += 1
    return before, after
