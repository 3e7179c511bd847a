"""The share that the proportion plugin gives each queue.

It hands out what is left by weight, round after round, until nothing moves. A share can end a rounding error
short of a whole GPU, which Volcano then withholds, so this keeps to its units and its floating point.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from schedrift.scheduling import Steps

# Volcano takes less than this for nothing.
DUST = 0.1
_MOST_ROUNDS = 1000


class Claim(NamedTuple):
    """Each sequence has an amount for each resource."""

    weight: int
    request: Sequence[float]
    capability: Sequence[float]
    guarantee: Sequence[float]


def deserved(cluster: Sequence[float], claims: Mapping[str, Claim], steps: Steps) -> dict[str, list[float]]:
    shares = {queue: [0.0] * len(cluster) for queue in claims}
    remaining, unmet = list(cluster), dict(claims)
    for _ in range(_MOST_ROUNDS):
        if not (weights := sum(claim.weight for claim in unmet.values())):
            break
        steps.spend(5 + 2 * len(unmet) * len(cluster))
        given, returned = [0.0] * len(cluster), [0.0] * len(cluster)
        for queue, (weight, request, capability, guarantee) in list(unmet.items()):
            before, part = shares[queue], weight / weights
            bounds = zip(before, remaining, request, capability, guarantee, strict=True)
            after = [
                max(min(had + left * part, most, asked), least) for had, left, asked, most, least in bounds
            ]
            for position, (had, has) in enumerate(zip(before, after, strict=True)):
                (given if has > had else returned)[position] += abs(has - had)
            shares[queue] = after
            if after == before or all(asked < has + DUST for asked, has in zip(request, after, strict=True)):
                del unmet[queue]
        earlier = remaining
        remaining = [
            max(left + back - out, 0) for left, back, out in zip(earlier, returned, given, strict=True)
        ]
        if remaining == earlier or max(remaining) < DUST:
            break
    return shares
