"""Volcano's units, which both dumps share."""

from collections.abc import Mapping
from math import ceil

from schedrift.integrations.volcano.uncounted import NPU_MEMORY, VGPU_AMOUNTS
from schedrift.model.resources import Resources, resources

# Volcano may leave these out of its totals. It takes the last for a quota's name.
UNRELIABLE = (*VGPU_AMOUNTS, NPU_MEMORY, "count/")
_UNSCALED = ("cpu", "memory", "pods")


def scale(resource: str) -> int:
    """How many of Volcano's units make one of ours."""
    return 1 if resource in _UNSCALED else 1000


def amounts(raw: Mapping[str, float], **fixed: int) -> Resources:
    scaled = {
        name: round(amount) if name in _UNSCALED else ceil(round(amount) / 1000)
        for name, amount in raw.items()
    }
    return resources(scaled | fixed)
