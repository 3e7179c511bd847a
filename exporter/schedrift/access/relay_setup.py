"""A relay watches no cluster: it looks up its one scheduler whenever it is asked for a report."""

from schedrift.access import discovery
from schedrift.access.relay import Relay
from schedrift.access.settings import InstanceSettings
from schedrift.access.source import Wish
from schedrift.access.sources import signaller
from schedrift.cluster.api import Api
from schedrift.cluster.kinds import PODS
from schedrift.cluster.mirror import Page
from schedrift.model.problem import Problem


def new_relay(settings: InstanceSettings, api: Api | None) -> Relay:
    namespace = settings.namespace or settings.of.namespace

    async def with_pod(wish: Wish) -> Wish:
        if api is None or (settings.target if settings.way == "exec" else settings.log):
            return wish
        try:
            page = await api.get(
                PODS.path(f"{namespace}/"), Page, "list", labelSelector="=".join(settings.of.label)
            )
        except Problem:
            if settings.way == "exec":
                raise
            return wish  # A process may have no need of its pod, and says so if it has.
        pods = discovery.replicas(
            (PODS.decode(bytes(raw)).value for raw in page.items or ()), settings, [namespace]
        )
        pod = (
            await discovery.leader(api, pods, settings.of)
            if settings.way == "exec"
            else discovery.own_pod(pods)
        )
        return wish._replace(pod=pod)

    return Relay(signaller(settings, api), with_pod)
