"""A running exporter, as `--server` reaches it."""

import asyncio
import contextlib
import dataclasses
from collections.abc import AsyncIterator, Awaitable, Callable

from schedrift.audit.result import Audit
from schedrift.cli import exporter_service, exporter_url
from schedrift.cli.options import Kubeconfig, RemoteOptions
from schedrift.model import Problem
from schedrift.model.words import count
from schedrift.outputs.records import timestamp
from schedrift.outputs.routes import AUDIT_PATH
from schedrift.outputs.served_audit import read_audit


@dataclasses.dataclass
class RemoteExporter:
    name: str
    ask: Callable[[str, bytes | None], Awaitable[bytes]]

    async def audit(self) -> Audit:
        try:
            audit = read_audit(await self.ask(AUDIT_PATH, None))
        except ValueError as error:
            raise Problem(f"{self.name} is no schedrift exporter, or a newer one: {error}") from None
        notes = [f"This is the audit that {self.name} made at {timestamp(audit.observed_at)}."]
        if audit.omitted.findings or audit.omitted.waiting:
            notes.append(
                f"The exporter left out {count(audit.omitted.findings, 'finding')} and "
                f"{count(audit.omitted.waiting, 'waiting pod')}. Without --server, all are listed."
            )
        if audit.omitted.jobs:
            notes.append(f"The exporter left out {count(audit.omitted.jobs, 'waiting job')}.")
        return dataclasses.replace(audit, notes=(*notes, *audit.notes))


@contextlib.asynccontextmanager
async def remote_exporter(server: RemoteOptions, cluster: Kubeconfig) -> AsyncIterator[RemoteExporter]:
    address = server.address or ""
    if named := exporter_service.ADDRESS.fullmatch(address):
        async with exporter_service.ExporterService.find(named[1], cluster, server.token_file) as service:
            yield RemoteExporter(address, service.ask)
    elif exporter_url.is_url(address):
        yield RemoteExporter(address, lambda *request: asyncio.to_thread(exporter_url.ask, server, *request))
    else:
        raise Problem("--server takes a URL such as http://localhost:19684, or service:NAMESPACE/NAME")
