"""The resources that Volcano may leave out of its sums, since its device plugins count them by card."""

from collections.abc import Container, Iterable
from fnmatch import fnmatchcase

from msgspec.structs import replace

from schedrift.model import FrozenMap, Pod
from schedrift.model.resources import Resources

# Volcano leaves this out from v1.14, in HAMi mode.
NPU_MEMORY = "huawei.com/Ascend*-memory"
# Volcano leaves these out before v1.13, so the nodes of such a cluster need not offer them.
VGPU_AMOUNTS = ("volcano.sh/vgpu-cores", "volcano.sh/vgpu-memory")
SHARED_DEVICES = "Volcano's shared devices"


def uncounted(names: Iterable[str], offered: Container[str]) -> list[str]:
    return [
        name
        for name in names
        if fnmatchcase(name, NPU_MEMORY) or (name.startswith(VGPU_AMOUNTS) and name not in offered)
    ]


def without(amounts: Resources, names: Container[str]) -> Resources:
    return FrozenMap({name: amount for name, amount in amounts.items() if name not in names})


def as_counted(pod: Pod, offered: Container[str]) -> Pod:
    """A refusal for the lack of such a resource shows that this Volcano does count it."""
    spec = pod.spec
    names = [name for name in uncounted(spec.requests, offered) if name not in pod.refusal_message]
    if not names:
        return pod
    unmodelled = tuple(dict.fromkeys((*spec.unmodelled, SHARED_DEVICES)))
    return replace(pod, spec=replace(spec, requests=without(spec.requests, names), unmodelled=unmodelled))
