"""Finds the affinity terms that may match a pod, without a look at every term."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Generic, TypeVar

from schedrift.fit.work_budget import WorkBudget
from schedrift.model import AffinityTerm, PodLabels, Requirement, Selector

T = TypeVar("T")
Label = tuple[str, str]


class TermIndex(Generic[T]):
    """A term stands under each of its namespaces and a label that its pods must have. None stands for any."""

    def __init__(self, budget: WorkBudget) -> None:
        # The owners of these could not pay, so they may be missing among the candidates.
        self.dropped: set[T] = set()
        self._budget = budget
        self._by_place: dict[tuple[str | None, Label | None], dict[str, list[T]]] = {}
        self._uses: dict[Requirement, int] = defaultdict(int)

    def add(self, term: AffinityTerm, owner: str, value: T) -> None:
        """`owner` is the namespace that pays whenever the term is looked at."""
        labels: list[Label | None] = [None]
        if needed := min(equalities(term.selector), key=self._uses.__getitem__, default=None):
            self._uses[needed] += 1
            labels = [(needed.key, value) for value in needed.values]
        if not self._budget.spend(owner, len(labels) * len(scopes(term))):
            self.dropped.add(value)
            return
        for namespace in scopes(term):
            for label in labels:
                self._by_place.setdefault((namespace, label), {}).setdefault(owner, []).append(value)

    def candidates(self, namespace: str, labels: PodLabels) -> Iterator[T]:
        for label in (None, *labels.items()) if self._by_place else ():
            for scope in (None, namespace):
                by_owner = self._by_place.get((scope, label), {})
                for owner, values in list(by_owner.items()):
                    if self._budget.spend(owner, len(values)):
                        yield from values
                    else:
                        self.dropped.update(by_owner.pop(owner))


def scopes(term: AffinityTerm) -> tuple[str | None, ...]:
    return term.namespaces if term.namespace_selector is None else (None,)


def equalities(selector: Selector | None) -> Iterator[Requirement]:
    requirements = selector.requirements if selector else ()
    return (requirement for requirement in requirements if requirement.operator == "In")
