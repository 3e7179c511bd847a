"""A saved dump, log or metrics text, which something else may rewrite from time to time."""

import asyncio
import time
from pathlib import Path

from schedrift.access.source import Reading, Wish
from schedrift.model.problem import Problem
from schedrift.model.report import CacheReport
from schedrift.model.words import duration
from schedrift.schedulers.system import System
from schedrift.text.stream import open_text, revision


class FileSource:
    def __init__(self, path: Path, system: System, shelf_life: float | None) -> None:
        """Without a shelf life the cluster is saved too, and the one report serves every audit."""
        self.path = path
        self._system, self._shelf_life = system, shelf_life
        self._revision: object = None
        self._stamp: object = None
        self._kept: CacheReport | None = None
        self._last_look = self._last_news = time.monotonic()

    @property
    def age(self) -> float:
        return time.time() - revision(self.path)[0]

    async def read(self, wish: Wish) -> Reading | None:
        previous_look, self._last_look = self._last_look, time.monotonic()
        report = self._kept
        if (current := revision(self.path)) != self._revision:
            report = await asyncio.to_thread(self._parse)
            self._revision = current
            # A log grows between dumps.
            is_new, self._stamp = (report.stamp or current) != self._stamp, report.stamp or current
            if self._shelf_life is None:
                self._kept = report
            elif not is_new:
                report = None
        if report:
            self._last_news = now = time.monotonic()
            return Reading(report, previous_look, now, report.run)
        if (idle := time.monotonic() - self._last_news) > (self._shelf_life or 0):
            raise Problem(f"{self.path} has had no new dump for {duration(idle)}")
        return None

    def _parse(self) -> CacheReport:
        with open_text(self.path) as text:
            return self._system.parse(text)
