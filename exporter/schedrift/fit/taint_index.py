"""Which nodes repel a pod, at a cost that follows its tolerations more than the cluster's taints."""

from collections import defaultdict
from collections.abc import Iterable
from functools import reduce
from operator import or_

from schedrift.model import Node, Toleration


class TaintIndex:
    """Its answers are sets of nodes, with a bit for each node in the order given."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        # A node has one taint at most for each key and effect, so its value is taken away as a whole.
        self._by_value: dict[tuple[str, str], dict[str, int]] = defaultdict(lambda: defaultdict(int))
        self._by_key: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        for position, node in enumerate(nodes):
            for taint in (taint for taint in node.taints if taint.repels):
                self._by_key[taint.effect][taint.key] |= 1 << position
                self._by_value[taint.effect, taint.key][taint.value] |= 1 << position
        self._answers: dict[tuple[Toleration, ...], int] = {}

    def repelling(self, tolerations: tuple[Toleration, ...]) -> int:
        if tolerations not in self._answers:
            by_effect = (self._repelling_with(effect, tolerations) for effect in self._by_key)
            self._answers[tolerations] = reduce(or_, by_effect, 0)
        return self._answers[tolerations]

    def having(self, key: str) -> int:
        return reduce(or_, (by_key.get(key, 0) for by_key in self._by_key.values()), 0)

    def _repelling_with(self, effect: str, tolerations: Iterable[Toleration]) -> int:
        left = dict(self._by_key[effect])
        for toleration in tolerations:
            if toleration.effect not in ("", effect):
                continue
            for key in left.keys() & {toleration.key} if toleration.key else left:
                if toleration.operator == "Exists":
                    left[key] = 0
                elif toleration.operator == "Equal":
                    left[key] &= ~self._by_value[effect, key].get(toleration.value, 0)
        return reduce(or_, left.values(), 0)
