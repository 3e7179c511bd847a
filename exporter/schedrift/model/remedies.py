"""Advice that several findings share, so that they agree."""

from schedrift.model import Pod
from schedrift.model.words import kubectl

_IF_THAT_FAILS = "If that fails: "


def heal_or_restart(restart: str) -> str:
    return f"Mend it with `schedrift heal --apply`. {_IF_THAT_FAILS}{restart}"


def fence_or_restart(restart: str) -> str:
    return (
        f"Fence the node with `schedrift heal --apply`. {_IF_THAT_FAILS}{restart} "
        "Move its pods only afterwards, since they could land there again. A cordon does not help."
    )


def without_healing(remedy: str) -> str:
    """What is left to do once `heal` has failed."""
    return remedy.rpartition(_IF_THAT_FAILS)[2]


def delete(pod: Pod, *flags: str) -> str:
    gang = pod.spec.group or pod.spec.own_group
    warning = (
        f" (it is a member of the gang {pod.namespace}/{gang}, whose whole job may then fail or restart)"
    )
    return kubectl("delete", "pod", "-n", pod.namespace, pod.name, *flags) + warning * bool(gang)
