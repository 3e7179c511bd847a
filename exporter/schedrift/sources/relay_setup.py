"""A relay watches no cluster: it looks up its one scheduler whenever it is asked for a report."""

from schedrift.clock import Clock
from schedrift.cluster.api import Api
from schedrift.cluster.api_resources import PODS
from schedrift.cluster.decode.wire import Page
from schedrift.cluster.decoder import Decoder
from schedrift.model import Problem
from schedrift.sources import discovery
from schedrift.sources.config import InstanceConfig
from schedrift.sources.factory import paced_source
from schedrift.sources.relay import Relay
from schedrift.sources.source import ReportRequest


def new_relay(config: InstanceConfig, api: Api | None, clock: Clock) -> Relay:
    namespace = config.namespace or config.integration.namespace
    conventions = config.integration.conventions
    decoder = Decoder((), conventions)

    async def with_pod(request: ReportRequest) -> ReportRequest:
        if api is None or (config.target if config.goes_through_kubelet else config.log):
            return request
        try:
            key, value = conventions.component_labels[0]
            selector = key if "*" in value else f"{key}={value}"
            page = await api.get(PODS.path(f"{namespace}/"), Page, "list", labelSelector=selector)
        except Problem:
            if config.goes_through_kubelet:
                raise
            return request  # A process may have no need of its pod, and says so if it has.
        decoded = (decoder.decode(PODS, bytes(raw)).value for raw in page.items or ())
        pods = discovery.replicas(decoded, config, [namespace])
        if config.goes_through_kubelet:
            return request._replace(pod=await discovery.leader(api, pods, config.integration))
        return request._replace(pod=discovery.own_pod(pods))

    return Relay(paced_source(config, api, clock), with_pod, clock)
