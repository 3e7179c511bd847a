from typing import Self


class Problem(Exception):  # noqa: N818
    """Something outside schedrift is wrong. The message names the cause and is shown as it is."""

    def bare(self) -> Self:
        """Drop the traceback before storing a problem, or it pins whole copies of the cluster."""
        return self.with_traceback(None)
