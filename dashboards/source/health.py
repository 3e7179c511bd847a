"""The exporter's own health, at the foot of the overview."""

from dashboards.source.board import Line
from dashboards.source.panels import Column, graph, listing
from dashboards.source.queries import ours, rate, series

_REPLICA = "{{cluster}} {{instance}}"


def lines() -> list[Line]:
    return [(7, _sources()), (7, _work()), (7, _footprint())]


def _sources():
    def each(metric):
        return f"max by (cluster, source) ({series(metric)})"

    reads = {
        "Down": Column(f"1 - {each('schedrift_source_up')}", "bool_yes_no", "orange"),
        "Since last read": Column(
            f"time() - ({each('schedrift_source_last_success_timestamp_seconds')} > 0)", "s"
        ),
        "Read took": Column(each("schedrift_source_read_duration_seconds"), "s"),
    }
    depth = "cluster, source, system, via"
    return [
        listing(
            "Sources",
            "A source that needs a signal is read only every few minutes.",
            "cluster, source",
            reads,
        ),
        listing(
            "Depth of each audit",
            "json and log are whole dumps, metrics shows less, and none is not audited.",
            depth,
            {"Replicas": Column(f"count by ({depth}) ({series('schedrift_source_info')})")},
        ),
    ]


def _work():
    def summed(metric, by="cluster"):
        return f"sum by ({by}) ({rate(metric)})"

    seconds, audits = (
        summed(f"schedrift_audit_duration_seconds_{part}", "cluster, instance") for part in ("sum", "count")
    )
    failures = {
        "{{cluster}} audits": summed("schedrift_audit_failures_total"),
        "{{cluster}} reads of {{source}}": summed("schedrift_source_failures_total", "cluster, source"),
        "{{cluster}} watches": summed("schedrift_watch_errors_total"),
        "{{cluster}} own view repaired": summed("schedrift_watch_repairs_total"),
    }
    requests = {
        "{{cluster}} {{verb}} {{code}}": summed("schedrift_api_requests_total", "cluster, verb, code")
    }
    return [
        graph(
            "Audit duration", "The mean. Keep it below --interval.", {_REPLICA: f"{seconds} / {audits}"}, "s"
        ),
        graph("Failures", "A repair means that schedrift's own watch had missed an event.", failures, "ops"),
        graph("API requests", "The load on the API server. A 403 is a missing right.", requests, "reqps"),
    ]


def _footprint():
    objects = f"max by (cluster, resource) ({series('schedrift_cluster_objects')}) > 0"
    memory, cpu = ours(series("process_resident_memory_bytes")), ours(rate("process_cpu_seconds_total"))
    return [
        graph("Objects watched", "Memory grows with these.", {"{{cluster}} {{resource}}": objects}),
        graph("Memory", "Resident memory of each replica.", {_REPLICA: memory}, "bytes"),
        graph("CPU", "Cores used by each replica.", {_REPLICA: cpu}),
    ]
