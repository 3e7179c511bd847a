"""Volcano's metrics, which tell which plugin divides the cluster among its queues, and how."""

from collections import defaultdict

from schedrift.framework import ShareMetrics
from schedrift.integrations.volcano.amounts import scale
from schedrift.integrations.volcano.hierarchy import ROOT
from schedrift.integrations.volcano.jobs.plugins import Capacity, HierarchicalCapacity, Proportion
from schedrift.integrations.volcano.resources import POD_GROUPS
from schedrift.model import Cluster, FairShares, Pod, Problem
from schedrift.model.resources import LARGEST_AMOUNT
from schedrift.text.samples import is_exposition, samples
from schedrift.text.stream import Text

_WEIGHT, _CAPACITY = "volcano_queue_weight", "volcano_queue_real_capacity_milli_cpu"
_DESERVED = "volcano_queue_deserved_"
_MOST_QUEUES, _MOST_RESOURCES = 2000, 50


def _parse(text: Text) -> FairShares | None:
    """Each plugin has a gauge that the other lacks. With none, no group has been scheduled yet."""
    if not is_exposition(text):
        raise Problem("is not in Prometheus' text format")
    plugins, shares = set(), defaultdict[str, dict[str, float]](dict)
    for name, labels, value in samples(text, (_WEIGHT, _CAPACITY, _DESERVED)):
        queue = labels.get("queue_name", "")
        if name == _WEIGHT:
            plugins.add(Proportion.name)
        elif name == _CAPACITY:
            is_boundless = queue == ROOT and value == LARGEST_AMOUNT
            plugins.add(HierarchicalCapacity.name if is_boundless else Capacity.name)
        elif len(shares) < _MOST_QUEUES and len(shares[queue]) < _MOST_RESOURCES:
            resource = labels.get("resource") or ("cpu" if name.endswith("cpu") else "memory")
            shares[queue][resource] = value / scale(resource)
    if HierarchicalCapacity.name in plugins:
        plugins.discard(Capacity.name)
    # A plugin's gauges outlive a reload of the configuration, so two of them tell nothing.
    return FairShares(plugins.pop(), dict(shares)) if len(plugins) == 1 else None


def _port(leader: Pod) -> int | None:
    return leader.command.port("listen-address", 8080) if leader.command.is_on("enable-metrics") else None


def _has_waiting_groups(cluster: Cluster) -> bool:
    groups = POD_GROUPS.objects(cluster) or {}
    return any(group.phase not in ("Running", "Completed") for group in groups.values())


SHARES = ShareMetrics(_parse, _port, _has_waiting_groups)
