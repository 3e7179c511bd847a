"""Where `audit` and `heal` get an audit: by auditing, or from a running exporter."""

import contextlib
import dataclasses
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Protocol

from schedrift.audit import capture as captures
from schedrift.audit.auditor import Auditor
from schedrift.audit.one_shot import audit_once
from schedrift.audit.result import Audit
from schedrift.cli.assembly import assembled
from schedrift.cli.options import ClusterOptions, RemoteOptions, SchedulerFlags, TimingOptions
from schedrift.cli.remote import RemoteExporter, remote_exporter
from schedrift.framework import Registry
from schedrift.model import Problem
from schedrift.outputs import document


class AuditSource(Protocol):
    async def first(self, progress: Callable[[str], None]) -> Audit: ...

    async def again(self) -> Audit: ...

    def save(self, folder: Path, audit: Audit) -> None:
        """Saves the evidence for the latest audit in a new folder."""


@dataclasses.dataclass
class _Local:
    auditor: Auditor
    registry: Registry

    async def first(self, progress: Callable[[str], None]) -> Audit:
        self.auditor.keep_capture_data()
        return await audit_once(self.auditor, progress)

    async def again(self) -> Audit:
        return await self.auditor.audit()

    def save(self, folder: Path, audit: Audit) -> None:
        assert self.auditor.capture_data
        captures.save(folder, audit, self.auditor.capture_data, self.registry)


@dataclasses.dataclass
class _Remote:
    exporter: RemoteExporter

    async def first(self, progress: Callable[[str], None]) -> Audit:
        progress(f"Asking {self.exporter.name}")
        audit = await self.again()
        if down := next((source for source in audit.sources if source.is_required and source.error), None):
            raise Problem(f"{self.exporter.name} cannot read {down.name}: {down.error}")
        return audit

    async def again(self) -> Audit:
        return await self.exporter.audit()

    def save(self, folder: Path, audit: Audit) -> None:
        """Only the exporter has the caches, so its findings are all that can be saved here."""
        captures.require_vacant(folder)
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            (folder / "audit.json").write_bytes(document.dumps(document.audit_document(audit)))
        except OSError as error:
            raise Problem(f"cannot write the capture {folder}: {error.strerror}") from None


@contextlib.asynccontextmanager
async def audit_source(
    server: RemoteOptions, cluster: ClusterOptions, schedulers: SchedulerFlags, timing: TimingOptions
) -> AsyncIterator[AuditSource]:
    if server.address:
        async with remote_exporter(server, cluster) as exporter:
            yield _Remote(exporter)
    else:
        pace = dataclasses.replace(timing.timing(), is_one_shot=True)
        async with assembled(cluster, schedulers, pace) as auditor:
            yield _Local(auditor, schedulers.registry)
