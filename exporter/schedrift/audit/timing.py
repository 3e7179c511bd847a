from collections.abc import Mapping
from dataclasses import dataclass

from schedrift.model.finding import DATASET_KINDS, Kind

DEFAULT_GRACE = 60
# Fluid labels nodes every 90 s, and the pod garbage collector holds a deleted node's pods for a minute.
CLUSTER_GRACES: Mapping[Kind | None, float] = {Kind.NODE_GONE: 120, **dict.fromkeys(DATASET_KINDS, 200)}


@dataclass(frozen=True)
class Timing:
    interval: float = 30
    grace: float | None = None
    dump_interval: float = 600

    def grace_for(self, needs: Mapping[Kind | None, float], kind: Kind) -> float:
        return needs.get(kind, needs.get(None, DEFAULT_GRACE)) if self.grace is None else self.grace

    @property
    def delivery(self) -> float:
        """How long an event may take to reach a scheduler without counting as a sighting."""
        return min(1.0, (DEFAULT_GRACE if self.grace is None else self.grace) / 2)
