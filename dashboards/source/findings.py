"""What is wrong with a scheduler, and on which nodes?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards.source.board import board, scheduler_variable, variable
from dashboards.source.panels import Column, graph, linked, listing, number
from dashboards.source.queries import SCHEDULER, series, total

_FINDING = "schedrift_finding_since_timestamp_seconds"
_IDENTITY = "cluster, scheduler, level, kind, node, object_kind, object_namespace, object_name"


def build() -> Dashboard:
    rows = {
        "The scheduler": [(4, _headlines()), (8, _by_kind())],
        "Its nodes": [(9, _by_node()), (12, [_each()])],
    }
    variables = [scheduler_variable(), variable("node", series(_FINDING, SCHEDULER))]
    return board("findings", "Findings", __doc__, rows, variables)


def _since(*matchers):
    selector = series(_FINDING, SCHEDULER, 'node=~"$node"', *matchers)
    return f"min by ({_IDENTITY}) ({selector})"


def _headlines():
    def count(metric, labels="scheduler, kind"):
        return total(series(metric, SCHEDULER), labels)

    return [
        number(
            "Cache drift",
            "Confirmed differences between the cache and the cluster.",
            count("schedrift_cache_drift"),
            color="orange",
        ),
        number(
            "Blocked pods",
            "Waiting pods that the drift keeps off a node.",
            count("schedrift_blocked_pods", "scheduler"),
            color="red",
        ),
        number(
            "Broken placements",
            "Bound pods whose hard rules no longer hold.",
            count("schedrift_placement_violations"),
            color="orange",
        ),
        number(
            "Findings not listed",
            "Those of any scheduler beyond --max-finding-series. schedrift audit lists them.",
            f"sum(max by (cluster) ({series('schedrift_findings_omitted')}))",
            color="yellow",
        ),
    ]


def _by_kind():
    def kinds(title, metric):
        query = total(series(metric, SCHEDULER), "scheduler, kind", "kind")
        return graph(
            title, "A kind that this scheduler's source cannot show has no line.", {"{{kind}}": query}
        )

    return [
        kinds("Cache drift by kind", "schedrift_cache_drift"),
        kinds("Broken placements by kind", "schedrift_placement_violations"),
    ]


def _by_node():
    on_nodes, node = _since('node!=""'), "cluster, node"
    errors = _since('node!=""', 'level="error"')
    columns = {
        "Errors": Column(f"count by ({node}) ({errors})", color="red"),
        "Findings": Column(f"count by ({node}) ({on_nodes})"),
        "Oldest": Column(f"time() - min by ({node}) ({on_nodes})", "s"),
    }
    nodes = listing("Nodes with findings", "Click a node to see only its findings.", node, columns)
    history = graph(
        "Findings by node",
        "Many nodes at once suggest a broken watch; one node, a single lost event.",
        {"{{cluster}} {{node}}": f"topk(20, count by ({node}) ({on_nodes}))"},
    )
    return [linked(nodes, "Node", "findings").no_value("-"), history.no_value("No findings")]


def _each():
    return listing(
        "Findings",
        "schedrift's own page adds the cached and live values, and the remedy.",
        _IDENTITY,
        {"Age": Column(f"time() - {_since()}", "s")},
    ).no_value("-")
