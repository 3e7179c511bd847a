"""The objects by which the API server completes a pod, or refuses it."""

from math import ceil

import msgspec

from schedrift.cluster.decode import pod_wire
from schedrift.cluster.decode.quantities import Exact, exact
from schedrift.cluster.decode.wire import Metadata, Quantities, Wire
from schedrift.model import FrozenMap, Value, share


class PriorityClass(Value, frozen=True):
    value: int
    is_default: bool = False
    never_preempts: bool = False


class PriorityClassObject(Wire):
    metadata: Metadata
    number: int = msgspec.field(default=0, name="value")
    global_default: bool = False
    preemption_policy: str = ""

    def value(self) -> PriorityClass:
        return PriorityClass(self.number, self.global_default, self.preemption_policy == "Never")


class Limit(Wire):
    type: str = ""
    min: Quantities = {}
    max: Quantities = {}
    default: Quantities = {}
    default_request: Quantities = {}
    max_limit_request_ratio: Quantities = {}


class _Limits(Wire):
    limits: tuple[Limit, ...] | None = None


class LimitRangeObject(Wire):
    metadata: Metadata
    spec: _Limits = msgspec.field(default_factory=_Limits)

    def value(self) -> tuple[Limit, ...]:
        return tuple(limit for limit in self.spec.limits or () if limit.type in ("Container", "Pod"))


class _Overhead(Wire):
    pod_fixed: Quantities = {}


class _Scheduling(Wire):
    node_selector: dict[str, str] = {}
    tolerations: tuple[pod_wire.Toleration, ...] = ()


class RuntimeClass(Wire):
    overhead: _Overhead = msgspec.field(default_factory=_Overhead)
    scheduling: _Scheduling = msgspec.field(default_factory=_Scheduling)


class RuntimeClassObject(RuntimeClass, kw_only=True):
    metadata: Metadata

    def value(self) -> RuntimeClass:
        return RuntimeClass(self.overhead, self.scheduling)


class ResourceQuota(Value, frozen=True):
    # These are in thousandths.
    hard: FrozenMap[int]
    used: FrozenMap[int]
    # The API server then counts only some pods.
    is_scoped: bool = False


class _QuotaSpec(Wire):
    scopes: list[str] | None = None
    scope_selector: msgspec.Raw = msgspec.Raw()


class _QuotaStatus(Wire):
    hard: Quantities | None = None
    used: Quantities | None = None


class QuotaObject(Wire):
    metadata: Metadata
    spec: _QuotaSpec = msgspec.field(default_factory=_QuotaSpec)
    status: _QuotaStatus = msgspec.field(default_factory=_QuotaStatus)

    def value(self) -> ResourceQuota:
        hard, used = (in_thousandths(exact(amounts)) for amounts in (self.status.hard, self.status.used))
        return ResourceQuota(hard, used, bool(self.spec.scopes or self.spec.scope_selector))


def in_thousandths(amounts: Exact) -> FrozenMap[int]:
    return share(FrozenMap({name: ceil(1000 * amount) for name, amount in sorted(amounts.items())}))
