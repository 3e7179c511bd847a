from collections.abc import Iterable, Mapping

from schedrift.model.launch import Launch
from schedrift.model.node import Taint
from schedrift.model.resources import Resources
from schedrift.model.selectors import NodeTerm, Selector
from schedrift.model.values import Labels, Value

DEFAULT_SCHEDULER = "default-scheduler"
ANY_ADDRESS = "0.0.0.0"


class Toleration(Value, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""
    seconds: int | None = None

    def tolerates(self, taint: Taint) -> bool:
        return (
            self.effect in ("", taint.effect)
            and self.key in ("", taint.key)
            and (self.operator == "Exists" or (self.operator == "Equal" and self.value == taint.value))
        )


class HostPort(Value, frozen=True, order=True):
    port: int
    protocol: str = "TCP"
    address: str = ANY_ADDRESS

    def __str__(self) -> str:
        return f"{'' if self.address == ANY_ADDRESS else f'{self.address}:'}{self.port}/{self.protocol}"


class AffinityTerm(Value, frozen=True, cache_hash=True):
    """A required term of pod affinity or anti-affinity. With no selector it matches no pod."""

    topology_key: str
    selector: Selector | None
    namespaces: tuple[str, ...]
    namespace_selector: Selector | None = None

    @property
    def pods(self) -> str:
        return "no selector" if self.selector is None else str(self.selector)


class Spread(Value, frozen=True):
    """A topology spread constraint that says DoNotSchedule."""

    topology_key: str
    max_skew: int
    selector: Selector | None
    match_label_keys: tuple[str, ...] = ()
    min_domains: int = 1
    honors_affinity: bool = True
    honors_taints: bool = False


class PodSpec(Value, frozen=True, cache_hash=True):
    """What scheduling depends on. The replicas of a workload share one."""

    scheduler: str
    requests: Resources
    # The request under each older set of accounting rules. Empty where they all agree.
    older_requests: tuple[Resources, ...] = ()
    resizing: bool = False
    priority: int = 0
    node_selector: Selector = Selector()
    node_terms: tuple[NodeTerm, ...] | None = None
    tolerations: tuple[Toleration, ...] = ()
    host_ports: tuple[HostPort, ...] = ()
    affinity: tuple[AffinityTerm, ...] = ()
    anti_affinity: tuple[AffinityTerm, ...] = ()
    spread: tuple[Spread, ...] = ()
    claims: tuple[str, ...] = ()
    ephemeral_volumes: tuple[str, ...] = ()
    gates: tuple[str, ...] = ()
    unmodelled: tuple[str, ...] = ()
    group: str = ""
    task: str = ""
    # A DaemonSet or static pod, which belongs to its node.
    per_node: bool = False

    def untolerated(self, taints: Iterable[Taint]) -> list[Taint]:
        return [
            taint
            for taint in taints
            if taint.repels and not any(toleration.tolerates(taint) for toleration in self.tolerations)
        ]

    def selects(self, name: str, labels: Mapping[str, str]) -> bool:
        """Whether its node selector and required node affinity both accept such a node."""
        return self.node_selector.matches(labels) and (
            self.node_terms is None or any(term.matches(name, labels) for term in self.node_terms)
        )


class Refusal(Value, frozen=True):
    """What the scheduler wrote in the PodScheduled condition of a pod that it did not place."""

    reason: str
    message: str


class PodStatus(Value, frozen=True):
    finished: bool = False
    failed: bool = False
    terminating: bool = False
    nominated: str = ""
    refusal: Refusal | None = None


class Pod(Value, frozen=True):
    key: str  # namespace/name
    namespace: str
    uid: str
    node: str
    labels: Labels
    spec: PodSpec
    status: PodStatus
    created: int | None = None
    bound: int | None = None
    launch: Launch | None = None

    @property
    def name(self) -> str:
        return self.key[len(self.namespace) + 1 :]

    @property
    def group_key(self) -> str:
        return f"{self.namespace}/{self.spec.group}"

    @property
    def likeness(self) -> tuple[str, int, int]:
        """Equal for replicas. Their values are shared, so identity is a cheap stand-in for equality."""
        return self.namespace, id(self.labels), id(self.spec)

    @property
    def uses_room(self) -> bool:
        return bool(self.node) and not self.status.finished

    @property
    def is_pending(self) -> bool:
        return not (self.node or self.status.finished or self.status.terminating)

    @property
    def claims(self) -> tuple[str, ...]:
        return self.spec.claims + tuple(f"{self.name}-{volume}" for volume in self.spec.ephemeral_volumes)
