"""Keeps one capture of each incident, and only of the latest few."""

import logging
import re
import shutil
import tempfile
import time
from collections import Counter
from pathlib import Path

from schedrift.audit import capture
from schedrift.audit.result import Audit
from schedrift.framework import Registry
from schedrift.model import Kind, Level, Problem

log = logging.getLogger(__name__)

_NAME = re.compile(r"capture-(\d{6})-\d{8}T\d{6}Z")
_REST_FACTOR = 10


class Archive:
    def __init__(self, folder: Path, keep: int, registry: Registry) -> None:
        self.results = Counter(saved=0, failed=0)
        self._folder, self._keep, self._registry = folder, keep, registry
        self._covered: set[str] = set()
        self._rest_until = 0.0
        # This is the last capture, as long as all of its causes still stand.
        self._ongoing: Path | None = None

    def try_folder(self) -> None:
        """Says at the start, rather than in an incident, if the folder cannot be used."""
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=self._folder):
                next(self._folder.iterdir(), None)
        except OSError as error:
            log.error("no capture can be saved in --capture-dir %s: %s", self._folder, error.strerror)

    def consider(self, audit: Audit, capture_data: capture.CaptureData) -> None:
        errors = _causes(audit)
        if not self._covered <= {finding.id for finding in audit.findings}:
            self._ongoing = None
        self._covered &= {finding.id for finding in audit.findings}
        if errors <= self._covered or (began := time.monotonic()) < self._rest_until:
            return
        try:
            self._save(audit, capture_data)
        except (Problem, OSError) as problem:
            self.results["failed"] += 1
            log.error("%s", problem)
        else:
            self.results["saved"] += 1
            self._covered = errors
        self._rest_until = began + (1 + _REST_FACTOR) * (time.monotonic() - began)

    def _save(self, audit: Audit, capture_data: capture.CaptureData) -> None:
        # The serial number orders the captures, whatever the clock does.
        earlier = sorted(path for path in self._folder.glob("capture-*") if _NAME.fullmatch(path.name))
        serial = int(earlier[-1].name.split("-")[1]) + 1 if earlier else 1
        folder = self._folder / f"capture-{serial:06}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}"
        capture.save(folder, audit, capture_data, self._registry)
        log.info("saved a capture in %s", folder)
        # The new capture shows all that an earlier one of the same incident did.
        superseded, self._ongoing = self._ongoing, folder
        others = [each for each in earlier if each != superseded]
        for old in filter(None, (superseded, *[*others, folder][: -self._keep])):
            shutil.rmtree(old, ignore_errors=True)


def _causes(audit: Audit) -> set[str]:
    """A pod that drift blocks is part of that drift's incident."""
    blocked = {pod for finding in audit.findings for pod in finding.blocks}
    errors = (each for each in audit.unaccepted.findings if each.level is Level.ERROR)
    return {each.id for each in errors if not (each.kind is Kind.POD_STARVED and each.object in blocked)}
