from schedrift.model.kinds import GroupKind, Ref
from schedrift.model.values import Value


class Event(Value, frozen=True):
    """Any tenant can forge one about an object of its own namespace, so none proves a fault."""

    group: str
    kind: str
    key: str
    uid: str
    at: int
    # A long string would be cut, so the message is kept in pieces.
    pieces: tuple[str, ...] = ()
    # This is the key of a second object, such as a preemptor.
    related: str = ""

    @property
    def about(self) -> Ref:
        return Ref(self.key, GroupKind(self.group, self.kind))

    @property
    def message(self) -> str:
        return "".join(self.pieces)
