"""One pod's answer in full: every node, and what it would take."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from schedrift.checks.pending import check_pending
from schedrift.checks.schedulers import Scheduler, SchedulersByName
from schedrift.fit import Message, Snapshot, Verdict, run_filters
from schedrift.fit.work_budget import Unlimited
from schedrift.model import Cluster, Pod, Problem, Reason, Waiting
from schedrift.model.words import some

OUTSIDE_SCOPE = "outside_scope"
_CLOSEST = 3


@dataclass(frozen=True)
class Explanation:
    """One pod evaluated alone. `waiting` says how it fares among the other waiting pods."""

    pod: Pod
    waiting: Waiting | None
    _verdict: Verdict
    _offered: int
    _snapshot: Snapshot
    _unmodelled_refusal: str | None

    @property
    def verdict(self) -> Literal["fits", "unschedulable", "unknown"]:
        if self._verdict.reason:
            return "unschedulable"
        return "fits" if self.fits else "unknown"

    @property
    def reason(self) -> Reason | None:
        return self._verdict.reason

    @property
    def fits(self) -> list[str]:
        return [] if self._unmodelled_refusal else self._names(self._verdict.fits)

    @property
    def unsure(self) -> list[str]:
        return self._names(self._verdict.unsure | (self._verdict.fits if self._unmodelled_refusal else 0))

    @property
    def unknowns(self) -> list[str]:
        return [*self._verdict.unknowns, *filter(None, [self._unmodelled_refusal])] if self.unsure else []

    def refused(self) -> Iterator[tuple[str, list[tuple[str, str]]]]:
        """Each refused node, with every reason and what it lacks."""
        outside = set(self._names(self._snapshot.nodes.all & ~self._offered))
        for node in self._snapshot.nodes:
            if node.name in outside:
                yield (
                    node.name,
                    [(OUTSIDE_SCOPE, f"is outside the node selector of {self.pod.spec.scheduler}")],
                )
            elif failed := list(self._verdict.messages(node, self._snapshot)):
                yield node.name, [(reason, message.problem) for reason, message in failed]

    def by_first_reason(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = defaultdict(list)
        left = self._offered
        groups[OUTSIDE_SCOPE] = self._names(self._snapshot.nodes.all & ~left)
        for reason, rejection in self._verdict.failed:
            groups[reason] += self._names(left & rejection.nodes)
            left &= ~rejection.nodes
        return {reason: sorted(names) for reason, names in groups.items() if names}

    def closest(self) -> list[tuple[str, list[Message]]]:
        """The nodes that got furthest through the rules, the nearest miss first."""
        index, left = self._snapshot.nodes, self._verdict.closest
        found: list[tuple[str, list[Message]]] = []
        while left and len(found) < _CLOSEST:
            node = index.first(self._verdict.nearest(left))
            found.append((node.name, [each for _, each in self._verdict.messages(node, self._snapshot)]))
            left &= ~index.named([node.name])
        return found

    def smallest_change(self) -> list[str]:
        if self.reason is Reason.NO_NODES:
            return [f"add a node that {self.pod.spec.scheduler} may use"]
        return [*dict.fromkeys(each.change for _, messages in self.closest()[:1] for each in messages)]

    def _names(self, nodes: int) -> list[str]:
        return [node.name for node in self._snapshot.nodes.members(nodes)]


def explain(
    pods: Iterable[Pod], cluster: Cluster, schedulers: Iterable[Scheduler], *, is_budgeted: bool = False
) -> Iterator[Explanation]:
    snapshot = Snapshot(cluster) if is_budgeted else Snapshot(cluster, Unlimited(cluster))
    by_name = SchedulersByName(schedulers, snapshot.nodes)
    waiting = {each.pod: each for each in check_pending(Snapshot(cluster), by_name)[0]}
    for pod in pods:
        offered = by_name.offered(pod.spec.scheduler)
        verdict = run_filters(pod, snapshot, offered, thorough=True)
        unmodelled = by_name.wait_policy(pod.spec.scheduler).known_refusals.unmodelled(pod)
        yield Explanation(pod, waiting.get(pod.key), verdict, offered, snapshot, unmodelled)


def pods_to_explain(cluster: Cluster, name: str | None, namespace: str | None) -> list[Pod]:
    """The pod of that name or, with no name, every pending pod."""
    if name:
        return [_named(name, namespace, cluster)]
    return sorted(
        (pod for pod in cluster.pending if namespace in (None, pod.namespace)), key=lambda pod: pod.key
    )


def _named(name: str, namespace: str | None, cluster: Cluster) -> Pod:
    found = [
        pod
        for pod in cluster.pods.values()
        if name == pod.key or (name == pod.name and namespace in (None, pod.namespace))
    ]
    found = [pod for pod in found if pod.is_pending] or found
    if not found:
        raise Problem(f"there is no pod {name}{f' in the namespace {namespace}' if namespace else ''}")
    if len(found) > 1:
        raise Problem(f"{name} could be {some([pod.key for pod in found])}: give its namespace")
    if not (pod := found[0]).is_pending:
        state = f"is bound to {pod.node}" if pod.node else "has finished or is being deleted"
        raise Problem(f"{pod.key} is not pending: it {state}")
    return pod
