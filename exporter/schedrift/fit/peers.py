"""Finds placed pods by their labels, for the rules that depend on other pods."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from schedrift.model.cluster import Cluster, Workload
from schedrift.model.pod import AffinityTerm, Pod
from schedrift.model.selectors import Requirement, Selector

Label = tuple[str, str]


class Peers:
    def __init__(self, cluster: Cluster) -> None:
        self._namespaces = cluster.namespaces or {}
        self._workloads: list[Workload] = []
        # Filled for a key when a selector first asks for it.
        self._by_label: dict[str, dict[str | None, list[Workload]]] = {}
        # Anti-affinity terms of placed pods, under a label that their targets must have, or under None.
        self._repelling: dict[Label | None, list[tuple[AffinityTerm, Workload]]] = defaultdict(list)
        self._added: dict[object, Workload] = {}
        for workload in cluster.workloads:
            self._index(workload)

    def add(self, pod: Pod) -> None:
        if pod.likeness not in self._added:
            self._added[pod.likeness] = Workload(pod, [])
            self._index(self._added[pod.likeness])
        self._added[pod.likeness].pods.append(pod)

    def remove(self, pod: Pod) -> None:
        self._added[pod.likeness].pods.remove(pod)

    def matching(self, selector: Selector | None) -> list[Workload]:
        if selector is None:
            return []
        candidates = min(map(self._having, _equalities(selector)), key=len, default=self._workloads)
        return [workload for workload in candidates if selector.matches(workload.sample.labels)]

    def nominees(self) -> list[Workload]:
        """The pods that were added on the node to which they are nominated."""
        return [
            Workload(sample, [pod for pod in pods if pod.node == pod.status.nominated])
            for sample, pods in self._added.values()
        ]

    def repelling(self, pod: Pod) -> Iterator[tuple[AffinityTerm, Workload]]:
        """The anti-affinity terms that may target this pod, each with the pods that carry it."""
        for label in (None, *pod.labels.items()):
            yield from self._repelling.get(label, ())

    def targets(self, term: AffinityTerm, pod: Pod) -> bool | None:
        """None where the answer hangs on the labels of a namespace that we could not read."""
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
        for workload in self.matching(terms[0].selector):
            answers = {self.targets(term, workload.sample) for term in terms}
            if False not in answers:
                (maybe if None in answers else surely).extend(workload.pods)
        return surely, maybe

    def _having(self, requirement: Requirement) -> list[Workload]:
        key = requirement.key
        if key not in self._by_label:
            self._by_label[key] = defaultdict(list)
            for workload in self._workloads:
                self._by_label[key][workload.sample.labels.get(key)].append(workload)
        return [workload for value in requirement.values for workload in self._by_label[key].get(value, ())]

    def _index(self, workload: Workload) -> None:
        self._workloads.append(workload)
        for key, by_value in self._by_label.items():
            by_value[workload.sample.labels.get(key)].append(workload)
        for term in workload.sample.spec.anti_affinity:
            if needed := next(_equalities(term.selector or Selector()), None):
                for value in needed.values:
                    self._repelling[needed.key, value].append((term, workload))
            else:
                self._repelling[None].append((term, workload))


def as_read_while_waiting(term: AffinityTerm) -> AffinityTerm:
    """From 1.34, kube-scheduler also tries a waiting pod's namespaceSelector on an empty set of labels.

    One that only excludes, with NotIn or DoesNotExist, then matches every namespace.
    """
    only_excludes = term.namespace_selector is not None and term.namespace_selector.matches({})
    return replace(term, namespace_selector=Selector()) if only_excludes else term


def _equalities(selector: Selector) -> Iterator[Requirement]:
    return (each for each in selector.requirements if each.operator == "In")
