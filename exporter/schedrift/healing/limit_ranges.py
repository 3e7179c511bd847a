"""The least that a pod may ask for in a namespace."""

from contextlib import suppress

from schedrift.cluster.api import Refused
from schedrift.cluster.api_resources import LIMIT_RANGES
from schedrift.cluster.decode.admission import Limit, LimitRangeObject
from schedrift.cluster.decode.wire import Quantities
from schedrift.healing.objects import LiveObjects
from schedrift.model.resources import parse_quantity


async def least_amounts(namespace: str, objects: LiveObjects) -> dict[str, str]:
    """A quota on CPU or memory admits a pod that asks for none of them, even when it is used up."""
    amounts = {"cpu": "0", "memory": "0"}
    with suppress(Refused, ValueError):
        for found in await objects.list(LIMIT_RANGES, LimitRangeObject, namespace):
            for limit in found.value():
                for name, amount in _least(limit).items():
                    amounts[name] = max(str(amount), amounts.get(name, "0"), key=parse_quantity)
    return amounts


def _least(limit: Limit) -> Quantities:
    """An amount of 0 keeps a default from applying, but has no ratio."""
    ratios = {name: "1m" if name == "cpu" else "1" for name in limit.max_limit_request_ratio}
    return {**dict.fromkeys(limit.default_request, "0"), **ratios, **limit.min}
