"""Volcano, which schedules gangs from queues."""

from schedrift.checks.schedulers import SchedulerTraits
from schedrift.cluster.decode.conventions import Conventions
from schedrift.framework import ClusterCheck, Graces, SchedulerIntegration, flags
from schedrift.integrations.volcano import dumps, forgery, quota_usage, settings
from schedrift.integrations.volcano.resources import POD_GROUPS, QUEUES
from schedrift.integrations.volcano.wait_policy import VolcanoWaitPolicy
from schedrift.model import Kind

VOLCANO = SchedulerIntegration(
    name="volcano",
    namespace="volcano-system",
    conventions=Conventions(
        component_labels=(("app", "volcano-scheduler"),),
        component_settings=settings.KEPT_SETTINGS,
        group_annotations=(forgery.GROUP_KEY,),
        task_annotations=(forgery.TASK_KEY,),
        pod_marks=(forgery.pod_mark,),
        oversubscription_annotations=tuple(
            (name, f"volcano.sh/oversubscription-{name}") for name in ("cpu", "memory")
        ),
        shared_devices=((dumps.SHARED_DEVICES, "Volcano's shared devices"),),
    ),
    resources=(POD_GROUPS, QUEUES),
    cluster_check=ClusterCheck(frozenset({Kind.QUOTA_USAGE}), Graces(), quota_usage.check),
    traits=SchedulerTraits(
        restart="delete the leader's pod",
        restarts_with_its_pod=True,
        has_node_selector=True,
        wait_policy=VolcanoWaitPolicy,
        should_queue=dumps.should_queue,
        distrust=dumps.distrust,
    ),
    scope=settings.scope,
    lease=settings.lease,
    parse=dumps.parse,
    signatures={
        r'^\{\s*"[^"]*":\s*\{\s*"Name"': "Volcano's JSON dump",
        "Dump of nodes info": "Volcano's log",
    },
    dumps=dumps.DUMPS,
    access_hint="A relay, or --volcano exec, would show its cached nodes and pods.",
    flags=flags.COMMON_FLAGS,
)
