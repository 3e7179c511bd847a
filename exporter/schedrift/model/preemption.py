"""Whether a scheduler evicts other work for what waits, and what it has evicted."""

from enum import StrEnum, auto
from typing import NamedTuple

from schedrift.model.values import Value


class Owner(Value, frozen=True):
    kind: str
    name: str


class Cause(StrEnum):
    """Why a scheduler evicts nothing for a pod or a job."""

    OFF = auto()
    PRIORITY = auto()
    # The holders use no more than their share.
    WITHIN_SHARE = auto()
    MUST_BORROW = auto()
    # A gang's minimum, a mark or a minimum runtime shields the holders.
    PROTECTED = auto()
    NOT_ADMITTED = auto()
    NOT_ENOUGH = auto()


class WordedCause(Value, frozen=True):
    cause: Cause
    message: str
    change: str | None = None


class Preemption(Value, frozen=True):
    # None means that we cannot tell, and `unknown` says why.
    possible: bool | None
    # None means that the scheduler's choice cannot be foreseen.
    victims: tuple[str, ...] | None = ()
    # Work that lacks no room has no cause.
    causes: tuple[WordedCause, ...] = ()
    unknown: str | None = None


class Why(StrEnum):
    PRIORITY = auto()
    RECLAIM = auto()
    # The work was moved, to gather free room on fewer nodes.
    CONSOLIDATION = auto()


class PreemptedBy(Value, frozen=True):
    # None means that the scheduler names nobody.
    job: str | None
    owner: Owner | None
    why: Why
    at: int
    # This pod or job was evicted. A pod that waits may have been made in its place.
    victim: str


class LostWork(NamedTuple):
    """A pod or a Workload that we saw evicted, with what it had used until then."""

    scheduler: str
    queue: str
    job: str
    why: Why
    at: int
    part: str
    # Each amount is multiplied by the seconds for which it was held.
    work: tuple[tuple[str, int], ...]
