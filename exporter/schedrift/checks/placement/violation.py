from typing import Any

from schedrift.model import ConfirmationRule, Fact, Finding, Kind, Pod, Subject


def violation(
    kind: Kind, pod: Pod, message: str, *, extra_grace: float = 0, peer: str = "", **fields: Any
) -> Finding:
    facts = (*(Fact(Subject.POD, key) for key in (pod.key, peer) if key), Fact(Subject.NODE, pod.node))
    basis = ConfirmationRule(verified=facts, is_normal_briefly=extra_grace > 0, extra_grace=extra_grace)
    return Finding.of_pod(
        kind, pod.spec.scheduler, pod, node=pod.node, message=message, basis=basis, **fields
    )
