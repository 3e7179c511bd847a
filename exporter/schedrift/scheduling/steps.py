from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

_ENDLESS = 1 << 62


class OutOfSteps(Exception):  # noqa: N818
    """The work is given up, and its answer is that we cannot tell."""


class Spent:
    steps = 0


class Steps:
    """Bounds the work on jobs. A step takes about a microsecond.

    Steps are counted rather than timed, so the same cluster always gives the same result.
    """

    def __init__(self) -> None:
        self.left = _ENDLESS

    @contextmanager
    def limit(self, steps: int) -> Iterator[Spent]:
        """The block ends quietly once it has taken so many steps. They count against no outer limit."""
        outer, self.left, spent = self.left, steps, Spent()
        try:
            with suppress(OutOfSteps):
                yield spent
        finally:
            spent.steps, self.left = steps - max(self.left, 0), outer

    def unbounded(self) -> AbstractContextManager[Spent]:
        """This is for work that is done once for all jobs, and grows only with their number."""
        return self.limit(_ENDLESS)

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise OutOfSteps
