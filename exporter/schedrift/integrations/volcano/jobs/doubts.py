"""How settings that we cannot see could keep out a job that Volcano's defaults would admit."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property

from schedrift.cluster.api_resources import QUOTAS
from schedrift.integrations.volcano import hierarchy
from schedrift.integrations.volcano.jobs.groups import GroupUnit
from schedrift.integrations.volcano.jobs.instance import Instance
from schedrift.integrations.volcano.jobs.ledger import CLUSTER, Amounts, Column
from schedrift.integrations.volcano.jobs.limits import Limits
from schedrift.integrations.volcano.jobs.plugins import HierarchicalCapacity, possible_plugins
from schedrift.integrations.volcano.resources import POD_GROUPS, QUEUES, UNREAD_MINIMUM
from schedrift.integrations.volcano.settings import OVERCOMMIT_FACTOR, overcommit_factor
from schedrift.model import Reason
from schedrift.model.resources import NOTHING, beyond
from schedrift.scheduling import Blocker


class Doubts:
    def __init__(self, instance: Instance) -> None:
        self._instance, self._cluster = instance, instance.world.cluster

    def of(self, job: GroupUnit) -> Blocker | None:
        cause = next(self._causes(job), None)
        return (
            Blocker(Reason.UNKNOWN, f"nothing that we see explains its wait, but {cause}") if cause else None
        )

    def _causes(self, job: GroupUnit) -> Iterator[str]:
        cluster, scope, minimum = self._cluster, self._instance.scheduler.scope, job.minimum
        if scope.shares_by_hash or scope.sharded:
            yield "it depends on which nodes and jobs its scheduler's shard holds"
        if self._has_unread_usage:
            yield "a PodGroup or a Queue that could not be read may hold or reserve room"
        are_unread = QUOTAS.objects(cluster) is None and not cluster.is_saved
        if are_unread or job.ref.namespace in self._with_unread_quotas:
            yield "a ResourceQuota could, and those could not be read"
        if hierarchy.limits_device_claims(job.queue, self._instance.ledger.queues):
            yield "its queue's limit on device claims could"
        for limits in self._strictest:
            if closure := limits.closure(job.queue):
                yield f"the {limits.plugin.name} plugin could: {closure.message}"
            for excess in limits.at_admission(job.queue, minimum):
                yield f"a setting that is not the default could: {excess.blocker().message}"
        by_queue, by_namespace = self._refused_elsewhere
        limits = self._instance.likely_rules[0].limits
        if any(
            limits.past_capability(job.queue, _raised(minimum, by_queue[job.queue]), Column.COMMITTED)
        ) or any(
            self._instance.quotas.breaches(job, by_plugin=True, besides=by_namespace[job.ref.namespace])
        ):
            yield "the order of Volcano's plugins could: each counts a job that a later one then refuses"
        for strictest in self._strictest:
            yield from (f"Volcano could, before {rule}" for rule in self._older_rules(job, strictest))

    def _older_rules(self, job: GroupUnit, limits: Limits) -> Iterator[str]:
        """Each begins with the release that dropped it. Nothing that we read names Volcano's release."""
        ledger, plugin, minimum = self._instance.ledger, limits.plugin, job.minimum

        def is_full(account: str, asked: Amounts, held: Amounts) -> bool:
            return any(held.get(name, 0) + asked[name] > plugin.capability(account, name) for name in asked)

        for account in plugin.accounts(job.queue):
            held = ledger.sum(Column.COMMITTED, account) + ledger.sum(Column.PROMISED, account)
            if is_full(account, minimum, held - ledger.sum(Column.RESERVED, account)):
                yield f"v1.15: queue {account} then counts the placed pods of an Inqueue group twice"
        if isinstance(plugin, HierarchicalCapacity):
            if self._overdrawn_parent:
                yield f"v1.14: no queue is served while the children of {self._overdrawn_parent} exceed it"
            asked = _raised(minimum, ledger.sum(Column.COMMITTED, CLUSTER))
            if hierarchy.is_nested(ledger.queues) and beyond(asked, plugin.cluster):
                yield "v1.15: all queues together may then be limited to the cluster's size"
        if hierarchy.may_predate_root(ledger.queues):
            held = ledger.sum(Column.ALLOCATED, job.queue) + ledger.sum(Column.PROMISED, job.queue)
            if is_full(job.queue, minimum, held):
                yield "v1.11: its queue then counts the pods beyond a group's minResources too"
            every = {**dict.fromkeys(plugin.cluster, 0), **minimum, "pods": job.group.min_member}
            if is_full(job.queue, every, held) or any(limits.at_admission(job.queue, every)):
                yield "v1.10: limits on pods, and on what the job does not ask for, then count too"

    @cached_property
    def _overdrawn_parent(self) -> str | None:
        shares = self._instance.scheduler.shares
        # Only releases without that rule show the hierarchy in their metrics.
        if shares and shares.policy == HierarchicalCapacity.name:
            return None
        return hierarchy.overdrawn_parent(self._instance.ledger.queues, self._strictest[0].plugin.cluster)

    @cached_property
    def _strictest(self) -> list[Limits]:
        """Older releases leave out nodes that are not ready, and the least overcommit factor is 1."""
        instance, scheduler = self._instance, self._instance.scheduler
        factor = (
            overcommit_factor(scheduler)
            if OVERCOMMIT_FACTOR.name in scheduler.options or instance.conf
            else 1
        )
        nodes = instance.nodes & ~instance.world.snapshot.nodes.not_ready
        plugins = possible_plugins(instance.ledger, scheduler)
        return [instance.limits(plugin, factor, nodes) for plugin in plugins]

    @cached_property
    def _refused_elsewhere(self) -> tuple[dict[str, Counter[str]], dict[str, Counter[str]]]:
        """What each queue, and each namespace's quotas, let through of the jobs that others refuse."""
        instance, rules, conf = self._instance, self._instance.likely_rules[0], self._instance.conf
        by_queue, by_namespace = (defaultdict[str, Counter[str]](Counter) for _ in range(2))
        for job in instance.jobs:
            if job.is_admitted or job.ref not in instance.ledger.usages:
                continue
            minimum = job.minimum
            is_past_quota = any(instance.quotas.breaches(job, by_plugin=True))
            is_counted = is_past_quota or (conf and conf.counts_refused_jobs and not rules.admits(job))
            if is_counted and not any(rules.limits.past_capability(job.queue, minimum, Column.COMMITTED)):
                by_queue[job.queue].update(minimum)
            if not (is_past_quota or rules.admits(job)):
                by_namespace[job.ref.namespace].update(job.group.quota_needs or NOTHING)
        return by_queue, by_namespace

    @cached_property
    def _has_unread_usage(self) -> bool:
        groups = (usage.group for usage in self._instance.ledger.usages.values())
        return any(
            str(resource.group_kind) in self._cluster.unreadable for resource in (POD_GROUPS, QUEUES)
        ) or any(group.admitted and UNREAD_MINIMUM in group.unmodelled for group in groups)

    @cached_property
    def _with_unread_quotas(self) -> set[str]:
        return {key.partition("/")[0] for key in self._cluster.unreadable.get(QUOTAS.kind, ())}


def _raised(minimum: Amounts, others: Amounts) -> Amounts:
    return {name: amount + others.get(name, 0) for name, amount in minimum.items()}
