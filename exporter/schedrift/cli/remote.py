"""A running exporter, as `--server` reaches it."""

import asyncio
import contextlib
import dataclasses
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any

from schedrift.audit.result import Audit
from schedrift.cli import exporter_url
from schedrift.cli.options import Kubeconfig, RemoteOptions
from schedrift.cluster.api import Api
from schedrift.cluster.api_resources import ApiResource
from schedrift.cluster.credentials import Credentials
from schedrift.model import Problem
from schedrift.model.words import count
from schedrift.outputs.document import timestamp
from schedrift.outputs.routes import AUDIT_PATH
from schedrift.outputs.served_audit import read_audit

_SERVICES = ApiResource("", "Service", "services")
_SERVICE = re.compile(r"service:([a-z0-9-]+)/([a-z0-9-]+)")


@dataclasses.dataclass
class RemoteExporter:
    name: str
    get: Callable[[str], Awaitable[bytes]]

    async def audit(self) -> Audit:
        try:
            audit = read_audit(await self.get(AUDIT_PATH))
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
    if service := _SERVICE.fullmatch(address):
        if server.token_file:
            raise Problem(
                "the API server's proxy passes no token on: forward a port, and give --server its URL"
            )
        async with Api.connect(Credentials(cluster.kubeconfig, cluster.context)) as api:
            prefix = await _proxy_path(api, service[1], service[2])
            yield RemoteExporter(address, partial(_through_proxy, api, prefix, address))
    elif exporter_url.is_url(address):
        yield RemoteExporter(address, lambda path: asyncio.to_thread(exporter_url.get, server, path))
    else:
        raise Problem("--server takes a URL such as http://localhost:19684, or service:NAMESPACE/NAME")


async def _proxy_path(api: Api, namespace: str, name: str) -> str:
    service = await api.get(_SERVICES.path(f"{namespace}/{name}"), dict[str, Any])
    if not (ports := service["spec"].get("ports")):
        raise Problem(f"the Service {namespace}/{name} has no port")
    scheme = "https" if "https" in (ports[0].get("name"), ports[0].get("appProtocol")) else "http"
    return _SERVICES.path(f"{namespace}/{scheme}:{name}:{ports[0]['port']}") + "/proxy"


async def _through_proxy(api: Api, prefix: str, name: str, path: str) -> bytes:
    content = bytearray()
    async with api.open(prefix + path) as response:
        async for chunk in response.content.iter_any():
            content += chunk
            exporter_url.require_within_limit(len(content), name)
    return bytes(content)
