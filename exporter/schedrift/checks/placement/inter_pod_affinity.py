"""Each bound pod against the pods that it must, or must not, run beside."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from schedrift.checks.placement.violation import violation
from schedrift.fit import Snapshot
from schedrift.fit.pod_index import Query
from schedrift.model import Finding, Kind, Level, Pod
from schedrift.model.remedies import delete


class Matches(NamedTuple):
    """The pods that some terms match, by topology key and value."""

    by_domain: dict[tuple[str, str], list[str]]
    anywhere: list[str]
    certain: bool

    def other(self, pod: Pod, key: str, value: str) -> str | None:
        return next((peer for peer in self.by_domain.get((key, value), ()) if peer != pod.key), None)


def check(snapshot: Snapshot) -> Iterator[Finding]:
    # Pods whose specs differ in a volume's name still share their terms.
    attracted: dict[Query, list[Pod]] = defaultdict(list)
    repelled: dict[Query, list[Pod]] = defaultdict(list)
    for sample, alike in snapshot.cluster.equivalence_classes:
        if sample.spec.affinity:
            attracted[Query(sample.spec.affinity, sample.namespace)] += _staying(alike)
        for term in sample.spec.anti_affinity:
            repelled[Query((term,), sample.namespace, counts_terminating=False)] += _staying(alike)

    for query, pods in attracted.items():
        if matches := _matches(query, snapshot):
            yield from filter(None, (_affinity(pod, matches, snapshot) for pod in pods))

    conflicting: dict[str, tuple[str, str, str]] = {}
    for query, pods in repelled.items():
        matches, key = _matches(query, snapshot), query.terms[0].topology_key
        for pod in pods:
            value = snapshot.cluster.nodes[pod.node].labels.get(key)
            if matches and value is not None and (other := matches.other(pod, key, value)):
                conflicting[pod.key] = min((other, key, value), conflicting.get(pod.key, (other, key, value)))
    for key, found in conflicting.items():
        yield _anti_affinity(snapshot.cluster.pods[key], *found)


def _staying(pods: Iterable[Pod]) -> list[Pod]:
    return [pod for pod in pods if not pod.status.terminating]


def _matches(query: Query, snapshot: Snapshot) -> Matches | None:
    if (found := snapshot.pods.find(query)) is None:
        return None
    (surely, maybe), keys = found, {term.topology_key for term in query.terms}
    by_domain: dict[tuple[str, str], list[str]] = defaultdict(list)
    anywhere = []
    for peer in sorted(surely, key=lambda peer: peer.key):
        labels = snapshot.cluster.nodes[peer.node].labels
        if domains := [(key, labels[key]) for key in keys if key in labels]:
            anywhere.append(peer.key)
        for domain in domains:
            by_domain[domain].append(peer.key)
    return Matches(by_domain, anywhere, certain=not (maybe or snapshot.with_unreadable_pods))


def _affinity(pod: Pod, matches: Matches, snapshot: Snapshot) -> Finding | None:
    terms, labels = pod.spec.affinity, snapshot.cluster.nodes[pod.node].labels
    keys = sorted({term.topology_key for term in terms})
    if absent := [key for key in keys if key not in labels]:
        missing = ", ".join(absent)
        return violation(
            Kind.TOPOLOGY_KEY,
            pod,
            f"{pod.key} has pod affinity by {missing}, a label that {pod.node} lacks, "
            "so no peer can join it.",
            live={"missing_label": missing},
            remedy=f"Give {pod.node} the label, or have the pod placed again: {delete(pod)}.",
        )
    is_lone_first_pod = matches.anywhere == [pod.key]
    lonely = (f"{key}={labels[key]}" for key in keys if not matches.other(pod, key, labels[key]))
    without_peer = ", ".join(lonely)
    if is_lone_first_pod or not without_peer or not matches.certain:
        return None
    wanted = " and ".join(term.pods for term in terms)
    return violation(
        Kind.POD_AFFINITY,
        pod,
        f"{pod.key} must run beside a pod with {wanted}, and there is none in {without_peer}.",
        level=Level.INFO,
        live={"alone_in": without_peer},
        remedy=f"If the distance matters, have the pod placed again: {delete(pod)}.",
    )


def _anti_affinity(pod: Pod, other: str, key: str, value: str) -> Finding:
    return violation(
        Kind.POD_ANTI_AFFINITY,
        pod,
        f"{pod.key} must not run beside {other}, and both are in {key}={value}.",
        peer=other,
        level=Level.INFO,
        live={"beside": other},
        remedy=f"If they must be apart, have the pod placed again: {delete(pod)}.",
    )
