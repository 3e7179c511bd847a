"""The ways in which a scheduler can show its cache."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from signal import Signals
from typing import Any, NamedTuple

from schedrift.model import Answer, CacheReport, Cluster, Command, FairShares, Pod, Question, Refusal
from schedrift.text.stream import Text


class ManagedEndpoint(NamedTuple):
    """Where the API server of a managed control plane serves a scheduler's metrics."""

    prefix: str
    paths: tuple[str, ...]


class Metrics(NamedTuple):
    """HTTP endpoints, whose answers are joined and parsed as one text."""

    paths: tuple[str, ...]
    # This takes the leader's pod. It returns None if the pod's port cannot be reached, or must not be.
    port: Callable[[Pod], int | None]
    # The scheduler speaks HTTPS and asks the API server who we are, so it may be sent our own token.
    uses_kubernetes_auth: bool = False
    # The key is the API group that such a control plane serves.
    managed: Mapping[str, ManagedEndpoint] = {}


class ShareMetrics(NamedTuple):
    """Metrics that show none of a scheduler's cache, but how it divides the cluster among its queues."""

    parse: Callable[[Text], FairShares | None]
    # This takes the leader's pod, as for `Metrics`.
    port: Callable[[Pod], int | None]
    is_needed: Callable[[Cluster], bool]


class LogDump(NamedTuple):
    signal: Signals
    # The first line of a dump holds these bytes.
    marker: bytes
    # This yields each whole dump among the lines, as soon as it ends.
    parse: Callable[[Iterable[str]], Iterator[CacheReport]]
    # Where text can imitate a dump's end, `parse` reads on, and the lines stop once these bytes and then a
    # moment with no marker have passed.
    closing: bytes | None = None


class FileDump(NamedTuple):
    signal: Signals
    file_name: re.Pattern[str]
    folder: Callable[[Command], str]
    # Given the cluster and the scheduler's pods, this says whether the dump cannot end the process.
    is_safe: Callable[[Cluster, Sequence[Pod]], bool]


class Dumps(NamedTuple):
    """What a scheduler writes when it is signalled."""

    # Only a process with one of these names is signalled.
    programs: tuple[str, ...]
    log: LogDump
    file: FileDump | None = None
    # The scheduler's image holds `kill`, `ls`, `cat` and `rm`.
    supports_exec: bool = False
    # The scheduler makes no dump if this flag of its own is false.
    enabled_by: str = ""
    # This reads the scheduler names in the file behind the scheduler's --config.
    configured_names: Callable[[Text], list[str]] | None = None

    def folder(self, command: Command) -> str:
        return self.file.folder(command) if self.file else ""


class Probes(NamedTuple):
    """How to ask the scheduler with a pod that it must refuse."""

    # This returns the scheduling fields of that pod's spec.
    spec: Callable[[Question], dict[str, Any]]
    # This returns None for words that it does not know.
    answer: Callable[[Refusal], Answer | None]


class Snapshots(NamedTuple):
    """A costly report that a scheduler serves to anyone, but only on its pod's own loopback address."""

    path: str
    # This takes the leader's pod.
    port: Callable[[Pod], int]


class StatusReports(NamedTuple):
    """The scheduler writes its totals to the API server, which also passes on questions about them."""

    group: str
    # Given the cluster and the versions of each API group, this returns the paths that are worth asking now.
    paths: Callable[[Cluster, Mapping[str, Set[str]]], Sequence[str]]
