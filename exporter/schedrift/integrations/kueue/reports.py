"""What Kueue says of its cache beyond its status: its dump, its visibility API and its metrics."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Set
from typing import Any

import msgspec
from msgspec import field

from schedrift.cluster.decode.wire import Metadata, Quantities, Wire
from schedrift.integrations.kueue.amounts import amounts
from schedrift.integrations.kueue.queues import ADMITTED, PENDING, RESERVING
from schedrift.integrations.kueue.usage import differences
from schedrift.integrations.kueue.workloads import GROUP, VERSIONS
from schedrift.model import Aspect, CachedJob, CachedNode, CacheReport, Cluster, Problem, Via
from schedrift.text.json_cursor import JsonCursor
from schedrift.text.logs import unwrapped
from schedrift.text.samples import is_exposition, samples
from schedrift.text.sniff import WrongFormat
from schedrift.text.stream import Text, check_count

_VISIBILITY, _SUMMARY = f"visibility.{GROUP}", "PendingWorkloadsSummary"
SIGNATURES = {
    r'"logger": ?"dumper"': "Kueue's log",
    _SUMMARY: "an answer of Kueue's visibility API",
    r"(?m)^(?:# HELP )?kueue_": "Kueue's metrics",
}
_QUOTAS = frozenset({Aspect.QUOTAS})
# Kueue sorts a whole queue for each question.
_MOST_QUEUES, _MOST_NAMES = 5, 10_000
_COUNTS = {
    "kueue_pending_workloads": PENDING,
    "kueue_reserving_active_workloads": RESERVING,
    "kueue_admitted_active_workloads": ADMITTED,
}


def visibility_paths(cluster: Cluster, groups: Mapping[str, Set[str]]) -> list[str]:
    """Only a queue that counts more waiting Workloads than exist is asked for their names."""
    version = next((version for version in VERSIONS if version in groups.get(_VISIBILITY, ())), None)
    found = differences(cluster) if version else {}
    queues = sorted(name for name, drift in found.items() if drift.excess(PENDING) > 0)[:_MOST_QUEUES]
    return [
        f"/apis/{_VISIBILITY}/{version}/clusterqueues/{name}/pendingworkloads?limit={_MOST_NAMES}"
        for name in queues
    ]


def parse(text: Text) -> CacheReport:
    if is_exposition(text):
        return _from_metrics(text)
    try:
        return _from_summaries(text) if _SUMMARY in text.head else _from_log(text)
    except (ValueError, OverflowError, RecursionError) as error:
        raise Problem(f"holds a report of Kueue that cannot be read: {error}") from None


def _from_metrics(text: Text) -> CacheReport:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    is_kueues = False
    for name, labels, value in samples(text, ("kueue_",)):
        is_kueues = True
        if name in _COUNTS and labels.get("replica_role") == "follower":
            raise Problem("comes from a standby, not from the leader")
        if name in _COUNTS:
            counts[labels.get("cluster_queue", "")][_COUNTS[name]] += int(value)
    if not is_kueues:
        raise WrongFormat("holds none of Kueue's metrics")
    by_queue = {name: dict(figures) for name, figures in counts.items()}
    return CacheReport(Via.METRICS, _QUOTAS, job_counts=by_queue)


class _Pending(Wire):
    metadata: Metadata
    local_queue_name: str = ""


def _from_summaries(text: Text) -> CacheReport:
    """The text has answers one after another, or in a map by queue."""
    cursor, jobs = JsonCursor(text), list[CachedJob]()

    def read_object() -> None:
        for name in cursor.members():
            if name == "items" and cursor.peek() == "[":
                for _ in cursor.elements():
                    found = msgspec.json.decode(msgspec.json.encode(cursor.value()), type=_Pending)
                    local_queue = f"{found.metadata.namespace}/{found.local_queue_name}"
                    jobs.append(CachedJob(found.metadata.key, local_queue))
                    check_count(len(jobs))
            elif cursor.peek() == "{":
                read_object()
            else:
                cursor.skip()

    while cursor.peek():
        read_object()
    return CacheReport(Via.STATUS, _QUOTAS, jobs=tuple(jobs))


class _Line(Wire):
    logger: str = ""
    msg: str = ""
    ts: str | float = ""
    cluster_queue: dict[str, Any] | str = ""
    workloads: tuple[str, ...] | None = None
    pending: tuple[str, ...] | None = None
    inadmissible: tuple[str, ...] | None = None
    free_capacity_per_domain: str = ""


class _Domain(Wire):
    free_capacity: Quantities = field(default_factory=dict)
    tas_usage: Quantities = field(default_factory=dict)


def _from_log(text: Text) -> CacheReport:
    """Of several dumps, the last that is whole counts."""
    begun: list[_Line] | None = None
    whole = None
    for line in _lines_of_dumps(text):
        if line.msg == "Started dump":
            begun = [line]
        elif begun and line.msg == "Ended dump":
            whole, begun = begun, None
        elif begun:
            begun.append(line)
            check_count(len(begun))
    if whole is None:
        raise Problem("is cut off: its dump does not end") if begun else WrongFormat("holds no dump of Kueue")
    jobs, nodes = list[CachedJob](), {}
    for line in whole:
        stated = line.cluster_queue
        queue = stated if isinstance(stated, str) else str(stated.get("name"))
        jobs += (CachedJob(key, queue, has_quota=True) for key in line.workloads or ())
        jobs += (CachedJob(key, queue) for key in (*(line.pending or ()), *(line.inadmissible or ())))
        domains = msgspec.json.decode(line.free_capacity_per_domain or "{}", type=dict[str, _Domain])
        for name, domain in domains.items():
            left = amounts(domain.free_capacity)
            nodes[name] = CachedNode(name, left_by_others=left, held_by_jobs=amounts(domain.tas_usage))
    aspects = _QUOTAS | ({Aspect.REQUESTED} if nodes else set())
    return CacheReport(Via.LOG, aspects, nodes, jobs=tuple(jobs), stamp=str(whole[0].ts))


def _lines_of_dumps(text: Text) -> Iterator[_Line]:
    for line in unwrapped(text.lines()):
        if '"dumper"' in line and line.startswith("{"):
            try:
                found = msgspec.json.decode(line, type=_Line)
            except ValueError:
                if text.ends_mid_line:
                    return
                raise
            if found.logger == "dumper":
                yield found
