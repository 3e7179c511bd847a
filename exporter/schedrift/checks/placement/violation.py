from typing import Any

from schedrift.model.finding import Basis, Fact, Finding, Kind, Subject
from schedrift.model.pod import Pod
from schedrift.model.words import kubectl


def violation(
    kind: Kind, pod: Pod, message: str, *, normal_for: float = 0, peer: str = "", **fields: Any
) -> Finding:
    pods = (Fact(Subject.POD, key) for key in (pod.key, peer) if key)
    return Finding(
        kind=kind,
        scheduler=pod.spec.scheduler,
        object_kind="Pod",
        object=pod.key,
        uid=pod.uid,
        node=pod.node,
        message=message,
        basis=Basis(verified=(*pods, Fact(Subject.NODE, pod.node)), normal_for=normal_for),
        **fields,
    )


def delete(pod: Pod, *flags: str) -> str:
    return kubectl("delete", "pod", "-n", pod.namespace, pod.name, *flags)
