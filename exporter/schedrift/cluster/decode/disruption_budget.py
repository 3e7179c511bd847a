import msgspec

from schedrift.cluster.decode.wire import LabelSelector, Metadata, Wire
from schedrift.model import Selector, Value

_MOST_DISRUPTED = 50


class DisruptionBudget(Value, frozen=True):
    # With no selector, it covers no pod.
    selector: Selector | None = None
    allowed: int = 0
    # It has already counted the loss of the pods with these names.
    disrupted: tuple[str, ...] = ()


class _Spec(Wire):
    selector: LabelSelector | None = None


class _Status(Wire):
    disruptions_allowed: int = 0
    disrupted_pods: dict[str, msgspec.Raw] | None = None


class DisruptionBudgetObject(Wire):
    metadata: Metadata
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = msgspec.field(default_factory=_Status)

    def value(self) -> DisruptionBudget:
        selector, status = self.spec.selector.value() if self.spec.selector else None, self.status
        disrupted = sorted(status.disrupted_pods or ())[:_MOST_DISRUPTED]
        return DisruptionBudget(selector, status.disruptions_allowed, tuple(disrupted))
