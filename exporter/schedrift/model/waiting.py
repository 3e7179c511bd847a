from enum import StrEnum, auto

from schedrift.model.values import Value


class Reason(StrEnum):
    """Why a pod waits. The rules come first, in the order in which a node must pass them."""

    NO_NODES = auto()
    CORDONED = auto()
    TAINT = auto()
    NODE_AFFINITY = auto()
    HOST_PORT = auto()
    RESOURCES = auto()
    VOLUME = auto()
    TOPOLOGY_SPREAD = auto()
    POD_AFFINITY = auto()
    POD_ANTI_AFFINITY = auto()

    GANG = auto()
    QUEUE = auto()
    PREEMPTING = auto()
    SCHEDULER_ERROR = auto()
    STARVED = auto()
    UNKNOWN = auto()


class Waiting(Value, frozen=True):
    pod: str
    scheduler: str
    reason: Reason
    message: str
    since: int | None = None
