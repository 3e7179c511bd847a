"""The SIGUSR2 dump: a log record for each node and job. It has no labels, and no cordon but by its taint."""

import re
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from schedrift.integrations.volcano.amounts import UNRELIABLE
from schedrift.integrations.volcano.log_records import JOB, NODE, Record
from schedrift.model import Aspect, CachedNode, CachedPod, CacheReport, Problem, Via
from schedrift.text.stream import check_count

_NODES, _JOBS, _HYPER_NODES = (
    f"Dump of {what} info in scheduler cache" for what in ("nodes", "jobs", "hyperNodes")
)
_END = "volcano scheduler memory stat"
_HEADER = re.compile(r"[IWEF]\d{4} (\d\d):(\d\d):(\d\d\.\d{1,9}) +\d+ ([\w.-]+):\d+\] ?")
_DUMPER = "dumper.go"
# The records of a dump come microseconds apart. A header with a time further off is text from an annotation.
_LONGEST_PAUSE = 10
_DAY = 86400
_ASPECTS = frozenset({Aspect.NODES, Aspect.TAINTS, Aspect.ALLOCATABLE, Aspect.REQUESTED, Aspect.PODS})


def dumps(lines: Iterable[str], *, has_jobs: bool = True) -> Iterator[CacheReport]:
    """Raises if the lines hold a part of a dump and no whole one."""
    # A second start within a dump is either text from an annotation, or follows a dump that was cut off.
    # The later dump is read too, but counts only if the earlier never ends.
    dump: _Dump | None = None
    later: _Dump | None = None
    held: CacheReport | None = None
    found, fault = False, ""
    for line in filter(None, map(str.strip, lines)):
        header = _HEADER.match(line)
        title = line[header.end() :] if header and header[4] == _DUMPER else ""
        if header and title == _NODES:
            if dump is None or dump.begins_record(header):
                dump, later = _Dump(header), None
            else:
                later = _Dump(header)
            fault = "its dump ends before the closing `memory stat` line"
        elif dump is None:
            fault = "the start of its dump is lost, perhaps to log rotation" if title == _JOBS else fault
        elif dump.read(line, header):
            if dump.is_whole if has_jobs else not dump.has_gap:
                found = True
                yield dump.report() if has_jobs else replace(dump.report(), aspects=_ASPECTS)
            dump, later, held, fault = None, None, None, "lines in the middle of its dump are lost"
        elif later and later.read(line, header):
            held = later.report() if later.is_whole else held
            later = None
    if (last := later or dump) and last.ends_without_closing_line():
        # Without the closing line, nothing says that the list of jobs is complete.
        yield replace(last.report(), aspects=_ASPECTS)
    elif held:
        yield held
    elif fault and not found:
        raise Problem(f"is cut off: {fault}")


class _Dump:
    def __init__(self, header: re.Match[str]) -> None:
        self._stamp, self._time = header.string, _seconds(header)
        self._nodes: dict[str, CachedNode] = {}
        self._jobs: set[str] = set()
        self._queue: list[CachedPod] = []
        self._unsure_nodes: set[str] = set()
        self._unsure_jobs: set[str] = set()
        self._section = _NODES
        # This is None within a record that another part of Volcano logged in between.
        self._record: Record | None = Record()
        self._lines = 0
        self.has_gap = self._is_old = False

    def begins_record(self, header: re.Match[str]) -> bool:
        # Other goroutines take their time before they take the log's lock, so theirs can be a little early.
        slack = 0 if header[4] == _DUMPER else 1
        is_timely = (_seconds(header) - self._time + slack) % _DAY <= _LONGEST_PAUSE
        return is_timely and not (self._record and self._record.is_within_a_task)

    def read(self, line: str, header: re.Match[str] | None) -> bool:
        """Returns whether the dump has ended."""
        if header and self.begins_record(header):
            self._end_record()
            if header[4] != _DUMPER:
                return False
            self._time, self._record, title = _seconds(header), Record(), line[header.end() :]
            self._section = title if title in (_JOBS, _HYPER_NODES) else self._section
            return title.startswith(_END)
        is_from_elsewhere = header and header[4] != _DUMPER
        if self._record and (self._record.is_within_a_task or not is_from_elsewhere):
            if self._record.first_line and (node := NODE.match(line)):
                self._unsure_nodes.add(node[1])  # An annotation holds this line, or its header is lost.
            elif self._record.first_line and (job := JOB.match(line)):
                self._unsure_jobs.add(job[1])
            self._record.add(line)
            if ": Task (" in line:
                self._is_old = "taskSpec" not in line
                self._lines += 1
            check_count(self._lines + len(self._unsure_nodes) + len(self._unsure_jobs) + len(self._nodes))
        return False

    def _end_record(self) -> None:
        record, self._record = self._record, None
        if not (record and record.first_line) or self._section == _HYPER_NODES:
            return
        if self._section == _NODES and (node := record.node()):
            self._nodes[node.name] = node
        elif (
            self._section == _JOBS
            and (job := JOB.match(record.first_line))
            and not record.has_lost_first_task
        ):
            self._jobs.add(job[1])
            if (pending := record.pending(job[1].partition("/")[0])) is None:
                self._unsure_jobs.add(job[1])
            self._queue += pending or ()
        else:
            self.has_gap = True

    def ends_without_closing_line(self) -> bool:
        """Volcano v1.8.0 writes no closing line."""
        self._end_record()
        return self._is_old and self._section == _JOBS and self.is_whole

    @property
    def is_whole(self) -> bool:
        return self._section != _NODES and not self.has_gap

    def report(self) -> CacheReport:
        # Old versions keep the pod limit out of their totals.
        counts_pods = any("pods" in (node.allocatable or {}) for node in self._nodes.values())
        return CacheReport(
            Via.LOG,
            _ASPECTS | {Aspect.QUEUE},
            self._nodes,
            tuple(self._queue),
            unreliable_resources=UNRELIABLE if counts_pods else (*UNRELIABLE, "pods"),
            hides_unready_nodes=self._section != _HYPER_NODES,
            hides_placeholders=True,
            groups=frozenset(self._jobs),
            stamp=self._stamp[:200],
            unsure_nodes=frozenset(self._unsure_nodes),
            unsure_groups=frozenset(self._unsure_jobs),
        )


def _seconds(header: re.Match[str]) -> float:
    return int(header[1]) * 3600 + int(header[2]) * 60 + float(header[3])
