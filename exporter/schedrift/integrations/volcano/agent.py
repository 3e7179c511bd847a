"""Volcano's agent scheduler, which places single pods beside the main scheduler, from a cache of its own."""

from functools import partial

from msgspec.structs import replace

from schedrift.checks.cache.rules import NodeWatch, ReportChecks
from schedrift.cluster.decode.conventions import Conventions
from schedrift.framework import Lease, SchedulerIntegration, flags
from schedrift.integrations.volcano import dumps, log_dump, settings
from schedrift.integrations.volcano.untrusted_parts import untrusted_parts
from schedrift.model import Command, Scope
from schedrift.scheduling import Roles

_NAME = "agent-scheduler"
_LOG_DUMP = dumps.DUMPS.log._replace(parse=partial(log_dump.answer, has_jobs=False))


def _scope(command: Command) -> tuple[Scope, list[str]]:
    """Its rules are not modelled, and it may share the nodes out, so none of its pods is called starved."""
    scope, notes = settings.scope(command)
    return replace(scope, scheduler_names=(command.last("scheduler-name", _NAME),), sharded=True), notes


def _lease(command: Command, namespace: str) -> Lease | None:
    lease = settings.lease(command, namespace)
    return lease and lease._replace(name=command.last("leader-elect-resource-name", _NAME))


VOLCANO_AGENT = SchedulerIntegration(
    name="volcano-agent",
    namespace="volcano-system",
    conventions=Conventions(component_labels=(("app", _NAME),), component_settings=settings.KEPT_SETTINGS),
    roles=Roles(NodeWatch(has_selector=True), ReportChecks(untrusted_parts)),
    scope=_scope,
    lease=_lease,
    parse=partial(dumps.parse, has_jobs=False),
    dumps=dumps.DUMPS._replace(log=_LOG_DUMP),
    access_hint="--volcano-agent exec would show its cached nodes and pods.",
    flags=(flags.NODE_SELECTOR, flags.NAMESPACE, flags.DUMP),
)
