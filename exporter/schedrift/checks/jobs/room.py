"""What keeps a gang off the nodes."""

from collections.abc import Hashable, Iterator
from functools import partial

from schedrift.checks.jobs.holders import Holders
from schedrift.checks.jobs.job import Gang, Job, Members, Obstacle
from schedrift.checks.jobs.placer import Placer
from schedrift.checks.smallest_change import smallest_change
from schedrift.fit import NodeSet, Verdict, union
from schedrift.fit.anonymous_pods import is_independent, likeness
from schedrift.fit.closest import closest, nearest_miss
from schedrift.fit.until_changed import UntilChanged
from schedrift.fit.work_budget import TOO_COSTLY
from schedrift.model import Pod, Reason
from schedrift.model.resources import describe, number
from schedrift.model.words import count, some

# No pod that comes or goes changes what these rules say.
_OF_THE_NODE = (Reason.CORDONED, Reason.TAINT, Reason.NODE_AFFINITY, Reason.VOLUME)


def usable_nodes(sample: Pod, placer: Placer) -> NodeSet:
    failed = placer.verdict(sample).failed
    refused = union(each.nodes for reason, each in failed if reason in _OF_THE_NODE)
    return placer.schedulers.offered(sample.spec.scheduler) & ~refused


class Room:
    def __init__(self, placer: Placer, holders: Holders) -> None:
        self.placer, self.holders, self._snapshot = placer, holders, placer.snapshot
        self._obstacles: UntilChanged[Hashable, list[Obstacle]] = UntilChanged(placer.snapshot)
        self._shortages: UntilChanged[Hashable, str | None] = UntilChanged(placer.snapshot)

    def obstacles(self, job: Job) -> list[Obstacle]:
        """With none, the gang fits wherever its first pods are put."""
        gang = job.gang
        members = tuple((likeness(sample, self._snapshot), *rest) for sample, *rest in gang.members)
        # A job is never told to end itself.
        own = job.key if any(pod.node for pod in self.holders.pods(job.key)) else None
        key = members, gang.missing, gang.missing_by_role, own
        if (known := self._obstacles.current.get(key)) is None:
            known = self._obstacles.current[key] = self._find_obstacles(job)
        return known

    def _find_obstacles(self, job: Job) -> list[Obstacle]:
        gang, placer = job.gang, self.placer
        if placer.is_short(gang):
            slots = map(placer.slots, gang.members)
            short = zip(gang.members, gang.needed, slots, strict=True)
            return [
                obstacle
                for members, needed, room in short
                if room < needed
                for obstacle in self._lack_of_room(job, members._replace(number=needed), room)
            ]
        if (gang.members[1:] or not all(is_independent(each.sample) for each in gang.members)) and (
            crowded := self._crowded_out(job)
        ):
            return [crowded]
        return self._doubts(gang)

    def _doubts(self, gang: Gang) -> list[Obstacle]:
        placer = self.placer
        verdicts = [placer.verdict(each.sample) for each in gang.members]
        unknowns = {about for verdict in verdicts for about in verdict.unknowns}
        sample = gang.members[0].sample
        is_simple = unknowns and len(gang.members) == 1 and is_independent(sample)
        if is_simple and placer.count(sample.spec.requests, verdicts[0].fits, gang.missing) >= gang.missing:
            return []
        if self._snapshot.pods.has_dropped_terms:
            unknowns.add(TOO_COSTLY)
        return [Obstacle(Reason.UNKNOWN, f"it depends on {some(unknowns)}")] if unknowns else []

    def _crowded_out(self, job: Job) -> Obstacle | None:
        """Each sort of pod has room, but perhaps not beside the others."""
        gang, placer = job.gang, self.placer
        placed, obstacle = [0] * len(gang.members), None
        with placer.trial():
            for position, (sample, number_of_pods, _) in enumerate(gang.members):
                later = [each.sample for each in gang.members[position + 1 : position + 4]]
                while placed[position] < number_of_pods and placer.place(sample, job.key, later):
                    placed[position] += 1
                    if gang.is_met(placed):
                        return None
                if obstacle is None and placed[position] < number_of_pods:
                    lead = f"after {sum(placed)} of its pods are placed, the next may fit no node"
                    obstacle = self._rejected(job, sample, lead, gang.needed[position] - placed[position])
                    # The holders must be chosen while the first pods are still in place.
                    obstacle = obstacle._replace(enough=partial(list, obstacle.enough()))
        return obstacle

    def _lack_of_room(self, job: Job, members: Members, room: int) -> Iterator[Obstacle]:
        sample, needed, role = members
        nodes, requests = usable_nodes(sample, self.placer), sample.spec.requests
        of_role = f" of the role {role}" if role and job.gang.members[1:] else ""
        # Devices are named first, since they are what people count.
        names = sorted(requests, key=lambda name: "/" not in name) if nodes else ()
        short = {
            name: words for name in names if (words := self._shortage(name, requests[name], needed, nodes))
        }
        large = self._large_enough(sample, nodes)
        for position, (name, figures) in enumerate(short.items()):
            holders = self.holders.of(name, large)
            leaving = some([*filter(self.holders.is_terminating, holders)])
            message = figures + of_role
            yield Obstacle(
                Reason.RESOURCES,
                message + (f"; more comes free when the terminating {leaving} is gone" if leaving else ""),
                holders,
                partial(self.holders.enough, sample, needed - room, name, large, job.key),
                "" if large or position else self._change(sample),
            )
        if not short:
            lead = f"only {room} of the {needed} pods{of_role} that it needs fit"
            yield self._rejected(job, sample, lead if room else f"a pod{of_role} fits no node", needed - room)

    def _shortage(self, resource: str, amount: int, pods: int, nodes: NodeSet) -> str | None:
        """None means that the nodes have room for so many pods, by this resource alone."""
        if (key := (resource, amount, pods, nodes)) not in (known := self._shortages.current):
            is_short = self.placer.count({resource: amount}, nodes, pods) < pods
            known[key] = self._figures(*key) if is_short else None
        return known[key]

    def _figures(self, resource: str, amount: int, pods: int, nodes: NodeSet) -> str:
        free, largest = (
            self._snapshot.free_index(resource),
            self._snapshot.allocatable_index(resource).most(nodes),
        )
        need = f"it needs {number(resource, amount)} for {'one pod' if pods == 1 else f'each of {pods} pods'}"
        if largest < amount:
            return f"no node that it may use has more than {describe(resource, largest)}; {need}"
        words = f"{describe(resource, free.total(nodes))} free"
        if free.total(nodes) >= amount * pods:
            pieces = count((nodes & ~free.below(1, nodes)).bit_count(), "node")
            words += f", but split over {pieces} with at most {number(resource, free.most(nodes))} on one"
        return f"the nodes that it may use have {words}; {need}"

    def _rejected(self, job: Job, sample: Pod, lead: str, slots: int) -> Obstacle:
        """The obstacle that no single resource accounts for."""
        verdict = self.placer.verdict(sample)
        nodes = self._large_enough(sample, usable_nodes(sample, self.placer))
        lacking = next((name for name in sample.spec.requests if "/" in name), "cpu")
        self.placer.steps.spend(50 + 10 * len(verdict.failed))
        miss = f"; {nearest_miss(verdict, self._snapshot)}" if verdict.failed or verdict.reason else ""
        return Obstacle(
            _reason(verdict, nodes),
            lead + miss,
            self.holders.in_the_way(sample, nodes),
            partial(self.holders.enough, sample, max(slots, 1), lacking, nodes, job.key),
            "" if nodes else self._change(sample),
        )

    def _change(self, sample: Pod) -> str:
        """What would let one such pod fit, where no node could take it even if it were empty."""
        self.placer.steps.spend(1000)
        node = next(closest(self.placer.verdict(sample), self._snapshot), None)
        return "; and ".join(
            smallest_change(sample, node, self._snapshot, self.placer.schedulers) if node else ()
        )

    def _large_enough(self, sample: Pod, nodes: NodeSet) -> NodeSet:
        for name, amount in sample.spec.requests.items():
            nodes &= ~self._snapshot.allocatable_index(name).below(amount, nodes)
        return nodes


def _reason(verdict: Verdict, usable: NodeSet) -> Reason:
    """Where some pods fit, this is the last rule that refuses a node which could take one."""
    refusing = (reason for reason, each in reversed(verdict.failed) if each.nodes & usable)
    return verdict.reason or next(refusing, Reason.RESOURCES)
