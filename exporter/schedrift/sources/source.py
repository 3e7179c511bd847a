"""What every way of reading a scheduler takes and gives. All times are monotonic."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from schedrift.model import CacheReport, Cluster, Command, Pod
from schedrift.text.stream import Text

Parser = Callable[[Text], CacheReport]


class ReportRequest(NamedTuple):
    # A costly report is wanted only once this time has come, and must not have been begun before it.
    since: float
    # The JSON dump shows more, but can take a large scheduler past its memory limit.
    json_is_safe: bool
    # This is the scheduler's leader or, where the source names a process, the pod that runs it.
    pod: Pod | None = None
    cluster: Cluster | None = None


class Reading(NamedTuple):
    report: CacheReport
    # The scheduler made the report between these two times.
    began: float
    ended: float
    # This changes when the scheduler restarts or another replica takes over.
    incarnation: str = ""
    # These are the scheduler's flags, where the source can see them.
    command: Command | None = None


class Source(Protocol):
    async def read(self, request: ReportRequest) -> Reading | None:
        """Returns None if all is well but there is no new report."""


class PacedSource(Source, Protocol):
    """A source whose reports are costly, and that a relay can therefore serve."""

    # This says whether the last report is of the scheduler that runs now.
    has_reported: bool
