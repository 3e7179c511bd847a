"""Volcano's units, which both dumps share."""

from collections.abc import Mapping
from math import ceil

from schedrift.model.resources import Resources, resources

# Volcano leaves these out of its totals: the first two before v1.13, the last as a quota's name.
UNRELIABLE = ("volcano.sh/vgpu-cores", "volcano.sh/vgpu-memory", "count/")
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
