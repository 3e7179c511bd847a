"""Volcano's actions preempt and reclaim. Each makes room pod by pod, and only for a whole gang."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from schedrift.fit import NodeSet, union
from schedrift.integrations.volcano.configuration import PREEMPT, RECLAIM, SchedulerConf
from schedrift.integrations.volcano.jobs.groups import GroupUnit, PodGroups
from schedrift.integrations.volcano.jobs.rules import Rules
from schedrift.integrations.volcano.jobs.votes import NOT_PREEMPTABLE, Member, Votes
from schedrift.integrations.volcano.resources import POD_GROUPS
from schedrift.model import Pod, Reason
from schedrift.model.resources import NOTHING, beyond, total, without_pod_slots
from schedrift.scheduling import Gang
from schedrift.scheduling.node_choices import NODES_COMPARED, NodeChoice


class Room(NamedTuple):
    victims: list[Member]
    # The plugins see a node's pods in a random order, and in another one other jobs would lose pods.
    is_by_chance: bool


class Actions:
    def __init__(self, rules: Rules, conf: SchedulerConf, groups: PodGroups) -> None:
        self.rules, self.conf, self.votes = rules, conf, Votes(conf, rules.limits.plugin)
        self._groups, self._world, self._ledger = groups, rules.gang_fit.world, rules.limits.plugin.ledger
        # These pods have been given room in the present cycle, and cannot be evicted in it.
        self._pipelined: set[int] = set()
        # These are the numbers of nominated pods, where the simulation has changed them.
        self._nominees: dict[GroupUnit, int] = {}

    def is_starving(self, job: GroupUnit) -> bool:
        has_minimum = job.has_minimum or self._world.runs(job)
        is_valid = (
            job.ref in self._ledger.usages
            and not self.rules.limits.closure(job.queue)
            and job.gang.has_enough_pods
        )
        return is_valid and not has_minimum and self.rules.is_admitted(job) and self.rules.has_pods(job)

    def attempt(self, action: str, job: GroupUnit, choose: NodeChoice) -> list[Room] | None:
        """Evicts and places in the world. None means that the gang would not fit, and nothing has changed."""
        world, gang, rooms = self._world, job.gang, []
        if action == PREEMPT and self.has_too_many_nominees(job):
            return None
        placed = list(world.placed.get(job) or [0] * len(gang.pod_sets))
        with world.journal.trial() as trial:
            for position, (pod, replicas, _) in enumerate(gang.pod_sets):
                while placed[position] < replicas and not gang.is_met(placed):
                    if not (by_node := dict(islice(self._rooms(action, job, pod), NODES_COMPARED))):
                        break
                    node = choose(world.snapshot, pod.spec.requests, world.snapshot.nodes.named(by_node), ())
                    rooms.append(by_node[node])
                    self._evict(by_node[node].victims, job)
                    world.journal.add(self._pipelined, id(world.place_on(node, job, position)))
                    self._ledger.place(job.ref, pod.spec.requests, 1)
                    placed[position] += 1
            if not gang.is_met(placed):
                return None
            trial.keep()
        return rooms

    def commit(self, job: GroupUnit, rooms: Sequence[Room]) -> list[GroupUnit]:
        """Evicts, and leaves the room free. Returns the victims' jobs, whose new pods have no nominations."""
        victims = [victim for room in rooms for victim in room.victims]
        evicted = [*map(self._adopted, victims)]
        self._evict(victims, job)
        nominees = self._count_nominees(job) + sum(bool(room.victims) for room in rooms)
        for unit, number in ((job, nominees), *((unit, 0) for unit in evicted)):
            self._world.journal.put(self._nominees, unit, number)
        return evicted

    def has_too_many_nominees(self, job: GroupUnit) -> bool:
        """Volcano never clears a nomination. Preempt skips such a pod if an earlier action has filtered it.

        Those actions filter one pod of each task, and only if its queue has room for it.
        """
        pod_sets, limits = job.gang.pod_sets, self.rules.limits
        number = min(self._count_nominees(job), len(pod_sets))
        if not number or sum(one.replicas for one in pod_sets) - number >= job.gang.missing:
            return False
        requests = pod_sets[0].sample.spec.requests
        return not any(limits.at_allocation(job.queue, requests)) or (
            self.conf.evicting_actions[:1] == [RECLAIM]
            and limits.plugin.may_reclaim(job.queue, without_pod_slots(requests))
        )

    def nominees(self, job: GroupUnit) -> list[Pod]:
        """A nomination to a node that refuses the pod whatever its room does not count."""
        pods, nodes = [pod for pod in job.pods if pod.status.nominated], self._world.snapshot.nodes
        return [pod for pod in pods if not nodes.named([pod.status.nominated]) & self._refusing(pod)]

    def _count_nominees(self, job: GroupUnit) -> int:
        return self._nominees[job] if job in self._nominees else len(self.nominees(job))

    def _evict(self, victims: Sequence[Member], job: GroupUnit) -> None:
        for victim in victims:
            self._world.evict(victim.pod, job)
            self._ledger.evict(victim.job, victim.pod.spec.requests)

    def _adopted(self, member: Member) -> GroupUnit:
        """The unit that waits for the pod once it has been evicted, and its owner has made it again."""
        world = self._world
        if not isinstance(unit := world.unit_of(member.pod), GroupUnit):
            group = self._groups.by_key[member.job.key]
            pods = [
                pod
                for pod in self._groups.pods_of(member.job)
                if world.is_on_a_node(pod) and not pod.status.terminating
            ]
            unit = GroupUnit(
                ref=member.job,
                scheduler=member.pod.spec.scheduler,
                queue=member.queue,
                created=group.created,
                priority=member.priority,
                gang=Gang(world.pod_sets(pods), max(min(group.min_member, len(pods)), 1)),
                pods=pods,
                group=group,
                minimum=group.min_resources or NOTHING,
            )
            world.adopt(unit)
        return unit

    def usable_nodes(self, pod: Pod) -> NodeSet:
        snapshot = self._world.snapshot
        nodes = self._world.schedulers.offered(pod.spec.scheduler) & ~self._refusing(pod)
        for name, amount in pod.spec.requests.items():
            nodes &= ~snapshot.allocatable_index(name).below(amount, nodes)
        return nodes

    def members(self, node: str, job: GroupUnit) -> Iterator[Member]:
        """The pods of other jobs that Volcano has on the node."""
        pods = self._world.snapshot.pods_on(node)
        self._world.steps.spend(5 + 2 * len(pods))
        is_changed = self._world.snapshot.changed_nodes & self._world.snapshot.nodes.named([node])
        for pod in pods if is_changed else [pod for pod in pods if pod.spec.group]:
            ref = self._world.holder_of(pod) if self._world.is_assumed(pod) else self._groups.job_of(pod)
            is_another = (
                ref and ref.kind == POD_GROUPS.group_kind and ref != job.ref and ref in self._ledger.usages
            )
            if ref and is_another and not (pod.status.terminating or id(pod) in self._pipelined):
                yield Member(pod, ref, self._ledger.usages[ref].group.queue, self._groups.priority(ref))

    def is_exposed(self, member: Member, action: str, job: GroupUnit) -> bool:
        """Whether the action puts the pod before the plugins."""
        if NOT_PREEMPTABLE in member.pod.spec.marks or (member.queue == job.queue) != (action == PREEMPT):
            return False
        return action == PREEMPT or (
            self._ledger.queues[member.queue].is_reclaimable and not member.pod.status.is_starting
        )

    def _refusing(self, pod: Pod) -> NodeSet:
        failed = self._world.verdict(pod).failed
        refusing = union(rejection.nodes for reason, rejection in failed if reason is not Reason.RESOURCES)
        return refusing & self._world.schedulers.offered(pod.spec.scheduler)

    def _rooms(self, action: str, job: GroupUnit, pod: Pod) -> Iterator[tuple[str, Room]]:
        snapshot, requests = self._world.snapshot, pod.spec.requests
        may_take = action == PREEMPT or self.rules.limits.plugin.may_reclaim(
            job.queue, without_pod_slots(requests)
        )
        at_most = self.votes.at_most(action, job, pod)
        for node in snapshot.nodes.members(
            self.usable_nodes(pod) if may_take and not pod.spec.never_preempts else 0
        ):
            exposed = [
                member for member in self.members(node.name, job) if self.is_exposed(member, action, job)
            ]
            # Reclaim passes over a node with nothing to take, even if it has room.
            if action != PREEMPT and not exposed:
                continue
            pods = snapshot.pods_on(node.name) if self._world.cluster.terminating else ()
            free = total(
                (snapshot.free[node.name], *(one.spec.requests for one in pods if one.status.terminating))
            )
            if beyond(requests, total((free, *(one.pod.spec.requests for one in at_most(exposed))))):
                continue
            ways = (self.votes.count(action, job, pod, order)[0] for order in _orders(exposed))
            self._world.steps.spend(100 * len(exposed))
            enough = [
                found
                for victims in ways
                if (found := self._enough(action, job, pod, victims, free)) is not None
            ]
            if enough:
                yield (
                    node.name,
                    Room(enough[0], len({frozenset(one.job for one in way) for way in enough}) > 1),
                )

    def _enough(
        self, action: str, job: GroupUnit, pod: Pod, victims: list[Member], free: Mapping[str, int]
    ) -> list[Member] | None:
        """They go in order until the pod fits its node and, for preempt, its queue. None is then spared."""
        ordered, freed = self.votes.in_order(victims), Counter[str]()
        for number in range(len(ordered) + 1):
            more = {name: amount - freed[name] for name, amount in pod.spec.requests.items()}
            if not beyond(more, free) and not (
                action == PREEMPT and any(self.rules.limits.at_allocation(job.queue, more))
            ):
                return ordered[:number]
            freed.update(ordered[number].pod.spec.requests if ordered[number:] else {})
        return None


def _orders(members: list[Member]) -> Iterator[list[Member]]:
    """Each job comes first in one of them, with the smallest or the largest pods next."""
    by_size = sorted(
        members, key=lambda member: sorted(without_pod_slots(member.pod.spec.requests).items(), reverse=True)
    )
    yield by_size
    if len(jobs := dict.fromkeys(member.job for member in by_size)) > 1:
        for job in islice(jobs, 4):
            yield from (
                sorted(order, key=lambda member: member.job != job) for order in (by_size, by_size[::-1])
            )
