"""Makes an instance's source: the one that the operator named, or the best that needs no signal."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
from msgspec.structs import replace

from schedrift.clock import Clock
from schedrift.cluster.api import Api
from schedrift.cluster.api_resources import PODS
from schedrift.cluster.credentials import authority
from schedrift.cluster.proxies import is_loopback
from schedrift.framework import Metrics, Registry
from schedrift.model import Pod, Problem
from schedrift.sources import discovery, relay
from schedrift.sources.config import InstanceConfig, Way
from schedrift.sources.container import Container, read_pod
from schedrift.sources.endpoint import FirstThatWorks, MetricsSource
from schedrift.sources.file import FileSource
from schedrift.sources.pacing import Signaller
from schedrift.sources.process import LocalProcess
from schedrift.sources.snapshots import Download, SnapshotSource, from_pod, from_url
from schedrift.sources.source import PacedSource, Parser, ReportRequest, Source
from schedrift.sources.status_reports import StatusSource
from schedrift.sources.target import Target
from schedrift.sources.web import Direct, Route, ThroughApi, bearer


def paced_source(config: InstanceConfig, api: Api | None, clock: Clock) -> PacedSource:
    """The source that signals the scheduler, or forwards its port."""
    if config.goes_through_kubelet and api is None:
        raise Problem(f"--{config.system} {config.source} needs a live cluster")

    async def pod_of(api: Api, request: ReportRequest) -> Pod:
        conventions = config.integration.conventions
        if not (pod := await read_pod(api, config.target, conventions) if config.target else request.pod):
            raise Problem(f"found no pod {config.target or f'of {config.system} in a trusted namespace'}")
        return pod

    async def locate(request: ReportRequest) -> Target:
        if config.way is Way.PROCESS or api is None:
            return LocalProcess(config, api, request.pod)
        return Container(api, await pod_of(api, request), config)

    async def download(request: ReportRequest) -> Download:
        assert api
        assert config.integration.snapshots
        return from_pod(api, await pod_of(api, request), config.integration.snapshots)

    if config.way is Way.PORTFORWARD:
        return SnapshotSource(download, config.integration.parse, clock)
    return Signaller(config, locate, clock)


@dataclass(frozen=True)
class SourceFactory:
    registry: Registry
    clock: Clock
    api: Api | None
    session: aiohttp.ClientSession
    trusted: Collection[str]
    relay_token_file: str = ""
    # A file may go this long without a new dump. None means that it is read once and kept.
    max_age: float | None = None

    def named(self, config: InstanceConfig) -> Source:
        if config.way is Way.PATH:
            return FileSource(Path(config.source), self._parser(config), self.clock, self.max_age)
        if config.way is not Way.URL:
            return paced_source(config, self.api, self.clock)
        try:
            url = urlsplit(config.source)
            _ = url.port
        except ValueError as error:
            raise Problem(f"{config.source!r} is not a URL: {error}") from None
        if not url.hostname or url.username:
            raise Problem(
                f"the URL of {config.system} needs a host and no user: see --{config.system}.token-file"
            )
        metrics = config.integration.metrics
        may_have_ours = url.scheme == "https" and metrics and metrics.uses_kubernetes_auth
        ours = self.api.authorization if may_have_ours and self.api and self.api.in_cluster else None
        base, relay_token_file = f"{url.scheme}://{url.netloc}", config.token_file or self.relay_token_file
        route = Direct(self.session, base, config, bearer(config.token_file) or ours, relay_token_file)
        # `insecure` is about the URL's own token. That of all relays never goes to an unverified server.
        as_relay = self._relay(base, config if config.token_file else _verifying(config), relay_token_file)
        path = f"{url.path}?{url.query}" if url.query else url.path
        if url.path != relay.PATH and (snapshots := config.integration.snapshots):

            async def download(_: ReportRequest) -> Download:
                return from_url(route, path if path.strip("/") else snapshots.path)

            return SnapshotSource(download, self._parser(config), self.clock, as_relay)
        if url.path == relay.PATH or not metrics:
            return as_relay
        paths = [path] if path.strip("/") else metrics.paths
        return MetricsSource(route, paths, self._parser(config), self.clock, as_relay)

    def found(self, config: InstanceConfig, leader: Pod, pods: Sequence[Pod]) -> tuple[str, Source] | None:
        """The source for a leader that we found, and an address that changes when the source does."""
        if self.api is None or leader.component is None:
            return None
        via = discovery.relay_of(leader, pods, config, self.trusted)
        if via and via.component and via.component.relay and self.relay_token_file:
            port = via.component.relay.port("web.listen-address", relay.DEFAULT_PORT)
            scheme = "http" if is_loopback(via.component.address) else "https"
            base = f"{scheme}://{authority(via.component.address, port)}"
            return f"{via.uid} {base}", self._relay(base, _verifying(config), self.relay_token_file)

        metrics, address = config.integration.metrics, leader.component.address
        routes = list(self._routes(config, metrics, leader, address, self.api)) if metrics else []
        if via and not routes:
            raise Problem(f"its relay {via.key} needs --relay.token-file")
        if not (metrics and routes and address):
            return None
        sources = (MetricsSource(route, metrics.paths, self._parser(config), self.clock) for route in routes)
        return f"{leader.uid} {address}", FirstThatWorks(*sources)

    def managed(self, config: InstanceConfig) -> tuple[str, Source] | None:
        """The source that the API server itself offers, as on a managed control plane, which shows no pod."""
        reports = config.integration.status_reports
        if reports and self.api and reports.group in self.api.groups:
            return reports.group, StatusSource(self.api, reports, self._parser(config), self.clock)
        metrics = config.integration.metrics
        for group, endpoint in metrics.managed.items() if metrics else ():
            if self.api and group in self.api.groups:
                route = ThroughApi(self.api, endpoint.prefix)
                return route.name, MetricsSource(route, endpoint.paths, self._parser(config), self.clock)
        return None

    def plain_routes(self, config: InstanceConfig, pod: Pod, port: int) -> Iterator[Route]:
        """The ways to a port of the pod that speaks HTTP and asks for no token, the likeliest first."""
        if self.api and pod.component and pod.component.address:
            if not self.api.in_cluster:
                yield ThroughApi(self.api, f"{PODS.path(pod.key)}:{port}/proxy")
            yield Direct(self.session, f"http://{authority(pod.component.address, port)}", config, None)

    def _routes(
        self, config: InstanceConfig, metrics: Metrics, leader: Pod, address: str, api: Api
    ) -> Iterator[Route]:
        if (port := metrics.port(leader)) is None:
            return
        if not metrics.uses_kubernetes_auth:
            yield from self.plain_routes(config, leader, port)
        elif token := bearer(config.token_file) or (api.authorization if api.in_cluster else None):
            # Such a scheduler signs its own certificate.
            unverified = replace(config, insecure=not config.ca_file)
            yield Direct(self.session, f"https://{authority(address, port)}", unverified, token)

    def _relay(self, base: str, config: InstanceConfig, token_file: str) -> Source:
        route = Direct(self.session, base, config, bearer(token_file), token_file)
        return relay.RelaySource(route, config.system, self.clock)

    def _parser(self, config: InstanceConfig) -> Parser:
        return partial(self.registry.parse, config.system)


def _verifying(config: InstanceConfig) -> InstanceConfig:
    return replace(config, insecure=False)
