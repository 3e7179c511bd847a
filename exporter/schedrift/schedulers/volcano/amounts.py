"""Volcano's units, which both dumps share."""

from collections.abc import Mapping

from schedrift.model.resources import Resources, resources

# Before v1.13 it leaves these out of its totals.
UNRELIABLE = ("volcano.sh/vgpu-cores", "volcano.sh/vgpu-memory", "volcano.sh/vgpu-memory-percentage")
_UNSCALED = ("cpu", "memory", "pods")


def amounts(raw: Mapping[str, float], **fixed: int) -> Resources:
    scaled = {name: round(amount if name in _UNSCALED else amount / 1000) for name, amount in raw.items()}
    return resources(scaled | fixed)
