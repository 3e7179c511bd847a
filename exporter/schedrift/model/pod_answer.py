from typing import Literal

from schedrift.model.job import Holder, WaitingJob, WordedBlocker
from schedrift.model.resources import Resources
from schedrift.model.values import Value
from schedrift.model.waiting import Reason, Waiting


class PodAnswer(Value, frozen=True, kw_only=True):
    """One pod evaluated alone. `waiting` says how it fares among the other waiting pods."""

    pod: str
    scheduler: str
    requests: Resources
    gates: tuple[str, ...]
    verdict: Literal["fits", "unschedulable", "unknown"]
    reason: Reason | None
    waiting: Waiting | None
    job: WaitingJob | None
    fits: tuple[str, ...]
    unsure: tuple[str, ...]
    unknowns: tuple[str, ...]
    # Each refused node stands under the first rule that refuses it.
    nodes_by_reason: dict[str, list[str]]
    closest: dict[str, list[str]]
    # This has every rule that refuses each node, and what the node lacks. Only the JSON needs it.
    refused: dict[str, list[tuple[str, str]]]
    smallest_change: tuple[str, ...]
    ending: tuple[Holder, ...]
    provisioning: str | None
    gate_blocker: WordedBlocker | None
    other_blocker: WordedBlocker | None
    scheduler_said: str | None
