"""Kueue's amounts. Its configuration can make up resources that no node has, so every name is kept."""

from schedrift.cluster.decode.quantities import exact
from schedrift.cluster.decode.wire import Quantities
from schedrift.model import FrozenMap, share
from schedrift.model.resources import Resources, rounded_up

# Quota is kept for each pair of a flavor and a resource.
FlavorResource = tuple[str, str]
# A figure of a status is a count of Workloads, or what is reserved of one resource of one flavor.
Figure = str | FlavorResource


def amounts(quantities: Quantities | None) -> Resources:
    whole = rounded_up(exact(quantities)).items()
    return share(FrozenMap(sorted(item for item in whole if item[1] > 0)))


def amount(resource: str, quantity: str | int | float) -> int:
    return amounts({resource: quantity}).get(resource, 0)
