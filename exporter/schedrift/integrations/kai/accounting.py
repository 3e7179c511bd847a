"""What KAI charges for a pod, where that departs from kube-scheduler."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from schedrift.cluster.decode.requests import ACCOUNTINGS, Accounting
from schedrift.fit.node_index import NodeIndex, NodeSet, union
from schedrift.integrations.kai.conventions import HUNDREDTHS_OF_GPUS, SHARES_A_GPU
from schedrift.integrations.kai.holders import gpu_groups
from schedrift.integrations.kai.messages import LACKS_ROOM
from schedrift.integrations.kai.resources import GPU, awaited_node
from schedrift.model import Cluster, Pod, PodSpec
from schedrift.model.resources import Resources, beyond

# KAI reads neither the requests of a pod as a whole, nor what the kubelet has granted.
_ACCOUNTING = ACCOUNTINGS.index(Accounting(pod_level=False, status=False))
_WHOLE_GPUS = (GPU, "amd.com/gpu")
_MIG_SLICE = re.compile(r"nvidia\.com/mig-(\d{1,4})g\.\d+gb")


def requests_of(spec: PodSpec) -> Resources:
    return spec.older_requests[_ACCOUNTING] if spec.older_requests else spec.requests


def charged(specs: Iterable[tuple[PodSpec, int]]) -> Counter[str]:
    """What so many pods of each spec take of a queue. GPUs of any sort are added up in hundredths."""
    amounts = Counter[str]()
    for spec, number in specs:
        requests = requests_of(spec)
        gpus = sum(amount * _gpus_in(name) for name, amount in requests.items())
        amounts["cpu"] += number * requests.get("cpu", 0)
        amounts["memory"] += number * requests.get("memory", 0)
        amounts[GPU] += number * (_fraction(spec) or 100 * gpus)
    return amounts


def is_charged_otherwise(spec: PodSpec) -> bool:
    """Whether KAI may count GPUs for the pod that `charged` leaves out."""
    others = (
        name for name in spec.requests if ("/mig-" in name or name.endswith("gpu")) and not _gpus_in(name)
    )
    return (SHARES_A_GPU in spec.marks and not _fraction(spec)) or bool(spec.device_claims) or any(others)


class ExtraRequests:
    """The nodes on which KAI counts more than we do."""

    def __init__(self, cluster: Cluster, nodes: NodeIndex) -> None:
        # Each is known by the words with which it would make KAI refuse a pod.
        extra_gpus = dict(sorted(_extra_gpus(cluster)))
        self._causes = {LACKS_ROOM: dict(sorted(_resizes(cluster))), f"{LACKS_ROOM}: GPU": extra_gpus}
        self._nodes = {words: nodes.named(causes) for words, causes in self._causes.items()}

    def nodes(self, refused: Pod) -> NodeSet:
        return union(nodes for words, nodes in self._nodes.items() if words in refused.refusal_message)

    def on(self, node: str) -> str:
        return " and ".join(causes[node] for causes in self._causes.values() if node in causes)


def _resizes(cluster: Cluster) -> Iterator[tuple[str, str]]:
    for sample, pods in cluster.equivalence_classes:
        if sample.spec.older_requests and beyond(requests_of(sample.spec), sample.spec.requests):
            yield from ((pod.node, f"the resize that {pod.key} was refused") for pod in pods)


def _extra_gpus(cluster: Cluster) -> Iterator[tuple[str, str]]:
    for pod in cluster.pending:
        if SHARES_A_GPU in pod.spec.marks and not gpu_groups(pod) and (node := awaited_node(pod, cluster)):
            yield node, f"a GPU to share for {pod.key}"
    for key, claim in (cluster.resource_claims or {}).items():
        # An allocation with no devices is one for an administrator, or one of a share.
        if claim.allocation and (claim.reserved_for[1:] or not claim.allocation.devices):
            classes = (request.device_class for options in claim.spec.requests for request in options)
            if any("gpu" in name for name in classes):
                yield claim.allocation.node, f"the GPUs of the claim {key} anew for each of its pods"


def _gpus_in(resource: str) -> int:
    return int(found[1]) if (found := _MIG_SLICE.match(resource)) else int(resource in _WHOLE_GPUS)


def _fraction(spec: PodSpec) -> int:
    marks = (mark for mark in spec.marks if mark.startswith(HUNDREDTHS_OF_GPUS))
    return int(next(marks, "0").removeprefix(HUNDREDTHS_OF_GPUS))
