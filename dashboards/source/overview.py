"""Is any scheduler wrong, and what does it cost?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards.source import health
from dashboards.source.board import board
from dashboards.source.panels import Column, graph, linked, listing, number
from dashboards.source.queries import rate, series, total

_EACH = "cluster, scheduler"
_LEGEND = "{{cluster}} {{scheduler}}"


def build() -> Dashboard:
    rows = {
        "Is any scheduler wrong?": [(4, _headlines()), (8, [_schedulers()]), (8, _history())],
        "What does it cost?": [(8, _costs())],
        "Fluid": [(7, _fluid())],
        "Can schedrift see?": health.lines(),
    }
    return board("overview", "Overview", __doc__, rows)


def _headlines():
    def findings(level):
        return total(series("schedrift_findings", f'level="{level}"'), "check")

    known = series("schedrift_source_info")
    unaudited = series("schedrift_source_info", 'via="none"')
    return [
        number("Errors", "Findings where harm has been shown.", findings("error"), color="red"),
        number("Warnings", "Findings that have done no harm yet.", findings("warning"), color="orange"),
        number(
            "Blocked pods",
            "Waiting pods that drift keeps off a node.",
            total(series("schedrift_blocked_pods"), "scheduler"),
            color="red",
        ),
        number(
            "Caches not audited",
            "Schedulers that were found but cannot be read. Their drift is not in these numbers.",
            f"count(group by (cluster, source) ({unaudited})) or 0 * count({known})",
            color="yellow",
        ),
        number(
            "Sources down",
            "Sources that no replica can read. Their findings are frozen.",
            f"sum(1 - max by (cluster, source) ({series('schedrift_source_up')}))",
            color="orange",
        ),
        number(
            "Oldest audit",
            "Time since the last finished audit, in the cluster where that is longest.",
            f"time() - min(max by (cluster) ({series('schedrift_audit_last_success_timestamp_seconds')}))",
            color="orange",
            above=300,
            unit="s",
        ),
    ]


def _drift():
    return total(series("schedrift_cache_drift"), "scheduler, kind", _EACH)


def _misplaced():
    return total(series("schedrift_placement_violations"), "scheduler, kind", _EACH)


def _blocked():
    return f"max by ({_EACH}) ({series('schedrift_blocked_pods')})"


def _schedulers():
    columns = {
        "Cache drift": Column(_drift(), color="orange"),
        "Blocked pods": Column(_blocked(), color="red"),
        "Broken placements": Column(_misplaced(), color="orange"),
        "Unschedulable pods": Column(
            total(series("schedrift_unschedulable_pods"), "scheduler, reason", _EACH)
        ),
    }
    panel = listing("Schedulers", "0 is checked and clean. An empty cell was not checked.", _EACH, columns)
    return linked(panel, "Scheduler", "findings")


def _history():
    return [
        graph("Cache drift", "Confirmed differences between a cache and the cluster.", {_LEGEND: _drift()}),
        graph("Blocked pods", "Waiting pods that drift keeps off a node.", {_LEGEND: _blocked()}),
        graph("Broken placements", "Bound pods whose hard rules no longer hold.", {_LEGEND: _misplaced()}),
    ]


def _costs():
    def misbooked(title, resource, unit="short"):
        selector = series("schedrift_misbooked_capacity", f'resource=~"{resource}"')
        return graph(
            f"Misbooked {title}",
            "Withheld is free but thought taken. Overpromised is thought free but is not there to give.",
            {_LEGEND + " {{resource}} {{direction}}": f"max by ({_EACH}, resource, direction) ({selector})"},
            unit,
        )

    return [
        misbooked("CPU cores", "cpu"),
        misbooked("memory", "memory", "bytes"),
        misbooked("GPUs and other devices", ".+/.+"),
    ]


def _fluid():
    reordered = rate("schedrift_order_only_updates_total")
    return [
        graph(
            "Dataset drift",
            "Node labels that differ from where a dataset's workers run. Empty without Fluid.",
            {"{{cluster}} {{kind}}": f"max by (cluster, kind) ({series('schedrift_dataset_drift')})"},
        ),
        graph(
            "Order-only updates",
            "Writes that changed nothing but the order of an affinity.",
            {"{{cluster}} {{resource}}": f"max by (cluster, resource) ({reordered})"},
            "ops",
        ),
    ]
