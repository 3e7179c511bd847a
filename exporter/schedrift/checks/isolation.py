"""Runs each check so that its error, or its refusal to end, harms no other."""

import threading
import traceback
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar, cast

from schedrift.fit import Snapshot
from schedrift.model import Cluster, FailedCheck, Kind, Problem
from schedrift.model.words import bounded, duration

T = TypeVar("T")

# The checks bound their own work, so only a fault makes one run this long.
DEADLINE_SECONDS = 240
# A thread cannot be stopped. So a check that overran is not started again before that thread has ended.
_overdue: dict[str, threading.Thread] = {}


class Isolation:
    """A check must return its result and write to nothing but `snapshot`, since it may be abandoned."""

    def __init__(self, cluster: Cluster, lasting: Mapping[str, Any] | None = None) -> None:
        """`lasting` has the results of `run_once`, from an instant with the same objects."""
        self.lasting = dict(lasting or {})
        self.snapshot = Snapshot(cluster)
        self.failed: list[FailedCheck] = []

    def run_once(self, name: str, check: Callable[[Snapshot], T], kinds: Iterable[Kind]) -> T | None:
        """For a check that reads neither the time nor the history."""
        if self.lasting.get(name) is None:
            self.lasting[name] = self.run(name, check, kinds)
        return cast(T | None, self.lasting[name])

    def run(
        self, name: str, check: Callable[[Snapshot], T], kinds: Iterable[Kind], schedulers: Iterable[str] = ()
    ) -> T | None:
        """Returns None if the check has failed. A `Problem` lies in its input, and is passed on."""
        result = _in_a_thread(name, partial(check, self.snapshot))
        if not result.done():
            error = f"it has run for over {duration(DEADLINE_SECONDS)}"
        elif (raised := result.exception()) is None or isinstance(raised, Problem):
            return result.result()
        else:
            error = described(raised)
            # Its frames hold the result, and with it the cluster, in a cycle.
            raised.__traceback__ = None
        self.failed.append(FailedCheck(name, error, frozenset(kinds), frozenset(schedulers)))
        # The check may have left pods assumed on its snapshot, or may still be assuming them.
        self.snapshot = Snapshot(self.snapshot.cluster)
        return None


def described(error: BaseException) -> str:
    """Enough for a report of the fault. The error itself is not kept, since its frames hold the cluster."""
    last = traceback.extract_tb(error.__traceback__)[-1]
    return f"{bounded(repr(error))} at {last.filename.rpartition('schedrift/')[2]}:{last.lineno}"


def _in_a_thread(name: str, check: Callable[[], T]) -> Future[T]:
    """The thread is a daemon, so that one which never ends cannot keep the process alive."""
    result = Future[T]()

    def run() -> None:
        try:
            result.set_result(check())
        except Exception as error:
            result.set_exception(error)

    if not (name in _overdue and _overdue[name].is_alive()):
        thread = threading.Thread(target=run, name=name, daemon=True)
        thread.start()
        thread.join(DEADLINE_SECONDS)
        if thread.is_alive():
            _overdue[name] = thread
    return result
