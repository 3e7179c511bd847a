"""The least that a pod may ask for in a namespace."""

from contextlib import suppress

from schedrift.cluster.api import Refused
from schedrift.cluster.api_resources import ApiResource
from schedrift.cluster.decode.wire import Wire
from schedrift.healing.objects import LiveObjects
from schedrift.model.resources import parse_quantity

_LIMIT_RANGES = ApiResource("", "LimitRange", "limitranges")


class _Limit(Wire):
    type: str
    min: dict[str, str] | None = None
    default_request: dict[str, str] | None = None
    max_limit_request_ratio: dict[str, str] | None = None

    @property
    def least(self) -> dict[str, str]:
        """An amount of 0 keeps a default from applying, but has no ratio."""
        ratios = {name: "1m" if name == "cpu" else "1" for name in self.max_limit_request_ratio or ()}
        return dict.fromkeys(self.default_request or (), "0") | ratios | (self.min or {})


class _Spec(Wire):
    limits: list[_Limit] | None = None


class _LimitRange(Wire):
    spec: _Spec


async def least_amounts(namespace: str, objects: LiveObjects) -> dict[str, str]:
    """A quota on CPU or memory admits a pod that asks for none of them, even when it is used up."""
    amounts = {"cpu": "0", "memory": "0"}
    with suppress(Refused, ValueError):
        for found in await objects.list(_LIMIT_RANGES, _LimitRange, namespace):
            for limit in found.spec.limits or ():
                for name, amount in limit.least.items() if limit.type in ("Container", "Pod") else ():
                    amounts[name] = max(amount, amounts.get(name, "0"), key=parse_quantity)
    return amounts
