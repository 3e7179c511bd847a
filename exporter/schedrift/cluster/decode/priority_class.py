import msgspec

from schedrift.cluster.decode.wire import Metadata, Wire
from schedrift.model import Value


class PriorityClass(Value, frozen=True):
    value: int
    is_default: bool = False


class PriorityClassObject(Wire):
    metadata: Metadata
    number: int = msgspec.field(default=0, name="value")
    global_default: bool = False

    def value(self) -> PriorityClass:
        return PriorityClass(self.number, self.global_default)
