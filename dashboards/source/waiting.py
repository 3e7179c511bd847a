"""Which pods wait, why, and for how long?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards.source.board import board, scheduler_variable
from dashboards.source.panels import Column, graph, listing, number
from dashboards.source.queries import SCHEDULER, series, total

_PODS = series("schedrift_unschedulable_pods", SCHEDULER)
_OLDEST = series("schedrift_unschedulable_oldest_timestamp_seconds", SCHEDULER)


def build() -> Dashboard:
    rows = {"Waiting pods": [(4, _headlines()), (9, _history()), (9, _now())]}
    return board("waiting", "Waiting pods", __doc__, rows, [scheduler_variable()])


def _headlines():
    starved = series("schedrift_unschedulable_pods", SCHEDULER, 'reason="starved"')
    return [
        number(
            "Unschedulable", "Gated and terminating pods are not counted.", total(_PODS, "scheduler, reason")
        ),
        number(
            "Starved", "Pods that wait although they fit a node.", total(starved, "scheduler"), color="red"
        ),
        number(
            "Blocked by drift",
            "Pods that a wrong cache keeps off a node.",
            total(series("schedrift_blocked_pods", SCHEDULER), "scheduler"),
            color="red",
        ),
        number(
            "Longest wait",
            "The age of the oldest unschedulable pod.",
            f"time() - min({_OLDEST}) or 0 * sum({_PODS})",
            unit="s",
        ),
    ]


def _history():
    return [
        graph(
            "Pods by reason",
            "Each pod has one reason: the rule that stopped the nodes that came closest.",
            {"{{reason}}": total(_PODS, "scheduler, reason", "reason")},
        ),
        graph(
            "Longest wait by reason",
            "A scale-up stays low. A line that keeps climbing is a pod that is stuck.",
            {"{{reason}}": f"time() - min by (reason) ({_OLDEST})"},
            "s",
        ).no_value("No pod waits"),
    ]


def _now():
    reason, pod = "cluster, scheduler, reason", "cluster, scheduler, object_namespace, object_name"
    starved = series("schedrift_finding_since_timestamp_seconds", SCHEDULER, 'kind="pod_starved"')
    columns = {
        "Longest wait": Column(f"time() - min by ({reason}) ({_OLDEST})", "s"),
        "Pods": Column(f"max by ({reason}) ({_PODS}) > 0"),
    }
    return [
        listing("Reasons", "schedrift explain names the pods, and what each node lacks.", reason, columns),
        listing(
            "Starved pods",
            "Each fits a node, and its scheduler has not placed it.",
            pod,
            {"Starved for": Column(f"time() - min by ({pod}) ({starved})", "s")},
        ),
    ]
