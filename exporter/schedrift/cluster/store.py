from dataclasses import dataclass, field
from typing import Any

from schedrift.cluster.decode.wire import Decoded


@dataclass
class Store:
    """The objects of one resource by key, and the cause for each that could not be read whole."""

    items: dict[str, Any] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)

    def put(self, decoded: Decoded, earlier: "Store | None" = None) -> None:
        """An unchanged object keeps its value from `earlier`, so that a second list costs no memory."""
        key, _, value, problem = decoded
        if value is not None and earlier and (known := earlier.items.get(key)) == value:
            key, value = getattr(known, "key", key), known
        if value is None:
            self.items.pop(key, None)
        else:
            self.items[key] = value
        if problem:
            self.unreadable[key] = problem
        else:
            self.unreadable.pop(key, None)

    def remove(self, key: str) -> None:
        self.items.pop(key, None)
        self.unreadable.pop(key, None)

    def copy(self) -> "Store":
        # Once a key has been deleted, `dict(items)` takes several times as long, and would hold up scrapes.
        return Store(self.items.copy(), self.unreadable.copy())
