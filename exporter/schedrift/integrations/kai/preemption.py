"""Whether KAI evicts for a job, why not, and what it says that it has evicted."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import ceil

from schedrift.cluster.api_resources import EVICT
from schedrift.integrations.kai.actions import FEW_VICTIMS, Actions, Victim, requests_of
from schedrift.integrations.kai.configuration import PREEMPT, RECLAIM, Settings
from schedrift.integrations.kai.fair_shares import FairShares
from schedrift.integrations.kai.gangs import Gangs
from schedrift.integrations.kai.queues import NOT_PREEMPTIBLE_FROM
from schedrift.integrations.kai.resources import GPU, POD_GROUPS
from schedrift.model import Cause, Cluster, Preemption, Reason, Why, WordedCause
from schedrift.model.resources import describe
from schedrift.model.words import duration, quoted, some
from schedrift.scheduling import AnyPolicy, Gang, Unit
from schedrift.scheduling.preemption import (
    NO_PREEMPTION,
    Eviction,
    evicts,
    least_priority,
    listed,
    not_enough,
    outranked,
    unknown,
)

_EVICTED = re.compile(
    r"Pod (\S+) was preempted (?:by (higher priority )?workload (\S*[^.\s])|and rescheduled)"
)
_MOST_ROUNDS = 3


class KaiPreemption:
    def __init__(self, policy: AnyPolicy, gangs: Gangs) -> None:
        self._policy, self._world, self._gangs = policy, policy.world, gangs
        stated = {scheduler.config for scheduler in policy.schedulers}
        self._settings = next(iter(stated)) if len(stated) == 1 else None
        # Where the settings are not known, advice must hold with no action, and with all.
        likely = [self._settings] if isinstance(self._settings, Settings) else [Settings(()), Settings()]
        self.variants = [Actions(self._world, gangs.queues, settings) for settings in likely]
        self._actions = self.variants[-1]
        # These pods beyond their gangs' minimums have been placed in the simulation.
        self._grown: set[str] = set()

    def verdict(self, job: Unit) -> Preemption:
        """KAI searches for victims against the clock, so which it finds is not foreseen."""
        actions, pods = self._actions, self._gangs[job.ref.key]
        if doubts := [blocker.message for blocker in job.own_blockers if blocker.reason is Reason.UNKNOWN]:
            return unknown(doubts[0])
        if job.own_blockers or not actions.settings.actions or self._is_delayed(job):
            return NO_PREEMPTION
        if actions.would_fit(job, ()):
            may_grow = len(job.pods) > job.gang.missing and self._evicts_to_grow(job)
            return (
                unknown("its minimum fits, and it may then evict for its other pods")
                if may_grow
                else NO_PREEMPTION
            )
        shares, is_open = actions.shares(job, self._policy.units), False
        for action in actions.settings.actions:
            candidates = actions.candidates(action, job, shares)
            if actions.solve(action, job, candidates, shares):
                doubt = self._gangs.doubt(pods) or self._doubt(action, job, shares)
                if not self._settings:
                    problem = self._policy.schedulers[0].config_problem or "its shards differ"
                    return unknown(f"its scheduler's settings could not be read: {quoted(problem)}")
                return unknown(f"it depends on {doubt}") if doubt else evicts(None)
            is_open |= (
                len(candidates) > FEW_VICTIMS and action == RECLAIM and actions.would_fit(job, candidates)
            )
        if RECLAIM in actions.settings.actions and actions.settings.unmodelled:
            return unknown(f"it depends on {actions.settings.unmodelled}")
        return unknown("there are too many sets of victims to try each") if is_open else NO_PREEMPTION

    def _doubt(self, action: str, job: Unit, shares: FairShares) -> str:
        queues, needed = self._gangs.queues, requests_of(job)
        own = (one for one in self._policy.units if one.queue == job.queue and one.is_job)
        ahead = [one for one in own if one.order[:2] <= job.order[:2] and one.ref not in self._world.ended]
        self._world.steps.spend(len(self._policy.units))
        if action == PREEMPT:
            # KAI skips a gang that is no smaller than one for which it has just failed, whatever the cause.
            smaller = (one for one in ahead if one.ref != job.ref and requests_of(one) <= needed)
            breaches = (queues.breaches(queues.groups[one.ref.key], requests_of(one)) for one in smaller)
            is_skipped = any(breach.account.is_of_quota for found in breaches for breach in found)
            return "whether KAI skips it for a gang that is ahead of it, and over its quota" * is_skipped
        if action != RECLAIM:
            return ""
        # KAI places the victims again before a queue whose first gang would take it past its share.
        if any(shares.beyond_its_share(job.queue, requests_of(one)) for one in ahead):
            return "whether a gang that is ahead of it lets its queue go before the victims"
        return self._actions.settings.unmodelled

    def _evicts_to_grow(self, job: Unit) -> bool:
        actions = self._actions
        with self._world.journal.trial():
            actions.carry_out(job, ())
            if not (more := self.grow(job, actions)):
                return False
            shares = actions.shares(more, self._policy.units)
            ways = ((action, actions.candidates(action, more, shares)) for action in actions.settings.actions)
            return any(actions.solve(action, more, candidates, shares) for action, candidates in ways)

    def grow(self, job: Unit, actions: Actions) -> Unit | None:
        """Places the pods beyond its minimum, and returns the first that finds no room."""
        for pod in (pod for pod in job.pods[job.gang.missing :] if pod.key not in self._grown):
            more = dataclasses.replace(job, gang=Gang(self._world.pod_sets([pod]), 1), has_minimum=True)
            if actions.carry_out(more, ()) is None:
                return more
            self._world.journal.add(self._grown, pod.key)
        return None

    def evict_for_all(self, units: Sequence[Unit], variant: int, target: Unit | None) -> None:
        """Each job that still waits evicts if it may. So may its victims then."""
        actions, world = self.variants[variant % len(self.variants)], self._world
        # What others evict is not certain, so in some variants they evict nothing.
        is_alone = variant >= 2 * len(self.variants)
        waiting = dict.fromkeys(unit for unit in units if unit.is_job and not unit.own_blockers)
        # KAI gives out all the free room before it evicts.
        for job in [job for job in waiting if job is not target and job in world.placed]:
            self.grow(job, actions)
        for _ in range(_MOST_ROUNDS):
            before = len(waiting), dict(world.victims)
            for action in actions.settings.actions:
                for job in sorted(
                    waiting, key=lambda job: (job.has_minimum, -job.priority, job is target, job.created or 0)
                ):
                    is_left_out = job.ref in world.ended or (is_alone and job is not target)
                    if not (world.runs(job) or is_left_out or self._is_delayed(job)):
                        waiting |= dict.fromkeys(self._evict_for(job, action, actions, [*waiting], target))
            if before == (len(waiting), world.victims):
                return

    def _evict_for(
        self, job: Unit, action: str, actions: Actions, waiting: list[Unit], target: Unit | None
    ) -> list[Unit]:
        """Where KAI has a choice, it takes the target."""
        if actions.would_fit(job, ()):
            actions.carry_out(job, ())
            return []
        shares = actions.shares(job, waiting)
        if job is target and self._doubt(action, job, shares):
            return []
        candidates = sorted(
            actions.candidates(action, job, shares), key=lambda one: not target or one.job != target.ref
        )
        victims = actions.solve(action, job, candidates, shares)
        if job is target and victims and self._may_lose_the_room(job, victims, actions, waiting):
            return []
        units = [actions.adopted(victim) for victim in victims]
        if victims:
            actions.carry_out(job, victims)
        return units

    def _may_lose_the_room(
        self, job: Unit, victims: Sequence[Victim], actions: Actions, waiting: list[Unit]
    ) -> bool:
        """KAI keeps no room for a preemptor, and a third queue may go first in the next cycle."""
        world, involved = self._world, {job.queue, *(victim.queue for victim in victims)}
        others = (one for one in waiting if one.queue not in involved and one.ref not in world.ended)
        return any(actions.would_fit(one, victims) for one in others if not world.runs(one))

    def causes(self, job: Unit) -> Iterator[WordedCause]:
        actions, group = self._actions, self._gangs.queues.groups[job.ref.key]
        if job.own_blockers:
            yield WordedCause(Cause.NOT_ADMITTED, job.own_blockers[0].message)
            return
        if actions.would_fit(job, ()):
            return
        found = [*self._of_itself(job), *self._of_holders(job, actions.shares(job, self._policy.units))]
        if self._is_delayed(job):
            message = f"its preemptionDelay of {duration(group.preemption_delay)} has not passed"
            found.append(WordedCause(Cause.OFF, message, "remove preemptionDelay from its PodGroup"))
        yield from found or [not_enough(())]

    def _of_itself(self, job: Unit) -> Iterator[WordedCause]:
        queues = self._gangs.queues
        breaches = queues.breaches(queues.groups[job.ref.key], requests_of(job))
        for breach in [breach for breach in breaches if breach.account.is_of_quota][:1]:
            yield WordedCause(
                Cause.MUST_BORROW, breach.message, "set preemptibility of its PodGroup to preemptible"
            )

    def _of_holders(self, job: Unit, shares: FairShares) -> Iterator[WordedCause]:
        actions, spared = self._actions, defaultdict[str, list[Victim]](list)
        beyond = shares.beyond_its_share(job.queue, requests_of(job))
        for victim in actions.holders(job):
            action = PREEMPT if victim.queue == job.queue else RECLAIM
            is_off = self._settings and action not in actions.settings.actions
            grounds = [
                actions.ground(action, job, victim, shares),
                is_off and action,
                action == RECLAIM and beyond and "beyond",
            ]
            for ground in [*filter(None, grounds)] or ["none"]:
                spared[str(ground)].append(victim)
        for ground, victims in spared.items():
            refs = [victim.job for victim in victims]
            jobs, queues = listed(refs), some({victim.queue for victim in victims})
            if ground in (PREEMPT, RECLAIM):
                change = f"add {ground} to KAI's actions"
                yield WordedCause(Cause.OFF, f"KAI's actions lack {ground}, which spares {jobs}", change)
            elif ground == "preemptibility":
                message = f"{jobs} is not preemptible, by its PodGroup or by its priority"
                yield WordedCause(
                    Cause.PROTECTED, message, f"set preemptibility to preemptible in the PodGroup of {jobs}"
                )
            elif ground == "runtime":
                change = f"set the minimum runtimes of queue {queues} to 0s"
                yield WordedCause(
                    Cause.PROTECTED, f"{jobs} has not yet had its queue's minimum runtime", change
                )
            elif ground == "priority":
                yield self._outranked(job, victims, [*spared.get("none", ())])
            elif ground == "share":
                yield WordedCause(Cause.WITHIN_SHARE, f"{jobs} is within the share of queue {queues}")
            elif ground == "beyond":
                yield self._beyond_its_share(job, beyond[0], shares)
            elif not self._is_delayed(job):
                yield not_enough(refs)

    def _outranked(self, job: Unit, victims: list[Victim], allowed: list[Victim]) -> WordedCause:
        own = [victim for victim in (*victims, *allowed) if victim.queue == job.queue]
        # A higher priority would make the job itself one that cannot be preempted.
        priorities = (victim.priority for victim in victims if victim.priority + 1 < NOT_PREEMPTIBLE_FROM)
        enough = least_priority(
            priorities,
            lambda least: self._actions.would_fit(job, [one for one in own if one.priority < least]),
        )
        return outranked(
            job.priority, [victim.job for victim in victims], enough, "the priorityClassName of its PodGroup"
        )

    def _beyond_its_share(self, job: Unit, resource: str, shares: FairShares) -> WordedCause:
        def shown(amount: float) -> str:
            return f"{amount / 100:g} GPUs" if resource == GPU else describe(resource, ceil(amount), ceil)

        needed = shares.used(job.queue, resource) + requests_of(job)[resource]
        share = shown(shares.of[job.queue, resource])
        message = (
            f"queue {job.queue} would use {shown(needed)}, and may reclaim only up to its share of {share}"
        )
        is_of_its_quota = shares.quota(job.queue, resource) < needed
        change = f"raise the quota of queue {job.queue} to {shown(needed)}"
        return WordedCause(Cause.MUST_BORROW, message, change if is_of_its_quota else None)

    def _is_delayed(self, job: Unit) -> bool:
        delay = self._gangs.queues.groups[job.ref.key].preemption_delay
        since = max(filter(None, (job.created, *(pod.created for pod in job.pods))), default=0)
        return bool(delay) and not self._world.cluster.is_past(since + delay)


def evictions(cluster: Cluster) -> Iterator[Eviction]:
    groups = POD_GROUPS.objects(cluster) or {}
    for event in EVICT.about(POD_GROUPS.group_kind, cluster):
        found = _EVICTED.match(event.message)
        if found and event.key in groups and found[1].startswith(f"{event.about.namespace}/"):
            pod, by_priority, preemptor = found.groups()
            why = Why.PRIORITY if by_priority else Why.RECLAIM if preemptor else Why.CONSOLIDATION
            named = POD_GROUPS.ref(preemptor) if preemptor else None
            yield Eviction(event.about, pod, groups[event.key].queue, why, event.at, named)
