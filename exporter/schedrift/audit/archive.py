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
from schedrift.model import Finding, Kind, Level, Problem

log = logging.getLogger(__name__)

_NAME = re.compile(r"capture-(\d{6})-\d{8}T\d{6}Z")
_REST_FACTOR = 10


class Archive:
    def __init__(self, folder: Path, keep: int, registry: Registry) -> None:
        self.results = Counter(saved=0, failed=0)
        self._folder, self._keep, self._registry = folder, keep, registry
        self._covered: set[str] = set()
        self._before_healing: set[str] = set()
        self._rest_until = 0.0
        # These captures were each saved for findings that all still stand.
        self._ongoing: dict[Path, set[str]] = {}

    def try_folder(self) -> None:
        """Says at the start, rather than in an incident, if the folder cannot be used."""
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=self._folder):
                next(self._folder.iterdir(), None)
        except OSError as error:
            log.error("no capture can be saved in --capture-dir %s: %s", self._folder, error.strerror)

    def consider(self, audit: Audit, capture_data: capture.CaptureData) -> None:
        incidents, standing = _incidents(audit), {finding.id for finding in audit.findings}
        self._covered &= incidents.keys()
        # Drift can be only a warning for a while, if its victim is also kept off a node by unconfirmed drift.
        self._ongoing = {folder: ids for folder, ids in self._ongoing.items() if ids <= standing}
        new = _causes(audit) - self._covered
        if not new or (began := time.monotonic()) < self._rest_until:
            return
        # The new capture shows all that an earlier one of the same incident did.
        concerned = {incidents[key] for key in new}
        superseded = [
            folder for folder, ids in self._ongoing.items() if concerned >= set(map(incidents.get, ids))
        ]
        try:
            self._ongoing[self._save(audit, capture_data, superseded)] = new
        except (Problem, OSError) as problem:
            self.results["failed"] += 1
            log.error("%s", problem)
        else:
            self.results["saved"] += 1
            self._covered |= new
        self._rest_until = began + (1 + _REST_FACTOR) * (time.monotonic() - began)

    def save_before_healing(self, audit: Audit, capture_data: capture.CaptureData) -> None:
        """Raises if it cannot, since a write destroys the evidence. It saves none twice for a finding."""
        standing = {finding.id for finding in audit.findings}
        if standing - self._before_healing:
            self._save(audit, capture_data, [])
            self.results["saved"] += 1
        self._before_healing = standing

    def _save(self, audit: Audit, capture_data: capture.CaptureData, superseded: list[Path]) -> Path:
        # The serial number orders the captures, whatever the clock does.
        earlier = sorted(path for path in self._folder.glob("capture-*") if _NAME.fullmatch(path.name))
        serial = int(earlier[-1].name.split("-")[1]) + 1 if earlier else 1
        folder = self._folder / f"capture-{serial:06}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}"
        capture.save(folder, audit, capture_data, self._registry)
        log.info("saved a capture in %s", folder)
        others = [folder for folder in earlier if folder not in superseded]
        for old in (*superseded, *[*others, folder][: -self._keep]):
            shutil.rmtree(old, ignore_errors=True)
            self._ongoing.pop(old, None)
        return folder


def _errors(audit: Audit) -> list[Finding]:
    return [finding for finding in audit.findings if finding.level is Level.ERROR and not finding.accepted]


def _causes(audit: Audit) -> set[str]:
    """One more pod that known drift blocks is worth no capture."""
    blocked = {pod for finding in audit.findings for pod in finding.blocks}
    return {
        error.id
        for error in _errors(audit)
        if not (error.kind is Kind.POD_STARVED and error.object in blocked)
    }


def _incidents(audit: Audit) -> dict[str, str]:
    """Names each error's incident. All the harm that one scheduler's drift does at a time is one."""
    blamed = {pod: finding.scheduler for finding in audit.findings for pod in finding.blocks}
    return {
        error.id: blamed.get(error.object, error.id) if error.kind is Kind.POD_STARVED else error.scheduler
        for error in _errors(audit)
    }
