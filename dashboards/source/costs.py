"""What has drift cost, and how soon was it found and healed? It is one screen for a weekly review."""

from grafana_foundation_sdk.models.dashboard import Dashboard, DashboardDashboardTime

from dashboards.source.board import board, scheduler_variable
from dashboards.source.panels import Column, graph, listing, number
from dashboards.source.queries import SCHEDULER, rate

_BY_QUEUE = "cluster, scheduler, queue"
_WITHHELD = "withheld_resource_seconds", 'resource=~".+/gpu"'


def build() -> Dashboard:
    figures = {
        "GPU-hours withheld": ("GPUs that were free, but that a cache took to be in use.", "short"),
        "Job-hours blocked": ("For how long drift kept jobs and lone pods from starting.", "short"),
        "Time to find": ("The mean time from the first sight of a drift to its confirmation.", "s"),
        "Time to heal": ("The mean time from its confirmation to its end.", "s"),
    }
    headlines = [
        number(title, description, query, unit=unit)
        for (title, (description, unit)), query in zip(figures.items(), _figures(""), strict=True)
    ]
    columns = {
        title: Column(query, unit)
        for (title, (_, unit)), query in zip(figures.items(), _figures(_BY_QUEUE), strict=True)
    }
    by_queue = listing("By scheduler and queue", "Drift on a node is in no queue.", _BY_QUEUE, columns)
    graphs = [
        graph(title, "By scheduler and queue.", {"{{scheduler}} {{queue}}": _now(_BY_QUEUE, *counter)})
        for title, counter in {"GPUs withheld": _WITHHELD, "Jobs blocked": ("blocked_job_seconds",)}.items()
    ]
    rows = {"In this time range": [(4, headlines), (8, [by_queue]), (8, graphs)]}
    built = board("costs", "What drift costs", __doc__, rows, [scheduler_variable()])
    built.time = DashboardDashboardTime("now-7d", "now")
    return built


def _figures(by):
    def mean(seconds, findings):
        return f"{_whole(by, seconds)} / clamp_min({_whole(by, findings)}, 1)"

    hours = (f"{_whole(by, *counter)} / 3600" for counter in (_WITHHELD, ("blocked_job_seconds",)))
    return [*hours, mean("time_to_find_seconds", "found"), mean("time_to_heal_seconds", "ended")]


def _now(by, name, *matchers):
    each = rate(f"schedrift_drift_{name}_total", SCHEDULER, *matchers)
    return f"sum by ({by}) (max by ({_BY_QUEUE}, resource) ({each}))"


def _whole(by, *counter):
    """Replicas count once, and a pod that has replaced another goes on from it."""
    return f"(sum_over_time({_now(by, *counter)}[$__range:$__interval]) * $__interval_ms / 1000)"
