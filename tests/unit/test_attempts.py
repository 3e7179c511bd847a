"""What unattended healing makes of a write's outcome."""

from schedrift.audit.result import Audit, SourceStatus
from schedrift.healing.attempts import Attempt, Attempts
from schedrift.healing.writes import Action
from schedrift.model import Finding, Kind

STALE = Finding.of_node(Kind.NODE_TAINTS, "default-scheduler", "n1", message="stale", remedy="")


def touched():
    attempts = Attempts(patience=100, rest=600)
    attempts.by_subject[STALE.id] = Attempt(STALE, STALE.scheduler, Action.TOUCH, at=0)
    return attempts


def outcomes(attempts, now, *, findings=(), unproven=()):
    source = SourceStatus("default-scheduler", "kube-scheduler", unproven=frozenset(unproven))
    return [attempt.has_helped for attempt in attempts.judge(Audit((source,), findings=findings), now)]


def test_a_write_has_helped_once_its_finding_ends_and_has_failed_if_that_stands_too_long():
    assert outcomes(touched(), 30) == [True]
    assert outcomes(touched(), 100, findings=(STALE,)) == []
    assert outcomes(touched(), 101, findings=(STALE,)) == [False]


def test_a_finding_that_ends_for_want_of_evidence_is_neither_healed_nor_failed():
    attempts = touched()

    assert outcomes(attempts, 30, unproven=["n1"]) == []
    assert attempts.awaited("default-scheduler") == 1
    assert outcomes(attempts, 101, unproven=["n1"]) == []
    assert attempts.awaited("default-scheduler") == 0


def test_evidence_that_comes_in_time_settles_an_unproven_write():
    attempts = touched()
    outcomes(attempts, 30, unproven=["n1"])

    assert outcomes(attempts, 60) == [True]
