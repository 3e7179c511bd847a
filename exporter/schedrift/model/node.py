from schedrift.model.release import Release
from schedrift.model.resources import Resources
from schedrift.model.values import Labels, Value


class Taint(Value, frozen=True):
    key: str
    value: str
    effect: str
    added: int | None = None

    @property
    def repels(self) -> bool:
        return self.effect != "PreferNoSchedule"

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


HOSTNAME = "kubernetes.io/hostname"
CORDON = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")


class Node(Value, frozen=True):
    name: str
    labels: Labels
    allocatable: Resources
    taints: tuple[Taint, ...] = ()
    cordoned: bool = False
    ready: bool = True
    deleting: bool = False
    provider_id: str = ""
    created: int | None = None
    # This capacity of extended resources is not allocatable, usually because devices are unhealthy.
    unusable: Resources | None = None
    # The node lists these extended resources with none allocatable, as when a device plugin is down.
    withdrawn: tuple[str, ...] = ()
    # An agent on the node lets pods request more of these resources than is allocatable.
    oversubscribed: tuple[str, ...] = ()
    # Integrations derive these from annotations that are not kept. See `Conventions.node_marks`.
    marks: tuple[str, ...] = ()
    declared_features: tuple[str, ...] = ()
    kubelet: Release | None = None
