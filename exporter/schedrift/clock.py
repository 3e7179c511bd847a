import asyncio
import time


class Clock:
    """The real clock. Code that measures or waits takes one as an argument, so that tests need not sleep."""

    def monotonic(self) -> float:
        return time.monotonic()

    def wall(self) -> float:
        """Seconds since 1970. This can jump, so it only dates what people read."""
        return time.time()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    def wall_at(self, monotonic: float) -> float:
        return self.wall() - (self.monotonic() - monotonic)


REAL_CLOCK = Clock()
