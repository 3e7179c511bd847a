"""Bounds the work on rules between pods, of which a few thousand can otherwise cost minutes."""

from collections import Counter
from functools import cached_property
from operator import attrgetter

from schedrift.model import Cluster
from schedrift.model.fairness import equal_share

# A step is one look at a pod, a term or a class, and takes about a microsecond.
_OWN_STEPS_PER_POD = 20
_POOL_STEPS_PER_POD = 20
# A waiting pod with a claim may have a selector to compile. Only so many bring steps for that.
_MOST_CLAIMANTS = 1000
_SMALLEST_POOL, _LARGEST_POOL = 200_000, 1_000_000

TOO_COSTLY = "rules between pods that would take too long to evaluate"


class WorkBudget:
    """A namespace has steps of its own, which no other can use up, and may take half of a common pool.

    Steps are counted rather than timed, so the same cluster always gives the same result.
    """

    def __init__(self, cluster: Cluster) -> None:
        self.exhausted: set[str] = set()
        self._cluster = cluster
        self.renew()

    def renew(self) -> None:
        """Gives a later check as many steps as the earlier ones had."""
        self._own: Counter[str] | None = None
        self._pool = min(_SMALLEST_POOL + _POOL_STEPS_PER_POD * len(self._cluster.pods), _LARGEST_POOL)
        self._share = self._pool // 2
        self._borrowed: Counter[str] = Counter()

    def spend(self, namespace: str, steps: int) -> bool:
        if self._own is None:
            self._own = self._own_at_first.copy()
        borrowed = max(steps - self._own[namespace], 0)
        if borrowed > min(self._pool, self._share - self._borrowed[namespace]):
            self.exhausted.add(namespace)
            return False
        self._own[namespace] -= steps - borrowed
        self._borrowed[namespace] += borrowed
        self._pool -= borrowed
        return True

    @cached_property
    def _own_at_first(self) -> Counter[str]:
        pods = Counter(map(attrgetter("namespace"), self._cluster.pods.values()))
        claimants = Counter(pod.namespace for pod in self._cluster.pending if pod.spec.device_claims)
        most = equal_share(claimants.values(), _MOST_CLAIMANTS)
        return Counter(
            {
                name: _OWN_STEPS_PER_POD * pods[name]
                + self._cluster.steps_per_claimant * min(claimants[name], most)
                for name in pods
            }
        )


class Unlimited(WorkBudget):
    """A person who asks about a pod gets the whole answer."""

    def spend(self, namespace: str, steps: int) -> bool:
        return True
