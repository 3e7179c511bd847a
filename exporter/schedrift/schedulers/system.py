"""All that the rest of schedrift needs to know of one kind of scheduler."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from schedrift.model.finding import Kind
from schedrift.model.launch import Command
from schedrift.model.report import CacheReport
from schedrift.model.scheduler import Habits, Scope
from schedrift.text.stream import Text


class Lease(NamedTuple):
    namespace: str
    name: str


@dataclass(frozen=True)
class System:
    name: str
    # Where it is usually installed, the label of its pods, and the names of its process.
    namespace: str
    label: tuple[str, str]
    programs: tuple[str, ...]
    habits: Habits
    # Its scope by its flags, and what it will silently ignore of them.
    scope: Callable[[Command], tuple[Scope, list[str]]]
    # Given its flags and its namespace. None where it holds no election.
    lease: Callable[[Command, str], Lease | None]
    # Any saved or served form of its report.
    parse: Callable[[Text], CacheReport]
    # What the operator can do to have its cache audited, or audited in more depth.
    deeper: str
    # Each whole dump among the lines of its log, as soon as it ends.
    log_dumps: Callable[[Iterable[str]], Iterator[CacheReport]] | None = None
    # The names that it serves, by the file behind its --config.
    configured_names: Callable[[Text], list[str]] | None = None
    writes_json: bool = False
    metrics_paths: tuple[str, ...] = ()
    # The least grace that it needs: for some kinds, and under None for the rest.
    graces: Mapping[Kind | None, float] = field(default_factory=dict)
