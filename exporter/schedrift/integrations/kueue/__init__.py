"""Kueue, which admits Workloads against quota and binds no pod."""

from schedrift.checks.cache.rules import ReportChecks
from schedrift.cluster.decode.conventions import Conventions
from schedrift.framework import (
    ClusterCheck,
    Graces,
    Lease,
    Metrics,
    SchedulerIntegration,
    StatusReports,
    flags,
)
from schedrift.integrations.kueue import findings, pods, reports
from schedrift.integrations.kueue.admission.admitted import Workloads
from schedrift.integrations.kueue.admission.policy import KueuePolicy
from schedrift.integrations.kueue.configuration import CONFIGURATION
from schedrift.integrations.kueue.deadlines import OWNERS
from schedrift.integrations.kueue.owners import JOBS
from schedrift.integrations.kueue.queues import CLUSTER_QUEUES, COHORTS, FLAVORS, LOCAL_QUEUES, TOPOLOGIES
from schedrift.integrations.kueue.submitting import PRIORITY_CLASSES, SUBMITTING
from schedrift.integrations.kueue.workloads import GROUP, WORKLOADS
from schedrift.model import Kind, Scope
from schedrift.scheduling import Roles, Scheduling

KUEUE = SchedulerIntegration(
    name="kueue",
    namespace="kueue-system",
    conventions=Conventions(
        component_labels=(("app.kubernetes.io/name", "kueue"),),
        pod_marks=(pods.marks,),
        workload_annotations=(pods.WORKLOAD_ANNOTATION,),
    ),
    resources=(
        WORKLOADS,
        CLUSTER_QUEUES,
        LOCAL_QUEUES,
        COHORTS,
        FLAVORS,
        TOPOLOGIES,
        PRIORITY_CLASSES,
        JOBS,
        *OWNERS,
    ),
    cluster_check=ClusterCheck(
        frozenset({Kind.QUOTA_USAGE, Kind.QUOTA_ORPHAN}), Graces(), findings.of_cluster
    ),
    roles=Roles(Scheduling(KueuePolicy, Workloads), ReportChecks(own=findings.of_report), SUBMITTING),
    scope=lambda _: (Scope(), []),
    lease=lambda _, namespace: Lease(namespace, f"c1f6bfd2.{GROUP}"),
    parse=reports.parse,
    signatures=reports.SIGNATURES,
    # Its status says the same as its metrics, so they are read only from an address that is named.
    metrics=Metrics(("/metrics",), lambda _: None),
    status_reports=StatusReports(GROUP, reports.visibility_paths),
    queues=CLUSTER_QUEUES,
    access_hint="A saved dump of its leader would name its ghosts, and show its room in topologies.",
    configuration=CONFIGURATION,
    flags=(*flags.URL_FLAGS, flags.SETTINGS_FILE),
)
