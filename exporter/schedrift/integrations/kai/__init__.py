"""KAI Scheduler, which places gangs from a tree of queues, and leaves the binding to another process."""

from schedrift.checks.cache.rules import PodWatch
from schedrift.cluster.api_resources import EVICT
from schedrift.framework import SchedulerIntegration, Snapshots, flags
from schedrift.integrations.kai import filters, settings, snapshot
from schedrift.integrations.kai.configuration import CONFIGURATION
from schedrift.integrations.kai.conventions import CONVENTIONS
from schedrift.integrations.kai.holders import PodGroups
from schedrift.integrations.kai.policy import KaiPolicy
from schedrift.integrations.kai.resources import BIND_REQUESTS, GROUP, POD_GROUPS, QUEUES, is_being_bound
from schedrift.integrations.kai.submitting import SUBMITTING
from schedrift.scheduling import Filters, Roles, Scheduling

KAI = SchedulerIntegration(
    name="kai",
    namespace="kai-scheduler",
    conventions=CONVENTIONS,
    resources=(POD_GROUPS, QUEUES, BIND_REQUESTS, EVICT.only_beside(GROUP)),
    roles=Roles(
        Scheduling(KaiPolicy, PodGroups),
        SUBMITTING,
        Filters(filters.filter_nodes),
        PodWatch(ignores_finished=True, is_being_bound=is_being_bound),
    ),
    scope=settings.scope,
    lease=settings.lease,
    parse=snapshot.parse,
    signatures={snapshot.SIGNATURE: "KAI's snapshot"},
    snapshots=Snapshots("/get-snapshot", lambda leader: leader.command.port("plugin-server-port", 8081)),
    queues=QUEUES,
    configuration=CONFIGURATION,
    access_hint="A relay, or --kai portforward, would show its cached nodes and pods.",
    flags=(flags.SCHEDULER_NAME, flags.NAMESPACE, flags.POD_SELECTOR, *flags.URL_FLAGS, flags.SETTINGS_FILE),
)
