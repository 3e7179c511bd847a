"""All that the core knows of one system."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from schedrift.cluster.api_resources import CustomResource
from schedrift.cluster.decode.conventions import Conventions
from schedrift.framework.cache_access import Dumps, Metrics, Probes, ShareMetrics, Snapshots, StatusReports
from schedrift.framework.flags import Flag
from schedrift.model import (
    CacheReport,
    Cluster,
    Command,
    Finding,
    Kind,
    Pod,
    Refusal,
    Release,
    Scope,
    Tally,
    Value,
)
from schedrift.scheduling import Roles, Scheduler
from schedrift.text.sniff import Signatures, WrongFormat
from schedrift.text.stream import Text

DEFAULT_GRACE = 60


class Graces(NamedTuple):
    """For how many seconds a healthy system may show a difference."""

    default: float = DEFAULT_GRACE
    by_kind: Mapping[Kind, float] = {}


class ClusterCheck(NamedTuple):
    """A check that needs only the API server."""

    kinds: frozenset[Kind]
    graces: Graces
    # This takes the cluster, the system's trusted pods and its instances. It returns None if it cannot check.
    run: Callable[[Cluster, Sequence[Pod], Sequence[Scheduler]], list[Finding] | None]


class Lease(NamedTuple):
    namespace: str
    name: str


class Configuration(NamedTuple):
    """A file in one of the system's ConfigMaps. What is read of it becomes `Scheduler.config`."""

    # This takes the system's flags, and returns the ConfigMap's usual name.
    config_map: Callable[[Command], str]
    file: str
    shape: type[Value]
    parse: Callable[[Text], Value]
    # The ConfigMap is asked for only in a cluster that has this resource, if one is given.
    read_with: CustomResource[Any] | None = None
    # The system writes the file, so its pod does not mount it. It is missed only where that pod runs.
    is_status: bool = False


def _no_report(_: Text) -> CacheReport:
    raise WrongFormat("is given for a system whose cache is not audited")


@dataclass(frozen=True, kw_only=True)
class Integration:
    name: str
    # The system is usually installed here, so its pods in this namespace are trusted.
    namespace: str
    # A distribution that serves one of these API groups installs it in that namespace instead.
    distributions: Mapping[str, str] = field(default_factory=dict)
    conventions: Conventions
    resources: tuple[CustomResource[Any], ...] = ()
    cluster_check: ClusterCheck | None = None


@dataclass(frozen=True, kw_only=True)
class SchedulerIntegration(Integration):
    """A system that decides from a cache of the cluster."""

    roles: Roles = field(default_factory=Roles)
    # This takes the system's flags, and returns their scope and notes on flags that mislead.
    scope: Callable[[Command], tuple[Scope, list[str]]]
    # This takes the flags and the namespace of one of its pods. It returns None if no leader is elected.
    lease: Callable[[Command, str], Lease | None] = lambda *_: None
    # This reads any saved or served form of its report, and raises `WrongFormat` for other text.
    parse: Callable[[Text], CacheReport] = _no_report
    configuration: Configuration | None = None
    signatures: Signatures = field(default_factory=dict)
    metrics: Metrics | None = None
    dumps: Dumps | None = None
    snapshots: Snapshots | None = None
    status_reports: StatusReports | None = None
    probes: Probes | None = None
    # This reads the counts in the refusal of a user's pod, and returns None for words that it does not know.
    tally: Callable[[Refusal, Release], Tally | None] | None = None
    shares: ShareMetrics | None = None
    # The `queue` of its jobs names an object of this resource.
    queues: CustomResource[Any] | None = None
    # This sentence tells the operator how to have the cache audited, or audited in more depth.
    access_hint: str = ""
    flags: tuple[Flag, ...] = ()
    graces: Graces = field(default_factory=Graces)

    @property
    def has_reports(self) -> bool:
        return self.parse is not _no_report
