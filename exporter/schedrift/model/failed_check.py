from schedrift.model.finding import Kind
from schedrift.model.values import Value


class FailedCheck(Value, frozen=True):
    """One of our own checks raised an error or did not end, so nothing is known of what it looks for."""

    name: str
    error: str
    kinds: frozenset[Kind] = frozenset()
    # With none, the check is about every scheduler.
    schedulers: frozenset[str] = frozenset()

    def covers(self, scheduler: str, kind: Kind) -> bool:
        return kind in self.kinds and (not self.schedulers or scheduler in self.schedulers)

    def __str__(self) -> str:
        return f"The check of {self.name} failed, which is a fault of schedrift: {self.error}."
