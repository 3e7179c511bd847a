from dataclasses import dataclass

from schedrift.framework import DEFAULT_GRACE, Graces
from schedrift.model import Kind


@dataclass(frozen=True)
class Timing:
    interval: float = 30
    # The operator's grace takes the place of all others.
    grace: float | None = None
    dump_interval: float = 600
    # A one-shot audit cannot wait for a file to be rewritten, and takes the file as it is.
    is_one_shot: bool = False

    def grace_for(self, graces: Graces, kind: Kind) -> float:
        return graces.by_kind.get(kind, graces.default) if self.grace is None else self.grace

    @property
    def delivery(self) -> float:
        """How long an event may take to reach a scheduler before a report that lacks it counts."""
        return min(1.0, (DEFAULT_GRACE if self.grace is None else self.grace) / 2)
