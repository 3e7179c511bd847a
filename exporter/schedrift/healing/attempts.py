"""The findings that unattended healing has written for, and what came of that."""

from collections.abc import Iterator
from dataclasses import dataclass

from schedrift.audit.result import Audit
from schedrift.healing.writes import Action
from schedrift.model import Finding, Kind

# These findings end with any event of their node, or never, whether or not their scheduler got it.
_ABOUT_A_BIND = (Kind.STALE_BIND, Kind.OUTSIDE_SCOPE)


def subject_of(finding: Finding) -> str:
    """All the binds to one node have one cause."""
    return f"{finding.kind}:{finding.node}" if finding.kind in _ABOUT_A_BIND else finding.id


@dataclass
class Attempt:
    finding: Finding
    scheduler: str
    action: Action
    at: int
    # This is None until it is known.
    has_helped: bool | None = None

    @property
    def is_telling(self) -> bool:
        """Whether the end of its finding would show that the scheduler received our event."""
        return self.finding.kind not in _ABOUT_A_BIND


class Attempts:
    def __init__(self, patience: float, rest: float) -> None:
        """A write has `patience` seconds to help. A finding is then left alone for `rest`."""
        self.by_subject: dict[str, Attempt] = {}
        self._patience, self._rest = patience, rest

    def judge(self, audit: Audit, now: int) -> Iterator[Attempt]:
        """Yields those whose outcome has now become known."""
        standing = {subject_of(finding) for finding in audit.findings if not finding.is_fenced}
        unproven = {node for source in audit.sources for node in source.unproven}
        for subject, attempt in [*self.by_subject.items()]:
            finding, is_due = attempt.finding, now > attempt.at + self._patience
            # A pod stays where it is when its node is fenced.
            stands = subject in standing and finding.kind is not Kind.OUTSIDE_SCOPE
            is_unsure = (finding.scheduler, finding.kind) in audit.in_doubt
            if attempt.has_helped is None and not stands and finding.node in unproven:
                # Nothing shows whether the write has helped.
                if is_due:
                    del self.by_subject[subject]
                continue
            if attempt.has_helped is None and (is_due or (attempt.is_telling and not (stands or is_unsure))):
                attempt.has_helped = not stands
                yield attempt
            has_rested = attempt.has_helped is False and now > attempt.at + self._rest
            if attempt.has_helped is not None and (subject not in standing or has_rested):
                del self.by_subject[subject]

    def awaited(self, scheduler: str) -> int:
        return sum(one.scheduler == scheduler and one.has_helped is None for one in self.by_subject.values())

    def forget_unhelpful(self, scheduler: str) -> None:
        """What failed while its watch was broken is worth another write."""
        others = self.by_subject.items()
        self.by_subject = {key: one for key, one in others if one.scheduler != scheduler or one.has_helped}
