from collections.abc import Awaitable, Callable

from schedrift.access.settings import InstanceSettings
from schedrift.clock import REAL_CLOCK
from schedrift.sources import pacing
from schedrift.sources.source import Reading, ReportRequest
from schedrift.sources.target import Target


class Signaller(pacing.Signaller):
    def __init__(
        self, settings: InstanceSettings, locate: Callable[[ReportRequest], Awaitable[Target]]
    ) -> None:
        super().__init__(settings.config(), locate, REAL_CLOCK)

    async def read(self, wish: ReportRequest) -> Reading | None:
        return await super().read(wish)
