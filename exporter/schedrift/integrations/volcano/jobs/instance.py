"""One instance of Volcano, with each configuration that it may have."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from schedrift.fit import NodeSet
from schedrift.integrations.volcano.configuration import LIKELY, SchedulerConf
from schedrift.integrations.volcano.hierarchy import ROOT
from schedrift.integrations.volcano.jobs.groups import GroupUnit
from schedrift.integrations.volcano.jobs.ledger import Column, Ledger
from schedrift.integrations.volcano.jobs.limits import Limits
from schedrift.integrations.volcano.jobs.plugins import Proportion, QueuePlugin, likely_plugins
from schedrift.integrations.volcano.jobs.quotas import Quotas
from schedrift.integrations.volcano.jobs.rules import Rules
from schedrift.integrations.volcano.settings import overcommit_factor
from schedrift.scheduling import Blocker, Scheduler
from schedrift.scheduling.gang_fit import GangFit
from schedrift.scheduling.lending import Stake, with_the_rest


class Instance:
    """Where several plugins for queues are likely, advice must hold under each."""

    def __init__(
        self,
        scheduler: Scheduler,
        jobs: Sequence[GroupUnit],
        ledger: Ledger,
        quotas: Quotas,
        gang_fit: GangFit,
    ) -> None:
        self.scheduler, self.jobs, self.ledger, self.quotas = scheduler, jobs, ledger, quotas
        self.world, self._gang_fit = gang_fit.world, gang_fit
        self.nodes = self.world.schedulers.offered(scheduler.scope.scheduler_names[0])
        plugins = likely_plugins(ledger, scheduler) if jobs else ()
        self.conf = conf = scheduler.config if isinstance(scheduler.config, SchedulerConf) else None
        self.likely_confs = LIKELY if conf is None else (conf, *LIKELY[: bool(conf.unmodelled)])
        factor = overcommit_factor(scheduler)
        likely = [Rules(self.limits(plugin, factor, self.nodes), quotas, gang_fit) for plugin in plugins]
        has_quota_plugin = any(
            any(quotas.breaches(job, by_plugin=True)) and all(rules.admits(job) for rules in likely)
            for job in jobs
            if not job.is_admitted
        )
        self.likely_rules = [replace(rules, has_quota_plugin=has_quota_plugin) for rules in likely]

    @property
    def variants(self) -> list[tuple[Rules, SchedulerConf]]:
        return [(rules, conf) for conf in self.likely_confs for rules in self.likely_rules]

    def limits(self, plugin: type[QueuePlugin], overcommit: float | None, nodes: NodeSet) -> Limits:
        snapshot = self.world.snapshot
        cluster = {name: snapshot.allocatable_index(name).total(nodes) for name in snapshot.nodes.resources}
        return Limits(plugin(self.ledger, cluster, self.world.steps), overcommit, nodes, self._gang_fit)

    def stakes(self) -> list[Stake]:
        """A queue's quota is what it deserves under the likeliest plugin."""
        plugin = self.limits(likely_plugins(self.ledger, self.scheduler)[0], None, self.nodes).plugin
        parents, stakes = {queue.parent for queue in self.ledger.queues.values()}, list[Stake]()
        for name in sorted(self.ledger.queues.keys() - parents - {ROOT}):
            owed, used = plugin.owed(name), self.ledger.sum(Column.ALLOCATED, name)
            resources = (one for one in plugin.cluster if owed.get(one) or used[one])
            stakes += (Stake(name, one, int(owed.get(one, 0)), used[one]) for one in resources)
        return with_the_rest(stakes, plugin.cluster)

    def blockers(self, job: GroupUnit) -> list[Blocker]:
        """Those that the job meets under any likely plugin."""
        by_rules = [
            {blocker.phrase: blocker for blocker in rules.blockers(job)} for rules in self.likely_rules
        ]
        found = {phrase: blocker for blockers in by_rules for phrase, blocker in blockers.items()}
        if self.scheduler.shares is not None:
            return [*found.values()] or list(self._past_reported_share(job))
        return [
            blocker
            if all(phrase in blockers for blockers in by_rules)
            else blocker.reworded(after=" (under one of the plugins that Volcano may run)")
            for phrase, blocker in found.items()
        ]

    def _past_reported_share(self, job: GroupUnit) -> Iterator[Blocker]:
        """Volcano's own figure can be lower than ours, as when it counts pods that we do not see."""
        shares, used = self.scheduler.shares, self.ledger.sum(Column.ALLOCATED, job.queue)
        if shares and shares.policy == Proportion.name and job.is_admitted:
            reported = shares.by_queue.get(job.queue, {})
            for name, amount in job.gang.least_requests.items():
                if name != "pods" and name in reported and used[name] + amount > reported[name]:
                    yield self.likely_rules[0].limits.past_share(job.queue, name, amount, reported[name])
