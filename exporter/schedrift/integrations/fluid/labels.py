"""Fluid's node labels against the worker pods that they stand for."""

from collections import defaultdict
from collections.abc import Iterator, Set
from typing import Any, NamedTuple

from schedrift.integrations.fluid.resources import DATASETS, ENGINES, RUNTIMES, Dataset, Runtime
from schedrift.model import Cluster, ConfirmationRule, Fact, Finding, Kind, Node, Pod, Selector, Subject
from schedrift.model.words import count, kubectl, some

NAME = "fluid"

_CACHE, _OLD_CACHE, _FUSE = "fluid.io/s-", "data.fluid.io/storage-", "fluid.io/f-"
_COUNT, _EXCLUSIVE = "fluid.io/dataset-num", "fluid_exclusive"
_ENGINES = [engine for engines in ENGINES.values() for engine in engines]
_SIZES = ("h-{}-m-", "h-{}-d-", "h-{}-t-", "human-{}-mem-", "human-{}-disk-", "human-{}-total-")
_INFIXES = ["", *(form.format(engine) for form in ("{}-", *_SIZES) for engine in _ENGINES)]
_WORKER_ROLES = {f"{engine}-worker" for engine in (*_ENGINES, "jindofs")}


class Cache(NamedTuple):
    """A dataset and its runtime. Label keys cannot be parsed back, so we work out the possible ones."""

    key: str
    dataset: Dataset
    kind: str
    runtime: Runtime | None

    @property
    def ids(self) -> tuple[str, str]:
        """Each key takes the UID in place of the name once it would be too long."""
        return self.key.replace("/", "-"), self.dataset.uid

    def keys(self, *infixes: str) -> list[str]:
        return [
            f"{prefix}{infix}{name}"
            for prefix in (_CACHE, _OLD_CACHE)
            for infix in infixes
            for name in self.ids
        ]

    @property
    def is_settled(self) -> bool:
        """Whether the dataset has a runtime that we could read, and neither is being deleted."""
        return self.runtime is not None and not (self.runtime.deleting or self.dataset.deleting)


def check_labels(cluster: Cluster, excluded: Selector | None) -> list[Finding]:
    datasets = DATASETS.objects(cluster) or {}
    caches = {key: _cache(key, dataset, cluster) for key, dataset in datasets.items()}
    owners: dict[str, list[Cache]] = defaultdict(list)
    in_use = {
        key
        for node in cluster.nodes.values()
        for key in node.labels
        if key.startswith((_CACHE, _OLD_CACHE, _FUSE))
    }
    for cache in caches.values():
        for label in in_use.intersection([*cache.keys(*_INFIXES), *(_FUSE + name for name in cache.ids)]):
            owners[label].append(cache)
        for value in (cache.key.replace("/", "_"), cache.dataset.uid):
            owners[f"{_EXCLUSIVE}={value}"].append(cache)

    workers: dict[str, dict[str, Pod]] = defaultdict(dict)
    for pod in cluster.pods.values() if caches else ():
        if pod.node and (key := _worker_of(pod)) in caches:
            workers[pod.node][key] = min(pod, workers[pod.node].get(key, pod), key=lambda pod: pod.key)

    findings: list[Finding] = []
    for node in cluster.nodes.values():
        findings += _labels(node, owners, workers[node.name].keys())
        if excluded is None or not excluded.matches(node.labels):
            for key, worker in workers[node.name].items():
                findings += _missing(node, caches[key], worker)
    return findings


def _cache(key: str, dataset: Dataset, cluster: Cluster) -> Cache:
    found = (
        (resource.kind, runtime)
        for resource in RUNTIMES
        if (runtime := (resource.objects(cluster) or {}).get(key))
    )
    return Cache(key, dataset, *next(found, ("", None)))


def _worker_of(pod: Pod) -> str:
    labels = pod.labels
    if labels.get("role") in _WORKER_ROLES and "release" in labels:
        return f"{pod.namespace}/{labels['release']}"
    name = labels.get("cacheruntime.fluid.io/name")
    is_worker = name and labels.get("cacheruntime.fluid.io/component-name") == f"{name}-worker"
    return f"{pod.namespace}/{name}" if is_worker else ""


