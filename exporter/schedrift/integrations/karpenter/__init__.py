"""Karpenter, which adds nodes for the pods that its own simulation cannot place."""

from schedrift.checks.cache.rules import NodeWatch, ReportChecks
from schedrift.cluster.decode.conventions import Conventions
from schedrift.framework import Graces, Lease, Metrics, SchedulerIntegration, flags
from schedrift.integrations.karpenter import checks, metrics
from schedrift.integrations.karpenter.provisioner import Provisioner
from schedrift.integrations.karpenter.resources import NODE_CLAIMS, NODE_POOLS
from schedrift.model import Command, KeptSettings, Kind, Scope
from schedrift.scheduling import Autoscaler, Roles


def _scope(command: Command) -> tuple[Scope, list[str]]:
    return Scope(has_virtual_pods="CapacityBuffer=true" in command.last("feature-gates")), []


def _lease(command: Command, namespace: str) -> Lease | None:
    name = command.last("leader-election-name", "karpenter-leader-election")
    lease = Lease(command.last("leader-election-namespace") or namespace, name)
    return None if command.is_on("disable-leader-election") else lease


KARPENTER = SchedulerIntegration(
    name="karpenter",
    namespace="karpenter",
    conventions=Conventions(
        component_labels=(("app.kubernetes.io/name", "karpenter"),),
        component_settings=KeptSettings(
            flags="feature-gates leader-election-name leader-election-namespace metrics-port",
            switches="disable-leader-election",
            variables="DISABLE_LEADER_ELECTION FEATURE_GATES LEADER_ELECTION_NAME "
            "LEADER_ELECTION_NAMESPACE METRICS_PORT",
        ),
    ),
    resources=(NODE_CLAIMS, NODE_POOLS),
    roles=Roles(
        Autoscaler(Provisioner),
        NodeWatch(skipped=checks.skipped_nodes),
        ReportChecks(own=checks.check_gauges),
    ),
    scope=_scope,
    lease=_lease,
    parse=metrics.parse,
    signatures={r"(?m)^(?:# HELP )?karpenter_": "Karpenter's metrics"},
    metrics=Metrics(("/metrics",), lambda leader: leader.command.port("metrics-port", 8080)),
    access_hint="--karpenter URL names an address at which the leader's metrics can be reached.",
    flags=flags.URL_FLAGS,
    # Karpenter goes over every object each minute, and a simulation can take as long.
    graces=Graces(70, {Kind.GAUGE_STALE: 90}),
)
