"""Volcano, which schedules gangs from queues."""

from schedrift.checks.cache.rules import NodeWatch, PodWatch, ReportChecks
from schedrift.cluster.api_resources import EVICT
from schedrift.cluster.decode.conventions import Conventions
from schedrift.framework import ClusterCheck, Graces, SchedulerIntegration, flags
from schedrift.integrations.volcano import (
    dumps,
    filters,
    forgery,
    job_ghosts,
    metrics,
    queue_gate,
    quota_usage,
    settings,
    shared_gpus,
)
from schedrift.integrations.volcano.configuration import CONFIGURATION
from schedrift.integrations.volcano.jobs import votes
from schedrift.integrations.volcano.jobs.groups import PodGroups
from schedrift.integrations.volcano.jobs.policy import VolcanoPolicy
from schedrift.integrations.volcano.jobs.resources import JOBS
from schedrift.integrations.volcano.resources import GROUP, POD_GROUPS, QUEUES
from schedrift.integrations.volcano.submitting import SUBMITTING
from schedrift.integrations.volcano.untrusted_parts import untrusted_parts
from schedrift.model import Kind
from schedrift.scheduling import Filters, Roles, Scheduling

_CONVENTIONS = Conventions(
    component_labels=(("app", "volcano-scheduler"),),
    component_settings=settings.KEPT_SETTINGS,
    group_annotations=(forgery.GROUP_KEY,),
    task_annotations=(forgery.TASK_KEY,),
    pod_marks=(forgery.pod_marks, queue_gate.pod_marks, votes.pod_marks),
    oversubscription_annotations=tuple(
        (name, f"volcano.sh/oversubscription-{name}") for name in ("cpu", "memory")
    ),
)

VOLCANO = SchedulerIntegration(
    name="volcano",
    namespace="volcano-system",
    conventions=Conventions.merged([_CONVENTIONS, shared_gpus.CONVENTIONS]),
    resources=(POD_GROUPS, QUEUES, JOBS, EVICT.only_beside(GROUP)),
    cluster_check=ClusterCheck(frozenset({Kind.QUOTA_USAGE}), Graces(), quota_usage.check),
    roles=Roles(
        Scheduling(VolcanoPolicy, PodGroups),
        SUBMITTING,
        Filters(filters.filter_nodes),
        NodeWatch(has_selector=True),
        PodWatch(should_queue=dumps.should_queue, queue_of_group=dumps.queue_of_group),
        ReportChecks(untrusted_parts, job_ghosts.check),
    ),
    scope=settings.scope,
    lease=settings.lease,
    parse=dumps.parse,
    signatures={
        r'^\{\s*"[^"]*":\s*\{\s*"Name"': "Volcano's JSON dump",
        "Dump of nodes info": "Volcano's log",
    },
    dumps=dumps.DUMPS,
    shares=metrics.SHARES,
    queues=QUEUES,
    configuration=CONFIGURATION,
    access_hint="A relay, or --volcano exec, would show its cached nodes and pods.",
    flags=(*flags.COMMON_FLAGS, flags.METRICS, flags.SETTINGS_FILE, settings.OVERCOMMIT_FACTOR),
)
