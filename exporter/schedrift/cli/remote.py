"""A running exporter, as `--server` reaches it."""

import contextlib
import dataclasses
import re
from collections.abc import AsyncIterator
from http import HTTPStatus
from typing import Any, NamedTuple

from schedrift.audit.result import Audit
from schedrift.cli.options import Kubeconfig, RemoteOptions
from schedrift.cluster.api import Api, new_session, refusal
from schedrift.cluster.api_resources import ApiResource
from schedrift.cluster.credentials import Credentials
from schedrift.model import Problem
from schedrift.model.words import count
from schedrift.outputs.document import timestamp
from schedrift.outputs.served_audit import read_audit
from schedrift.outputs.site import AUDIT_PATH
from schedrift.sources.web import Direct, Route, ThroughApi, bearer

_SERVICES = ApiResource("", "Service", "services")
_SERVICE = re.compile(r"service:([a-z0-9-]+)/([a-z0-9-]+)")
_LARGEST_ANSWER = 256 << 20


class _Tls(NamedTuple):
    ca_file: str
    insecure: bool = False


class RemoteExporter:
    def __init__(self, name: str, route: Route) -> None:
        self.name, self._route = name, route

    async def get(self, path: str) -> bytes:
        async with self._route.open(path) as response:
            if response.status != HTTPStatus.OK:
                raise Problem(f"{self.name} answered {await refusal(response)}")
            content = bytearray()
            async for chunk in response.content.iter_any():
                content += chunk
                if len(content) > _LARGEST_ANSWER:
                    raise Problem(f"the answer of {self.name} is past the limit of 256 MiB")
            return bytes(content)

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
            yield RemoteExporter(address, ThroughApi(api, await _proxy_path(api, service[1], service[2])))
    elif re.fullmatch(r"https?://[^/?#@\s]+[^?#\s]*", address):
        async with new_session() as session:
            route = Direct(session, address.rstrip("/"), _Tls(server.ca_file), bearer(server.token_file))
            yield RemoteExporter(address, route)
    else:
        raise Problem("--server takes a URL such as http://localhost:19684, or service:NAMESPACE/NAME")


async def _proxy_path(api: Api, namespace: str, name: str) -> str:
    service = await api.get(_SERVICES.path(f"{namespace}/{name}"), dict[str, Any])
    if not (ports := service["spec"].get("ports")):
        raise Problem(f"the Service {namespace}/{name} has no port")
    scheme = "https" if "https" in (ports[0].get("name"), ports[0].get("appProtocol")) else "http"
    return _SERVICES.path(f"{namespace}/{scheme}:{name}:{ports[0]['port']}") + "/proxy"
