"""Volcano, which schedules gangs from queues."""

from schedrift.checks.schedulers import SchedulerTraits
from schedrift.cluster.api_resources import PRIORITY_CLASSES
from schedrift.cluster.decode.conventions import Conventions
from schedrift.framework import ClusterCheck, Graces, SchedulerIntegration, flags
from schedrift.integrations.volcano import (
    dumps,
    filters,
    forgery,
    metrics,
    queue_gate,
    quota_usage,
    settings,
    shared_gpus,
)
from schedrift.integrations.volcano.distrust import distrust
from schedrift.integrations.volcano.jobs.policy import VolcanoJobPolicy
from schedrift.integrations.volcano.jobs.resources import JOBS, QUOTAS
from schedrift.integrations.volcano.resources import GROUP, POD_GROUPS, QUEUES
from schedrift.integrations.volcano.wait_policy import VolcanoWaitPolicy
from schedrift.model import Kind

_CONVENTIONS = Conventions(
    component_labels=(("app", "volcano-scheduler"),),
    component_settings=settings.KEPT_SETTINGS,
    group_annotations=(forgery.GROUP_KEY,),
    task_annotations=(forgery.TASK_KEY,),
    pod_marks=(forgery.pod_marks, queue_gate.pod_marks),
    oversubscription_annotations=tuple(
        (name, f"volcano.sh/oversubscription-{name}") for name in ("cpu", "memory")
    ),
)

VOLCANO = SchedulerIntegration(
    name="volcano",
    namespace="volcano-system",
    conventions=Conventions.merged([_CONVENTIONS, shared_gpus.CONVENTIONS]),
    resources=(POD_GROUPS, QUEUES, JOBS, QUOTAS, PRIORITY_CLASSES.only_beside(GROUP)),
    cluster_check=ClusterCheck(frozenset({Kind.QUOTA_USAGE}), Graces(), quota_usage.check),
    traits=SchedulerTraits(
        restart="delete the leader's pod",
        restarts_with_its_pod=True,
        has_node_selector=True,
        filters=filters.filter_nodes,
        wait_policy=VolcanoWaitPolicy,
        job_policy=VolcanoJobPolicy.if_installed,
        should_queue=dumps.should_queue,
        queue_of_group=dumps.queue_of_group,
        distrust=distrust,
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
    access_hint="A relay, or --volcano exec, would show its cached nodes and pods.",
    flags=(*flags.COMMON_FLAGS, flags.METRICS, settings.OVERCOMMIT_FACTOR),
)
