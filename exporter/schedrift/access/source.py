"""What every way of reading a scheduler takes and gives. All times are monotonic."""

from typing import NamedTuple, Protocol

from schedrift.model.launch import Command
from schedrift.model.pod import Pod
from schedrift.model.report import CacheReport


class Wish(NamedTuple):
    # A costly report is wanted only once this time has come, and must not have been begun before it.
    since: float
    # The JSON dump shows more, but can take a large scheduler past its memory limit.
    json_is_safe: bool
    # The scheduler's leader or, where the source names a process, the pod that runs it.
    pod: Pod | None = None


class Reading(NamedTuple):
    report: CacheReport
    # The scheduler made it between these two times.
    began: float
    ended: float
    # It changes when the scheduler restarts or another replica takes over.
    incarnation: str = ""
    # The scheduler's flags, where the source can see them.
    command: Command | None = None


class Source(Protocol):
    async def read(self, wish: Wish) -> Reading | None:
        """None where all is well but there is no new report."""
