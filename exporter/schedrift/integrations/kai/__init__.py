"""KAI Scheduler, which places gangs from a tree of queues, and leaves the binding to another process."""

from schedrift.checks.schedulers import SchedulerTraits
from schedrift.cluster.api_resources import PRIORITY_CLASSES
from schedrift.framework import SchedulerIntegration, Snapshots, flags
from schedrift.integrations.kai import filters, settings, snapshot
from schedrift.integrations.kai.conventions import CONVENTIONS
from schedrift.integrations.kai.job_policy import KaiJobPolicy
from schedrift.integrations.kai.resources import BIND_REQUESTS, GROUP, POD_GROUPS, QUEUES, is_being_bound
from schedrift.integrations.kai.wait_policy import KaiWaitPolicy

KAI = SchedulerIntegration(
    name="kai",
    namespace="kai-scheduler",
    conventions=CONVENTIONS,
    resources=(POD_GROUPS, QUEUES, BIND_REQUESTS, PRIORITY_CLASSES.only_beside(GROUP)),
    traits=SchedulerTraits(
        restart="delete the leader's pod",
        restarts_with_its_pod=True,
        ignores_finished_pods=True,
        filters=filters.filter_nodes,
        wait_policy=KaiWaitPolicy,
        job_policy=KaiJobPolicy.if_installed,
        is_being_bound=is_being_bound,
    ),
    scope=settings.scope,
    lease=settings.lease,
    parse=snapshot.parse,
    signatures={snapshot.SIGNATURE: "KAI's snapshot"},
    snapshots=Snapshots("/get-snapshot", lambda leader: leader.command.port("plugin-server-port", 8081)),
    queues=QUEUES,
    access_hint="A relay, or --kai portforward, would show its cached nodes and pods.",
    flags=(flags.SCHEDULER_NAME, flags.NAMESPACE, flags.POD_SELECTOR, *flags.URL_FLAGS),
)
