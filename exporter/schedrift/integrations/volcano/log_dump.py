"""The SIGUSR2 dump: a log record for each node and job. It has no labels, and no cordon but by its taint.

A tenant's text can add lines, but take none away. So no line ends the reading, and none replaces another.
`distrust` then sorts out what such text can have added.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from schedrift.integrations.volcano.amounts import UNRELIABLE
from schedrift.integrations.volcano.log_records import JOB, Record
from schedrift.model import Aspect, CachedNode, CachedPod, CacheReport, Problem, Via
from schedrift.text.stream import check_count

MARKER, CLOSING = b" dumper.go:", b"memory stat"

_NODES, _JOBS, _HYPER_NODES = (
    f"Dump of {what} info in scheduler cache" for what in ("nodes", "jobs", "hyperNodes")
)
_END = "volcano scheduler memory stat"
_TITLES = (_NODES, _JOBS, _HYPER_NODES, _END)
_HEADER = re.compile(r"[IWEF]\d{4} (\d\d):(\d\d):(\d\d\.\d{1,9}) +\d+ ([\w.-]+):\d+\] ?")
# The records of a dump come microseconds apart. A header with a time further off is text from an annotation.
_LONGEST_PAUSE = 10
_LEAST_BETWEEN_DUMPS = 0.1
_DAY = 86400
_KEPT_DUMPS = 4
_ASPECTS = frozenset({Aspect.NODES, Aspect.TAINTS, Aspect.ALLOCATABLE, Aspect.REQUESTED, Aspect.PODS})


def answer(lines: Iterable[str], *, has_jobs: bool = True) -> Iterator[CacheReport]:
    """The lines follow one signal. If they seem to hold several dumps, any of those can be Volcano's."""
    if report := _Log(has_one_dump=True).read(lines, has_jobs=has_jobs):
        yield report


def last(lines: Iterable[str], *, has_jobs: bool = True) -> CacheReport | None:
    return _Log(has_one_dump=False).read(lines, has_jobs=has_jobs)


class _Log:
    def __init__(self, *, has_one_dump: bool) -> None:
        self._has_one_dump = has_one_dump
        self._dumps: list[_Dump] = []

    def read(self, lines: Iterable[str], *, has_jobs: bool) -> CacheReport | None:
        """Raises if the lines hold a part of a dump and no whole one."""
        record, fault = Record(), ""
        for line in filter(None, map(str.strip, lines)):
            if not (header := _HEADER.match(line)):
                record.add(line)
                continue
            text, time = line[header.end() :], int(header[1]) * 3600 + int(header[2]) * 60 + float(header[3])
            title = next((known for known in _TITLES if text.startswith(known)), "")
            if header[4] == "dumper.go" and (title or not text):
                if dump := self._dump_at(time, title, line):
                    dump.go_on(time, title, record := Record())
                    fault = "its dump ends before the closing `memory stat` line"
                elif title == _JOBS:
                    fault = fault or "the start of its dump is lost, perhaps to log rotation"
                if dump and not title:
                    continue
            record.interrupt()
        for dump in reversed(self._dumps):
            if report := dump.report(has_jobs=has_jobs):
                return report
        if fault:
            raise Problem(f"is cut off: {fault}")
        return None

    def _dump_at(self, time: float, title: str, line: str) -> "_Dump | None":
        dumps = self._dumps
        if dumps and self._has_one_dump and (title == _NODES or dumps[0].has_text):
            return dumps[0]
        pause = _LEAST_BETWEEN_DUMPS if title == _NODES else _LONGEST_PAUSE
        if found := next((dump for dump in reversed(dumps) if dump.spans(time, pause)), None):
            # What began within a dump that now goes on was text.
            while dumps[-1] is not found:
                found.absorb(dumps.pop())
            return found
        if title != _NODES:
            return None
        if len(dumps) == _KEPT_DUMPS:
            dumps.remove(next((dump for dump in dumps if _END in dump.titles), dumps[1]))
        dumps.append(_Dump(time, line))
        return dumps[-1]


class _Dump:
    def __init__(self, time: float, stamp: str) -> None:
        self._began, self._stamp = time, stamp
        # These count seconds from the beginning.
        self._previous = self._latest = 0.0
        self._record = Record()
        self._nodes: list[CachedNode] = []
        self._jobs: list[tuple[str, list[CachedPod] | None]] = []
        self._unsure_nodes: set[str] = set()
        self._unsure_pods: set[str] = set()
        self._objects = 0
        self.titles: list[str] = []
        self.has_text = self._has_gap = self._is_old = False

    def spans(self, time: float, pause: float) -> bool:
        return (time - self._began) % _DAY <= self._latest + pause

    def go_on(self, time: float, title: str, record: Record) -> None:
        """Volcano's own headers come in the order of time, which no text can be written to match."""
        self._end_record()
        elapsed = (time - self._began) % _DAY
        self.has_text |= elapsed < self._previous or title in self.titles or _END in self.titles
        self._previous, self._latest, self._record = elapsed, max(elapsed, self._latest), record
        if title and title not in self.titles:
            self.titles.append(title)

    def absorb(self, inner: "_Dump") -> None:
        inner._end_record()
        self._nodes += inner._nodes
        self._jobs += inner._jobs
        self._unsure_pods |= inner._unsure_pods
        self._objects += inner._objects
        self.has_text = True

    def _end_record(self) -> None:
        record, self._record = self._record, Record()
        if not record.first_line or record.first_line.startswith("Tier: "):
            return
        self._objects += 1 + len(record.tasks) + len(record.stray_nodes)
        check_count(self._objects)
        self._has_gap |= record.has_lost_lines
        self._is_old |= record.lacks_task_specs
        self._unsure_nodes.update(record.stray_nodes)
        is_listed = False
        if node := record.node():
            self._nodes.append(node)
            self.has_text |= _JOBS in self.titles
            is_listed = not node.hides_pods
        elif job := JOB.match(record.first_line):
            self._jobs.append((job[1], pending := record.pending(job[1])))
            is_listed = pending is not None
        if not is_listed:
            self._unsure_pods.update(task.uid for task in record.tasks)

    def report(self, *, has_jobs: bool) -> CacheReport | None:
        """None if it has not ended. Volcano v1.8.0 writes no closing line, so its jobs may be cut off."""
        self._end_record()
        is_closed, lists_jobs = _END in self.titles, _JOBS in self.titles
        if not (is_closed or (self._is_old and lists_jobs and not self._has_gap)):
            return None
        nodes, jobs = {node.name: node for node in self._nodes}, Counter(key for key, _ in self._jobs)
        # Old versions keep the pod limit out of their totals.
        counts_pods = any("pods" in (node.allocatable or {}) for node in self._nodes)
        return CacheReport(
            Via.LOG,
            _ASPECTS | {Aspect.QUEUE} if is_closed and has_jobs else _ASPECTS,
            nodes,
            tuple(pod for _, pending in self._jobs for pod in pending or ()),
            unreliable_resources=UNRELIABLE if counts_pods else (*UNRELIABLE, "pods"),
            hides_unready_nodes=_HYPER_NODES not in self.titles,
            hides_placeholders=True,
            groups=frozenset(jobs),
            stamp=self._stamp[:200],
            unsure_nodes=frozenset(self._unsure_nodes),
            unsure_groups=frozenset(key for key, pending in self._jobs if pending is None or jobs[key] > 1),
            unsure_pods=frozenset(self._unsure_pods),
            rival_nodes=tuple(node for node in self._nodes if node is not nodes[node.name]),
            has_forged_lines=self.has_text,
            has_lost_lines=self._has_gap or (has_jobs and not lists_jobs),
        )
