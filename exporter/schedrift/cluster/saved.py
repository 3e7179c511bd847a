"""A cluster as files and folders hold it."""

import asyncio
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from schedrift.cluster.api import Api
from schedrift.cluster.api_resources import NODES, PODS, cluster_of
from schedrift.cluster.decoder import Decoder
from schedrift.cluster.saved_folder import LeftOut, files_in, read_folder
from schedrift.cluster.saved_objects import SavedObjects
from schedrift.cluster.view import ApiStats
from schedrift.model import Cluster, Fact, Problem
from schedrift.model.words import count, first, some
from schedrift.text.sniff import Signatures
from schedrift.text.stream import open_text, revision

# Every cluster has default, kube-system, kube-public and kube-node-lease.
_FEWEST_NAMESPACES = 4


class SavedCluster:
    api: Api | None = None
    is_saved = True

    def __init__(self, paths: Sequence[Path], decoder: Decoder, signatures: Signatures) -> None:
        self.stats = ApiStats()
        self._paths, self._decoder, self._signatures = paths, decoder, signatures
        self._revisions: Sequence[object] | None = None
        self._cluster, self._notes = Cluster({}, {}), list[str]()

    async def refresh(self) -> list[str]:
        revisions = [revision(file) for path in self._paths for file in _files_of(path)]
        if revisions != self._revisions:
            reading = asyncio.to_thread(read_cluster, self._paths, self._decoder, self._signatures)
            self._cluster, self._notes = await reading
            self._revisions = revisions
        return list(self._notes)

    async def current(self) -> Cluster:
        return self._cluster

    async def peek(self) -> Cluster:
        return await self.current()

    def changed_since(self, fact: Fact, time: float) -> bool:
        return False

    async def verify(self, facts: Collection[Fact], cluster: Cluster) -> set[Fact]:
        return set(facts)


def _files_of(path: Path) -> list[Path]:
    return files_in(path) if path.is_dir() else [path]


def read_cluster(
    paths: Sequence[Path], decoder: Decoder, signatures: Signatures
) -> tuple[Cluster, list[str]]:
    """Returns the cluster, and notes on what it leaves out."""
    objects, left_out = SavedObjects(decoder, signatures), LeftOut([], [])
    for path in paths:
        if path.is_dir():
            read_folder(path, objects, left_out)
        else:
            with open_text(path) as text:
                for item in objects.objects_in(text):
                    objects.add(item)
    nodes, pods = objects.stores[NODES].items, objects.stores[PODS].items
    if not nodes and (not pods or any(pod.node for pod in pods.values())):
        raise Problem("the saved cluster holds no nodes: add the output of `kubectl get nodes -o json`")
    times = [objects.last_heartbeat, *(node.created for node in nodes.values())]
    times += (taint.added for node in nodes.values() for taint in node.taints)
    times += (pod.bound or pod.created for pod in pods.values())
    release = max(filter(None, (node.kubelet for node in nodes.values())), default=None)
    cluster = cluster_of(objects.stores, now=max(filter(None, times), default=None), release=release)
    return cluster, list(_notes(objects, left_out))


def _notes(objects: SavedObjects, left_out: LeftOut) -> Iterator[str]:
    if not objects.stores[PODS].items:
        yield "The saved cluster holds no pods, so nothing about pods was checked."
    # Only `cluster-info dump` has a list of these for each namespace that it saves.
    if 0 < (namespaces := objects.lists["ReplicationController"]) < _FEWEST_NAMESPACES:
        yield (
            f"The dump has the pods of only {count(namespaces, 'namespace')}, so nodes may seem emptier than "
            "they are: give `kubectl cluster-info dump` the flag --all-namespaces."
        )
    if passed := objects.passed_over:
        commonest = sorted(passed.items(), key=lambda pair: (-pair[1], pair[0]))
        kinds = first([f"{number:,} {kind}" for kind, number in commonest], 5)
        yield f"Passed over {count(passed.total(), 'object')} of kinds that are not read: {kinds}."
    if others := left_out.other_files:
        yield f"Passed over {count(len(others), 'file')} with no Kubernetes objects: {some(others)}."
    if manifests := left_out.manifests:
        yield (
            f"Passed over {count(len(manifests), 'file')} whose objects have no UID, and so were not saved "
            f"from a cluster: {some(manifests)}. To have one read, give it a --cluster-file of its own."
        )
