from enum import StrEnum, auto

from schedrift.model.preemption import PreemptedBy, Preemption
from schedrift.model.values import Value


class Reason(StrEnum):
    """Why a pod or a job waits. The rules come first, in the order in which a node must pass them."""

    NO_NODES = auto()
    CORDONED = auto()
    TAINT = auto()
    NODE_AFFINITY = auto()
    NODE_FEATURES = auto()
    HOST_PORT = auto()
    RESOURCES = auto()
    VOLUME = auto()
    TOPOLOGY_SPREAD = auto()
    POD_AFFINITY = auto()
    POD_ANTI_AFFINITY = auto()
    DEVICES = auto()

    GANG = auto()
    QUEUE = auto()
    QUOTA = auto()
    ADMISSION_CHECK = auto()
    PREEMPTING = auto()
    BINDING = auto()
    SCHEDULER_ERROR = auto()
    STARVED = auto()
    UNKNOWN = auto()


class Waiting(Value, frozen=True):
    pod: str
    scheduler: str
    reason: Reason
    message: str
    since: int | None = None
    # These name the waiting job that the pod belongs to, and the pod's queue.
    job: str = ""
    queue: str = ""
    scheduler_said: str = ""
    preemption: Preemption | None = None
    preempted_by: PreemptedBy | None = None
