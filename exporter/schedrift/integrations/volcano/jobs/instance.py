"""The answers of one instance of Volcano, whose configuration we cannot read."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

from schedrift.checks.jobs.job import Obstacle
from schedrift.checks.jobs.node_choices import NodeChoice, ways_to_choose
from schedrift.checks.jobs.room import Room
from schedrift.checks.jobs.smallest_set import Ended, Outcome
from schedrift.checks.schedulers import Scheduler
from schedrift.fit import NodeSet
from schedrift.fit.anonymous_pods import AnonymousPods
from schedrift.integrations.volcano.jobs.groups import GroupJob
from schedrift.integrations.volcano.jobs.ledger import Column, Ledger
from schedrift.integrations.volcano.jobs.limits import Limits
from schedrift.integrations.volcano.jobs.plugins import Proportion, QueuePlugin, likely_plugins
from schedrift.integrations.volcano.jobs.quotas import Quotas
from schedrift.integrations.volcano.jobs.rules import Course, Rules
from schedrift.integrations.volcano.jobs.session import Session
from schedrift.integrations.volcano.settings import overcommit_factor
from schedrift.model import Pod, PodStatus


class Instance:
    """Where several plugins for queues are likely, advice must hold under each."""

    def __init__(
        self, scheduler: Scheduler, jobs: Sequence[GroupJob], ledger: Ledger, quotas: Quotas, room: Room
    ) -> None:
        self.scheduler, self.jobs = scheduler, sorted(jobs, key=lambda job: job.order)
        self.ledger, self.quotas, self._room, self._placer = ledger, quotas, room, room.placer
        self.nodes = room.placer.schedulers.offered(scheduler.scope.scheduler_names[0])

    def limits(self, plugin: type[QueuePlugin], overcommit: float | None, nodes: NodeSet) -> Limits:
        snapshot = self._placer.snapshot
        cluster = {name: snapshot.allocatable_index(name).total(nodes) for name in snapshot.nodes.resources}
        made = plugin(self.ledger, cluster, self._placer.steps)
        return Limits(made, overcommit, nodes, self._placer, self._room.holders)

    @cached_property
    def likely_rules(self) -> list[Rules]:
        plugins, factor = (
            likely_plugins(self.ledger, self.scheduler.shares),
            overcommit_factor(self.scheduler),
        )
        rules = [Rules(self.limits(each, factor, self.nodes), self.quotas, self._room) for each in plugins]
        with self._placer.steps.unbounded():
            is_on = any(self._waits_only_for_a_quota(job, rules) for job in self.jobs if not job.is_admitted)
        return [replace(each, has_quota_plugin=is_on) for each in rules]

    def obstacles(self, job: GroupJob) -> list[Obstacle]:
        by_rules = [each.obstacles(job, Course()) for each in self.likely_rules]
        found = {each.message: each for obstacles in by_rules for each in obstacles}
        if self.scheduler.shares is None:
            is_sure = len(by_rules) == 1
            return [each if is_sure else _hedged(each, by_rules) for each in found.values()]
        return [*found.values()] or list(self._past_reported_share(job))

    def together(self, jobs: Sequence[GroupJob]) -> Iterator[tuple[GroupJob, list[Obstacle]]]:
        rules, course, chosen = self.likely_rules[0], Course(), set(jobs)
        with self._trial(course):
            for job in Session(rules, course, [each for each in self.jobs if each in chosen]).turns():
                yield job, rules.obstacles(job, course)

    def attempt(self, job: GroupJob, ended: Ended, thorough: bool) -> Outcome:
        for rules in self.likely_rules:
            for choose in ways_to_choose(thorough=thorough):
                if not (outcome := self._attempt(job, ended, rules, choose)).starts:
                    return outcome
        return Outcome(starts=True)

    def _attempt(self, job: GroupJob, ended: Ended, rules: Rules, choose: NodeChoice) -> Outcome:
        course = Course(ended)
        with self._trial(course):
            # Advice must also hold if the resourcequota plugin is on and has not shown itself.
            if not job.is_admitted and (
                breach := next(self.quotas.breaches(job, course.quota_changes, by_plugin=True), None)
            ):
                return Outcome.of([self.quotas.obstacle(job, breach, ended)])
            session = Session(rules, course, self.jobs, job, choose)
            session.place_lone_pods(self._lone_pods)
            reached = any(each is job for each in session.turns())
            obstacles = rules.obstacles(job, course)
            return Outcome.of(obstacles) if obstacles or reached else Outcome(starts=False)

    @contextmanager
    def _trial(self, course: Course) -> Iterator[None]:
        pods = {pod.key: pod for holder in course.ended for pod in self._room.holders.pods(holder)}
        with self.ledger.trial(), self._placer.trial(pods.values()):
            for holder in course.ended:
                self.ledger.change(holder, None)
                changes = course.quota_changes.setdefault(holder.partition("/")[0], Counter())
                changes.subtract(self.quotas.freed_by(holder))
            yield

    def _waits_only_for_a_quota(self, job: GroupJob, rules: Sequence[Rules]) -> bool:
        if job.namespace not in self.quotas.by_namespace:
            return False
        return any(self.quotas.breaches(job, {}, by_plugin=True)) and all(
            each.admits(job, Course()) for each in rules
        )

    def _past_reported_share(self, job: GroupJob) -> Iterator[Obstacle]:
        """Volcano's own figure can be lower than ours, as when it counts pods that we do not see."""
        shares, used = self.scheduler.shares, self.ledger.sum(Column.ALLOCATED, job.queue)
        if shares and shares.policy == Proportion.name and job.is_admitted:
            reported = shares.by_queue.get(job.queue, {})
            for name, amount in job.gang.least_requests.items():
                if name != "pods" and name in reported and used[name] + amount > reported[name]:
                    yield self.likely_rules[0].limits.past_share(job.queue, name, amount, reported[name])

    @cached_property
    def _lone_pods(self) -> list[tuple[Pod, Sequence[str]]]:
        """The waiting pods of other schedulers, in classes."""
        snapshot, names = self._placer.snapshot, self.scheduler.scope.scheduler_names
        anonymous, untried, alike = AnonymousPods(snapshot), PodStatus(), defaultdict(list)
        for pod in snapshot.cluster.pending:
            if not (pod.spec.scheduler in names or pod.spec.gates) and (
                holder := self._room.holders.name(pod)
            ):
                alike[anonymous.of(pod, untried)].append(holder)
        return list(alike.items())


def _hedged(obstacle: Obstacle, by_rules: Sequence[Sequence[Obstacle]]) -> Obstacle:
    if all(any(each.message == obstacle.message for each in obstacles) for obstacles in by_rules):
        return obstacle
    return obstacle._replace(message=f"{obstacle.message} (under one of the plugins that Volcano may run)")
