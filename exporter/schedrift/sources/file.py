"""With no `max_age`, the file's one report serves every audit."""

import asyncio
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from schedrift.clock import Clock
from schedrift.model import CacheReport, Problem
from schedrift.model.words import duration
from schedrift.sources.source import Parser, Reading, ReportRequest
from schedrift.text.stream import open_text, revision


class FileSource:
    def __init__(self, path: Path, parse: Parser, clock: Clock, max_age: float | None) -> None:
        """Without a shelf life the cluster is saved too, and the one report serves every audit."""
        self.path = path
        self._parse, self._clock, self._max_age = parse, clock, max_age
        self._revision: object = None
        self._stamp: object = None
        self._kept: CacheReport | None = None
        self._last_read = self._last_new_report = self._clock.monotonic()

    @property
    def age(self) -> float:
        written = revision(self.path)[0]
        return self._clock.wall() - written if written else 0

    async def read(self, request: ReportRequest) -> Reading | None:
        previous_read, self._last_read = self._last_read, self._clock.monotonic()
        report = self._kept
        if (current := revision(self.path)) != self._revision:
            report = await asyncio.to_thread(self._read_file)
            self._revision = current
            # A log grows between dumps.
            is_new, self._stamp = (report.stamp or current) != self._stamp, report.stamp or current
            if self._max_age is None:
                self._kept = report
            elif not is_new:
                report = None
        if report:
            self._last_new_report = now = self._clock.monotonic()
            return Reading(report, previous_read, now, report.run)
        if (idle := self._clock.monotonic() - self._last_new_report) > (self._max_age or 0):
            raise Problem(f"{self.path} has had no new dump for {duration(idle)}")
        return None

    def _read_file(self) -> CacheReport:
        is_saved = self._max_age is None
        with open_text(self.path, is_saved=is_saved) as text:
            report = self._parse(text)
            if is_saved and (name := next(_damaged_names(report), None)):
                raise Problem(f"is damaged or not UTF-8: it has a byte that is not text in {name[:300]!r}")
            return report


def _damaged_names(report: CacheReport) -> Iterator[str]:
    """A log may quote any bytes, but Kubernetes allows none but ASCII in these."""
    pods = chain(report.queue, *(node.pods for node in report.nodes.values()))
    names = chain(report.nodes, (job.key for job in report.jobs), (f"{pod.key} {pod.uid}" for pod in pods))
    return (name.strip() for name in names if "\N{REPLACEMENT CHARACTER}" in name)
