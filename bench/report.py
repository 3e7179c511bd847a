"""The benchmark's results as Markdown. The goals are those for 5,000 nodes."""

import statistics
from dataclasses import dataclass

import psutil

from bench.full_audits import FullAudits
from bench.peers import Peer
from bench.probes import ProbeCost
from bench.shapes import REPLICAS, Size
from bench.subject import Footprint
from bench.table import markdown, megabytes, ratio, seconds
from bench.turnover import Turnover
from tests.harness import programs

_METRICS, _SCHEDULER = "kube-state-metrics", "kube-scheduler"


@dataclass(frozen=True)
class Streamed:
    what: str
    size: int
    peak: int


@dataclass(frozen=True)
class Results:
    size: Size
    pod_bytes: float
    kube_state_metrics: Peer | None
    kube_scheduler: Peer
    api_only: Footprint
    full: FullAudits
    streamed: list[Streamed]
    events_per_cpu_second: float
    turnover: Turnover
    probes: ProbeCost | None


def render(results):
    return "\n\n".join(
        [
            _setting(results),
            markdown(("", "schedrift", "Peer", "Ratio", "Goal"), _comparisons(results)),
            markdown(("", "Measured"), _costs(results)),
        ]
    )


def _setting(results):
    size = results.size
    sharing = "no two of one workload" if size.unique else f"{REPLICAS} to a workload"
    sharing += ", each with labels of its own" if size.indexed else ""
    jobs = f"{size.jobs:,} Workloads wait in {size.queues} queues. " if size.jobs else ""
    return (
        f"{jobs}{size.nodes:,} nodes, "
        f"{size.pods - size.waiting:,} bound pods of {results.pod_bytes / 1000:.1f} KB "
        f"({sharing}) and {size.waiting:,} waiting pods. Kubernetes {programs.KUBERNETES}, with everything "
        f"on one machine of {psutil.cpu_count()} cores and {psutil.virtual_memory().total / 2**30:.0f} GiB."
    )


def _comparisons(results):
    full, metrics, scheduler = results.full, results.kube_state_metrics, results.kube_scheduler
    scrape, median_scrape = metrics and metrics.scrape, f"{_METRICS}' median scrape"
    p99 = statistics.quantiles(full.scrapes, n=100, method="inclusive")[-1]

    def row(what, unit, ours, peer_name, theirs, goal):
        if theirs is None:
            return what, unit(ours), "", "", ""
        return what, unit(ours), f"{unit(theirs)}, {peer_name}", ratio(ours, theirs), f"at most {goal}"

    memory, start = "Peak memory, with dumps and child processes", "Start to first audit, with a dump"
    if metrics:
        goal = "1/18" if results.size.unique else "1/20" if results.size.jobs else "1/25"
        yield row(memory, megabytes, full.peak, _METRICS, metrics.peak, goal)
    yield row(memory, megabytes, full.peak, _SCHEDULER, scheduler.peak, "1/15")
    if metrics:
        yield row(start, seconds, full.start, _METRICS, metrics.start, "2/3")
    yield row(start, seconds, full.start, _SCHEDULER, scheduler.start, "twice")
    yield row("Scrape while an audit runs, p99", seconds, p99, median_scrape, scrape, "1/200")
    yield row("One audit with a dump, median", seconds, full.with_dump, median_scrape, scrape, "1/4")
    yield row(
        "One audit after 30 s of churn, median", seconds, results.turnover.audit, median_scrape, scrape, "1/4"
    )
    if probes := results.probes:
        listing = probes.explain_by_listing
        yield row(
            "`explain --server`, median", seconds, probes.explain_by_server, "`explain`", listing, "1/20"
        )


def _costs(results):
    full, alone, dump = results.full, results.api_only, results.full.dump_cost
    yield (
        "With API access alone: peak memory, start to first audit",
        f"{megabytes(alone.peak)}, {seconds(alone.start)}",
    )
    for each in results.streamed:
        yield f"Extra memory for {each.what} of {megabytes(each.size)}", megabytes(each.peak - alone.peak)
    churned = results.turnover
    yield "One audit when nothing has changed", seconds(churned.still_audit)
    yield (
        "Memory in each third of the churn, and its peak",
        ", ".join(map(megabytes, (*churned.memory, churned.peak))),
    )
    if churned.question:
        yield "A question about one job of the backlog", seconds(churned.question)
    if full.without_dump is not None:
        yield "One audit between dumps, median", seconds(full.without_dump)
    yield (
        f"The {len(full.scrapes):,} scrapes during audits: median, slowest",
        f"{seconds(statistics.median(full.scrapes))}, {seconds(max(full.scrapes))}",
    )
    yield "Watch events per CPU second", f"{results.events_per_cpu_second:,.0f}"
    yield "API requests up to the first audit", _by_verb(full.first_requests)
    yield (
        f"API requests in the next {full.audits:,} audits ({seconds(full.seconds)})",
        _by_verb(full.later_requests),
    )
    yield (
        "What a dump costs kube-scheduler",
        f"{seconds(dump.cpu_seconds)} of CPU, {megabytes(dump.log_bytes)} of log",
    )
    yield "Rise of kube-scheduler's peak memory over all dumps", megabytes(dump.peak_rise)
    if probes := results.probes:
        yield (
            "With probes: peak memory, start to first report",
            f"{megabytes(probes.peak)}, {seconds(probes.first_report)}",
        )
        yield "Probes a second, while there is something to ask", f"{probes.per_second:.2f}"
        yield (
            "All CPU used meanwhile, for each probe",
            ", ".join(f"{name} {seconds(cpu)}" for name, cpu in probes.cpu.items()),
        )


def _by_verb(requests):
    return ", ".join(f"{count:,} {verb}" for verb, count in sorted(requests.items())) or "none"
