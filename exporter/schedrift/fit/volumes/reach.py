"""The nodes that can use a volume that exists."""

from schedrift.fit.node_index import NodeIndex, NodeSet, union
from schedrift.model import ZONE_LABELS, PersistentVolume


def by_affinity(volume: PersistentVolume, index: NodeIndex) -> NodeSet:
    """The scheduler matches a volume against a node's labels alone, so `matchFields` always hold."""
    if volume.node_terms is None:
        return index.all
    return union(index.matching(term.labels) for term in volume.node_terms if not term.is_empty)


def by_zone_labels(volume: PersistentVolume, index: NodeIndex) -> NodeSet:
    in_zone = index.all
    for key, zones in volume.zone_labels.items():
        allowed = 0
        for zone in zones.split("__"):
            by_new_name = index.lacking([key]) & index.by_label(ZONE_LABELS[key]).get(zone, 0)
            allowed |= index.by_label(key).get(zone, 0) | by_new_name
        in_zone &= allowed
    # A node with no zone label at all is taken to be in a cluster of one zone.
    zoneless = index.all
    for key in ZONE_LABELS:
        zoneless &= index.lacking([key])
    return in_zone | zoneless
