from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum

from msgspec import field

from schedrift.model.kinds import POD, Ref
from schedrift.model.labels import PodLabels
from schedrift.model.launch import Command, ComponentInfo
from schedrift.model.node import Taint
from schedrift.model.resources import NOTHING, Resources
from schedrift.model.selectors import NodeTerm, Selector
from schedrift.model.values import Value

DEFAULT_SCHEDULER = "default-scheduler"
DEFAULT_GRACE = 30
ANY_ADDRESS = "0.0.0.0"
# A refusal has this reason if an attempt failed, as when a webhook denied the binding.
SCHEDULER_ERROR = "SchedulerError"
# Kubernetes' own priority classes start here.
SYSTEM_CRITICAL = 2_000_000_000


class Unmodelled(StrEnum):
    """What a pod can ask of Kubernetes that no fit rule evaluates. Captures store these values."""

    # Only a capture that did not record the pod's claims has this.
    DEVICE_CLAIMS = "device claims"
    INLINE_DISKS = "the attach limits and conflicts of inline disks"
    NUMERIC_TOLERATIONS = "tolerations that compare numbers"
    OVERFLOWING_AMOUNT = "a request so large that schedulers read it as 0"
    UNREAD_SPEC = "the parts of its spec that could not be read"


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


class ClaimReference(Value, frozen=True):
    """An entry of a pod's `resourceClaims`. It names either a claim or a template."""

    name: str
    claim: str = ""
    template: str = ""


class PodSpec(Value, frozen=True, cache_hash=True, weakref=True, gc=True):
    """What scheduling depends on. The replicas of a workload share one."""

    scheduler: str
    requests: Resources
    # These are the requests under each other release's accounting. The tuple is empty if all agree.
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
    # Each is an `Unmodelled`, or an integration's name for its shared devices.
    unmodelled: tuple[str, ...] = ()
    # These are the pod's gang and its role there, from the annotations that integrations declare.
    group: str = ""
    task: str = ""
    # The pod is a DaemonSet's or a static pod, and so belongs to its node.
    per_node: bool = False
    # Integrations derive these from annotations that are not kept. See `Conventions.pod_marks`.
    marks: tuple[str, ...] = ()
    # The pod's RuntimeClass adds this part of `requests`.
    overhead: Resources = NOTHING
    # The scheduler adds that part twice, as some releases do once the kubelet has reported the pod's total.
    has_overhead_twice: bool = False
    # The kubelet admitted the pod with these requests, if they are not those that the scheduler counts.
    admitted_requests: Resources | None = None
    device_claims: tuple[ClaimReference, ...] = ()
    # These extended resources are more than in `requests` if init containers share none with the others.
    unshared_requests: Resources = NOTHING
    # Two of the pod's volumes name one claim.
    repeats_a_claim: bool = False
    # A node must declare each of these.
    node_features: tuple[str, ...] = ()
    # This names Kubernetes' own PodGroup or, on 1.35, is `WORKLOAD/GROUP/REPLICA`.
    scheduling_group: str = ""
    # This gang is known only to the pod's own scheduler, and may have the name of another system's.
    own_group: str = ""
    # A system that admits jobs, and leaves their pods to a scheduler, knows the pod's job by this name.
    workload: str = ""
    never_preempts: bool = False
    # This is its `activeDeadlineSeconds`, unless a controller would make another pod in its place.
    deadline: int | None = None
    grace: int = DEFAULT_GRACE

    @property
    def selector_keys(self) -> Iterator[str]:
        """The keys of the pod labels that this spec's rules read."""
        rules: tuple[AffinityTerm | Spread, ...] = (*self.affinity, *self.anti_affinity, *self.spread)
        for rule in rules:
            yield from (
                (requirement.key for requirement in rule.selector.requirements) if rule.selector else ()
            )
        for spread in self.spread:
            yield from spread.match_label_keys

    @property
    def has_rules_between_pods(self) -> bool:
        return bool(self.affinity or self.anti_affinity or self.spread)

    @property
    def node_keys(self) -> set[str]:
        """The keys of the node labels that this spec selects by."""
        selectors = (self.node_selector, *(term.labels for term in self.node_terms or ()))
        return {requirement.key for selector in selectors for requirement in selector.requirements}

    def untolerated(self, taints: Iterable[Taint]) -> list[Taint]:
        repelling = (taint for taint in taints if taint.repels)
        return [
            taint
            for taint in repelling
            if not any(toleration.tolerates(taint) for toleration in self.tolerations)
        ]

    def selects(self, name: str, labels: Mapping[str, str]) -> bool:
        """Whether the node selector and the required node affinity both accept such a node."""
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
    # The pod is an unbound probe, of this schedrift or another.
    probe: bool = False
    # An unbound pod has these pairs: an entry of its `resourceClaims`, and the claim that was made for it.
    made_claims: tuple[tuple[str, str], ...] = ()
    # The scheduler served some of the pod's extended resources through a claim.
    has_extended_claim: bool = False
    # The grace period of a terminating pod ends at this time.
    grace_end: int | None = None
    # The pod has a node, and is still in the phase Pending.
    is_starting: bool = False


class Pod(Value, frozen=True):
    key: str  # namespace/name
    namespace: str
    uid: str
    node: str
    labels: PodLabels
    spec: PodSpec
    status: PodStatus
    created: int | None = None
    bound: int | None = None
    component: ComponentInfo | None = field(default=None, name="launch")
    started: int | None = None

    @property
    def name(self) -> str:
        return self.key[len(self.namespace) + 1 :]

    @property
    def ref(self) -> Ref:
        return Ref(self.key, POD)

    @property
    def group_key(self) -> str:
        return f"{self.namespace}/{self.spec.group}"

    @property
    def own_group_key(self) -> str:
        return f"{self.namespace}/{self.spec.own_group}"

    @property
    def may_be_ended(self) -> bool:
        """Nobody should be told to end a pod that its node or the cluster needs."""
        return not (self.spec.per_node or self.component or self.spec.priority >= SYSTEM_CRITICAL)

    @property
    def command(self) -> Command:
        """The flags of a component's main container. They are empty for any other pod."""
        return self.component.main if self.component and self.component.main else Command()

    @property
    def refusal_message(self) -> str:
        return self.status.refusal.message if self.status.refusal else ""

    @property
    def uses_room(self) -> bool:
        return bool(self.node) and not self.status.finished

    @property
    def is_pending(self) -> bool:
        return not (self.node or self.status.finished or self.status.terminating or self.status.probe)

    @property
    def claim_keys(self) -> list[str]:
        return [f"{self.namespace}/{name}" for name in self.claims]

    @property
    def claims(self) -> tuple[str, ...]:
        return self.spec.claims + tuple(f"{self.name}-{volume}" for volume in self.spec.ephemeral_volumes)


def total_requests(pods: Iterable[Pod]) -> dict[str, int]:
    """Replicas share their requests, so each is added up once."""
    parts = [pod.spec.requests for pod in pods]
    by_identity, summed = {id(part): part for part in parts}, dict[str, int]()
    for identity, number in Counter(map(id, parts)).items():
        for name, amount in by_identity[identity].items():
            summed[name] = summed.get(name, 0) + number * amount
    return summed
