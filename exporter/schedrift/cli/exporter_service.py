"""Asks an exporter behind a Service, by way of the API server."""

import contextlib
import re
from collections.abc import AsyncIterable, AsyncIterator
from dataclasses import dataclass, replace
from http import HTTPStatus

from schedrift.cli.exporter_url import require_within_limit
from schedrift.cli.options import Kubeconfig
from schedrift.cluster.api import Api, Refused
from schedrift.cluster.api_resources import PODS, ApiResource
from schedrift.cluster.credentials import Credentials, Identity, is_exposed
from schedrift.cluster.decode import pod_wire
from schedrift.cluster.decode.wire import Page, Wire, condition
from schedrift.model import Problem
from schedrift.outputs.routes import PROXIED_AUTHORIZATION
from schedrift.sources.config import read_token
from schedrift.sources.port_forward import forwarded_request
from schedrift.text.nesting import decode_json

ADDRESS = re.compile(r"service:([a-z0-9-]+/[a-z0-9-]+)")
_SERVICES = ApiResource("", "Service", "services")


class _ServicePort(Wire):
    port: int
    name: str = ""
    app_protocol: str = ""
    target_port: int | str = 0


class _ServiceSpec(Wire):
    ports: tuple[_ServicePort, ...] = ()
    selector: dict[str, str] | None = None


class _Service(Wire):
    spec: _ServiceSpec


class _PassedOnCredentials(Credentials):
    """These show the exporter a token too: that of the file, or else the caller's own."""

    def __init__(self, cluster: Kubeconfig, token_file: str) -> None:
        super().__init__(cluster.kubeconfig, cluster.context)
        self._token_file = token_file

    def load(self) -> Identity:
        identity = super().load()
        # Under impersonation, the caller's own token would stand for someone else.
        own = "" if "Impersonate-User" in dict(identity.headers) else identity.authorization
        if not (shown := f"Bearer {read_token(self._token_file)}" if self._token_file else own):
            return identity
        if is_exposed(identity.server, identity.proxy):
            raise Problem("no token is sent, since the API server is reached without TLS")
        return replace(identity, headers=(*identity.headers, (PROXIED_AUTHORIZATION, shown)))


@dataclass(frozen=True)
class ExporterService:
    """A forwarded port comes first, since it works with any kind of login and shows the exporter no token."""

    api: Api
    cluster: Kubeconfig
    token_file: str
    namespace: str
    name: str
    spec: _ServiceSpec

    @classmethod
    @contextlib.asynccontextmanager
    async def find(cls, key: str, cluster: Kubeconfig, token_file: str) -> AsyncIterator["ExporterService"]:
        async with Api.connect(Credentials(cluster.kubeconfig, cluster.context)) as api:
            service = await api.get(_SERVICES.path(key), _Service)
            if not service.spec.ports:
                raise Problem(f"the Service {key} has no port")
            namespace, _, name = key.partition("/")
            yield cls(api, cluster, token_file, namespace, name, service.spec)

    async def ask(self, path: str, body: bytes | None = None) -> bytes:
        port = self.spec.ports[0]
        if "https" not in (port.name, port.app_protocol):
            if self.token_file:
                raise Problem(f"the Service {self._key} has no https port, so it is sent no token")
            return await self._whole(self._proxied(self.api, "http", path, body))
        try:
            return await self._whole(self._forwarded(path, body))
        except Problem as problem:
            # Any other answer is the exporter's own, and would be the same through the proxy.
            if isinstance(problem, Refused) and problem.status != HTTPStatus.UNAUTHORIZED:
                raise
            failure = problem
        try:
            async with Api.connect(_PassedOnCredentials(self.cluster, self.token_file)) as api:
                return await self._whole(self._proxied(api, "https", path, body))
        except Problem as problem:
            raise Problem(f"{failure}; and through the Service's proxy, {problem}") from None

    @property
    def _key(self) -> str:
        return f"{self.namespace}/{self.name}"

    async def _forwarded(self, path: str, body: bytes | None) -> AsyncIterator[bytes]:
        pod, port = await self._serving_pod(), self.spec.ports[0]
        target = port.target_port or port.port
        named = {port.name: port.container_port for part in pod.spec.containers for port in part.ports}
        if not (number := named.get(target) if isinstance(target, str) else target):
            raise Problem(f"the pod {pod.metadata.name} has no port {target}")
        async for chunk in forwarded_request(
            self.api, f"{self.namespace}/{pod.metadata.name}", number, path, body
        ):
            yield chunk

    async def _serving_pod(self) -> pod_wire.Pod:
        if selector := ",".join(f"{key}={value}" for key, value in (self.spec.selector or {}).items()):
            try:
                pods = await self.api.get(
                    PODS.path(f"{self.namespace}/"), Page, "list", labelSelector=selector
                )
            except Refused as refused:
                raise Problem(str(refused)) from None
            for pod in (decode_json(bytes(raw), pod_wire.Pod) for raw in pods.items or ()):
                ready = condition(pod.status.conditions, "Ready")
                if ready and ready.status == "True" and not pod.metadata.deleting:
                    return pod
        raise Problem(f"the Service {self._key} selects no pod that is ready")

    async def _proxied(self, api: Api, scheme: str, path: str, body: bytes | None) -> AsyncIterator[bytes]:
        prefix = _SERVICES.path(f"{self.namespace}/{scheme}:{self.name}:{self.spec.ports[0].port}")
        async with api.open(
            f"{prefix}/proxy{path}", "get" if body is None else "create", body=body
        ) as response:
            async for chunk in response.content.iter_any():
                yield chunk

    async def _whole(self, chunks: AsyncIterable[bytes]) -> bytes:
        content = bytearray()
        async for chunk in chunks:
            content += chunk
            require_within_limit(len(content), f"service:{self._key}")
        return bytes(content)
