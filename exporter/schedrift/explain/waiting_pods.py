"""Gives the pods that wait their turns, each with what its scheduler has written about it."""

from collections.abc import Hashable
from itertools import islice

from schedrift.checks.blocking import Starved
from schedrift.explain.pre_bind import awaited
from schedrift.fit import NodeSet, Verdict
from schedrift.fit.anonymous_pods import equivalence_key
from schedrift.fit.closest import closest, nearest_miss
from schedrift.fit.pod_index import as_read_while_waiting
from schedrift.fit.until_changed import UntilChanged
from schedrift.model import SCHEDULER_ERROR, Pod, Reason
from schedrift.model.words import quoted
from schedrift.scheduling import AnyPolicy, Blocker, Taken, Unit, World, names
from schedrift.scheduling.nominees import nominated_wait
from schedrift.scheduling.policy import with_one_more

_EXAMPLES, _LONGEST_ERROR, _MOST_VERDICTS = 8, 500, 1000
_PAST_ITS_QUEUE = Blocker(Reason.QUEUE, "its queue has no room for it beside the pods ahead of it")


class WaitingPods:
    """A pod that is neither starved nor blocked waits for the rest of its job."""

    def __init__(self, world: World) -> None:
        self.blockers: dict[str, Blocker] = {}
        self.starved: dict[str, Starved] = {}
        # Each of these gangs fell short when its pods were placed, because of that pod's blocker.
        self.shortfalls: dict[Unit, tuple[Pod, Blocker]] = {}
        self._world, self._snapshot = world, world.snapshot
        self._has_placed = False
        # Each pod fitted these nodes when it was last judged.
        self._fits: dict[str, NodeSet] = {}
        self._verdicts: UntilChanged[Hashable, tuple[Verdict, Blocker | None]] = UntilChanged(self._snapshot)

    def judge(self, policy: AnyPolicy, unit: Unit) -> list[Pod]:
        """Notes why each of the unit's pods may rightly wait, as things stand, and returns the others."""
        free = []
        for pod in (pod for pod in unit.pods if not (pod.spec.gates or pod.key in self.blockers)):
            if blocker := self._blocker(policy, pod):
                self.blockers[pod.key] = blocker
            else:
                free.append(pod)
        return free

    def start(self, policy: AnyPolicy, unit: Unit) -> None:
        """Places as many of the unit's pods as fit. They stay assumed if they make up its minimum."""
        world, placed, refused = self._world, list[Starved](), dict[str, Blocker]()
        taken: Taken = {}
        # Where the first pods go decides whether the rest fit, so we follow the scheduler's own choice.
        pods = sorted(self.judge(policy, unit), key=lambda pod: not policy.chosen_node(pod))
        with world.journal.trial() as trial:
            for pod in pods:
                more, blocker = with_one_more(taken, pod), self._blocker(policy, pod) if placed else None
                if blocker or not policy.allows(unit, more, 0):
                    refused[pod.key] = blocker or _PAST_ITS_QUEUE
                else:
                    placed.append(self._place(policy, pod))
                    taken = more
            if placed and (not unit.is_job or unit.gang.is_met_by(world.pod_sets(one.pod for one in placed))):
                policy.charge(unit, taken)
                world.journal.put(world.placed, unit, tuple(one.replicas for one in unit.gang.pod_sets))
                self.starved.update((starved.pod.key, starved) for starved in placed)
                self.blockers |= refused
                trial.keep()
                return
        held = [
            (pod, why) for pod in unit.pods if (why := refused.get(pod.key) or self.blockers.get(pod.key))
        ]
        # A gang that only its queue's limit keeps short waits for the queue.
        held.sort(key=lambda pair: pair[1].reason not in (Reason.QUEUE, Reason.QUOTA))
        self.shortfalls.update((unit, pair) for pair in held[:1])

    def _place(self, policy: AnyPolicy, pod: Pod) -> Starved:
        world, nodes, fits = self._world, self._snapshot.nodes, self._fits[pod.key]
        examples = tuple(node.name for node in islice(nodes.members(fits), _EXAMPLES))
        chosen = policy.chosen_node(pod) or pod.status.nominated
        world.assume(
            pod, chosen if chosen and nodes.named([chosen]) & fits else examples[0], world.holders.of(pod)
        )
        self._has_placed = True
        # The room that was kept for it would now count twice.
        world.reserve(pod, None)
        return Starved(pod, fits, examples)

    def _blocker(self, policy: AnyPolicy, pod: Pod) -> Blocker | None:
        verdict, no_fit = self._filter(pod)
        self._fits[pod.key] = verdict.fits
        if overriding := policy.overriding_blocker(pod, fits=not no_fit):
            return overriding
        if no_fit:
            wait = nominated_wait(pod, self._world.cluster)
            return wait if wait and (wait.victims or policy.clears_nominations) else no_fit
        if blocker := policy.pod_blocker(pod) or awaited(pod, self._snapshot):
            return blocker
        if pod.status.refusal and pod.status.refusal.reason == SCHEDULER_ERROR:
            words = f"its scheduler failed with: {quoted(pod.refusal_message, _LONGEST_ERROR)}"
            return Blocker(Reason.SCHEDULER_ERROR, words)
        unknown = self._unknown(pod, verdict) or policy.known_refusals.unmodelled(pod)
        return Blocker(Reason.UNKNOWN, f"depends on {unknown}") if unknown else None

    def _unknown(self, pod: Pod, verdict: Verdict) -> str | None:
        if not verdict.fits:
            return ", ".join(verdict.unknowns)
        if not (schedulers := self._world.schedulers.serving(pod.spec.scheduler)):
            return f"the rules of {pod.spec.scheduler}, which are not modelled"
        if any(scheduler.scope.shares_by_hash or scheduler.scope.sharded for scheduler in schedulers):
            return "which nodes its scheduler's shard holds"
        if self._world.cluster.is_newer_than_known and "Insufficient" in pod.refusal_message:
            return "how a release newer than any that we know adds up requests"
        if any(as_read_while_waiting(term) != term for term in pod.spec.affinity):
            return "a namespaceSelector that only excludes, which scheduler versions read differently"
        return None

    def _filter(self, pod: Pod) -> tuple[Verdict, Blocker | None]:
        """Equivalent pods share one verdict for as long as the snapshot does not change."""
        snapshot = self._snapshot
        if len(self._verdicts.current) > _MOST_VERDICTS:
            self._verdicts.current.clear()
        sample = pod if pod.key in snapshot.nominations.node_of else self._world.anonymous.of(pod, pod.status)
        key = sample if snapshot.nominations.nodes else equivalence_key(sample, snapshot)
        if (known := self._verdicts.current.get(key)) is None:
            verdict = self._world.schedulers.verdict(sample, snapshot)
            known = self._verdicts.current[key] = verdict, self._no_fit(sample, verdict)
        return known

    def _no_fit(self, pod: Pod, verdict: Verdict) -> Blocker | None:
        world, snapshot = self._world, self._snapshot
        if not verdict.reason:
            return None
        if self._has_placed or world.placed:
            # The pod fitted before any other had its turn. Those only wait, and must not be said to run.
            pods = snapshot.pods_on(next(closest(verdict, snapshot)).name)
            assumed = (world.holder_of(other) for other in pods if world.is_assumed(other))
            ahead = names(*filter(None, assumed))
            return Blocker(verdict.reason, ("it would fit, but is behind ", ahead or "other pods that wait"))
        provisioning = world.schedulers.provisioning(pod)
        suffix = f"; {provisioning.message}" if provisioning else ""
        return Blocker(verdict.reason, nearest_miss(verdict, snapshot) + suffix)
