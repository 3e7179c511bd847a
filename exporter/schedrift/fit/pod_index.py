"""Finds placed pods by their labels, for the rules that depend on other pods."""

from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from schedrift.fit.node_index import NodeIndex
from schedrift.fit.placed_pods import PlacedPods
from schedrift.fit.term_index import TermIndex, equalities, scopes
from schedrift.fit.work_budget import WorkBudget
from schedrift.model import AffinityTerm, Cluster, Pod, PodLabels, Selector


class Query(NamedTuple):
    """Asks for the pods that match all of the terms."""

    terms: tuple[AffinityTerm, ...]
    # This namespace pays for the work.
    owner: str
    counts_terminating: bool = True


class Matches(NamedTuple):
    surely: PlacedPods
    # Whether these pods match depends on the labels of a namespace that we could not read.
    maybe: PlacedPods


class _Alike(Struct, gc=False):
    """The placed pods of one namespace that no selector tells apart."""

    namespace: str
    labels: PodLabels
    pods: Sequence[Pod] = ()

    def changeable(self) -> list[Pod]:
        """Until they have to change, the pods are a class's own tuple."""
        if not isinstance(self.pods, list):
            self.pods = [*self.pods]
        return self.pods


class _Scope:
    """The placed pods of one namespace, or of all."""

    def __init__(self) -> None:
        self.members: list[_Alike] = []
        # These are the hashes of all labels in order, and who has each. A dict takes ten times the room.
        self._hashes, self._positions = array("q"), array("i")
        self._indexed = 0

    def candidates(self, selector: Selector) -> list[Sequence[int]]:
        """The positions of the fewest members that are sure to include all that match."""
        if self._indexed < len(self.members):
            self._index_new_members()
        choices = (
            [self._having(hash((equality.key, value))) for value in equality.values]
            for equality in equalities(selector)
        )
        return min(choices, key=lambda lists: sum(map(len, lists)), default=[range(len(self.members))])

    def _having(self, label: int) -> Sequence[int]:
        return self._positions[bisect_left(self._hashes, label) : bisect_right(self._hashes, label)]

    def _index_new_members(self) -> None:
        new = enumerate(self.members[self._indexed :], self._indexed)
        entries = sorted((hash(label), position) for position, alike in new for label in alike.labels.items())
        for label, position in entries:
            at = bisect_right(self._hashes, label)
            self._hashes.insert(at, label)
            self._positions.insert(at, position)
        self._indexed = len(self.members)


