"""What a scheduler weighs beyond the fit rules when it leaves a pod waiting."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from schedrift.checks.refusal_messages import DEFAULT_PLUGINS
from schedrift.fit import Snapshot
from schedrift.model import Pod, Reason

if TYPE_CHECKING:
    from schedrift.checks.schedulers import SchedulersByName


class Hold(NamedTuple):
    """A reason for which a pod may rightly wait."""

    reason: Reason
    message: str


class WaitPolicy:
    """This policy starts every pod that fits, one at a time. An integration overrides what its system adds.

    A simulation makes one object of each class, for all the instances that use it.
    """

    known_refusals = DEFAULT_PLUGINS

    def __init__(self, snapshot: Snapshot, schedulers: "SchedulersByName") -> None:
        self.snapshot, self.schedulers = snapshot, schedulers

    def as_scheduled(self, pod: Pod) -> Pod:
        """The pod with what its scheduler's filters need to know of other objects, such as its gang."""
        return pod

    def gang(self, pod: Pod) -> str | None:
        """Pods with the same answer are tried together. None means that the pod is tried alone."""
        return None

    def reserve(self, gang: Sequence[Pod]) -> None:
        """Runs before any pod is tried, to mark on the snapshot the room that is kept for these pods."""

    def explain_gang(self, gang: Sequence[Pod], fits_nowhere: Callable[[Pod], bool]) -> Mapping[str, Hold]:
        """Reasons, by pod, that take the place of those that the fit rules give."""
        return {}

    def binding(self, pod: Pod) -> Hold | None:
        """What a pod still waits for that its scheduler has already sent to a node."""
        return None

    def awaits_nominated_node(self, pod: Pod) -> bool:
        """Whether the pod waits for its nominated node even if another falls free."""
        return False

    def hold(self, pod: Pod) -> Hold | None:
        """Why a pod that fits may not start."""
        return None

    def chosen_node(self, pod: Pod) -> str | None:
        """The node that the scheduler says it would give the pod."""
        return None

    def assume_pod(self, pod: Pod) -> None:
        """Runs when the simulation has placed the pod, so that it can be counted against a quota."""

    def forget_pod(self, pod: Pod) -> None:
        """Undoes `assume_pod`."""

    def shortfall(self, placed: Sequence[Pod]) -> str | None:
        """Why a gang cannot start with only these of its waiting pods placed."""
        return None
