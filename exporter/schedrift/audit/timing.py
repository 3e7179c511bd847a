from dataclasses import dataclass

from schedrift.audit.cron import CronSchedule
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
    # This takes the place of `dump_interval` for routine dumps.
    dump_schedule: CronSchedule | None = None

    def until_routine_dump(self, last: float) -> float:
        """The seconds from a dump at that time of the wall clock to the next."""
        return self.dump_schedule.after(last) - last if self.dump_schedule else self.dump_interval

    @property
    def usual_grace(self) -> float:
        return DEFAULT_GRACE if self.grace is None else self.grace

    def grace_for(self, graces: Graces, kind: Kind) -> float:
        return graces.by_kind.get(kind, graces.default) if self.grace is None else self.grace

    @property
    def delivery(self) -> float:
        """How long an event may take to reach a scheduler before a report that lacks it counts."""
        return min(1.0, self.usual_grace / 2)