class PodIndex:
    def __init__(self, cluster: Cluster, nodes: NodeIndex, budget: WorkBudget) -> None:
        self._cluster, self._nodes, self._budget = cluster, nodes, budget
        self._alike: dict[str, dict[PodLabels, _Alike]] = defaultdict(dict)
        self._scopes: dict[str | None, _Scope] = defaultdict(_Scope)
        self._followed: dict[Query, Matches | None] = {}
        self._queries: TermIndex[Query] = TermIndex(budget)
        self._carriers: dict[AffinityTerm, PlacedPods] = {}
        for sample, pods in cluster.equivalence_classes:
            if (alike := self._like(sample)).pods:
                alike.changeable().extend(pods)
            else:
                alike.pods = pods

    @property
    def has_dropped_terms(self) -> bool:
        """Whether some placed pod's anti-affinity was too costly to follow."""
        return bool(self._anti_affinity.dropped)

    def labels(self, pod: Pod) -> PodLabels:
        return pod.labels.only(self._cluster.selector_keys)

    def targets(self, term: AffinityTerm, namespace: str, labels: PodLabels) -> bool | None:
        """Whether the term matches such a pod, or None if that depends on an unread namespace."""
        if term.selector is None or not term.selector.matches(labels):
            return False
        if namespace in term.namespaces or term.namespace_selector == Selector():
            return True
        if term.namespace_selector is None:
            return False
        namespace_labels = (self._cluster.namespaces or {}).get(namespace)
        return None if namespace_labels is None else term.namespace_selector.matches(namespace_labels)

    def find(self, query: Query) -> tuple[list[Pod], list[Pod]] | None:
        """The pods that surely match and those that may, or None if the query's owner cannot pay for it."""
        first = query.terms[0]
        lists = [
            (scope.members, positions)
            for scope in map(self._scopes.__getitem__, scopes(first))
            if first.selector
            for positions in scope.candidates(first.selector)
        ]
        if not self._budget.spend(query.owner, sum(1 + _size(query) * len(each) for _, each in lists)):
            return None
        found: dict[bool | None, list[Sequence[Pod]]] = defaultdict(list)
        for members, positions in lists:
            for alike in map(members.__getitem__, positions):
                found[self._matches(query, alike.namespace, alike.labels)].append(alike.pods)
        if not self._budget.spend(query.owner, sum(map(len, found[True] + found[None]))):
            return None
        surely, maybe = (
            [
                pod
                for pods in found[answer]
                for pod in pods
                if query.counts_terminating or not pod.status.terminating
            ]
            for answer in (True, None)
        )
        return surely, maybe

    def follow(self, query: Query) -> Matches | None:
        """Like `find`, but the answer is kept, and stays current as pods are assumed and forgotten."""
        if query not in self._followed:
            found = self.find(query)
            self._followed[query] = found and Matches(*(PlacedPods(self._nodes, pods) for pods in found))
            if found:
                self._queries.add(query.terms[0], query.owner, query)
        return None if query in self._queries.dropped else self._followed[query]

    def repelling(self, pod: Pod) -> Iterator[tuple[AffinityTerm, PlacedPods, bool]]:
        """Each anti-affinity term that may target this pod, its carriers, and whether it surely does."""
        labels = self.labels(pod)
        for term in self._anti_affinity.candidates(pod.namespace, labels):
            if (targeted := self.targets(term, pod.namespace, labels)) is not False:
                yield term, self._carriers[term], bool(targeted)

    def change(self, pod: Pod, step: int) -> None:
        """Adds a placed pod for a step of 1, and removes it for -1."""
        alike = self._like(pod)
        pods = alike.changeable()
        if step > 0:
            pods.append(pod)
        else:
            # Assumed pods are at the end.
            del pods[next(at for at in reversed(range(len(pods))) if pods[at] is pod)]
        for query in list(self._queries.candidates(pod.namespace, alike.labels)):
            matches, answer = self._followed[query], self._matches(query, pod.namespace, alike.labels)
            if matches and answer is not False and (query.counts_terminating or not pod.status.terminating):
                (matches.surely if answer else matches.maybe).change(pod, step)
        for term in pod.spec.anti_affinity:
            self._carrying(term, pod.namespace, self._anti_affinity).change(pod, step)

    @cached_property
    def _anti_affinity(self) -> TermIndex[AffinityTerm]:
        index: TermIndex[AffinityTerm] = TermIndex(self._budget)
        for sample, pods in self._cluster.equivalence_classes:
            for term in sample.spec.anti_affinity:
                carriers = self._carrying(term, sample.namespace, index)
                for pod in pods:
                    carriers.change(pod, 1)
        return index

    def _carrying(self, term: AffinityTerm, owner: str, index: TermIndex[AffinityTerm]) -> PlacedPods:
        if term not in self._carriers:
            self._carriers[term] = PlacedPods(self._nodes)
            index.add(term, owner, term)
        return self._carriers[term]

    def _like(self, pod: Pod) -> _Alike:
        known, labels = self._alike[pod.namespace], self.labels(pod)
        if (alike := known.get(labels)) is None:
            alike = known[labels] = _Alike(pod.namespace, labels)
            for scope in (None, pod.namespace):
                self._scopes[scope].members.append(alike)
        return alike

    def _matches(self, query: Query, namespace: str, labels: PodLabels) -> bool | None:
        answers = {self.targets(term, namespace, labels) for term in query.terms}
        return False if False in answers else None if None in answers else True


def as_read_while_waiting(term: AffinityTerm) -> AffinityTerm:
    """From 1.34, the scheduler also tries a waiting pod's namespaceSelector on an empty set of labels.

    One that only excludes, with NotIn or DoesNotExist, then matches every namespace.
    """
    only_excludes = term.namespace_selector is not None and term.namespace_selector.matches({})
    return replace(term, namespace_selector=Selector()) if only_excludes else term


def _size(query: Query) -> int:
    """The steps that it takes to match one class of pods."""
    return sum(2 + len(term.selector.requirements) for term in query.terms if term.selector)
