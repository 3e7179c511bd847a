"""The order of Volcano's actions: it admits groups, their owners create pods, and it places or evicts."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Iterator

from schedrift.integrations.volcano.configuration import SchedulerConf
from schedrift.integrations.volcano.jobs.actions import Actions, Room
from schedrift.integrations.volcano.jobs.groups import GroupUnit
from schedrift.integrations.volcano.jobs.ledger import Column
from schedrift.integrations.volcano.jobs.rules import Rules
from schedrift.model.resources import NOTHING, times, total
from schedrift.scheduling import Choices

STEPS_TO_CHARGE = 80
# A job's pods may exist in the first cycle, be created for the second, or come last, for the third.
_CYCLES = 3
# Jobs can go on evicting each other for ever.
_MOST_ROUNDS = 5

_Line = list[tuple[tuple[object, ...], GroupUnit]]


class Session:
    def __init__(self, rules: Rules, jobs: Iterable[GroupUnit], choices: Choices, actions: Actions) -> None:
        """`jobs` are in Volcano's order. The pods of the target are created last."""
        self._rules, self._target, self._world = rules, choices.target, rules.gang_fit.world
        self._jobs, self._choose, self._actions = dict.fromkeys(jobs), choices.node, actions
        self._evicts = choices.preempts and bool(actions.conf.evicting_actions)
        self._plugin, self._ledger = rules.limits.plugin, rules.limits.plugin.ledger
        self._by_queue: dict[str, list[GroupUnit]] = {}

    def turns(self) -> Iterator[GroupUnit]:
        """Yields a job when it or its pods are refused, and just before its pods are tried on nodes."""
        for _ in range(_MOST_ROUNDS):
            self._by_queue = defaultdict(list)
            for job in (job for job in self._jobs if job.ref in self._ledger.usages):
                self._by_queue[job.queue].append(job)
            self._world.steps.spend(2 * len(self._jobs))
            yield from self._start_what_fits()
            if not (self._evicts and self._evict(self._actions)):
                return

    def _evict(self, actions: Actions) -> bool:
        """What is freed goes to whichever job is first in a later cycle, and that may be the victim."""
        evictions = dict[GroupUnit, list[Room]]()
        with self._world.journal.trial():
            for action in actions.conf.evicting_actions:
                for queue in self._plugin.in_order([*self._by_queue]):
                    starving = (job for job in self._by_queue[queue] if actions.is_starving(job))
                    for job in sorted(starving, key=self._rank):
                        if job not in evictions and (rooms := actions.attempt(action, job, self._choose)):
                            evictions[job] = rooms
        evicted = [victim for job, rooms in evictions.items() for victim in actions.commit(job, rooms)]
        self._jobs.update(dict.fromkeys(evicted))
        return bool(evicted)

    def _start_what_fits(self) -> Iterator[GroupUnit]:
        rules = self._rules
        for cycle in range(_CYCLES):
            yield from self._enqueue()
            yield from self._allocate()
            jobs = (job for jobs in self._by_queue.values() for job in jobs)
            podless = [job for job in jobs if job in self._world.admitted and not rules.has_pods(job)]
            if not podless:
                return
            rivals = [job for job in podless if job is not self._target]
            for job in rivals if rivals and not cycle else podless:
                if any(rules.breaches(job)):
                    yield job
                else:
                    self._create_pods(job)

    def _enqueue(self) -> Iterator[GroupUnit]:
        for jobs in (self._by_queue[queue] for queue in self._plugin.in_order([*self._by_queue])):
            refused = Counter[str]()
            for job in [job for job in jobs if not self._rules.is_admitted(job)]:
                if not self._rules.admits(job):
                    jobs.remove(job)
                    if self._actions.conf.counts_refused_jobs and self._fits_beside(refused, job):
                        refused.update(job.minimum)
                    yield job
                elif refused and not self._fits_beside(refused, job):
                    jobs.remove(job)
                else:
                    self._world.steps.spend(STEPS_TO_CHARGE)
                    self._world.journal.add(self._world.admitted, job)
                    self._ledger.change(job.ref, self._ledger.usages[job.ref]._replace(phase="Inqueue"))

    def _fits_beside(self, refused: Counter[str], job: GroupUnit) -> bool:
        amounts = {name: amount + refused[name] for name, amount in job.minimum.items()}
        return not any(self._rules.limits.past_capability(job.queue, amounts, Column.COMMITTED))

    def _create_pods(self, job: GroupUnit) -> None:
        self._world.steps.spend(STEPS_TO_CHARGE)
        self._world.journal.add(self._ledger.with_new_pods, job.ref)
        self._rules.quotas.charge(job.ref.namespace, job.group.quota_needs or NOTHING)
        unplaced = total(times(sample.spec.requests, replicas) for sample, replicas, _ in job.gang.pod_sets)
        self._ledger.change(job.ref, self._ledger.usages[job.ref]._replace(unplaced=unplaced))

    def _allocate(self) -> Iterator[GroupUnit]:
        rules = self._rules
        lines = {
            queue: sorted(
                (self._rank(job), job) for job in jobs if rules.is_admitted(job) and rules.has_pods(job)
            )
            for queue, jobs in self._by_queue.items()
            if not rules.limits.closure(queue)
        }
        # The queue that uses least of its share goes next, so the order is new after each success.
        while lines := {queue: line for queue, line in lines.items() if line}:
            for line in (lines[queue] for queue in self._plugin.in_order([*lines])):
                if (yield from self._until_one_starts(line)):
                    break

    def _until_one_starts(self, line: _Line) -> Generator[GroupUnit, None, bool]:
        while line:
            _, job = heapq.heappop(line)
            placed = self._world.placed.get(job)
            yield job
            if self._world.placed.get(job) != placed:
                heapq.heappush(line, (self._rank(job), job))
                return True
        return False

    def _rank(self, job: GroupUnit) -> tuple[object, ...]:
        return rank(self._rules, self._actions.conf, job)


def rank(rules: Rules, conf: SchedulerConf, job: GroupUnit) -> tuple[object, ...]:
    """A gang that lacks its minimum goes before the spare pods of others with its priority."""
    (priority, created, key), plugin = job.order, rules.limits.plugin
    share = plugin.dominant_share(plugin.ledger.usages[job.ref].allocated if conf.has("drf") else {})
    return priority, job.has_minimum or rules.gang_fit.world.runs(job), share, created, key, bool(job.uid)
