"""Simulates the scheduling of all waiting pods, so that no two of them are promised the same room."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from schedrift.checks.pending.pre_bind import awaited
from schedrift.checks.schedulers import SchedulersByName
from schedrift.checks.wait_policy import Hold, WaitPolicy
from schedrift.fit import NodeSet, Snapshot, Verdict
from schedrift.fit.anonymous_pods import AnonymousPods, likeness
from schedrift.fit.closest import closest, nearest_miss
from schedrift.fit.pod_index import as_read_while_waiting
from schedrift.model import SCHEDULER_ERROR, Pod, Reason
from schedrift.model.words import count, some

_EXAMPLES = 8
_LONGEST_ERROR = 500


class Starved(NamedTuple):
    pod: Pod
    fits: NodeSet
    examples: tuple[str, ...]


class Wait(NamedTuple):
    pod: Pod
    reason: Reason
    message: str
    starved: Starved | None = None


class Simulation:
    def __init__(self, snapshot: Snapshot, schedulers: SchedulersByName) -> None:
        self._snapshot, self._schedulers = snapshot, schedulers
        self._policies: dict[type[WaitPolicy], WaitPolicy] = {}
        self._verdicts: dict[Hashable, tuple[Verdict, str]] = {}
        self._generation = snapshot.generation
        self._anonymous = AnonymousPods(snapshot)
        self._fitting_nowhere: dict[str, tuple[Verdict, str]] = {}
        self._assumed: list[Pod] = []
        self._has_assumed = False

    def run(self, pending: Iterable[Pod]) -> list[Wait]:
        gangs: dict[tuple[WaitPolicy, bool, str], list[Pod]] = defaultdict(list)
        for pod in pending:
            if not pod.spec.gates:
                policy = self._policy(pod)
                pod = policy.as_scheduled(pod)
                gang = policy.gang(pod)
                gangs[policy, gang is None, gang or pod.key].append(pod)
                # Such a pod's reason must not depend on what else waits.
                if (alone := self._filter(pod))[0].reason:
                    self._fitting_nowhere[pod.key] = alone
        for (policy, *_), pods in gangs.items():
            policy.reserve(pods)
        waits = [wait for (policy, *_), pods in gangs.items() for wait in self._try_together(pods, policy)]
        for pod in reversed(self._assumed):
            self._snapshot.forget_pod(pod)
        return waits

    def _try_together(self, pods: Sequence[Pod], policy: WaitPolicy) -> list[Wait]:
        """Tries one pod, or the waiting pods of one gang. They stay assumed if the gang could start."""
        snapshot = self._snapshot
        holds = {pod.key: hold for pod in pods if (hold := self._hold(pod, policy))}
        holds |= policy.explain_gang(pods, lambda pod: self._filter(pod)[0].reason is not None)
        # Where the first members go decides whether the rest fit, so we follow the scheduler's own choice.
        fitting = [pod for pod in pods if pod.key not in holds]
        fitting.sort(key=lambda pod: not policy.chosen_node(pod))
        waits: list[Wait] = []
        placed: list[Pod] = []
        for pod in fitting:
            if hold := self._hold(pod, policy) if placed else None:
                waits.append(Wait(pod, *hold))
                continue
            fits = self._filter(pod)[0].fits
            examples = tuple(node.name for node in islice(snapshot.nodes.members(fits), _EXAMPLES))
            message = f"fits {count(fits.bit_count(), 'node')}"
            waits.append(Wait(pod, Reason.STARVED, message, Starved(pod, fits, examples)))
            chosen = policy.chosen_node(pod) or pod.status.nominated
            placed.append(
                snapshot.assume_pod(pod, chosen if snapshot.nodes.named([chosen]) & fits else examples[0])
            )
            policy.assume_pod(pod)
            self._has_assumed = True

        held = [Wait(pod, *holds[pod.key]) for pod in pods if pod.key in holds]
        if placed and (shortfall := policy.shortfall(placed)):
            for pod in placed:
                snapshot.forget_pod(pod)
                policy.forget_pod(pod)
            # A gang that only its queue's limit keeps short waits for the queue.
            limits = (each.reason for each in (*held, *waits) if each.reason in (Reason.QUEUE, Reason.QUOTA))
            reason = next(limits, Reason.GANG)
            waits = [Wait(pod, reason, shortfall) for pod in fitting]
        else:
            self._assumed += placed
            for pod in placed:
                snapshot.forget_nomination(pod)
        return [*held, *waits]

    def _policy(self, pod: Pod) -> WaitPolicy:
        policy = self._schedulers.wait_policy(pod.spec.scheduler)
        if policy not in self._policies:
            self._policies[policy] = policy(self._snapshot, self._schedulers)
        return self._policies[policy]

    def _hold(self, pod: Pod, policy: WaitPolicy) -> Hold | None:
        """Why the pod may rightly wait, given the pods that are assumed so far."""
        verdict, message = self._filter(pod)
        if binding := policy.binding(pod):
            return binding
        if policy.awaits_nominated_node(pod) or (verdict.reason and self._is_preempting(pod)):
            return Hold(Reason.PREEMPTING, f"waits for pods to leave {pod.status.nominated}")
        if verdict.reason:
            return Hold(verdict.reason, message)
        if hold := policy.hold(pod) or awaited(pod, self._snapshot):
            return hold
        if pod.status.refusal and pod.status.refusal.reason == SCHEDULER_ERROR:
            return Hold(
                Reason.SCHEDULER_ERROR, f"its scheduler failed with: {pod.refusal_message[:_LONGEST_ERROR]}"
            )
        if unknown := self._unknown(pod, verdict) or policy.known_refusals.unmodelled(pod):
            return Hold(Reason.UNKNOWN, f"depends on {unknown}")
        return None

    def _unknown(self, pod: Pod, verdict: Verdict) -> str | None:
        if not verdict.fits:
            return ", ".join(verdict.unknowns)
        if not (schedulers := self._schedulers.serving(pod.spec.scheduler)):
            return f"the rules of {pod.spec.scheduler}, which are not modelled"
        if any(each.scope.shares_by_hash or each.scope.sharded for each in schedulers):
            return "which nodes its scheduler's shard holds"
        if self._snapshot.cluster.is_newer_than_known and "Insufficient" in pod.refusal_message:
            return "how a release newer than any that we know adds up requests"
        if any(as_read_while_waiting(term) != term for term in pod.spec.affinity):
            return "a namespaceSelector that only excludes, which scheduler versions read differently"
        return None

    def _is_preempting(self, pod: Pod) -> bool:
        cluster, node = self._snapshot.cluster, pod.status.nominated
        return node in cluster.nodes and any(
            other.status.terminating or other.spec.priority < pod.spec.priority
            for other in cluster.pods_by_node.get(node, ())
        )

    def _filter(self, pod: Pod) -> tuple[Verdict, str]:
        """Equivalent pods share one verdict for as long as the snapshot does not change."""
        if alone := self._fitting_nowhere.get(pod.key):
            return alone
        snapshot = self._snapshot
        if self._generation != snapshot.generation or len(self._verdicts) > 1000:
            self._verdicts.clear()
        sample = pod if pod.key in snapshot.nominations.node_of else self._anonymous.of(pod, pod.status)
        key = sample if snapshot.nominations.nodes else likeness(sample, snapshot)
        if (known := self._verdicts.get(key)) is None:
            verdict = self._schedulers.verdict(sample, snapshot)
            known = self._verdicts[key] = verdict, self._why_not(sample, verdict) if verdict.reason else ""
            self._generation = snapshot.generation
        return known

    def _why_not(self, pod: Pod, verdict: Verdict) -> str:
        snapshot = self._snapshot
        if self._has_assumed:
            # Such pods only wait, so they must not be said to run anywhere.
            node, pods = next(closest(verdict, snapshot)), snapshot.cluster.pods
            ahead = some([each.key for each in snapshot.pods_on(node.name) if not pods[each.key].node])
            return f"the room that it fits is first due to {ahead or 'other pods that wait'}"
        provisioning = self._schedulers.provisioning(pod)
        return nearest_miss(verdict, snapshot) + (f"; {provisioning.message}" if provisioning else "")
