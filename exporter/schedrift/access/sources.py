"""An instance's source: the one that the operator named, or the deepest that needs no signal."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
from msgspec.structs import replace

from schedrift.access import discovery, relay
from schedrift.access.container import Container, read_pod
from schedrift.access.endpoint import FirstThatWorks, MetricsSource
from schedrift.access.file import FileSource
from schedrift.access.pacing import Signaller
from schedrift.access.process import LocalProcess
from schedrift.access.settings import InstanceSettings
from schedrift.access.source import Source, Wish
from schedrift.access.target import Target
from schedrift.access.web import Direct, ThroughApi, bearer
from schedrift.cluster.api import Api
from schedrift.cluster.credentials import authority
from schedrift.model.pod import Pod
from schedrift.model.problem import Problem

_EKS_GROUP = "metrics.eks.amazonaws.com"


def signaller(settings: InstanceSettings, api: Api | None) -> Signaller:
    if settings.way == "exec" and api is None:
        raise Problem(f"--{settings.system} {settings.source} needs a live cluster")

    async def locate(wish: Wish) -> Target:
        if settings.way == "process" or api is None:
            return LocalProcess(settings, api, wish.pod)
        if not (pod := await read_pod(api, settings.target) if settings.target else wish.pod):
            raise Problem(f"found no pod {settings.target or f'of {settings.system} in a trusted namespace'}")
        return Container(api, pod, settings.of)

    return Signaller(settings, locate)


@dataclass(frozen=True)
class Sources:
    api: Api | None
    session: aiohttp.ClientSession
    trusted: Collection[str]
    relay_token_file: str = ""
    # How long a file may go without a new dump. None beside a saved cluster.
    shelf_life: float | None = None

    def named(self, settings: InstanceSettings) -> Source:
        if settings.way == "path":
            return FileSource(Path(settings.source), settings.of, self.shelf_life)
        if settings.way != "url":
            return signaller(settings, self.api)
        try:
            url = urlsplit(settings.source)
            _ = url.port
        except ValueError as error:
            raise Problem(f"{settings.source!r} is not a URL: {error}") from None
        if not url.hostname or url.username:
            raise Problem(
                f"the URL of {settings.system} needs a host and no user: see --{settings.system}.token-file"
            )
        # kube-scheduler asks the API server who we are. No other system has a use for our own token.
        may_have_ours = url.scheme == "https" and settings.system == "kube-scheduler"
        ours = self.api.authorization if may_have_ours and self.api and self.api.in_cluster else None
        route = Direct(
            self.session, f"{url.scheme}://{url.netloc}", settings, bearer(settings.token_file) or ours
        )
        as_relay = relay.RelaySource(
            route.shown(bearer(settings.token_file or self.relay_token_file)), settings.system
        )
        if url.path == relay.PATH or not settings.of.metrics_paths:
            return as_relay
        path = f"{url.path}?{url.query}" if url.query else url.path
        return MetricsSource(
            route, [path] if path.strip("/") else settings.of.metrics_paths, settings.of, as_relay
        )

    def found(
        self, settings: InstanceSettings, leader: Pod, pods: Sequence[Pod]
    ) -> tuple[str, Source] | None:
        """With an address that changes when the source does."""
        if self.api is None or leader.launch is None:
            return None
        via = discovery.relay_of(leader, pods, settings, self.trusted)
        if via and via.launch and via.launch.relay and self.relay_token_file:
            port = _port(via.launch.relay.last("web.listen-address"), relay.DEFAULT_PORT)
            route = Direct(
                self.session,
                f"http://{authority(via.launch.address, port)}",
                settings,
                bearer(self.relay_token_file),
            )
            return f"{via.uid} {route.name}", relay.RelaySource(route, settings.system)

        command, system, address = discovery.command_of(leader), settings.of, leader.launch.address
        routes: list[Direct | ThroughApi] = []
        if system.name == "karpenter":
            port = _port(command.last("metrics-port"), 8080)
            if not self.api.in_cluster:
                routes.append(
                    ThroughApi(
                        self.api, f"/api/v1/namespaces/{leader.namespace}/pods/{leader.name}:{port}/proxy"
                    )
                )
            routes.append(Direct(self.session, f"http://{authority(address, port)}", settings, None))
        elif system.name == "kube-scheduler" and leader.namespace == "kube-system":
            # Its certificate is its own, and only a cluster administrator can put a pod in kube-system.
            token = bearer(settings.token_file) or (self.api.authorization if self.api.in_cluster else None)
            if token and command.last("bind-address") not in ("127.0.0.1", "::1", "localhost"):
                base = f"https://{authority(address, _port(command.last('secure-port'), 10259))}"
                routes.append(
                    Direct(self.session, base, replace(settings, insecure=not settings.ca_file), token)
                )
        if via and not routes:
            raise Problem(f"its relay {via.key} needs --relay.token-file")
        if not (routes and address):
            return None
        return f"{leader.uid} {address}", FirstThatWorks(
            *(MetricsSource(each, system.metrics_paths, system) for each in routes)
        )

    def managed(self, settings: InstanceSettings) -> tuple[str, Source] | None:
        """For a control plane that shows no pod."""
        if self.api and settings.system == "kube-scheduler" and _EKS_GROUP in self.api.groups:
            route = ThroughApi(self.api, f"/apis/{_EKS_GROUP}/v1/ksh/container")
            return route.name, MetricsSource(route, ("/metrics", "/resourcemetrics"), settings.of)
        return None


def _port(address: str, default: int) -> int:
    found = re.search(r"(?:^|:)(\d{1,5})$", address)
    return int(found[1]) if found else default
