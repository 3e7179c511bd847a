"""Bounds the work on rules between pods, of which a few thousand can otherwise cost minutes."""

from collections import Counter
from collections.abc import Hashable
from functools import cached_property
from operator import attrgetter

from schedrift.model import Cluster
from schedrift.model.fairness import Allowances, equal_share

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
        self._allowances: Allowances | None = None

    def spend(self, namespace: str, steps: int) -> bool:
        if self._allowances is None:
            pool = min(_SMALLEST_POOL + _POOL_STEPS_PER_POD * len(self._cluster.pods), _LARGEST_POOL)
            self._allowances = Allowances(self._own, pool, pool // 2)
        if steps > self._allowances.left(namespace):
            self.exhausted.add(namespace)
            return False
        self._allowances.spend(namespace, steps)
        return True

    @cached_property
    def _own(self) -> dict[Hashable, int]:
        pods = Counter(map(attrgetter("namespace"), self._cluster.pods.values()))
        claimants = Counter(pod.namespace for pod in self._cluster.pending if pod.spec.device_claims)
        most = equal_share(claimants.values(), _MOST_CLAIMANTS)
        for_each = self._cluster.steps_per_claimant
        return {
            name: _OWN_STEPS_PER_POD * pods[name] + for_each * min(claimants[name], most) for name in pods
        }


class Unlimited(WorkBudget):
    """A person who asks about a pod gets the whole answer."""

    def spend(self, namespace: str, steps: int) -> bool:
        return True
