import msgspec

from schedrift.cluster.decode.wire import LabelSelector, Metadata, Wire
from schedrift.model import Selector, Value


class DisruptionBudget(Value, frozen=True):
    # With no selector, it covers no pod.
    selector: Selector | None = None


class _Spec(Wire):
    selector: LabelSelector | None = None


class DisruptionBudgetObject(Wire):
    metadata: Metadata
    spec: _Spec = msgspec.field(default_factory=_Spec)

    def value(self) -> DisruptionBudget:
        return DisruptionBudget(self.spec.selector.value() if self.spec.selector else None)
