"""One line of a plan: what is wrong, what is written for it, and what came of that."""

from collections.abc import Sequence
from dataclasses import dataclass

from schedrift.audit.result import Leftover
from schedrift.healing.writes import Action, NoWrite, Write
from schedrift.model import Finding, Problem


@dataclass
class Step:
    subject: Finding | Leftover
    action: Action = Action.NONE
    message: str = ""
    is_written: bool = False
    # This is None before any write, and where nothing shows whether the scheduler received the event.
    healed: bool | None = None
    # The source that could show the outcome is down, so its finding only holds.
    is_unseen: bool = False

    @property
    def id(self) -> str:
        subject = self.subject
        return subject.id if isinstance(subject, Finding) else f"leftover:{subject.kind}:{subject.object}"

    @property
    def kind(self) -> str:
        return self.subject.kind if isinstance(self.subject, Finding) else "leftover"

    def will_write(self, writes: Sequence[Write]) -> None:
        self.action = max((write.action for write in writes), key=list(Action).index)
        words = "; ".join(write.words for write in writes)
        self.message = f"{words[0].upper()}{words[1:]}."

    def will_not_write(self, why: object) -> None:
        self.action, self.message = Action.NONE, f"No write, since {str(why).removesuffix('.')}."

    def failed(self, problem: Problem) -> None:
        if isinstance(problem, NoWrite) and not self.is_written:
            self.will_not_write(problem)
        else:
            self.message += f" {'Part of that' if self.is_written else 'That'} failed: {problem}."
