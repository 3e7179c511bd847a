from collections.abc import Iterator
from contextlib import contextmanager


class OutOfSteps(Exception):  # noqa: N818
    """The work is given up, and its answer is that we cannot tell."""


class Steps:
    """Bounds the work on jobs. A step takes about a microsecond.

    Steps are counted rather than timed, so the same cluster always gives the same result.
    """

    def __init__(self) -> None:
        self.left = 0

    def allow(self, steps: int) -> None:
        self.left = steps

    @contextmanager
    def unbounded(self) -> Iterator[None]:
        """This is for work that is done once for all jobs, and grows only with their number."""
        left, self.left = self.left, 1 << 62
        try:
            yield
        finally:
            self.left = left

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise OutOfSteps
