"""Finds placed pods by their labels, for the rules that depend on other pods."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from schedrift.model import AffinityTerm, Cluster, EquivalenceClass, Pod, Requirement, Selector

Label = tuple[str, str]


class PodIndex:
    def __init__(self, cluster: Cluster) -> None:
        self._namespaces = cluster.namespaces or {}
        self._classes: list[EquivalenceClass] = []
        # A key is indexed when a selector first asks for it.
        self._by_label: dict[str, dict[str | None, list[EquivalenceClass]]] = {}
        # Anti-affinity terms stand under a label that their targets must have, or else under None.
        self._repelling: dict[Label | None, list[tuple[AffinityTerm, EquivalenceClass]]] = defaultdict(list)
        self._added: dict[object, EquivalenceClass] = {}
        for alike in cluster.equivalence_classes:
            self._index(alike)

    def add(self, pod: Pod) -> None:
        if pod.equivalence_key not in self._added:
            self._added[pod.equivalence_key] = EquivalenceClass(pod, [])
            self._index(self._added[pod.equivalence_key])
        self._added[pod.equivalence_key].pods.append(pod)

    def remove(self, pod: Pod) -> None:
        self._added[pod.equivalence_key].pods.remove(pod)

    def matching(self, selector: Selector | None) -> list[EquivalenceClass]:
        if selector is None:
            return []
        candidates = min(map(self._having, _equalities(selector)), key=len, default=self._classes)
        return [alike for alike in candidates if selector.matches(alike.sample.labels)]

    def nominees(self) -> list[EquivalenceClass]:
        """The pods that were added on the node to which they are nominated."""
        return [
            EquivalenceClass(sample, [pod for pod in pods if pod.node == pod.status.nominated])
            for sample, pods in self._added.values()
        ]

    def repelling(self, pod: Pod) -> Iterator[tuple[AffinityTerm, EquivalenceClass]]:
        """The anti-affinity terms that may target this pod, each with the pods that carry it."""
        for label in (None, *pod.labels.items()):
            yield from self._repelling.get(label, ())

    def targets(self, term: AffinityTerm, pod: Pod) -> bool | None:
        """Whether the term matches the pod. None means that this depends on a namespace we could not read."""
        if term.selector is None or not term.selector.matches(pod.labels):
            return False
        if pod.namespace in term.namespaces or term.namespace_selector == Selector():
            return True
        if term.namespace_selector is None:
            return False
        labels = self._namespaces.get(pod.namespace)
        return None if labels is None else term.namespace_selector.matches(labels)

    def targeted(self, *terms: AffinityTerm) -> tuple[list[Pod], list[Pod]]:
        """The placed pods that match all of the terms, and those that may."""
        surely: list[Pod] = []
        maybe: list[Pod] = []
        for alike in self.matching(terms[0].selector):
            answers = {self.targets(term, alike.sample) for term in terms}
            if False not in answers:
                (maybe if None in answers else surely).extend(alike.pods)
        return surely, maybe

    def _having(self, requirement: Requirement) -> list[EquivalenceClass]:
        key = requirement.key
        if key not in self._by_label:
            self._by_label[key] = defaultdict(list)
            for alike in self._classes:
                self._by_label[key][alike.sample.labels.get(key)].append(alike)
        return [alike for value in requirement.values for alike in self._by_label[key].get(value, ())]

    def _index(self, alike: EquivalenceClass) -> None:
        self._classes.append(alike)
        for key, by_value in self._by_label.items():
            by_value[alike.sample.labels.get(key)].append(alike)
        for term in alike.sample.spec.anti_affinity:
            if needed := next(_equalities(term.selector or Selector()), None):
                for value in needed.values:
                    self._repelling[needed.key, value].append((term, alike))
            else:
                self._repelling[None].append((term, alike))


def as_read_while_waiting(term: AffinityTerm) -> AffinityTerm:
    """From 1.34, the scheduler also tries a waiting pod's namespaceSelector on an empty set of labels.

    One that only excludes, with NotIn or DoesNotExist, then matches every namespace.
    """
    only_excludes = term.namespace_selector is not None and term.namespace_selector.matches({})
    return replace(term, namespace_selector=Selector()) if only_excludes else term


def _equalities(selector: Selector) -> Iterator[Requirement]:
    return (each for each in selector.requirements if each.operator == "In")
