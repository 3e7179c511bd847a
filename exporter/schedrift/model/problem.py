from typing import Self


class Problem(Exception):  # noqa: N818
    """Something outside schedrift is wrong. The message names the cause and is shown as it is."""

    def bare(self) -> Self:
        """For one that is kept. Its traceback would grow with each raise, and hold whole snapshots."""
        return self.with_traceback(None)
