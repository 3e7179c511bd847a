"""What an audit asks of the cluster's side, whether it is live or saved."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Protocol

from schedrift.cluster.api import Api
from schedrift.model import Cluster, Fact


@dataclass
class ApiStats:
    """Running totals, by resource unless noted."""

    requests: Counter[tuple[str, str]] = field(default_factory=Counter)  # by verb and status code
    events: Counter[str] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)
    repairs: Counter[str] = field(default_factory=Counter)
    reorderings: Counter[str] = field(default_factory=Counter)
    flapping: Counter[tuple[str, str]] = field(default_factory=Counter)  # by resource and object


class View(Protocol):
    # Saved files count as one instant, and have no API server.
    is_saved: bool
    api: Api | None
    stats: ApiStats

    async def refresh(self) -> list[str]:
        """Raises if the view cannot be relied on. Otherwise returns notes on what it leaves out."""

    async def current(self) -> Cluster:
        """The cluster for an audit. `verify` holds direct reads against the last of these."""

    async def peek(self) -> Cluster:
        """The cluster for any other use."""

    def changed_since(self, fact: Fact, time: float) -> bool: ...

    async def verify(self, facts: Collection[Fact], cluster: Cluster) -> set[Fact]:
        """The facts on which a direct read agrees with `cluster`. Only so many are read in one call."""
