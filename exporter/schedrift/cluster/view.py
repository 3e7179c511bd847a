"""What an audit asks of the cluster's side, whether it is live or saved."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Protocol

from schedrift.cluster.api import Api
from schedrift.model.cluster import Cluster
from schedrift.model.finding import Fact


@dataclass
class Activity:
    """Running totals, by resource unless noted."""

    requests: Counter[tuple[str, str]] = field(default_factory=Counter)  # by verb and status code
    events: Counter[str] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)
    repairs: Counter[str] = field(default_factory=Counter)
    reorderings: Counter[str] = field(default_factory=Counter)
    flapping: Counter[tuple[str, str]] = field(default_factory=Counter)  # by resource and object


class View(Protocol):
    # None for saved files, which count as one instant.
    api: Api | None
    activity: Activity

    async def refresh(self) -> list[str]:
        """Raises if the view cannot be relied on. Else says what it leaves out."""

    async def snapshot(self) -> Cluster: ...

    def changed_since(self, fact: Fact, time: float) -> bool: ...

    async def verify(self, facts: Collection[Fact], cluster: Cluster) -> set[Fact]:
        """Those on which a direct read agrees with the snapshot. It may stop short of the last."""
