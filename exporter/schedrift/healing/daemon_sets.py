"""What the DaemonSet controller would do on a node whose labels change for a moment."""

from collections.abc import Mapping

from schedrift.cluster.api import Refused
from schedrift.cluster.api_resources import PODS, ApiResource
from schedrift.cluster.decode import pod_wire
from schedrift.cluster.decode.pod_spec import toleration
from schedrift.cluster.decode.wire import Metadata, Wire
from schedrift.healing.objects import Found, Objects
from schedrift.model import Selector
from schedrift.model.marks import FENCE_TAINT
from schedrift.model.words import some

_DAEMON_SETS = ApiResource("apps", "DaemonSet", "daemonsets")
_MOST_NAMED = 20


class _PodSpec(Wire):
    node_selector: dict[str, str] | None = None
    affinity: pod_wire.Affinity | None = None
    tolerations: tuple[pod_wire.Toleration, ...] = ()


class _Template(Wire):
    spec: _PodSpec


class _Spec(Wire):
    template: _Template


class _DaemonSet(Wire):
    """Its pods do not carry its node affinity, so only the DaemonSet shows what they depend on."""

    metadata: Metadata
    spec: _Spec

    def selects(self, node: str, labels: Mapping[str, str]) -> bool:
        spec = self.spec.template.spec
        affinity = spec.affinity.node_affinity if spec.affinity else None
        terms = affinity.required.value() if affinity and affinity.required else None
        is_matched = terms is None or any(term.matches(node, labels) for term in terms)
        return is_matched and Selector.of(spec.node_selector or {}).matches(labels)

    @property
    def tolerates_a_fence(self) -> bool:
        return any(toleration(entry).tolerates(FENCE_TAINT) for entry in self.spec.template.spec.tolerations)


async def harm_of_fence(node: Found, fenced_labels: Mapping[str, str], objects: Objects) -> str | None:
    """Why the node must not have these labels, not even for a second."""
    name = node.metadata.name
    try:
        daemon_sets = await objects.list(_DAEMON_SETS, _DaemonSet)
    except Refused as refused:
        return f"a fence can make DaemonSets delete their pods, and they cannot be listed: {refused}"
    before = {found.metadata.uid: found for found in daemon_sets if found.selects(name, node.labels)}
    during = {found.metadata.uid: found for found in daemon_sets if found.selects(name, fenced_labels)}
    if leaving := before.keys() - during.keys():
        try:
            pods = await objects.list(PODS, Found, fieldSelector=f"spec.nodeName={name}")
            lost = [pod.metadata.key for pod in pods if pod.metadata.controller.uid in leaving]
        except Refused:
            lost = [f"any pod of {before[uid].metadata.key} there" for uid in leaving]
        if lost:
            return f"a fence would make the DaemonSet controller delete {some(lost, _MOST_NAMED)}"
    # Such a pod may be a driver or an agent that must not start on a node which was given to others.
    arriving = (during[uid] for uid in during.keys() - before.keys())
    if starting := [found.metadata.key for found in arriving if found.tolerates_a_fence]:
        return (
            "a fence would make the DaemonSet controller start and at once delete a pod of "
            f"{some(starting, _MOST_NAMED)}, which tolerates every taint"
        )
    return None