def _labels(node: Node, owners: dict[str, list[Cache]], with_worker: Set[str]) -> Iterator[Finding]:
    labels = [key for key in node.labels if key.startswith((_CACHE, _OLD_CACHE, _FUSE))]
    if _EXCLUSIVE in node.labels:
        labels.append(f"{_EXCLUSIVE}={node.labels[_EXCLUSIVE]}")
    labelled: dict[Cache, list[str]] = defaultdict(list)
    for label in sorted(labels):
        if label in owners and not label.startswith(_FUSE):  # A FUSE label has nothing to do with workers.
            # Two names can give one key. Credit the dataset that has a reason to be here.
            owner = min(owners[label], key=lambda cache: (cache.key not in with_worker, cache.key))
            labelled[owner].append(label)

    for cache, keys in labelled.items():
        if cache.is_settled and cache.key not in with_worker:
            yield _ghost(node, cache.key, keys, f"for {cache.key}, which has no worker there{_phases(cache)}")
    leftovers = _by_dataset([label for label in labels if label not in owners])
    for name, keys in leftovers.items():
        yield _ghost(node, name, keys, "for a dataset that no longer exists")

    by_owner = (*labelled.values(), *leftovers.values())
    datasets = sum(any(key.startswith((_CACHE, _OLD_CACHE)) for key in keys) for keys in by_owner)
    if (stated := node.labels.get(_COUNT, "0")) != str(datasets):
        mend = kubectl(
            "label", "--overwrite", "node", node.name, f"{_COUNT}={datasets}" if datasets else f"{_COUNT}-"
        )
        yield _finding(
            Kind.DATASET_COUNT,
            node,
            "Node",
            node.name,
            message=f"{_COUNT} on {node.name} says {stated}, "
            f"but the node is labelled for {count(datasets, 'dataset')}.",
            remedy=f"Fluid never counts again, so correct the label: {mend}.",
            cached={_COUNT: node.labels.get(_COUNT)},
            live={"datasets": datasets},
        )


def _by_dataset(leftovers: list[str]) -> dict[str, list[str]]:
    """Groups leftover labels by the name that they end in, taken from the shortest of each group."""
    groups: dict[str, list[str]] = {}
    tails = {
        label: label.removeprefix(_CACHE).removeprefix(_OLD_CACHE).removeprefix(_FUSE) for label in leftovers
    }
    tails |= {label: label.partition("=")[2].replace("_", "-") for label in leftovers if "=" in label}
    for label, tail in sorted(tails.items(), key=lambda item: (len(item[1]), item)):
        names = (tail.removeprefix(infix) for infix in _INFIXES)
        name = next((name for name in names if name in groups), tail)
        groups.setdefault(name, []).append(label)
    return groups


def _ghost(node: Node, dataset: str, labels: list[str], why: str) -> Finding:
    keys = sorted(label.partition("=")[0] for label in labels)
    return _finding(
        Kind.DATASET_LABEL_GHOST,
        node,
        "Dataset",
        dataset,
        message=f"{node.name} carries {some(keys)} {why}.",
        remedy=f"Remove the labels: {kubectl('label', 'node', node.name, *(f'{key}-' for key in keys))}.",
        cached={key: node.labels[key] for key in keys},
    )


def _missing(node: Node, cache: Cache, worker: Pod) -> Iterator[Finding]:
    if not cache.is_settled or cache.dataset.is_reference or cache.kind == "ThinRuntime":
        return
    needed = (cache.keys(""), cache.keys(*(f"{engine}-" for engine in ENGINES[cache.kind])))
    absent = [
        keys[0] if len(keys[0]) < 63 else keys[1]
        for keys in needed
        if not any(node.labels.get(key) == "true" for key in keys)
    ]
    if absent:
        mend = kubectl("label", "--overwrite", "node", node.name, *(f"{key}=true" for key in absent))
        yield _finding(
            Kind.DATASET_LABEL_MISSING,
            node,
            "Dataset",
            cache.key,
            message=f"{worker.key} caches {cache.key} on {node.name}, "
            f"which lacks {some(absent)}{_phases(cache)}.",
            remedy=f"Fluid labels nodes only while the runtime is healthy. "
            f"If the runtime is healthy, add the labels: {mend}.",
            live={"worker": worker.key},
        )


def _phases(cache: Cache) -> str:
    return f" ({cache.runtime.phases})" if cache.runtime and cache.runtime.phases else ""


def _finding(kind: Kind, node: Node, object_kind: str, name: str, **fields: Any) -> Finding:
    facts = Fact(Subject.NODE, node.name), Fact(Subject.PODS_ON_NODE, node.name)
    fields |= {"node": node.name, "basis": ConfirmationRule(verified=facts)}
    return Finding(kind=kind, scheduler=NAME, object_kind=object_kind, object=name, **fields)
